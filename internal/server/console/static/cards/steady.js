// Keeping a click for the card that it was meant for.

/** Longer than it takes to notice a change and hold back a click, in milliseconds. */
const SETTLE = 700;

/** The screen, less the bars that lie over its top and bottom on a phone. */
const IN_VIEW = { rootMargin: '-72px 0px' };

/**
 * Makes a card's buttons ignore clicks until each part of its action has been on
 * the screen since the card last moved, and the buttons have been still for a
 * moment. A click that comes before then scrolls back to the action.
 * @param {HTMLElement} card
 * @param {Element[]} action
 * @param {HTMLElement} buttons
 */
export function guard(card, action, buttons) {
  let timer = 0;
  let cardPlace = '';
  let cardOnScreen = NaN;
  let buttonsPlace = '';
  let pressedEarly = false;

  const unseen = () => card.querySelector('[data-unseen]');
  const watcher = new IntersectionObserver((changes) => {
    for (const { target } of changes.filter((change) => change.isIntersecting)) {
      watcher.unobserve(target);
      target.removeAttribute('data-unseen');
      unsettle();
    }
  }, IN_VIEW);

  function forgetSeen() {
    watcher.disconnect();
    for (const part of action) {
      part.setAttribute('data-unseen', '');
      watcher.observe(part);
    }
    unsettle();
  }

  function unsettle() {
    buttons.ariaDisabled = 'true';
    clearTimeout(timer);
    if (!unseen()) timer = setTimeout(() => (buttons.ariaDisabled = null), SETTLE);
  }

  /** Starts the wait again if anything has moved on the page, or the page is hidden. */
  function check() {
    // A card that the page has scrolled along with has not moved for its reader.
    const onScreen = Math.round(card.getBoundingClientRect().top);
    if (placeOf(card) !== cardPlace && onScreen !== cardOnScreen) forgetSeen();
    if (placeOf(buttons) !== buttonsPlace || document.hidden) unsettle();
    [cardPlace, cardOnScreen, buttonsPlace] = [placeOf(card), onScreen, placeOf(buttons)];
  }

  function onPress() {
    check();
    pressedEarly = Boolean(buttons.ariaDisabled);
  }

  /** @param {MouseEvent} event */
  function onClick(event) {
    check();
    if (buttons.ariaDisabled || (pressedEarly && event.detail > 0)) {
      event.preventDefault();
      event.stopPropagation();
      if (unseen()) card.scrollIntoView();
    }
    pressedEarly = false;
  }

  buttons.addEventListener('pointerdown', onPress, true);
  buttons.addEventListener('click', onClick, true);
  return { unsettle, check };
}

/** Where an element is on the page, however far that is scrolled. @param {Element} element */
function placeOf(element) {
  const { top, left } = element.getBoundingClientRect();
  return `${Math.round(top + scrollY)} ${Math.round(left + scrollX)}`;
}

/**
 * Makes a change to a list of cards, and leaves the one under the pointer where
 * it is: no card shrinks, and the page scrolls by as much as any has grown.
 * @param {HTMLElement} list
 * @param {() => void} change
 */
export function holdingStill(list, change) {
  const held = list.matches(':hover');
  for (const card of list.querySelectorAll('article')) {
    if (held || !card.classList.contains('closed'))
      card.style.minHeight = held ? `${card.getBoundingClientRect().height}px` : '';
  }
  const anchor = list.querySelector('.decide:hover') ?? list.querySelector('article:hover');
  const before = anchor?.getBoundingClientRect().top ?? 0;
  change();
  const moved = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
  if (moved > 0)
    list.style.minHeight = `${innerHeight - list.getBoundingClientRect().top + moved}px`;
  if (moved !== 0) scrollBy(0, moved);
}
