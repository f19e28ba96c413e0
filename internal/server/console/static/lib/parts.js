// The pieces from which pages are made.
import { is } from './api.js';
import { fill, h, painter } from './dom.js';
import { icon } from './icons.js';
import { lookAgain } from './live.js';
import { capital, sentence, words } from './text.js';

export const toasts = h('div', { class: 'toasts', role: 'status' });
export const announcements = h('div', { class: 'unseen', 'aria-live': 'polite' });

/** Says how something went. @param {Child} message @param {'good' | 'bad'} tone */
export function toast(message, tone = 'good') {
  const note = h('p', `toast ${tone}`, message);
  fill(toasts, note);
  setTimeout(() => note.remove(), tone === 'good' ? 4000 : 12_000);
}

/** Tells a screen reader what others can see. @param {string} message */
export const announce = (message) => fill(announcements, h('p', '', message));

/** Sets the commands in a sentence, which come in backticks, as code. @param {string} text */
export const prose = (text) =>
  text.split('`').map((part, i) => (i % 2 ? h('code', '', part) : part));

/** @param {unknown} error */
export const explain = (error) =>
  prose(sentence(error instanceof Error ? error.message : String(error)));

/**
 * A button that runs one task at a time, and reports its failure.
 * @param {Child} label
 * @param {() => unknown} task
 * @param {{look?: string, about?: string, failed?: (message: Child) => void}} options
 *   about names the button's row, for those who cannot see it
 */
export function button(
  label,
  task,
  { look = '', about, failed = (message) => toast(message, 'bad') } = {},
) {
  const element = h(
    'button',
    { type: 'button', class: `button ${look}`, 'aria-label': about && `${label}: ${about}` },
    label,
  );
  element.onclick = () => busy(element, task, failed);
  return element;
}

/** @param {HTMLElement} control @param {() => unknown} task @param {(message: Child) => void} failed */
export async function busy(control, task, failed) {
  if (control.ariaBusy) return;
  control.ariaBusy = 'true';
  try {
    await task();
  } catch (error) {
    failed(explain(error));
  }
  control.ariaBusy = null;
  lookAgain();
}

/** @param {string} route @param {Child} label @param {string} look */
export const link = (route, label, look = '') =>
  h('a', { href: `#/${route}`, class: look || undefined }, label);

/** @param {string} text @param {'' | 'good' | 'warn' | 'bad'} tone */
export const tag = (text, tone = '') => h('span', `tag ${tone}`, text);

/** @param {string} text */
export const code = (text) => h('code', '', breakable(text));

/** Lets a line end after a slash, so that it need not end inside a host's name. @param {string} [text] */
export const breakable = (text = '') =>
  (text.match(/[^/]*\/+|[^/]+/g) ?? []).map((part, i) => [i > 0 && h('wbr'), part]);

/** @param {Child[]} text */
export const aside = (...text) => h('span', 'aside', text);

/** @param {Child} text @param {'' | 'good' | 'warn' | 'bad'} tone */
export const notice = (text, tone = 'warn') => h('p', `notice ${tone}`, text);

/** Named values. Those with no value are left out. @param {[string, Child][]} pairs */
export const facts = (...pairs) =>
  h(
    'dl',
    'facts',
    pairs.map(([name, value]) => value && h('div', '', h('dt', '', name), h('dd', '', value))),
  );

/** @param {Child} summary @param {Child} content @param {boolean} open */
export const fold = (summary, content, open = false) =>
  h('details', { open }, h('summary', '', summary), content);

/** @param {string} title @param {Child} lead @param {Child[]} actions */
export const heading = (title, lead, ...actions) =>
  h(
    'header',
    'heading',
    h('div', '', h('h1', '', title), h('p', '', lead)),
    h('div', 'actions', actions),
  );

/** @param {string} title @param {Child} lead @param {Child} actions @param {Child[]} content */
export const section = (title, lead, actions, ...content) =>
  h(
    'section',
    'section',
    h(
      'header',
      'heading',
      h('div', '', h('h2', '', title), h('p', '', lead)),
      h('div', 'actions', actions),
    ),
    content,
  );

/** @param {import('./icons.js').IconName} picture @param {string} title @param {string} advice @param {Child[]} more */
export const empty = (picture, title, advice, ...more) =>
  h('div', 'empty', icon(picture), h('h2', '', title), h('p', '', prose(advice)), more);

/** @param {Child} title @param {Child} detail @param {Child[]} actions */
export const row = (title, detail, ...actions) =>
  h(
    'li',
    'row',
    h('div', 'what', h('div', 'title', title), h('div', 'detail', detail)),
    h('div', 'actions', actions),
  );

/** @param {HTMLElement[]} list @param {Child} otherwise */
export const rows = (list, otherwise = null) =>
  list.length > 0 ? h('ul', 'rows', list) : otherwise;

/**
 * A page that draws what it fetches, and keeps it fresh.
 * @template T
 * @param {string} title
 * @param {HTMLElement | null} head
 * @param {() => Promise<T>} load
 * @param {(data: T) => Child} draw
 * @returns {Required<Page>}
 */
export function fetched(title, head, load, draw) {
  const content = h('div', { class: 'stack', 'aria-busy': 'true' });
  const trouble = h('div', { role: 'alert' });
  const paint = painter(content, draw);
  let loading = false;
  let stale = false;
  async function refresh() {
    stale = true;
    if (loading) return;
    for (loading = true; stale;) {
      stale = false;
      try {
        const data = await load();
        // Redrawing a button while it is held down would lose the click.
        while (content.matches(':active')) await new Promise((later) => setTimeout(later, 50));
        paint(data);
        fill(trouble);
      } catch (error) {
        // What is there stays, unless the gateway itself refuses to bring it up to date.
        if (!content.firstChild || !is(error, 'unreachable'))
          fill(trouble, notice(explain(error), 'bad'));
      }
    }
    loading = false;
    content.ariaBusy = null;
  }
  return { title, node: h('div', '', head, trouble, content), refresh };
}

const riskTones = /** @type {const} */ ({ routine: '', bounded: 'warn', high_impact: 'bad' });

/** @param {wire.Risk} risk */
export const riskTag = (risk) => tag(capital(words(risk)), riskTones[risk]);
