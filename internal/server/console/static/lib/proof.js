// Proof that the signed-in person is still the one at the keyboard.
import { h } from './dom.js';
import { ask, passphrase } from './forms.js';
import { me } from './live.js';
import { assert, hasPasskey } from './passkey.js';

/**
 * Asks for what a sign-in alone must not do: with a passkey from those who have
 * one, and else with the passphrase or a fresh single sign-on.
 * @param {{title: string, text?: string, fields?: Child, submit: string, danger?: boolean}} question
 * @param {(proof: wire.FreshProof, values: import('./forms.js').Values) => Promise<string | HTMLElement>} task
 */
export function askWithProof(question, task) {
  const keyed = hasPasskey(me());
  const proof = keyed
    ? h('p', 'aside', 'First, a passkey that you already have confirms that this is you.')
    : me().sso
      ? h('p', 'aside', 'This works for five minutes after a single sign-on.')
      : passphrase('Your passphrase', 'To confirm that this is you.');
  ask({ ...question, fields: [question.fields, proof] }, async (values) =>
    task(
      keyed ? { assertion: await assert('enrol') } : { passphrase: values('passphrase') },
      values,
    ),
  );
}
