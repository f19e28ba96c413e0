// Handing a service over.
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

/** @param {wire.Shift} shift @param {string[]} all who could take it */
function offer({ service, next, duty }, all) {
  const likely = [next?.[0].name ?? '', duty.backup ?? ''].filter((name) => all.includes(name));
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
      title: `Adopt the grant to ${session.agent}?`,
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

/** The grants that would end if this person took over now. @param {wire.Shift} shift @param {string} name */
const notAdopted = ({ sessions, shift_grants: ids }, name) =>
  (sessions ?? [])
    .flatMap((session) => session.grants ?? [])
    .filter((grant) => ids?.includes(grant.grant_id ?? '') && !grant.adopters?.includes(name));

/** @param {wire.Shift} shift */
function accept(shift) {
  const { service } = shift;
  const ending = notAdopted(shift, me().name);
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

/** @param {wire.IncomingOwner} next */
const incomingView = ({ name, offered, route_confirmed: confirmed, route_problem: problem }) =>
  h(
    'div',
    '',
    name,
    aside(offered ? ' by offer' : ' by the schedule'),
    h(
      'div',
      'aside',
      problem
        ? [tag('Notifications failing', 'bad'), ' ', problem]
        : confirmed
          ? `Notifications confirmed ${when(confirmed)}`
          : 'Notifications not confirmed',
    ),
  );

const confirmRoute = () =>
  me().route
    ? button('Confirm my notifications', () =>
        call('notifications/confirm', {}).then(() =>
          toast(`A notification went to ${me().route}.`),
        ),
      )
    : link('settings', 'Set up notifications', 'button');

/** A service's name, the reader's part in its shift, and what they can do. @param {wire.Shift} shift @param {string[]} people */
function shiftHeading(shift, people) {
  const { service, next = [] } = shift;
  const mine = shift.owner === me().name;
  const coming = next.find(({ name }) => name === me().name);
  const endOffer = (/** @type {string} */ label, /** @type {string} */ outcome) =>
    button(label, () => call('shifts/end-offer', { name: service }).then(() => toast(outcome)), {
      about: service,
    });
  const part = mine
    ? tag(shift.duty.owner ? 'Yours now' : 'You are standing in', 'good')
    : coming && tag(coming.offered ? 'Offered to you' : 'Yours next', 'warn');
  const outgoing = next[0]?.offered
    ? endOffer('Withdraw the offer', `The offer to ${next[0].name} is withdrawn.`)
    : people.length > 1 && button('Hand over', () => offer(shift, people), { about: service });
  const answers = coming?.offered && [
    endOffer('Decline', `Declined. ${shift.owner} still answers for ${service}.`),
    button('Accept the shift', () => accept(shift), { look: 'primary', about: service }),
  ];
  return h(
    'header',
    'heading',
    h('h2', '', service, ' ', part),
    h('div', 'actions', mine && outgoing, coming && confirmRoute(), answers),
  );
}

/** @param {wire.Shift} shift */
function sessionsView(shift) {
  const adoption = (/** @type {wire.Session} */ session) => (/** @type {wire.Grant} */ grant) =>
    shift.can_adopt?.includes(grant.grant_id ?? '') &&
    h(
      'div',
      'actions',
      button('Adopt', () => adopt(session, grant), {
        look: 'primary',
        about: session.agent,
      }),
    );
  const warning = (/** @type {wire.IncomingOwner} */ { name }) => {
    const ending = notAdopted(shift, name).length;
    const who = name === me().name ? 'you take' : `${name} takes`;
    return (
      ending > 0 &&
      notice(`${count(ending, 'grant')} will end when ${who} over, unless adopted.`, '')
    );
  };
  return [
    shift.next?.map(warning),
    h('h3', '', 'Live sessions'),
    shift.sessions?.length
      ? shift.sessions.map((session) =>
          sessionView(session, adoption(session), 'It holds no grant to this service.'),
        )
      : h('p', 'none', 'No session is using this service.'),
  ];
}

/** @param {wire.Card} card */
const cardLine = (card) =>
  row(
    code(card.action),
    dotted(
      card.requester,
      card.scope === 'call' ? 'one call' : 'session',
      `expires ${when(card.expires_at)}`,
    ),
    link(`inbox/${card.request_id}`, 'Open', 'button'),
  );

/** @param {wire.Shift} shift @param {string[]} people @param {Child} notices */
const shiftView = (shift, people, notices) =>
  h(
    'section',
    'panel stack',
    shiftHeading(shift, people),
    dutyView(shift.duty, ['Next', shift.next?.map(incomingView)]),
    notices,
    sessionsView(shift),
    h('h3', '', 'Open cards'),
    rows(shift.cards.map(cardLine), h('p', 'none', 'No card is open.')),
  );

export const shifts = () =>
  fetched(
    'Shifts',
    heading(
      'Shifts',
      'What is live on your services, for whoever hands over and whoever takes over.',
    ),
    () =>
      Promise.all([
        call('shifts', {}),
        joined(),
        call('incidents', {}),
        call('exceptions', {}),
        me().route,
      ]),
    ([all, people, incidents, exceptions]) =>
      all.length > 0
        ? all.map((shift) =>
            shiftView(shift, people, interventions(shift.service, incidents, exceptions)),
          )
        : empty(
            'shifts',
            'No shift is yours',
            'Services that you own, back up or are next on appear here.',
          ),
  );
