// One card in the Inbox, from its arrival to its close.
import { now } from '../lib/clock.js';
import { fill, focus, h, painter } from '../lib/dom.js';
import { button, fold } from '../lib/parts.js';
import { decision } from './decide.js';
import { blocksOf, labels } from './document.js';
import { fate } from './fate.js';
import { guard } from './steady.js';

const HURRY_SECONDS = 20;

/** @param {wire.Card} card @param {() => void} redraw */
export function cardView(card, redraw) {
  const id = card.request_id;
  const [tags, context, details] = [h('div', 'labels'), h('div', 'stack'), h('div', 'stack')];
  const [clock, fuse] = [h('span', { class: 'countdown', role: 'timer' }), h('div', 'fuse')];
  const decide = decision(card, redraw);
  const face = h(
    'div',
    'face stack',
    h('header', '', tags, clock),
    h('h2', { id: `${id}-title` }, card.document.title),
    blocksOf(card, card.document.subject),
  );
  const action = [...face.children].slice(1);
  const node = h(
    'article',
    { id, class: `card ${card.terms.risk}`, 'aria-labelledby': `${id}-title` },
    fuse,
    fill(face, [...face.children], context, fold('Details', details)),
    decide.node,
  );
  const painters = [
    painter(tags, labels),
    painter(context, (/** @type {wire.Card} */ now) => blocksOf(now, now.document.context)),
    painter(details, (/** @type {wire.Card} */ now) => blocksOf(now, now.document.details)),
  ];
  const { unsettle, check } = guard(node, action, decide.buttons);

  const view = {
    node,
    digest: card.digest,
    /** When the card closed, by the page's own clock; 0 while it is open. */
    closedAt: 0,
    /** When its outcome last changed, by the same clock; 0 until one is known. */
    toldAt: 0,
    unsettle,

    /** @param {wire.Card} next */
    update(next) {
      card = next;
      if ([...painters, decide.update].filter((paint) => paint(card)).length > 0) unsettle();
    },

    tick() {
      if (view.closedAt) return;
      const end = Date.parse(card.expires_at);
      const left = Math.max(0, Math.ceil((end - now()) / 1000));
      const text = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, '0')} left`;
      if (clock.textContent !== text) fill(clock, text);
      node.classList.toggle('hurry', left <= HURRY_SECONDS);
      fuse.style.scale = `${Math.min(1, (1000 * left) / (end - Date.parse(card.created_at)))} 1`;
      check();
    },

    /** Leaves word of the outcome, in as much room as the card took. @param {() => void} dismiss */
    close(dismiss) {
      const focused = node.contains(document.activeElement);
      view.closedAt = performance.now();
      decide.withdraw();
      node.style.minHeight = `${node.getBoundingClientRect().height}px`;
      node.className = 'card closed';
      fill(
        node,
        h('p', { id: `${id}-title`, class: 'aside' }, card.document.title),
        fate(id, () => (view.toldAt = performance.now())),
        decide.message,
        button('Dismiss', dismiss, { look: 'plain dismiss' }),
      );
      if (focused) focus(node);
    },
  };
  return view;
}
