// Time, by the gateway's clock and in the reader's zone.

let offset = 0;

/** @param {wire.Time} time what the gateway says it is now */
export function setClock(time) {
  offset = Date.parse(time) - Date.now();
}

export const now = () => Date.now() + offset;

/** @param {number | string} hours @returns {wire.Time} */
export const inHours = (hours) => new Date(now() + Number(hours) * 3_600_000).toISOString();

/** @param {number} ms */
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Locales use narrow spaces, which the page would spell out. @param {wire.Time} time @param {Intl.DateTimeFormatOptions} options */
export const format = (time, options) =>
  new Date(time)
    .toLocaleString(undefined, options)
    .replace(/\s/g, ' ')
    .replace(/\p{Cf}/gu, '');

/** @param {wire.Time} time */
export const day = (time) => format(time, { dateStyle: 'medium' });

/** Gives the date as it was written, in whatever zone that was. @param {wire.Time} time */
export const writtenDay = (time) =>
  format(time.slice(0, 10), { dateStyle: 'medium', timeZone: 'UTC' });

/** Gives the last second of a date here, with this zone's offset. @param {string} date as 2026-03-01 @returns {wire.Time} */
export function endOfDay(date) {
  const local = `${date}T23:59:59`;
  const east = -new Date(local).getTimezoneOffset();
  return (
    local + (east < 0 ? '-' : '+') + new Date(Math.abs(east) * 60_000).toISOString().slice(11, 16)
  );
}

/** @param {wire.Time} time */
export const second = (time) => format(time, { timeStyle: 'medium' });

/** Gives the time of day, and the date unless it is today's. @param {wire.Time} time */
export function when(time) {
  const today = new Date(time).toDateString() === new Date(now()).toDateString();
  return format(
    time,
    today
      ? { timeStyle: 'short' }
      : { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' },
  );
}
