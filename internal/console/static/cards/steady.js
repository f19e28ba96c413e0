// Keeping a click for the card that it was meant for.

/** Longer than it takes to notice a change and hold back a click, in milliseconds. */
const SETTLE = 700;

/**
 * Makes a row of buttons ignore clicks until it has been still for a moment.
 * @param {HTMLElement} buttons
 */
export function guard(buttons) {
  let timer = 0;
  let place = '';
  let pressedEarly = false;

  function unsettle() {
    buttons.ariaDisabled = 'true';
    clearTimeout(timer);
    timer = setTimeout(() => (buttons.ariaDisabled = null), SETTLE);
  }

  /** Starts the wait again if the buttons have moved on the page, or the page is hidden. */
  function check() {
    const { top, left } = buttons.getBoundingClientRect();
    const now = `${Math.round(top + scrollY)} ${Math.round(left + scrollX)}`;
    if (now !== place || document.hidden) unsettle();
    place = now;
  }

  buttons.addEventListener(
    'pointerdown',
    () => {
      check();
      pressedEarly = Boolean(buttons.ariaDisabled);
    },
    true,
  );
  buttons.addEventListener(
    'click',
    (event) => {
      check();
      if (buttons.ariaDisabled || (pressedEarly && event.detail > 0)) {
        event.preventDefault();
        event.stopPropagation();
      }
      pressedEarly = false;
    },
    true,
  );
  return { unsettle, check };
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
