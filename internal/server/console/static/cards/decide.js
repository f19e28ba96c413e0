// A card's buttons.
import { call } from '../lib/api.js';
import { fill, h, painter } from '../lib/dom.js';
import { me, overview } from '../lib/live.js';
import { aside, button, link, prose } from '../lib/parts.js';
import { assert, hasPasskey } from '../lib/passkey.js';

/**
 * @param {wire.Card} first the card as it appeared, whose digest is what gets approved
 * @param {() => void} redraw
 */
export function decision({ request_id: id, digest }, redraw) {
  const approval = { request_id: id, digest };
  const buttons = h('div', { class: 'actions', role: 'group', 'aria-labelledby': `${id}-title` });
  const message = h('p', { class: 'message', role: 'status' });
  const say = (/** @type {Child} */ text) => fill(message, text);
  let prompt = new AbortController();
  let scanning = false;

  /** A new choice withdraws the passkey prompt of the last. @param {string} label @param {string} look @param {(signal: AbortSignal) => Promise<unknown>} task */
  const choice = (label, look, task) =>
    button(
      label,
      async () => {
        prompt.abort();
        const { signal } = (prompt = new AbortController());
        say(null);
        await task(signal).catch((error) => signal.aborted || Promise.reject(error));
      },
      { look, failed: say },
    );

  const click = () => call('cards/approve', approval);
  const passkey = async (/** @type {AbortSignal} */ signal) =>
    call('cards/approve', { ...approval, assertion: await assert('approve', id, signal) });
  async function scan() {
    scanning = true;
    redraw();
    say('Touch the fingerprint sensor.');
    try {
      const scanned = await call('cards/scan', approval);
      say(!scanned.approved && prose(scanned.message));
    } finally {
      scanning = false;
      redraw();
    }
  }

  /** @param {ReturnType<typeof situation>} now */
  function ways({ confirm, provide, keyed, sensor, deciders, may }) {
    if (!may) return aside(`Waiting for ${deciders.join(' or ') || 'someone who may decide'}`);
    if (provide) return link(`credentials/${id}`, 'Add the credential', 'button primary');
    if (scanning)
      return button('Cancel the scan', () => call('cards/scan/cancel', { name: id }), {
        failed: say,
      });
    if (confirm === 'passkey')
      return keyed
        ? choice('Approve with passkey', 'primary', passkey)
        : link('settings', 'Add a passkey', 'button');
    if (confirm === 'biometric')
      return sensor
        ? choice('Approve with fingerprint', 'primary', scan)
        : aside('Waiting for the fingerprint sensor');
    return [
      keyed && choice('Approve with passkey', 'primary', passkey),
      keyed ? choice('Approve with a click', '', click) : choice('Approve', 'primary', click),
      sensor && choice('Use fingerprint', '', scan),
    ];
  }

  /** @param {wire.Card} card */
  const situation = (card) => ({
    confirm: card.terms.confirm,
    provide: card.channel === 'provide',
    may: card.can_decide,
    pass: card.can_pass,
    deciders: card.deciders.map((decider) => decider.name),
    keyed: hasPasskey(me()),
    sensor: overview().sensor.ready,
    scanning,
  });

  const paint = painter(buttons, (/** @type {ReturnType<typeof situation>} */ now) => [
    ways(now),
    now.pass &&
      choice('Pass on', '', () =>
        call('cards/pass', { name: id }).then(() =>
          say('The next in line can decide now. So can you.'),
        ),
      ),
    choice('Deny', 'danger deny', () => call('cards/deny', { name: id })),
  ]);

  return {
    node: h('footer', 'decide', buttons, message),
    buttons,
    message,
    update: (/** @type {wire.Card} */ card) => paint(situation(card)),
    withdraw: () => prompt.abort(),
  };
}
