// The reader's own passkeys and notifications, the sensor, and the vault's slots.
import { call } from '../lib/api.js';
import { day } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { ask, choice, field, secret, shownOnce, undoing, withKeyChange } from '../lib/forms.js';
import { me, overview } from '../lib/live.js';
import {
  button,
  fetched,
  heading,
  link,
  notice,
  prose,
  row,
  rows,
  section,
  tag,
  toast,
} from '../lib/parts.js';
import { create, hasPasskey } from '../lib/passkey.js';
import { askWithProof } from '../lib/proof.js';
import { toBase64 } from '../lib/text.js';
import { dropToken } from '../lib/token.js';
import { passphraseView } from './passphrase.js';
import { slotsView } from './slots.js';

const addPasskey = () =>
  askWithProof(
    {
      title: 'Add a passkey',
      fields: field('label', 'Name it', { optional: true, placeholder: 'Work laptop' }),
      submit: 'Add',
    },
    async (proof, values) =>
      call('passkeys/add', {
        label: values('label'),
        proof,
        created: await create(proof.passphrase),
      }).then(() => 'The passkey is enrolled.'),
  );

/** @param {wire.Passkey} key */
function passkeyView({ id, label, created, usable }) {
  const remove = () =>
    askWithProof(
      {
        title: `Remove ${label}?`,
        text: 'It stops signing in, approving and unlocking.',
        submit: 'Remove',
        danger: true,
      },
      (proof) =>
        call('passkeys/remove', { id, proof }).then((key) =>
          withKeyChange('The passkey is removed.', key),
        ),
    );
  return row(
    [label, ' ', !usable && tag('For another address', 'warn')],
    `Added ${day(created)}`,
    button('Remove', remove, { look: 'danger', about: label }),
  );
}

function setRoute() {
  const fields = [
    choice('kind', 'Send by', [
      ['ntfy', 'ntfy'],
      ['slack', 'Slack webhook'],
      ['webhook', 'Signed webhook'],
    ]),
    secret('url', 'URL', { hint: 'For ntfy it ends in the topic. It is kept as a secret.' }),
    secret('key', 'Key, if any', {
      optional: true,
      hint: 'An ntfy access token, or a webhook’s signing key, which is made for you if you give none.',
    }),
  ];
  ask({ title: 'Notifications', fields, submit: 'Save' }, async (values) => {
    const made =
      values('kind') === 'webhook' &&
      !values('key') &&
      `whsec_${toBase64(crypto.getRandomValues(new Uint8Array(32)).buffer)}`;
    await call('notifications/set', {
      kind: values('kind'),
      url: values('url'),
      key: made || values('key'),
    });
    if (made)
      return shownOnce(
        made,
        'Give this signing key to the receiver, then send a test. It is not shown again.',
      );
    await call('notifications/confirm', {});
    return 'Saved, and a test went through.';
  });
}

/** @param {wire.Approver} person */
const routeView = ({ route, route_problem: problem }) =>
  row(
    [route, problem && [' ', tag('Failing', 'bad')]],
    problem
      ? `The last message did not go through: ${problem}.`
      : 'Cards that you can decide are announced here.',
    button('Send a test', () =>
      call('notifications/confirm', {}).then(() => toast('It went through.')),
    ),
    undoing('Remove', 'your notification route', 'Cards will no longer be announced there.', () =>
      call('notifications/set', { url: '' }),
    ),
  );

/** @param {wire.Sensor} sensor */
function sensorView({ locked_out: lockedOut, advice }) {
  const restore = () =>
    askWithProof(
      { title: 'Restore the sensor', text: 'This approves nothing.', submit: 'Restore' },
      (proof) => call('sensor/restore', proof).then(() => 'Yett’s own count of misses is cleared.'),
    );
  return (
    lockedOut &&
    section(
      'Fingerprint sensor',
      'It is locked out.',
      button('Restore the sensor', restore, { look: 'primary' }),
      advice && notice(prose(advice)),
    )
  );
}

const teamPages = () =>
  section(
    'With a team',
    'Route each card to whoever is on call, for agents on any machine.',
    null,
    h(
      'div',
      'actions',
      ['People', 'Devices', 'Services', 'Shifts', 'Incidents'].map((name) =>
        link(name.toLowerCase(), name, 'button'),
      ),
    ),
  );

/** @param {wire.Approver} person */
const roleOf = ({ name, admin, auditor }) =>
  admin && name !== 'admin' ? ', an admin' : auditor ? ', an auditor' : '';

/** The tabs forget the token even if the gateway cannot be told. */
const signOut = () => call('sign-out', {}).finally(() => dropToken());

export const settings = () =>
  fetched(
    'Settings',
    heading(
      'Settings',
      `You are signed in as ${me().name}${roleOf(me())}.`,
      button('Sign out', signOut),
    ),
    async () => ({ slots: await call('slots', {}), person: me(), sensor: overview().sensor }),
    ({ slots, person, sensor }) => [
      !person.auditor && sensorView(sensor),
      passphraseView(),
      section(
        'Your passkeys',
        person.auditor
          ? 'Sign in with a touch.'
          : 'Sign in and approve with a touch. Each such approval leaves a receipt.',
        button('Add a passkey', addPasskey, { look: hasPasskey(person) ? '' : 'primary' }),
        rows(person.passkeys.map(passkeyView), h('p', 'none', 'You have no passkey yet.')),
      ),
      slotsView(slots),
      section(
        'Notifications',
        'They carry a link to the card, and never the power to approve it.',
        button(person.route ? 'Change' : 'Set up', setRoute, { about: 'notifications' }),
        rows(
          person.route ? [routeView(person)] : [],
          h('p', 'none', 'Nothing is sent to your phone or chat.'),
        ),
      ),
      teamPages(),
    ],
  );
