// What an action carries: headers, a body, git's refs, and the agent's purpose.
import { call } from '../lib/api.js';
import { fill, focus, h } from '../lib/dom.js';
import { button, code, fold, tag } from '../lib/parts.js';
import { count, indented, size } from '../lib/text.js';

const FOLDED_LINES = 12;
const FOLDED_CHARACTERS = 1200;
/** How much of a body one click fetches, in bytes. */
const HELPING = 1 << 20;

/** @param {wire.Headers} all */
export function headers(all = {}) {
  const lines = Object.entries(all).flatMap(([name, values]) =>
    values.map((value) => h('div', '', `${name}: ${value}`)),
  );
  return (
    lines.length > 0 &&
    fold(
      count(lines.length, 'header'),
      h('div', { class: 'block', tabindex: lines.length > 4 && '0' }, lines),
      lines.length <= 4,
    )
  );
}

/** @param {wire.Git} [git] */
export function refs(git) {
  const commit = (/** @type {string} */ id) => h('code', { title: id }, id.slice(0, 12));
  return (
    git?.refs &&
    h(
      'ul',
      'refs',
      git.refs.map((ref) =>
        h(
          'li',
          '',
          h('strong', '', code(ref.name)),
          h(
            'span',
            '',
            ref.old ? commit(ref.old) : 'nothing',
            ' → ',
            ref.new ? commit(ref.new) : 'nothing',
          ),
          !ref.old && tag('created', 'good'),
          !ref.new && tag('deleted', 'bad'),
          ref.possibly_forced && tag('possibly forced', 'bad'),
        ),
      ),
    )
  );
}

/** @param {string} [text] @param {string} [caption] */
export const purpose = (text, caption = 'The agent’s own words, which nobody has checked') =>
  text &&
  h(
    'figure',
    'purpose',
    h('figcaption', '', caption),
    h('pre', { class: 'words', tabindex: text.length > 150 && '0' }, text),
  );

/**
 * Fetches the next helping of a card's body.
 * @param {string} id
 * @param {wire.BodyPage} have the body so far
 * @returns {Promise<wire.BodyPage>}
 */
async function moreOf(id, have) {
  const limit = (have.next_offset ?? 0) + HELPING;
  while (have.next_offset && have.next_offset < limit) {
    const page = await call('cards/body', { request_id: id, offset: have.next_offset });
    have = { ...page, text: have.text + page.text };
  }
  return have;
}

/**
 * A card's body. A long one folds, and opens in full.
 * @param {string} id
 * @param {wire.BodyPage} page
 * @param {string} name
 * @param {number} [lines] how many show at first
 */
export function body(id, page, name, lines = FOLDED_LINES) {
  const element = h('div', 'body');
  let open = lines === Infinity;
  let exact = false;
  const change = (/** @type {() => unknown} */ step) => async () => {
    await step();
    draw();
    focus(element.querySelector('pre'));
  };
  function draw() {
    const tidy = page.next_offset ? page.text : indented(page.text);
    const whole = exact ? page.text : tidy;
    const text = open ? whole : whole.slice(0, FOLDED_CHARACTERS).split('\n', lines).join('\n');
    const folded = text.length < whole.trimEnd().length || Boolean(page.next_offset);
    const more = open
      ? `Show more (${size((page.size ?? 0) - (page.next_offset ?? 0))} left)`
      : `Show all ${size(page.size ?? 0)}`;
    const unfold =
      folded &&
      button(
        more,
        change(async () => ([page, open] = [await moreOf(id, page), true])),
        { look: text ? 'small' : 'plain' },
      );
    fill(
      element,
      h(
        'div',
        'caption',
        h('span', '', `${name}, ${size(page.size ?? 0)}`),
        !text && unfold,
        text &&
          tidy !== page.text &&
          button(
            exact ? 'Indent' : 'Show as sent',
            change(() => (exact = !exact)),
            { look: 'plain' },
          ),
      ),
      text && h('pre', { class: `block${folded ? ' folded' : ''}`, tabindex: open && '0' }, text),
      text && unfold,
    );
  }
  draw();
  return element;
}
