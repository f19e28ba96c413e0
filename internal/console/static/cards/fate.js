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

/** @param {wire.Fate} fate @returns {[verdict: string, detail: string]} */
function describe({ status, reason = '' }) {
  switch (status) {
    case 'running':
      return ['Approved', 'It is under way.'];
    case 'completed':
      return ['Approved', 'It has been done.'];
    case 'failed':
      return ['Failed', 'It was approved, but did not reach its target.'];
    case 'outcome_unknown':
      return ['Outcome unknown', 'It may have run. Check the target before it is tried again.'];
    case 'expired':
      return ['Expired', 'Nobody decided in time, and it did not run.'];
    case 'cancelled':
      return ['Cancelled', `${cancellers[reason] ?? 'It was called off'}, and it did not run.`];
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

/** Follows a request to its end, for as long as it is shown. @param {string} id */
export function fate(id) {
  const element = h('div', { class: 'fate', role: 'status' });
  const paint = painter(element, (/** @type {wire.Fate} */ now) => {
    const [verdict, detail] = describe(now);
    const again = button(
      'Tell the agent to ask again',
      async () => {
        await call('requests/ask-again', { name: id });
        fill(again, 'The agent has been told');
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
        const now = await call('requests/fate', { name: id });
        paint(now);
        if (!isOpen(now) && now.status !== 'running') return;
        await pause(wait);
        if (!element.isConnected) return;
      }
    } catch (error) {
      if (!element.firstChild)
        fill(element, h('h2', '', 'No card here'), h('p', '', explain(error)));
    }
  })();
  return element;
}
