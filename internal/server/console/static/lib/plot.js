// Bar charts.
import { h } from './dom.js';
import { fold } from './parts.js';
import { number } from './text.js';

/** @typedef {{label: string, value: number, part?: number}} Bar part is the share of value that is set apart */

/** The top of a scale that holds most, whose half is a whole number. @param {number} most */
function scaleFor(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return ([2, 4, 6, 8, 10].find((step) => step * unit >= most) ?? 10) * unit;
}

/** The page's policy allows no style attribute. @param {string} look @param {number} share @param {Child} inside */
function block(look, share, inside = null) {
  const element = h('div', look, inside);
  element.style.height = `${100 * share}%`;
  return element;
}

/** @param {string[]} heads @param {Child[][]} lines */
export const table = (heads, lines) =>
  h(
    'table',
    'table',
    h(
      'thead',
      '',
      h(
        'tr',
        '',
        heads.map((head) => h('th', { scope: 'col' }, head)),
      ),
    ),
    h(
      'tbody',
      '',
      lines.map(([name, ...cells]) =>
        h(
          'tr',
          '',
          h('th', { scope: 'row' }, name),
          cells.map((cell) => h('td', '', cell)),
        ),
      ),
    ),
  );

/**
 * A chart, with the same figures as a table.
 * @param {string} title
 * @param {Bar[]} bars
 * @param {[label: string, value: string, part?: string]} names what the parts of a Bar are
 */
export function barChart(title, bars, [label, value, part]) {
  const top = scaleFor(Math.max(...bars.map((bar) => bar.value)));
  const labelled = bars.length <= 7 ? bars : [bars[0], bars[bars.length >> 1], ...bars.slice(-1)];
  const column = (/** @type {Bar} */ bar) =>
    h(
      'div',
      { title: `${bar.label}: ${number(bar.value)}${bar.part ? ` (${part}: ${bar.part})` : ''}` },
      bar.value > 0 &&
        block(
          'bar',
          bar.value / top,
          bar.part ? block('part', Math.min(1, bar.part / bar.value)) : null,
        ),
    );
  return h(
    'figure',
    'panel chart',
    h('figcaption', '', h('h2', '', title), part && h('span', 'legend aside', part)),
    h(
      'div',
      { class: 'plot', role: 'img', 'aria-label': `${title}, as a chart. A table follows.` },
      h(
        'div',
        'scale',
        [top, top / 2, 0].map((n) => h('span', '', number(n))),
      ),
      h('div', 'bars', bars.map(column)),
      h(
        'div',
        labelled === bars ? 'axis each' : 'axis',
        labelled.map((bar) => h('span', '', bar.label)),
      ),
    ),
    fold(
      'As a table',
      table(
        part ? [label, value, part] : [label, value],
        bars.map((bar) => [bar.label, number(bar.value), ...(part ? [number(bar.part ?? 0)] : [])]),
      ),
    ),
  );
}
