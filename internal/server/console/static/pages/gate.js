// The way in: unlocking, signing in, recovering, and joining by invite.
import { call } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { field, form, newPassphrase, passphrase, secret, typedTwice } from '../lib/forms.js';
import { icon } from '../lib/icons.js';
import { button, link, notice, prose, toast } from '../lib/parts.js';
import { assert, slotProof } from '../lib/passkey.js';
import { startSSO } from '../lib/sso.js';
import { keepToken } from '../lib/token.js';

/** @param {string} title @param {string} lead @param {Child[]} content @returns {Page} */
const gate = (title, lead, ...content) => ({
  title,
  node: h(
    'div',
    'gate',
    h('div', 'brand', icon('gate'), 'Yett'),
    h('div', 'panel stack', h('h1', '', title), h('p', 'lead', prose(lead)), content),
  ),
});

/** A way in that needs no typing. @param {string} label @param {() => Promise<unknown>} task */
function touch(label, task, look = 'primary') {
  const problem = h('p', { class: 'problem', role: 'alert' });
  return h(
    'div',
    'form',
    button(
      label,
      () => {
        fill(problem);
        return task();
      },
      {
        look,
        failed: (message) => fill(problem, message),
      },
    ),
    problem,
  );
}

/** @param {wire.Routes['sign-in'][0]} proof */
const signInWith = async (proof) => keepToken((await call('sign-in', proof)).token);
const signInByPasskey = async () => signInWith({ assertion: await assert('sign-in') });

export const waiting = () =>
  gate('Looking for the gateway', 'If this lasts, check that `yett serve` is running.');

const forgotten = () =>
  h('p', 'aside', 'Forgot your passphrase? ', link('recover', 'Use your recovery key'));

/**
 * Leads with a way in that works for everyone.
 * @param {{passkeys?: boolean, allHavePasskeys?: boolean, sso?: boolean}} ways that there are, beside a passphrase
 */
export function signIn({ passkeys, allHavePasskeys, sso }) {
  const byPasskey =
    passkeys &&
    touch('Sign in with a passkey', signInByPasskey, allHavePasskeys && !sso ? 'primary' : '');
  const typingFirst = !sso && !allHavePasskeys;
  const typing = form(
    [
      field('approver', 'Name', {
        optional: true,
        autocomplete: 'username',
        hint: 'Leave it empty if you set Yett up.',
      }),
      passphrase('Passphrase'),
    ],
    { label: 'Sign in', look: typingFirst ? 'primary' : '' },
    (values) => signInWith({ approver: values('approver'), passphrase: values('passphrase') }),
  );
  const or = (sso || passkeys) && h('p', 'or', 'or');
  return gate(
    'Sign in',
    'You stay signed in while a Yett tab is open.',
    typingFirst
      ? [typing, or, byPasskey]
      : [sso && touch('Use single sign-on', startSSO), byPasskey, or, typing],
    h('div', '', forgotten(), h('p', 'aside', 'Invited? ', link('join', 'Join with your invite'))),
  );
}

/**
 * Offers each way to open the vault.
 * @param {wire.UnlockWays} ways
 * @param {(proof: wire.UnlockProof) => unknown} then
 */
export function unlockers({ passkeys, plugin, passphrase: typed, advice }, then) {
  const unlock = (/** @type {wire.UnlockProof} */ proof) =>
    call('unlock', proof).then(() => then(proof));
  return [
    advice && notice(prose(advice)),
    passkeys && touch('Unlock with a passkey', async () => unlock(await slotProof(passkeys))),
    plugin && touch('Unlock with this machine’s sensor', () => unlock({ plugin: true })),
    typed && (passkeys || plugin) && h('p', 'or', 'or'),
    typed &&
      form(
        passphrase('Passphrase or recovery key'),
        { label: 'Unlock', look: passkeys || plugin ? '' : 'primary' },
        (values) => unlock({ passphrase: values('passphrase') }),
      ),
    !typed &&
      !passkeys &&
      !plugin &&
      notice(
        prose('No slot can be opened from a browser. Run `yett unlock` on the gateway’s machine.'),
      ),
  ];
}

/** What opened the vault often signs its holder in too. If not, the sign-in page follows. @param {wire.UnlockProof} proof */
const trySignIn = ({ passphrase: typed, prf }) =>
  (typed ? signInWith({ passphrase: typed }) : prf ? signInByPasskey() : Promise.resolve()).catch(
    () => {},
  );

/** @param {wire.UnlockWays} ways */
export const locked = (ways) =>
  gate(
    'Vault locked',
    'Nothing runs and nothing is queued until it is unlocked.',
    unlockers(ways, trySignIn),
    forgotten(),
  );

/** @param {string} invite from the address, if it was there */
export function join(invite) {
  history.replaceState(null, '', '#/join');
  return gate(
    'Join',
    'Choose the passphrase with which you will sign in.',
    form(
      [secret('invite', 'Invite', { value: invite }), newPassphrase()],
      { label: 'Join' },
      async (values) => {
        keepToken(
          (await call('join', { invite: values('invite'), passphrase: typedTwice(values) })).token,
        );
        location.replace('#/inbox');
      },
    ),
    h('p', 'aside', 'Already joined? ', link('inbox', 'Sign in')),
  );
}

export const recover = () =>
  gate(
    'Recover',
    'Your recovery key sets a new passphrase for you. It removes your passkeys, signs you out everywhere, and tells the admins.',
    form([secret('key', 'Recovery key'), newPassphrase()], { label: 'Recover' }, async (values) => {
      const set = await call('recover', {
        recovery_key: values('key'),
        passphrase: typedTwice(values),
      });
      keepToken(set.token ?? '');
      location.replace('#/settings');
      toast(
        `Your new passphrase signs you in as ${set.approver}, and opens the vault. ${set.message ?? ''}`,
      );
    }),
    h(
      'p',
      'aside',
      'No recovery key? Another admin can remove you and invite you again. ',
      link('inbox', 'Back'),
    ),
  );

/** Shows a code, and signs in once the person has typed it into `yett setup`. */
export function pair() {
  const shown = h('p', { class: 'pairing-code', role: 'status' });
  const wait = async () => {
    const { code, key } = await call('pairing/start', {});
    fill(shown, `${code.slice(0, 3)} ${code.slice(3)}`);
    while (shown.isConnected) {
      const { token } = await call('pairing/await', { name: key });
      if (token) return keepToken(token);
    }
  };
  // Whatever goes wrong, the usual sign-in follows.
  wait()
    .catch(() => {})
    .then(() => shown.isConnected && location.replace('#/inbox'));
  return gate(
    'Sign in from your terminal',
    'Type this code where `yett setup` asks for it.',
    shown,
    h('p', 'aside', 'Or ', link('inbox', 'sign in here')),
  );
}
