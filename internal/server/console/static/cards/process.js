// Describing who asks: the process, and the people around it.
import { h } from '../lib/dom.js';
import { aside, code, tag } from '../lib/parts.js';

/** @param {wire.Process} process */
const program = (process) =>
  (process.script || process.executable || '').split('/').pop() || `process ${process.pid}`;

/** Verified is not green: it says which program this is, and not that it is good. @param {wire.Process} process */
export const basis = (process) =>
  process.basis === 'verified' ? tag('verified') : tag('declared', 'warn');

/** @param {wire.Asker} asker */
export const sandbox = ({ sandboxed, door }) =>
  door !== 'guard' &&
  (sandboxed === 'verified'
    ? tag('sandboxed')
    : tag(sandboxed ? 'sandbox declared' : 'no sandbox', 'warn'));

/** A role, unless it only repeats the name. @param {string | undefined} name @param {string} [role] */
export const inRole = (name, role) => role && role !== name && ` as ${role}`;

/** Who signed or supplied the program, and what exactly it is. @param {wire.Process} process */
export function provenance(process) {
  return h(
    'div',
    'provenance',
    h('p', '', h('strong', '', process.supplier || 'No known signer or package')),
    h(
      'p',
      '',
      code(process.script || process.executable || 'unknown program'),
      process.script &&
        !process.script.startsWith(`${process.executable} (`) &&
        aside(' run by ', code(process.executable ?? 'an interpreter')),
      ' ',
      basis(process),
    ),
    process.sha256 && h('p', 'aside', 'SHA-256 ', code(process.sha256)),
    process.basis !== 'verified' &&
      h(
        'p',
        'aside',
        'The process or its own machine says all this. The gateway could not check it.',
      ),
  );
}

/** The process's ancestors, ending in itself. @param {wire.Process} process */
export const chain = (process) => [
  [...(process.chain ?? []).toReversed(), program(process)].join(' › '),
  aside(` pid ${process.pid}`, process.user && `, user ${process.user}`),
];

/**
 * The three parties, each under its own name.
 * @param {{requester: string, device?: string, owner?: string, requester_is_owner: boolean, executor: string}} of
 * @returns {[string, Child][]}
 */
export const parties = (of) => [
  ['Requester', [of.requester || 'unknown', of.device && aside(` on ${of.device}`)]],
  [
    'Owner',
    of.owner && [of.owner, of.requester_is_owner && h('div', 'aside', 'Also the requester')],
  ],
  ['Executor', of.executor],
];
