// Changing one's own passphrase.
import { call } from '../lib/api.js';
import { ask, newPassphrase, passphrase, typedTwice, withKeyChange } from '../lib/forms.js';
import { me } from '../lib/live.js';
import { button, notice, section } from '../lib/parts.js';
import { assert, hasPasskey } from '../lib/passkey.js';

/** @param {wire.PassphraseSet} set */
function outcome(set) {
  const { slot, other_slots: others, message = '' } = set;
  const done = slot
    ? 'Your new passphrase signs you in, and opens the vault.'
    : 'Your new passphrase signs you in.';
  if (!others) return withKeyChange(done, set);
  return notice(
    `${done} These slots of yours still open with the passphrases that they had: ${others.join(', ')}. ${message}`,
  );
}

/** @param {boolean} byPasskey whether a passkey stands in for the present passphrase */
const change = (byPasskey) =>
  ask(
    {
      title: 'Change your passphrase',
      text: 'This signs you out everywhere else.',
      fields: [!byPasskey && passphrase('Your passphrase now'), newPassphrase()],
      submit: 'Change',
    },
    async (values, cancelled) => {
      const chosen = typedTwice(values);
      const proof = byPasskey
        ? { assertion: await assert('enrol') }
        : { passphrase: values('passphrase') };
      return outcome(await call('passphrase', { passphrase: chosen, proof }, cancelled));
    },
  );

/** Someone from single sign-on has no passphrase, unless they set one with a passkey. */
export const passphraseView = () =>
  me().sso
    ? section(
        'Your passphrase',
        'You need one only for the command line. A passkey sets it.',
        hasPasskey(me()) && button('Set with a passkey', () => change(true)),
      )
    : section(
        'Your passphrase',
        'It signs you in, and opens your slot of the vault if you have one.',
        [
          button('Change', () => change(false), { about: 'your passphrase' }),
          hasPasskey(me()) && button('Reset with a passkey', () => change(true)),
        ],
      );
