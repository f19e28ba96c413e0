// The cards that wait for a decision.
import { cardView } from '../cards/card.js';
import { fate } from '../cards/fate.js';
import { holdingStill } from '../cards/steady.js';
import { call } from '../lib/api.js';
import { focus, h } from '../lib/dom.js';
import { live, me, overview } from '../lib/live.js';
import { announce, empty, fetched, heading, link } from '../lib/parts.js';
import { hasPasskey } from '../lib/passkey.js';

/** How long a closed card keeps its size, and how long its outcome shows at least, in milliseconds. */
const SHRINK_AFTER = 1200;
const LINGER = 4000;

function quiet() {
  const load = async () => ({
    bare: (await call('credentials', {})).length === 0 && me().admin,
    keyed: hasPasskey(me()),
    auditor: me().auditor,
  });
  return fetched('', null, load, ({ bare, keyed, auditor }) => {
    if (bare)
      return empty(
        'gate',
        'Start with a credential',
        'Yett holds it, your agent uses it without seeing it, and whatever needs your say appears here.',
        link('credentials', 'Add a credential', 'button primary'),
      );
    if (auditor)
      return empty(
        'gate',
        'Nothing is waiting',
        'Open cards appear here for you to read. Others decide on them.',
        link('sessions', 'See what agents have done'),
      );
    return empty(
      'gate',
      'Nothing is waiting',
      'When an agent needs your say, its card appears here.',
      !keyed && link('settings', 'Add a passkey, and approve with a touch'),
    );
  });
}

/** @param {string} linked the request that the address names, which comes first and stays @returns {Page} */
export function inbox(linked) {
  /** @type {Map<string, ReturnType<typeof cardView>>} */
  const views = new Map();
  const list = h('div', 'cards');
  const nothing = quiet();
  const node = h(
    'div',
    '',
    heading('Inbox', 'Nothing here runs until someone approves it.'),
    list,
    nothing.node,
  );
  const absent =
    linked &&
    !overview().cards.some((card) => card.request_id === linked) &&
    list.appendChild(h('article', 'card closed', fate(linked)));

  /** @param {wire.Card} card */
  function add(card) {
    const view = cardView(card, refresh);
    views.get(card.request_id)?.node.remove();
    views.set(card.request_id, view);
    if (absent && absent.isConnected && card.request_id === linked) absent.replaceWith(view.node);
    else list.append(view.node);
    if (card.request_id === linked) focus(view.node);
    else announce(`New card: ${card.document.title}`);
    return view;
  }

  /** @param {string} id */
  function remove(id) {
    const gone = views.get(id)?.node;
    if (gone?.contains(document.activeElement))
      focus(list.querySelector('.card:not(.closed)') ?? node.querySelector('h1'));
    gone?.remove();
    views.delete(id);
    list.style.minHeight = '';
    refresh();
  }

  function refresh() {
    if (live.phase.name !== 'signed-in') return;
    const cards = overview().cards.toSorted(
      (a, b) => Number(b.request_id === linked) - Number(a.request_id === linked),
    );
    holdingStill(list, () => {
      for (const [id, view] of views) {
        if (!view.closedAt && !cards.some((card) => card.request_id === id))
          view.close(() => remove(id));
      }
      for (const card of cards) {
        const view = views.get(card.request_id);
        (view && !view.closedAt && view.digest === card.digest ? view : add(card)).update(card);
      }
    });
    views.forEach((view) => view.tick());
    nothing.node.hidden = list.childElementCount > 0;
    if (!nothing.node.hidden) nothing.refresh();
  }

  /** Makes room for the next card, unless the pointer is already on one. @param {HTMLElement} closed */
  function shrink(closed) {
    const next = list.querySelector('.card:not(.closed)');
    if (
      !next ||
      closed.classList.contains('shrunk') ||
      list.querySelector('.card:not(.closed):hover')
    )
      return;
    const { top, bottom } = closed.getBoundingClientRect();
    closed.classList.add('shrunk');
    closed.style.minHeight = list.style.minHeight = '';
    if (top < 0 && bottom > 0) closed.scrollIntoView();
  }

  /** A closed card goes once that would move nothing under the pointer, and take nobody's place in it. */
  function tick() {
    if (!node.isConnected) return leave.abort();
    for (const [id, view] of views) {
      view.tick();
      if (view.closedAt && performance.now() - view.closedAt > SHRINK_AFTER) shrink(view.node);
      const inUse =
        view.node.querySelector(':focus-visible, a:hover, button:hover') ||
        (list.matches(':hover') && view.node.nextSibling);
      if (view.toldAt && id !== linked && !inUse && performance.now() - view.toldAt > LINGER)
        remove(id);
    }
    setTimeout(tick, 200);
  }

  // A window that has just come to the front may be under a click meant for another.
  const leave = new AbortController();
  const unsettle = () => views.forEach((view) => view.unsettle());
  addEventListener('focus', unsettle, { signal: leave.signal });
  document.addEventListener('visibilitychange', unsettle, { signal: leave.signal });
  setTimeout(tick);
  return { title: 'Inbox', node, refresh };
}
