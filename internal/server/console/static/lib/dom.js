// Building elements. Every string that reaches the page passes through here, and
// so is text with nothing hidden in it.
import { visible } from './text.js';

/**
 * Makes an element. Line breaks and tabs are kept only in a pre.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | boolean | undefined>} attributes or just the class
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(
    typeof attributes === 'string' ? { class: attributes || undefined } : attributes,
  )) {
    if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? '' : value);
  }
  return fill(element, children);
}

/**
 * Replaces what an element holds.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child)
      element.append(
        typeof child === 'string'
          ? visible(child, element.localName === 'pre' ? '\n\t' : '')
          : child,
      );
  };
  add(children);
  return element;
}

/**
 * Gives a function that draws data into an element, unless it is already
 * there. Focus stays on the control that had it, or else on the element.
 * @template T
 * @param {HTMLElement} element
 * @param {(data: T) => Child} draw
 * @returns {(data: T) => boolean} whether anything changed
 */
export function painter(element, draw) {
  let drawn = '';
  const nameOf = (/** @type {Element} */ control) =>
    control.getAttribute('aria-label') ?? control.textContent;
  return (data) => {
    const next = JSON.stringify([data]);
    if (next === drawn) return false;
    drawn = next;
    const focused = element.contains(document.activeElement) && document.activeElement;
    fill(element, draw(data));
    if (focused) {
      const same = [...element.querySelectorAll('a, button')].find(
        (control) => nameOf(control) === nameOf(focused),
      );
      focus(same instanceof HTMLElement ? same : element);
    }
    return true;
  };
}

/** Moves focus, to a heading or a container too, without scrolling. @param {HTMLElement | null} element */
export function focus(element) {
  if (element && element.tabIndex < 0) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}
