// The people, and how they sign in.
import { call } from '../lib/api.js';
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { ask, choice, field, shownOnce, tick, undoing, withKeyChange } from '../lib/forms.js';
import { me } from '../lib/live.js';
import { button, fetched, fold, heading, row, rows, tag } from '../lib/parts.js';
import { capital, count, dotted } from '../lib/text.js';
import { ssoView } from './sso.js';

/** The names of those who can be asked to decide, the reader's own first. */
export async function joined() {
  const others = (await call('approvers', {})).filter(
    (person) => person.joined && !person.auditor && !person.suspended && person.name !== me().name,
  );
  return [me(), ...others].map((person) => person.name);
}

/** @type {[string, string][]} */
const ROLES = [
  ['approver', 'Approver: decides when on call'],
  ['admin', 'Admin: also changes the set-up'],
  ['auditor', 'Auditor: reads all, decides nothing'],
];

/** @param {Partial<wire.Approver>} person */
const roleOf = ({ admin, auditor }) => (admin ? 'admin' : auditor ? 'auditor' : 'approver');

/** @param {Partial<wire.Approver>} person */
function personFields(person) {
  const present = ROLES.filter(([role]) => role === roleOf(person));
  const others = ROLES.filter(([role]) => role !== roleOf(person));
  return [
    field('email', 'Email address, if any', {
      type: 'email',
      optional: true,
      value: person.email,
      hint: 'On-call calendars name people by it. Yett sends no mail.',
    }),
    person.sso
      ? choice('role', 'Role', present, 'It follows their groups at the issuer.')
      : choice('role', 'Role', [...present, ...others]),
    tick(
      'keyholder',
      'Keyholder: may add vault slots of their own, as an admin can',
      person.keyholder,
    ),
  ];
}

/** @param {string} name @param {import('../lib/forms.js').Values} values */
const personFrom = (name, values) => ({
  name,
  email: values('email'),
  admin: values('role') === 'admin',
  auditor: values('role') === 'auditor',
  keyholder: Boolean(values('keyholder')),
});

/** @param {wire.Approver} person */
const edit = (person) =>
  ask(
    {
      title: `Edit ${person.name}`,
      text: 'Someone who stops being an admin or a keyholder, and is left as neither, loses their vault slots.',
      fields: personFields(person),
      submit: 'Save',
    },
    (values) =>
      call('approvers/edit', personFrom(person.name, values)).then((key) =>
        withKeyChange('Saved.', key),
      ),
  );

function invite() {
  const fields = [field('name', 'Name', { placeholder: 'sre-one' }), personFields({})];
  ask({ title: 'Invite someone', fields, submit: 'Invite' }, async (values) => {
    const made = await call('approvers/add', personFrom(values('name'), values));
    return shownOnce(
      `${location.origin}/#/join/${made.invite}`,
      `Send this link to ${values('name')} in private. It works once, until ${when(made.expires_at)}, and is not shown again.`,
    );
  });
}

/** @param {wire.Approver} person */
function remove({ name, sso, suspended, on_call: duties }) {
  const consequences = [
    duties &&
      `${name} is on call, as ${duties.join(', ')}. Their cards go to whoever is next in line, or are denied if nobody is.`,
    'Their sign-ins, grants, devices and vault slots end with them.',
    sso &&
      !suspended &&
      'They can sign in again, as a new person, while they are in one of the groups.',
  ];
  return undoing('Remove', name, consequences.filter(Boolean).join(' '), () =>
    call('approvers/remove', { name }),
  );
}

/** @param {wire.Approver} person */
const lostPasskeys = ({ name, passkeys }) =>
  fold(
    'Passkeys',
    passkeys.map(({ id, label }) =>
      h(
        'p',
        'actions',
        label,
        undoing(
          'Remove',
          `${name}’s passkey ${label}`,
          'Do this if it is lost. It stops signing in, approving and unlocking.',
          () => call('passkeys/remove', { approver: name, id }),
        ),
      ),
    ),
  );

/** @param {wire.Approver} person */
function line(person) {
  const { name, passkeys, recovered, suspended, on_call: duties } = person;
  const manages = me().admin && name !== me().name;
  const tags = [
    name === me().name && tag('You', 'good'),
    roleOf(person) !== 'approver' && tag(capital(roleOf(person))),
    person.keyholder && !person.admin && tag('Keyholder'),
    !person.joined && tag('Invited', 'warn'),
    suspended && tag('Suspended', 'bad'),
  ];
  const details = [
    person.email,
    person.joined &&
      dotted(
        person.sso && 'single sign-on',
        count(passkeys.length, 'passkey'),
        person.route ?? 'no notifications',
      ),
    person.route_problem && tag('Notifications failing', 'bad'),
    duties && `On call as ${duties.join(', ')}`,
    suspended && `Suspended, since ${suspended}`,
    recovered && `Used a recovery key ${when(recovered)}`,
    manages && passkeys.length > 0 && lostPasskeys(person),
  ];
  return row(
    [name, tags.map((mark) => mark && [' ', mark])],
    details.map((detail) => detail && h('div', '', detail)),
    me().admin && button('Edit', () => edit(person), { about: name }),
    manages && remove(person),
  );
}

export const people = () =>
  fetched(
    'People',
    heading(
      'People',
      'Who can sign in. Being an admin gives no say over another’s service.',
      me().admin && button('Invite someone', invite, { look: 'primary' }),
    ),
    () => Promise.all([call('approvers', {}), call('sso', {})]),
    ([all, sso]) => [rows(all.map(line)), ssoView(sso)],
  );
