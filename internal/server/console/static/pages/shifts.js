// Handing a service over.
import { program } from '../cards/process.js';
import { call } from '../lib/api.js';
import { inHours, when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { ask, choice } from '../lib/forms.js';
import { me } from '../lib/live.js';
import {
  aside,
  button,
  code,
  empty,
  fetched,
  heading,
  link,
  notice,
  row,
  rows,
  tag,
  toast,
} from '../lib/parts.js';
import { assert } from '../lib/passkey.js';
import { count, dotted } from '../lib/text.js';
import { actionsOf } from './incidents.js';
import { joined } from './people.js';
import { dutyView } from './services.js';
import { grantView, sessionView } from './sessions.js';

/** @param {wire.Shift} shift */
async function offer({ service, incoming, duty }) {
  const all = await joined();
  const likely = [incoming ?? '', duty.backup ?? ''].filter((name) => all.includes(name));
  const fields = [
    choice(
      'to',
      'To',
      [...new Set([...likely, ...all])].filter((name) => name !== me().name),
    ),
    choice(
      'hours',
      'For at most',
      [
        ['12', '12 hours'],
        ['4', '4 hours'],
        ['24', '1 day'],
        ['72', '3 days'],
        ['168', '7 days'],
      ],
      'It ends sooner if the schedule changes hands.',
    ),
  ];
  ask(
    {
      title: `Hand over ${service}`,
      text: 'You stay the owner until they accept.',
      fields,
      submit: 'Offer',
    },
    (values) =>
      call('shifts/offer', { service, to: values('to'), until: inHours(values('hours')) }).then(
        () => `Offered to ${values('to')}.`,
      ),
  );
}

/** @param {wire.Session} session @param {wire.Grant} grant */
const adopt = (session, grant) =>
  ask(
    {
      title: `Adopt the grant to ${program(session.process)}?`,
      text: 'It will go on after the handover as a decision of your own, and last no longer than it would have.',
      fields: grantView(grant),
      submit: 'Adopt',
    },
    async () => {
      const id = grant.grant_id ?? '';
      await call('shifts/adopt', {
        grant_id: id,
        assertion: grant.confirm === 'passkey' ? await assert('adopt', id) : undefined,
      });
      return 'Adopted.';
    },
  );

/** @param {wire.Shift} shift */
function accept({ service, sessions }) {
  const ending = (sessions ?? [])
    .flatMap((session) => session.grants ?? [])
    .filter((grant) => grant.adopted_by !== me().name && !grant.incident);
  const text = `Its cards come to you from now on. ${ending.length > 0 ? `This ends ${count(ending.length, 'grant')} that you have not adopted.` : ''}`;
  ask({ title: `Take over ${service}?`, text, submit: 'Accept' }, () =>
    call('shifts/accept', { name: service }).then(() => `You now answer for ${service}.`),
  );
}

/**
 * Who else decides for a service, which whoever takes it over needs to know.
 * @param {string} service @param {wire.Incident[]} incidents @param {wire.Exception[]} exceptions
 */
const interventions = (service, incidents, exceptions) => [
  incidents
    .filter(({ services }) => services.includes(service))
    .map((incident) =>
      notice(
        `Incident ${incident.reference}: ${incident.commander} decides on ${actionsOf(incident)} until ${when(incident.expires_at)}.`,
      ),
    ),
  exceptions
    .filter((exception) => exception.service === service && !exception.ended)
    .map((exception) =>
      notice(`Exception: ${exception.approver} may also decide until ${when(exception.until)}.`),
    ),
];

/** @param {wire.Shift} shift @param {Child} notices */
function shiftView(shift, notices) {
  const { service, incoming, route_confirmed: confirmed } = shift;
  const [mine, next] = [shift.owner === me().name, incoming === me().name];
  const confirmRoute = me().route
    ? button('Confirm my notifications', () =>
        call('notifications/confirm', {}).then(() =>
          toast(`A notification went to ${me().route}.`),
        ),
      )
    : link('settings', 'Set up notifications', 'button');
  const adoption = (/** @type {wire.Session} */ session) => (/** @type {wire.Grant} */ grant) =>
    next &&
    grant.adopted_by !== me().name &&
    grant.approver !== me().name &&
    h(
      'div',
      'actions',
      button('Adopt', () => adopt(session, grant), {
        look: 'primary',
        about: program(session.process),
      }),
    );
  return h(
    'section',
    'panel stack',
    h(
      'header',
      'heading',
      h(
        'h2',
        '',
        service,
        ' ',
        mine && tag('Yours now', 'good'),
        next && tag(shift.offered ? 'Offered to you' : 'Yours next', 'warn'),
      ),
      h(
        'div',
        'actions',
        mine && button('Hand over', () => offer(shift), { about: service }),
        next && confirmRoute,
        next &&
          shift.offered &&
          button('Accept the shift', () => accept(shift), { look: 'primary', about: service }),
      ),
    ),
    dutyView(shift.duty, [
      'Next',
      incoming && [
        incoming,
        shift.offered && aside(' by offer'),
        h(
          'div',
          'aside',
          confirmed ? `Notifications confirmed ${when(confirmed)}` : 'Notifications not confirmed',
        ),
      ],
    ]),
    notices,
    incoming &&
      Boolean(shift.sessions?.length) &&
      notice(
        `Grants that ${next ? 'you do' : `${incoming} does`} not adopt end at the handover.`,
        '',
      ),
    h('h3', '', 'Live sessions'),
    shift.sessions?.length
      ? shift.sessions.map((session) => sessionView(session, adoption(session)))
      : h('p', 'none', 'No session holds a grant to this service.'),
    h('h3', '', 'Open cards'),
    rows(
      shift.cards.map((card) =>
        row(
          code(card.action),
          dotted(
            card.requester,
            card.scope === 'call' ? 'one call' : 'session',
            `expires ${when(card.expires_at)}`,
          ),
          link(`inbox/${card.request_id}`, 'Open', 'button'),
        ),
      ),
      h('p', 'none', 'No card is open.'),
    ),
  );
}

export const shifts = () =>
  fetched(
    'Shifts',
    heading(
      'Shifts',
      'What is live on your services, for whoever hands over and whoever takes over.',
    ),
    () =>
      Promise.all([call('shifts', {}), call('incidents', {}), call('exceptions', {}), me().route]),
    ([all, incidents, exceptions]) =>
      all.length > 0
        ? all.map((shift) => shiftView(shift, interventions(shift.service, incidents, exceptions)))
        : empty(
            'shifts',
            'No shift is yours',
            'Services that you own, back up or are next on appear here.',
          ),
  );
