// Calling the gateway.
import { pause } from './clock.js';
import { dropToken, token } from './token.js';

/** How often to ask, so as to reach each node behind a load balancer. */
const TRIES = 24;

/** A refusal by the gateway, or the lack of an answer. Its message is for people. */
class Refusal extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error @param {string} code */
export const is = (error, code) => error instanceof Refusal && error.code === code;

/**
 * Calls a route. A node that answers "elsewhere" has done nothing that may not
 * be repeated, so the call is tried again in the hope of another. A call whose
 * answer was lost is not.
 * @template {keyof wire.Routes} Name
 * @param {Name} route
 * @param {wire.Routes[Name][0]} input
 * @param {AbortSignal} [signal]
 * @returns {Promise<wire.Routes[Name][1]>}
 */
export async function call(route, input, signal) {
  for (let tries = 1; tries < TRIES; tries++) {
    try {
      return await post(route, input, { 'Yett-Retry': '1' }, signal);
    } catch (error) {
      if (!is(error, 'elsewhere')) throw error;
      await pause(20 * Math.random());
    }
  }
  return post(route, input, {}, signal);
}

/** Looks for a locked node among open ones, and gives what would open it. */
export async function findLockedNode() {
  for (let tries = 0; tries < TRIES; tries++) {
    const status = /** @type {wire.Routes['status'][1]} */ (await post('status', {}, {}));
    if (status.unlock) return status.unlock;
  }
  throw new Error('no locked node could be reached from here: run `yett unlock` on its machine');
}

/** @param {string} route @param {object} input @param {Record<string, string>} headers @param {AbortSignal} [signal] */
async function post(route, input, headers, signal) {
  const sent = token();
  let response, output;
  try {
    response = await fetch(`/v1/${route}`, {
      method: 'POST',
      headers: {
        ...headers,
        'Content-Type': 'application/json',
        ...(sent && { Authorization: `Bearer ${sent}` }),
      },
      body: JSON.stringify(input),
      redirect: 'error',
      signal,
    });
    output = await response.json();
  } catch {
    throw new Refusal(
      'unreachable',
      'the gateway did not answer: check that it is running, and what became of this, before you try again',
    );
  }
  if (response.ok) return output;
  if (output.code === 'unauthenticated' && sent) dropToken(sent);
  throw new Refusal(output.code, output.error ?? `the answer was HTTP ${response.status}`);
}
