// Following the gateway: whether it is there, open, and signed in to.
import { call, is } from './api.js';
import { setClock } from './clock.js';
import { token, watchToken } from './token.js';

/**
 * @typedef {{name: 'starting'}
 *   | {name: 'signed-out', passkeys?: boolean, allHavePasskeys?: boolean, sso?: boolean}
 *   | {name: 'locked', ways: wire.UnlockWays}
 *   | {name: 'signed-in'}} Phase
 */

export const live = {
  /** @type {Phase} */
  phase: { name: 'starting' },
  reachable: true,
};

/** @type {wire.Overview | undefined} */
let latest;
let round = new AbortController();

/** What the gateway last said. Only signed-in pages may ask. */
export function overview() {
  if (!latest) throw new Error('not signed in');
  return latest;
}

export const me = () => overview().me;

export const readsAll = () => Boolean(me().admin || me().auditor);

/** How many of the open cards the reader may decide now. */
export const waitingForMe = () => overview().cards.filter((card) => card.can_decide).length;

/** Stops waiting, and looks at the gateway now. */
export const lookAgain = () => round.abort();

/** @param {string} version @param {AbortSignal} signal @returns {Promise<Phase>} */
async function look(version, signal) {
  if (token()) {
    try {
      latest = await call('live', { name: version }, signal);
      setClock(latest.now);
      return { name: 'signed-in' };
    } catch (error) {
      if (!is(error, 'vault_locked') && !is(error, 'unauthenticated')) throw error;
    }
  }
  const {
    unlock,
    passkeys,
    all_have_passkeys: allHavePasskeys,
    sso,
  } = await call('status', {}, signal);
  return unlock
    ? { name: 'locked', ways: unlock }
    : { name: 'signed-out', passkeys, allHavePasskeys, sso };
}

/**
 * Follows the gateway for as long as the page is open. A hidden tab holds no
 * long poll, since a browser has only six connections for all of them.
 * @param {() => void} changed
 */
export async function follow(changed) {
  watchToken(lookAgain);
  document.addEventListener('visibilitychange', lookAgain);
  addEventListener('online', lookAgain);
  for (let waits = false, failures = 0; ;) {
    const { signal } = (round = new AbortController());
    const patience = setTimeout(lookAgain, 35_000);
    try {
      live.phase = await look(waits ? overview().version : '', signal);
      failures = 0;
    } catch {
      if (!signal.aborted) failures++;
    }
    clearTimeout(patience);
    live.reachable = failures < 2;
    // The sign-in page waits for the next round, which learns the ways in.
    if (live.phase.name === 'signed-in' && !token()) live.phase = { name: 'starting' };
    if (live.phase.name !== 'signed-in') latest = undefined;
    if (!signal.aborted || !token() || latest) changed();
    waits = !signal.aborted && failures === 0 && !document.hidden && latest !== undefined;
    if (!signal.aborted) await rest(waits || failures === 1 ? 150 : 2000, signal);
  }
}

/** @param {number} ms @param {AbortSignal} signal */
const rest = (ms, signal) =>
  new Promise((resolve) => {
    setTimeout(resolve, ms);
    signal.addEventListener('abort', resolve);
  });
