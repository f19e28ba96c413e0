// What opens the vault.
import { call } from '../lib/api.js';
import { day } from '../lib/clock.js';
import { ask, newPassphrase, shownOnce, typedTwice, undoing, withKeyChange } from '../lib/forms.js';
import { me } from '../lib/live.js';
import { button, code, row, rows, section, tag, toast } from '../lib/parts.js';
import { hasPasskey, newSlot } from '../lib/passkey.js';
import { askWithProof } from '../lib/proof.js';
import { capital, dotted } from '../lib/text.js';

async function addPasskey() {
  await call('slots/add', await newSlot());
  toast('That passkey now unlocks the vault.');
}

const addPassphrase = () =>
  ask(
    {
      title: 'Add a passphrase',
      text: 'It opens the vault. It does not sign anyone in.',
      fields: newPassphrase(),
      submit: 'Add',
    },
    async (values, cancelled) => {
      await call('slots/add', { kind: 'passphrase', passphrase: typedTwice(values) }, cancelled);
      return 'That passphrase now unlocks the vault.';
    },
  );

/** @param {wire.FreshProof} [proof] */
async function makeRecoveryKey(proof) {
  const slot = await call('slots/add', { kind: 'recovery', proof });
  return shownOnce(
    slot.recovery_key ?? '',
    'Write it down, and keep it off this machine, where an agent could read it. It is not shown again.',
  );
}

function addRecoveryKey() {
  const question = {
    title: 'Make a recovery key',
    text: 'It opens the vault, and sets a new passphrase for you if you forget yours.',
    submit: 'Make the key',
  };
  if (me().admin) ask(question, () => makeRecoveryKey());
  else askWithProof(question, makeRecoveryKey);
}

const rekey = () =>
  ask(
    {
      title: 'Change the vault’s key?',
      text: 'No older backup will lead to anything written from now on. Every slot goes on working, and other nodes lock.',
      submit: 'Change the key',
    },
    async () => withKeyChange('', await call('rekey', {})),
  );

/** @param {wire.Slot[]} slots */
export function slotsView(slots) {
  const line = (
    /** @type {wire.Slot} */ { name, kind, holder, biometric, recipient, created, unconverted },
  ) =>
    row(
      [name, ' ', biometric && tag('Biometric')],
      [
        dotted(capital(kind), `held by ${holder}`, `since ${day(created)}`),
        recipient && [' ', code(recipient)],
        unconverted &&
          '. An older Yett made it, so the key cannot change until it has been used once.',
      ],
      (me().admin || holder === me().name) &&
        slots.length > 1 &&
        undoing(
          'Remove',
          `the slot ${name}`,
          'It will no longer open the vault, which moves to a new key.',
          () => call('slots/remove', { name }),
        ),
    );
  const adders = [
    hasPasskey(me()) && button('Unlock by passkey', addPasskey),
    button('Add a passphrase', addPassphrase),
    button('Make a recovery key', addRecoveryKey),
    me().admin && button('Change the vault’s key', rekey),
  ];
  return section(
    'Vault slots',
    'Each of these opens the vault, and nothing else does.',
    (me().admin || me().keyholder) && adders,
    rows(slots.map(line)),
  );
}
