// Turning values into words.

const unseen = /[^\p{L}\p{M}\p{N}\p{P}\p{S} ]|\p{Default_Ignorable_Code_Point}/gu;

/**
 * Spells out control, direction-changing and invisible characters, as the gateway does.
 * @param {string} text
 * @param {string} keep the characters to leave alone
 */
export function visible(text, keep = '') {
  return text.replace(unseen, (char) => {
    if (keep.includes(char)) return char;
    if (char === '\n') return '\\n';
    const code = char.codePointAt(0) ?? 0;
    const [mark, digits] = code < 0x80 ? ['x', 2] : code <= 0xffff ? ['u', 4] : ['U', 8];
    return `\\${mark}${code.toString(16).padStart(digits, '0')}`;
  });
}

/** @param {string} name such as high_impact or config.passkey_added */
export const words = (name) => name.replace(/[._]/g, ' ');

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text */
export const sentence = (text) => capital(text) + (/[.?!]$/.test(text) ? '' : '.');

/** @param {number} n */
export const number = (n) => n.toLocaleString('en');

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 59.5) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 3570 ? `${Math.round(seconds / 60)} min` : `${+(seconds / 3600).toFixed(1)} h`;
}

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

/** Joins the parts that are there. @param {(string | false | undefined)[]} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(' · ');

/** Splits what a person typed as a list. @param {string} text */
export const items = (text) => text.split(/[\s,]+/).filter(Boolean);

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 10 << 10) return count(bytes, 'byte');
  return bytes < 1 << 20
    ? `${Math.round(bytes / 1024)} KiB`
    : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {wire.Bytes} base64 standard or URL-safe */
export const toBytes = (base64) =>
  Uint8Array.from(atob(base64.replace(/-/g, '+').replace(/_/g, '/')), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer} buffer @returns {wire.Bytes} */
export const toBase64 = (buffer) => btoa(String.fromCharCode(...new Uint8Array(buffer)));

/** @param {wire.Bytes} base64 */
export const toText = (base64) =>
  new TextDecoder('utf-8', { ignoreBOM: true }).decode(toBytes(base64));

/**
 * Indents JSON, and leaves other text alone. Only the space between tokens
 * changes, so order, duplicate keys and the spelling of numbers all survive.
 * @param {string} text
 */
export function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => '\n' + '  '.repeat(Math.min(depth, 12));
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') {
      depth++;
      return token + line();
    }
    if (token === '}' || token === ']') {
      depth--;
      return line() + token;
    }
    if (token === ',') return token + line();
    return token === ':' ? ': ' : token.trim();
  });
}
