// What became of a request whose card is not here.
import { call } from '../lib/api.js';
import { pause } from '../lib/clock.js';
import { fill, h, painter } from '../lib/dom.js';
import { button, explain, link } from '../lib/parts.js';
import { capital, words } from '../lib/text.js';

/** @type {Record<string, string>} */
const cancellers = {
  agent: 'The agent withdrew it',
  approver: 'An approver called it off',
  system: 'The system called it off',
  lock: 'The vault was locked',
  shutdown: 'The gateway stopped',
  handover: 'The service changed hands',
};

/** @param {wire.Fate} fate */
const isOpen = ({ status }) =>
  status === 'awaiting_human_approval' || status === 'approval_path_unavailable';

/** What an approval has led to, for the cards that send nothing to a target. @type {Record<string, string>} */
const effects = {
  review: 'The guard lets the request through only if its sender tries again.',
  change: 'The change has been made.',
  provide: 'The credential is in the vault.',
};

/**
 * Says how a completed request went, claiming only what is on the record.
 * @param {wire.Entry[]} records its last ones, newest first
 * @returns {[verdict: string, detail: string]}
 */
function completion(records) {
  const { status_code: http, exit_code: exit } = records[0] ?? {};
  if (http)
    return [
      http < 400 ? 'Approved' : 'Approved, but it met an error',
      `The target answered ${http}.`,
    ];
  if (exit !== undefined)
    return [
      exit === 0 ? 'Approved' : 'Approved, but it met an error',
      `The command exited with status ${exit}.`,
    ];
  const channel = records.find((record) => record.exact)?.exact?.channel ?? '';
  return ['Approved', effects[channel] ?? 'Its record says how it went.'];
}

/** Gives a request's fate, with its end, start and approval once it has completed or was cancelled. @param {string} id */
async function load(id) {
  const fate = await call('requests/fate', { name: id });
  if (fate.status !== 'completed' && fate.reason !== 'system') return { ...fate, records: [] };
  const { entries } = await call('audit/log', { request: id, backwards: true, limit: 3 });
  return { ...fate, records: entries };
}

/** @param {wire.Fate & {records: wire.Entry[]}} fate @returns {[verdict: string, detail: string]} */
function describe({ status, reason = '', records }) {
  switch (status) {
    case 'running':
      return ['Approved', 'It is under way.'];
    case 'completed':
      return completion(records);
    case 'failed':
      return ['Failed', 'It was approved, but did not reach its target.'];
    case 'outcome_unknown':
      return ['Outcome unknown', 'It may have run. Check the target before it is tried again.'];
    case 'expired':
      return ['Expired', 'Nobody decided in time, and it did not run.'];
    case 'cancelled':
      return [
        'Cancelled',
        records[0]?.detail
          ? `${capital(records[0].detail)}, so it did not run.`
          : `${cancellers[reason] ?? 'It was called off'}, and it did not run.`,
      ];
    case 'awaiting_vault_unlock':
      return ['Vault locked', 'It came while the vault was locked, and did not run.'];
    case 'approval_path_unavailable':
      return [
        'No way to confirm',
        'The confirmation that it needs was not available. It has not run.',
      ];
    case 'awaiting_human_approval':
      return [
        'Still waiting',
        'It waits behind its session’s card, or on a card that is someone else’s to decide.',
      ];
    default:
      if (reason === 'vault_authentication_unavailable')
        return ['Vault locked', 'The sensor was locked out, and nothing started.'];
      return [
        'Denied',
        reason === 'rejected' ? 'It did not run.' : `${capital(words(reason))}. It did not run.`,
      ];
  }
}

/**
 * Follows a request to its end, for as long as it is shown.
 * @param {string} id
 * @param {() => void} [told] called whenever there is news to read
 */
export function fate(id, told) {
  const element = h('div', { class: 'fate', role: 'status' });
  const paint = painter(element, (/** @type {Awaited<ReturnType<typeof load>>} */ now) => {
    const [verdict, detail] = describe(now);
    const again = button(
      'Tell the agent to ask again',
      async () => {
        await call('requests/ask-again', { name: id });
        again.replaceWith(
          h('p', '', 'Word is left for the agent. It gets it if it waits on this request.'),
        );
      },
      { look: 'primary' },
    );
    element.dataset.verdict = verdict;
    return [
      h('h2', '', verdict),
      h('p', '', detail),
      h('div', 'actions', now.can_ask_again && again, link(`activity/${id}`, 'See its record')),
    ];
  });
  (async () => {
    try {
      for (let wait = 250; ; wait = Math.min(2 * wait, 4000)) {
        const now = await load(id);
        if (paint(now)) told?.();
        if (!isOpen(now) && now.status !== 'running') return;
        await pause(wait);
        if (!element.isConnected) return;
      }
    } catch (error) {
      if (!element.firstChild)
        fill(element, h('h2', '', 'No card here'), h('p', '', explain(error)));
      told?.();
    }
  })();
  return element;
}
