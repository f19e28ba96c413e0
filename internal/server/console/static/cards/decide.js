// A card's buttons.
import { call } from '../lib/api.js';
import { fill, h, painter } from '../lib/dom.js';
import { me, overview } from '../lib/live.js';
import { aside, button, link, prose } from '../lib/parts.js';
import { assert, hasPasskey } from '../lib/passkey.js';

/** How long a grant may be made to last, in seconds. @type {[number, string][]} */
const LENGTHS = [
  [900, '15 minutes'],
  [3600, '1 hour'],
  [14_400, '4 hours'],
];

/**
 * @param {wire.Card} first the card as it appeared, whose digest is what gets approved
 * @param {() => void} redraw
 */
export function decision({ request_id: id, digest, grant, similar }, redraw) {
  const lasting = h(
    'select',
    { name: 'for', id: `${id}-for` },
    h('option', { value: '0' }, 'the time stated above'),
    LENGTHS.map(([seconds, label]) => h('option', { value: String(seconds) }, label)),
  );
  const duration = h(
    'p',
    'lasting',
    h('label', { for: lasting.id }, grant ? 'Grant this for' : 'Allow similar calls for'),
    ' ',
    lasting,
  );
  /** How far an approval reaches. @param {boolean} wide whether it takes in similar calls */
  const extent = (wide) => ({
    similar: wide,
    for_seconds: grant || wide ? Number(lasting.value) : 0,
  });
  const approval = (/** @type {boolean} */ wide) => ({ request_id: id, digest, ...extent(wide) });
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

  /** @typedef {(signal: AbortSignal, wide?: boolean) => Promise<unknown>} Way */
  /** @type {Way} */
  const click = (_, wide = false) => call('cards/approve', approval(wide));
  /** @type {Way} */
  const passkey = async (signal, wide = false) =>
    call('cards/approve', {
      ...approval(wide),
      assertion: await assert('approve', id, signal, extent(wide)),
    });
  /** @param {AbortSignal} _ */
  async function scan(_, wide = false) {
    scanning = true;
    redraw();
    say('Touch the fingerprint sensor.');
    try {
      const scanned = await call('cards/scan', approval(wide));
      say(!scanned.approved && prose(scanned.message));
    } finally {
      scanning = false;
      redraw();
    }
  }

  /** The second, deliberate button, where the card offers it. @param {Way} way */
  const widely = (way) =>
    similar && choice('Allow similar calls', '', (signal) => way(signal, true));

  /** @param {ReturnType<typeof situation>} now */
  function ways({ confirm, elsewhere, keyed, sensor, deciders, may }) {
    if (!may) return aside(`Waiting for ${deciders.join(' or ') || 'someone who may decide'}`);
    if (elsewhere) return link(`${elsewhere.page}/${id}`, elsewhere.label, 'button primary');
    if (scanning)
      return button('Cancel the scan', () => call('cards/scan/cancel', { name: id }), {
        failed: say,
      });
    if (confirm === 'passkey')
      return keyed
        ? [choice('Approve with passkey', 'primary', passkey), widely(passkey)]
        : link('settings', 'Add a passkey', 'button');
    if (confirm === 'biometric')
      return sensor
        ? [choice('Approve with fingerprint', 'primary', scan), widely(scan)]
        : aside('Waiting for the fingerprint sensor');
    return [
      keyed && choice('Approve with passkey', 'primary', passkey),
      keyed ? choice('Approve with a click', '', click) : choice('Approve', 'primary', click),
      sensor && choice('Use fingerprint', '', scan),
      widely(click),
    ];
  }

  /** @param {wire.Card} card */
  const situation = (card) => ({
    confirm: card.terms.confirm,
    elsewhere: card.document.elsewhere,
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
    !me().auditor && choice('Deny', 'danger deny', () => call('cards/deny', { name: id })),
  ]);

  return {
    node: h('footer', 'decide', buttons, duration, message),
    buttons,
    message,
    /** @param {wire.Card} card */
    update(card) {
      duration.hidden = !card.can_decide || !(grant || similar);
      return paint(situation(card));
    },
    withdraw: () => prompt.abort(),
  };
}
