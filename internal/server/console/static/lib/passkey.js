// WebAuthn. Answers are built field by field, so that a PRF output, which opens
// the vault, never travels inside one.
import { call } from './api.js';
import { toBase64, toBytes } from './text.js';

/** @param {wire.Approver} person */
export const hasPasskey = (person) => person.passkeys.some((key) => key.usable);

/** @param {ArrayBuffer} buffer */
const urlSafe = (buffer) =>
  toBase64(buffer).replace(/\+/g, '-').replace(/\//g, '_').replace(/=/g, '');

/** @param {PublicKeyCredentialDescriptorJSON[]} list */
const descriptors = (list = []) => list.map((key) => ({ ...key, id: toBytes(key.id) }));

const random = () => crypto.getRandomValues(new Uint8Array(32));

/**
 * Waits for the browser's prompt. Cancelling, a time-out, a missing passkey and
 * a failed check all give the same error, so the message names no cause.
 * @param {(container: CredentialsContainer) => Promise<Credential | null>} prompt
 */
async function ceremony(prompt) {
  if (!window.PublicKeyCredential) throw new Error('this browser has no passkeys: use another');
  try {
    return /** @type {PublicKeyCredential} */ (await prompt(navigator.credentials));
  } catch (error) {
    const known = error instanceof DOMException && error.name === 'InvalidStateError';
    throw new Error(
      known
        ? 'this device already holds one of your passkeys'
        : 'no passkey answered, and browsers do not say why. You can try again',
      { cause: error },
    );
  }
}

/** @param {string} ticket @param {PublicKeyCredential} key @param {object} fields @returns {wire.Assertion} */
function answer(ticket, key, fields) {
  const id = urlSafe(key.rawId);
  return {
    ticket,
    response: {
      id,
      rawId: id,
      type: key.type,
      response: { clientDataJSON: urlSafe(key.response.clientDataJSON), ...fields },
    },
  };
}

/**
 * @param {{purpose: wire.Purpose, subject?: string}} use
 * @param {AuthenticationExtensionsClientInputs} extensions
 * @param {AbortSignal} [signal]
 */
async function sign(use, extensions, signal) {
  const { ticket, options } = await call('challenge', use);
  const publicKey = {
    ...options,
    challenge: toBytes(options.challenge),
    allowCredentials: descriptors(options.allowCredentials),
    extensions,
  };
  const key = await ceremony((container) => container.get({ publicKey, signal }));
  const { authenticatorData, signature, userHandle } =
    /** @type {AuthenticatorAssertionResponse} */ (key.response);
  const fields = {
    authenticatorData: urlSafe(authenticatorData),
    signature: urlSafe(signature),
    userHandle: userHandle ? urlSafe(userHandle) : undefined,
  };
  return { key, assertion: answer(ticket, key, fields) };
}

/** Has a passkey sign a fresh challenge. @param {wire.Purpose} purpose @param {string} [subject] @param {AbortSignal} [signal] @param {wire.Extent} [extent] */
export const assert = async (purpose, subject, signal, extent) =>
  (await sign({ purpose, subject, ...extent }, {}, signal)).assertion;

/** Makes a new passkey. @param {string} [passphrase] is checked first, if it is to vouch for it */
export async function create(passphrase) {
  const { ticket, options } = await call('challenge', { purpose: 'create', passphrase });
  const publicKey = {
    ...options,
    challenge: toBytes(options.challenge),
    user: { ...options.user, id: toBytes(options.user.id) },
    excludeCredentials: descriptors(options.excludeCredentials),
    extensions: { prf: {} },
  };
  const key = await ceremony((container) => container.create({ publicKey }));
  const response = /** @type {AuthenticatorAttestationResponse} */ (key.response);
  return answer(ticket, key, {
    attestationObject: urlSafe(response.attestationObject),
    transports: response.getTransports(),
  });
}

/** @param {PublicKeyCredential} key */
function prfOf(key) {
  const output = key.getClientExtensionResults().prf?.results?.first;
  if (!output)
    throw new Error(
      'this passkey, in this browser, gives no secret (PRF) that could open the vault. It can still sign in and approve',
    );
  return toBase64(/** @type {ArrayBuffer} */ (output));
}

/** Proves with a real assertion that a passkey can open the vault. @returns {Promise<wire.NewSlot>} */
export async function newSlot() {
  const salt = random();
  const { key, assertion } = await sign({ purpose: 'slot' }, { prf: { eval: { first: salt } } });
  return { kind: 'passkey', assertion, salt: toBase64(salt.buffer), prf: prfOf(key) };
}

/**
 * Gets the secret that opens a slot. The secret is the proof, so the challenge
 * is only a formality.
 * @param {NonNullable<wire.UnlockWays['passkeys']>} slots
 * @returns {Promise<wire.UnlockProof>}
 */
export async function slotProof(slots) {
  const evalByCredential = Object.fromEntries(
    slots.map((slot) => [urlSafe(toBytes(slot.id).buffer), { first: toBytes(slot.salt) }]),
  );
  const key = await ceremony((container) =>
    container.get({
      publicKey: {
        challenge: random(),
        userVerification: 'required',
        allowCredentials: slots.map((slot) => ({ type: 'public-key', id: toBytes(slot.id) })),
        extensions: { prf: { evalByCredential } },
      },
    }),
  );
  return { passkey_id: toBase64(key.rawId), prf: prfOf(key) };
}
