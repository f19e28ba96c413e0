// Draws a card's document. The gateway writes every word of it.
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { aside, breakable, code, facts, fold, notice, prose, tag } from '../lib/parts.js';
import { count } from '../lib/text.js';
import { body, purpose } from './content.js';

/** How many lines of a list show unfolded, and up to how many a quotation starts open. */
const LISTED = 3;
const QUOTED = 4;

/** @param {wire.Span} span @returns {Child} */
function spanOf({ text = '', style = '', at }) {
  if (at) text = when(at);
  if (style === 'strong') return h('strong', '', text);
  if (style === 'code') return code(text);
  if (style === 'aside') return aside(text);
  if (style === 'tag') return tag(text);
  return style ? tag(text, style) : breakable(text);
}

/** @param {wire.Span[]} line */
const lineOf = (line) => h('div', '', line.map(spanOf));

/** @param {wire.Span[][]} lines */
const textOf = (lines) => lines.map((line) => line.map((span) => span.text).join('')).join('\n');

/** @param {wire.Block} block @returns {[string, Child]} */
function factOf({ form, label = '', lines = [] }) {
  const drawn = lines.map(lineOf);
  if (form !== 'list' || drawn.length <= LISTED + 1) return [label, drawn];
  const rest = h('div', { class: 'block', tabindex: '0' }, drawn.slice(LISTED));
  return [label, [drawn.slice(0, LISTED), fold(`${drawn.length - LISTED} more`, rest)]];
}

/** @param {wire.Card} card @param {wire.Block} block */
function blockOf(card, { form, label = '', lines = [], shown }) {
  if (form === 'exact')
    return h(
      'div',
      'operation',
      lineOf(lines[0]),
      lines.length > 1 && h('pre', 'words', textOf(lines.slice(1))),
    );
  if (form === 'notice') return notice(prose(textOf(lines)));
  if (form === 'purpose') return purpose(textOf(lines), label);
  if (form === 'body')
    return (
      card.body &&
      body(card.request_id, card.body, label, shown && { none: 0, all: Infinity }[shown])
    );
  const short = lines.length <= QUOTED;
  const quoted = h('pre', { class: 'block', tabindex: !short && '0' }, textOf(lines));
  return fold(short ? label : `${label}, ${count(lines.length, 'line')}`, quoted, short);
}

/**
 * Draws blocks in order, with each run of facts as one table.
 * @param {wire.Card} card
 * @param {wire.Block[]} [blocks]
 */
export function blocksOf(card, blocks = []) {
  const isFact = (/** @type {wire.Block} */ block) => ['fact', 'list'].includes(block.form);
  /** @type {wire.Block[][]} */
  const runs = [];
  for (const block of blocks) {
    const last = runs.at(-1);
    if (last && isFact(block) && isFact(last[0])) last.push(block);
    else runs.push([block]);
  }
  return runs.map((run) =>
    isFact(run[0]) ? h('div', 'pairs', facts(...run.map(factOf))) : blockOf(card, run[0]),
  );
}

/** @param {wire.Card} card */
export const labels = ({ document }) => [
  h('span', 'kind', document.kind),
  document.tags?.map(spanOf),
];
