// Calling the gateway.
import { pause } from './clock.js';
import { dropToken, token } from './token.js';

/** How often to ask, so as to reach each node behind a load balancer. */
export const TRIES = 6;

/** A refusal by the gateway, or the lack of an answer. Its message is for people. */
export class Refusal extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error @param {string} code */
export const is = (error, code) => error instanceof Refusal && error.code === code;

/** Whether a call has found one node locked and another open. */
export const nodes = { someLocked: false };

/**
 * Calls a route. A node that is locked, or lacks what was asked for, has done
 * nothing, so the call is tried again in the hope of another. A call whose
 * answer was lost is not.
 * @template {keyof wire.Routes} Name
 * @param {Name} route
 * @param {wire.Routes[Name][0]} input
 * @param {AbortSignal} [signal]
 * @returns {Promise<wire.Routes[Name][1]>}
 */
export async function call(route, input, signal) {
  for (let tries = 1, metLocked = false; ; tries++) {
    try {
      const output = await post(route, input, route === 'unlock' && tries < TRIES, signal);
      nodes.someLocked ||= metLocked;
      return output;
    } catch (error) {
      metLocked ||= is(error, 'vault_locked');
      if (tries === TRIES || !(is(error, 'vault_locked') || is(error, 'elsewhere'))) throw error;
      await pause(20 * tries);
    }
  }
}

/**
 * @param {string} route
 * @param {object} input
 * @param {boolean} willRetry has an open node answer `elsewhere` while another is locked
 * @param {AbortSignal} [signal]
 */
async function post(route, input, willRetry, signal) {
  const sent = token();
  let response, output;
  try {
    response = await fetch(`/v1/${route}`, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', ...(sent && { Authorization: `Bearer ${sent}` }), ...(willRetry && { 'Yett-Retry': '1' }) },
      body: JSON.stringify(input),
      credentials: 'same-origin',
      redirect: 'error',
      signal,
    });
    output = await response.json();
  } catch {
    throw new Refusal('unreachable', 'the gateway did not answer: check that it is running, and what became of this, before you try again');
  }
  if (response.ok) return output;
  if (output.code === 'unauthenticated' && sent) dropToken(sent);
  throw new Refusal(output.code, output.error ?? `the answer was HTTP ${response.status}`);
}
