// Incidents and exceptions: changing who decides, for a short time.
import { call, is } from '../lib/api.js';
import { endOfDay, inHours, now, when, writtenDay } from '../lib/clock.js';
import { fill, h } from '../lib/dom.js';
import { ask, choice, field, tick, undoing } from '../lib/forms.js';
import { me } from '../lib/live.js';
import { button, fetched, heading, notice, row, rows, section, tag } from '../lib/parts.js';
import { assert, hasPasskey } from '../lib/passkey.js';
import { dotted, words } from '../lib/text.js';
import { joined } from './people.js';
import { noServices } from './services.js';

/**
 * Asks for an intervention. An admin with no role in the service is told what
 * that means, and on going ahead gives a passkey.
 * @param {{title: string, text: string, fields: Child, submit: string}} question
 * @param {(values: import('../lib/forms.js').Values, assertion?: wire.Assertion) => Promise<string>} task
 */
function intervene(question, task) {
  const emergency = h('div', 'form');
  ask({ ...question, fields: [question.fields, emergency] }, async (values) => {
    try {
      return await task(values, values('emergency') ? await assert('emergency') : undefined);
    } catch (error) {
      if (!is(error, 'passkey_needed')) throw error;
      if (!hasPasskey(me()))
        throw new Error(
          'you have no role in this service, so this takes a passkey: add one in Settings',
          { cause: error },
        );
      fill(
        emergency,
        notice(
          'An admin with no role in a service can do this in an emergency. Its owner, backup and escalation are told at once.',
        ),
        tick('emergency', 'This is an emergency: use my passkey'),
      );
      throw new Error('you have no role in this service', { cause: error });
    }
  });
}

/** @param {wire.Service[]} services */
async function openIncident(services) {
  const names = services.map((service) => service.name);
  const actions = [
    ...new Set(
      services
        .flatMap((service) => service.rules ?? [])
        .filter(({ terms }) => terms.rule !== 'prohibited')
        .map(({ terms }) => terms.name ?? ''),
    ),
  ];
  const fields = [
    field('reference', 'Reference', { placeholder: 'INC-482' }),
    h(
      'fieldset',
      '',
      h('legend', '', 'Services'),
      names.map((name) => tick(`service ${name}`, name)),
    ),
    h(
      'fieldset',
      '',
      h('legend', '', 'Actions'),
      actions.map((name) => tick(`action ${name}`, words(name))),
      tick('action *', 'every action, named or not'),
    ),
    choice('commander', 'Commander', await joined()),
    choice('hours', 'Lasts', [
      ['1', '1 hour'],
      ['2', '2 hours'],
      ['4', '4 hours'],
    ]),
  ];
  intervene(
    {
      title: 'Open an incident',
      text: 'The commander decides on these actions. No rule gets looser.',
      fields,
      submit: 'Open',
    },
    async (values, assertion) => {
      const ticked = {
        services: names.filter((name) => values(`service ${name}`)),
        actions: [...actions, '*'].filter((name) => values(`action ${name}`)),
      };
      if (ticked.services.length === 0 || ticked.actions.length === 0)
        throw new Error('tick at least one service and one action');
      const opened = await call('incidents/open', {
        reference: values('reference').trim(),
        commander: values('commander'),
        expires_at: inHours(values('hours')),
        assertion,
        ...ticked,
      });
      return `${opened.reference} is open.`;
    },
  );
}

/** @param {wire.Service[]} services */
async function openException(services) {
  const fields = [
    choice(
      'service',
      'Service',
      services.map((service) => service.name),
    ),
    choice('approver', 'Who may decide', await joined()),
    field('reason', 'Reason'),
    choice('hours', 'Lasts', [
      ['1', '1 hour'],
      ['4', '4 hours'],
      ['12', '12 hours'],
      ['24', '1 day'],
      ['168', '7 days'],
    ]),
    field('review', 'Review by', { type: 'date' }),
  ];
  intervene(
    {
      title: 'Make an exception',
      text: 'One more person may decide for one service. What is prohibited stays so.',
      fields,
      submit: 'Make it',
    },
    async (values, assertion) => {
      const made = await call('exceptions/open', {
        service: values('service'),
        approver: values('approver'),
        reason: values('reason'),
        assertion,
        until: inHours(values('hours')),
        review_by: endOfDay(values('review')),
      });
      return `${made.approver} may decide for ${made.service}.`;
    },
  );
}

