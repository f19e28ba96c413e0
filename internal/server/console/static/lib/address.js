// The part of the address after the question mark, in which a page keeps its filters.

/** @typedef {Record<string, string | number | undefined>} Changes */

const parts = () => /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? ['', '', ''];

/** @returns {Record<string, string | undefined>} */
export const params = () => Object.fromEntries(new URLSearchParams(parts()[2]));

/** A route with these parameters, but for the empty ones. @param {string} path @param {Changes} values */
export function route(path, values) {
  const given = Object.entries(values).filter(([, value]) => value);
  const search = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return search ? `${path}?${search}` : path;
}

/** The route that is shown, with some parameters changed. @param {Changes} changes */
export const routeWith = (changes) => route(parts()[1], { ...params(), ...changes });

/** Goes to the first page of other results. @param {Changes} changes */
export function refilter(changes) {
  location.hash = `/${routeWith({ ...changes, from: '' })}`;
}
