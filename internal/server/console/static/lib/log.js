// What the pages that read the log have in common.
import { params, refilter, routeWith } from './address.js';
import { call } from './api.js';
import { h } from './dom.js';
import { fetched, link } from './parts.js';

/** After an answer, a page rests this many times as long as the answer took. */
const REST = 4;

/**
 * A page that stays live without reading the log over and over: it loads again only
 * for a new address, after `forget`, or once the log has a new record that `relevant` selects.
 * @template {{size: number}} T
 * @param {string} title
 * @param {HTMLElement | null} head
 * @param {() => wire.LogQuery} relevant
 * @param {() => Promise<T>} load
 * @param {(data: T) => Child} draw
 */
export function logPage(title, head, relevant, load, draw) {
  /** @type {{address: string, answer: T, size: number, restsUntil: number} | undefined} */
  let last;
  async function latest() {
    const address = location.hash;
    if (last?.address === address) {
      if (performance.now() < last.restsUntil) return { ...last.answer, address };
      const news = await call('audit/log', { ...relevant(), after: last.size, limit: 1 });
      if (news.entries.length === 0) {
        last.size = news.size;
        return { ...last.answer, address };
      }
    }
    page.node.classList.toggle('loading', last?.address !== address);
    const began = performance.now();
    const answer = await load().finally(() => page.node.classList.remove('loading'));
    const ended = performance.now();
    last = { address, answer, size: answer.size, restsUntil: ended + REST * (ended - began) };
    return { ...answer, address };
  }
  const page = fetched(title, head, latest, draw);
  return { ...page, forget: () => (last = undefined) };
}

/** Where the page of results that the address names starts. */
export const pageStart = () => Number(params().from) || undefined;

/** Links to the first page of results, and the next. @param {number | undefined} next @param {[string, string]} labels */
export function pager(next, [first, more] = ['Newest', 'Older']) {
  const links = h(
    'div',
    'actions',
    pageStart() !== undefined && link(routeWith({ from: '' }), first, 'button'),
    next !== undefined && link(routeWith({ from: next }), more, 'button'),
  );
  links.onclick = ({ target }) => target !== links && scrollTo(0, 0);
  return links;
}

/** Links to views of one thing. @param {string} name @param {[route: string, label: string, current: boolean][]} views */
export const tabs = (name, views) =>
  h(
    'div',
    { class: 'tabs', role: 'group', 'aria-label': name },
    views.map(([to, label, current]) =>
      h('a', { href: `#/${to}`, 'aria-current': current && 'true' }, label),
    ),
  );

/**
 * A form whose fields are the address's parameters of the same names.
 * @param {Child[]} fields
 * @returns {{form: HTMLFormElement, sync(): void}} sync shows what the address says
 */
export function filterForm(...fields) {
  const form = h('form', { class: 'filters', role: 'search' }, fields);
  const controls = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll('[name]')]);
  const valueOf = (/** @type {HTMLInputElement} */ control) =>
    control.type === 'checkbox' ? (control.checked ? '1' : '') : control.value.trim();
  form.onsubmit = form.onchange = (event) => {
    event.preventDefault();
    refilter(Object.fromEntries(controls.map((control) => [control.name, valueOf(control)])));
  };
  let synced = '';
  function sync() {
    if (synced === location.hash) return; // Or it would undo what is being typed.
    synced = location.hash;
    for (const control of controls) {
      const value = params()[control.name] ?? '';
      if (control.type === 'checkbox') control.checked = Boolean(value);
      else if (valueOf(control) !== value) control.value = value;
    }
  }
  return { form, sync };
}

/** @param {string} label @param {string} placeholder */
export const searchBox = (label, placeholder) => [
  h('input', {
    type: 'search',
    name: 'search',
    'aria-label': label,
    placeholder,
    autocomplete: 'off',
  }),
  h('button', 'button', 'Search'),
];

/** Hands the browser a file. @param {string} name @param {string} type @param {string[]} parts */
export function download(name, type, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type }));
  h('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Saves every record that a query selects. @param {string} name @param {wire.LogQuery} query */
export async function exportCSV(name, query) {
  const parts = ['\ufeff']; // Excel needs the mark to read UTF-8.
  /** @type {number | undefined} */
  let from;
  do {
    /** @type {wire.Routes['audit/csv'][1]} */
    const page = await call('audit/csv', { ...query, from });
    parts.push(page.text);
    from = page.next;
  } while (from);
  download(`${name}.csv`, 'text/csv', parts);
}