/** @param {string} reference */
async function delegate(reference) {
  const fields = choice('to', 'Delegate', [
    ...(await joined()).filter((name) => name !== me().name),
    ['', 'Nobody'],
  ]);
  ask(
    {
      title: `Delegate ${reference}`,
      text: 'Your delegate decides as you do.',
      fields,
      submit: 'Delegate',
    },
    (values) =>
      call('incidents/delegate', { reference, to: values('to') }).then(
        () => `The delegate is ${values('to') || 'nobody'}.`,
      ),
  );
}

/** @param {{actions: string[]}} incident */
export const actionsOf = ({ actions }) =>
  actions.map((name) => (name === '*' ? 'every action' : words(name))).join(', ');

/** @param {wire.Incident} incident */
function incidentView({ reference, services, commander, ...incident }) {
  return row(
    [reference, ' ', tag(`until ${when(incident.expires_at)}`, 'bad')],
    [
      h('div', '', `${services.join(', ')}: ${actionsOf(incident)}`),
      dotted(
        `Commander ${commander}`,
        incident.delegate && `delegate ${incident.delegate}`,
        `opened by ${incident.opened_by}`,
      ),
    ],
    commander === me().name && button('Delegate', () => delegate(reference), { about: reference }),
    incident.can_close &&
      undoing(
        'Close',
        reference,
        'What was granted under it ends, and the usual owners decide again.',
        () => call('incidents/close', { name: reference }),
      ),
  );
}

/** @param {wire.Exception} exception */
function exceptionView({ id, service, approver, ended, review_by: due, ...exception }) {
  const what = `the exception for ${approver}`;
  const review = () =>
    ask(
      {
        title: `Review ${what}`,
        text: exception.reason,
        fields: field('note', 'What you found', { lines: 3 }),
        submit: 'Mark as reviewed',
      },
      (values) => call('exceptions/review', { id, note: values('note') }).then(() => 'Reviewed.'),
    );
  const state = !ended
    ? tag(`until ${when(exception.until)}`, 'warn')
    : Date.parse(due) < now()
      ? tag('Review overdue', 'bad')
      : tag('Awaits review');
  return row(
    [`${approver} for ${service} `, state],
    [
      h('div', '', exception.reason),
      dotted(`Made by ${exception.opened_by}`, `review by ${writtenDay(due)}`),
    ],
    exception.can_review && button('Review', review, { about: what }),
    exception.can_end &&
      undoing('End', what, 'What was granted under it ends too.', () =>
        call('exceptions/end', { name: id }),
      ),
  );
}

/** @param {[wire.Service[], wire.Incident[], wire.Exception[]]} lists */
function incidentsView([services, open, exceptions]) {
  if (services.length === 0) return noServices();
  const mine = services.filter((service) => service.can_intervene);
  return [
    section(
      'Open incidents',
      'One commander decides on named actions, for 4 hours at most.',
      mine.length > 0 && button('Open an incident', () => openIncident(mine)),
      rows(open.map(incidentView), h('p', 'none', 'No incident is open.')),
    ),
    section(
      'Exceptions',
      'The way in when no owner can be reached. Each is listed until it is reviewed.',
      mine.length > 0 && button('Make an exception', () => openException(mine)),
      rows(exceptions.map(exceptionView), h('p', 'none', 'No exception lasts or awaits review.')),
    ),
  ];
}

export const incidents = () =>
  fetched(
    'Incidents',
    heading('Incidents', 'Short, recorded changes to who decides. They never loosen a rule.'),
    () => Promise.all([call('services', {}), call('incidents', {}), call('exceptions', {})]),
    incidentsView,
  );
