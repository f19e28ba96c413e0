// The approvers.
import { call } from '../lib/api.js';
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { ask, field, shownOnce, tick, undoing } from '../lib/forms.js';
import { me } from '../lib/live.js';
import { button, fetched, fold, heading, row, rows, tag } from '../lib/parts.js';
import { count, dotted } from '../lib/text.js';

/** The names of those who can be asked to decide, the reader's own first. */
export async function joined() {
  const others = (await call('approvers', {})).filter(
    (person) => person.joined && person.name !== me().name,
  );
  return [me(), ...others].map((person) => person.name);
}

/** @param {Partial<wire.Approver>} person */
const personFields = ({ email, admin, keyholder }) => [
  field('email', 'Email address, if any', {
    type: 'email',
    optional: true,
    value: email,
    hint: 'On-call calendars name people by it. Yett sends no mail.',
  }),
  tick('admin', 'Admin: may change credentials, services and people', admin),
  tick('keyholder', 'Keyholder: may add vault slots of their own, as an admin can', keyholder),
];

/** @param {string} name @param {import('../lib/forms.js').Values} values */
const personFrom = (name, values) => ({
  name,
  email: values('email'),
  admin: Boolean(values('admin')),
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
    (values) => call('approvers/edit', personFrom(person.name, values)).then(() => 'Saved.'),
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
function line(person) {
  const { name, email, admin, keyholder, recovered, joined: here, passkeys, route } = person;
  const self = name === me().name;
  const lost =
    me().admin &&
    !self &&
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
    );
  return row(
    [
      name,
      ' ',
      self && tag('You', 'good'),
      ' ',
      admin ? tag('Admin') : keyholder && tag('Keyholder'),
      ' ',
      !here && tag('Invited', 'warn'),
    ],
    [
      h('div', '', email),
      here && dotted(count(passkeys.length, 'passkey'), route ?? 'no notifications'),
      recovered && h('div', '', `Used a recovery key ${when(recovered)}`),
      lost && lost.length > 0 && fold('Passkeys', lost),
    ],
    me().admin && button('Edit', () => edit(person), { about: name }),
    me().admin &&
      !self &&
      undoing(
        'Remove',
        name,
        'Their sign-ins, grants, devices and vault slots end with them.',
        () => call('approvers/remove', { name }),
      ),
  );
}

export const people = () =>
  fetched(
    'People',
    heading(
      'People',
      'Those who can be asked to decide. Being an admin gives no say over another’s service.',
      me().admin && button('Invite someone', invite, { look: 'primary' }),
    ),
    () => call('approvers', {}),
    (all) => rows(all.map(line)),
  );
