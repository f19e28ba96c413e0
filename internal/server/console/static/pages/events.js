// The log's records, as rows. The gateway puts them in words, so that a search finds those.
import { route } from '../lib/address.js';
import { day, second } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { code, fold, link, tag } from '../lib/parts.js';
import { count, words } from '../lib/text.js';

/** A row's detail folds if it has more characters than this. */
const MAX_DETAIL = 300;

/** @param {wire.Entry} entry */
export const eventTag = ({ shown }) => shown && tag(shown.label, shown.tone);

/** Who acted, how, and why. @param {wire.Entry} entry */
export const eventDetail = ({ shown }) => shown?.says;

/** @param {{agent?: string, machine?: string}} of */
export const agentOn = ({ agent, machine }) =>
  (agent || 'An unknown agent') + (machine ? ` on ${machine}` : '');

/** @param {string} id @param {import('../lib/address.js').Changes} view */
export const sessionRoute = (id, view = {}) => route(`sessions/${encodeURIComponent(id)}`, view);

/** @param {string} id */
export const storyRoute = (id) => `activity/${encodeURIComponent(id)}`;

/** Puts a dot between the parts that are there. @param {Child[]} parts */
export const between = (...parts) => parts.filter(Boolean).map((part, i) => [i > 0 && ' · ', part]);

/** @param {wire.Entry} entry @param {Child} label @param {Child[]} what */
const entryRow = (entry, label, ...what) =>
  h(
    'li',
    'entry',
    h('time', { datetime: entry.time }, second(entry.time)),
    h('div', '', label),
    h('div', 'what', what),
  );

/** @param {wire.Entry} entry @param {boolean} inSession whether the page already names its agent */
function line(entry, inSession) {
  const { request_id: request, session_id: session, grant } = entry;
  const agent = !inSession && session && link(sessionRoute(session), agentOn(entry));
  if (session && entry.shown?.folded) {
    const reads = sessionRoute(session, { kind: 'read', from: entry.index });
    const label = count(entry.shown.folded + 1, 'routine read');
    return entryRow(
      entry,
      tag('Reads'),
      link(reads, label),
      h('div', 'aside', 'From ', code(entry.action ?? '')),
    );
  }
  const what = entry.action ? code(entry.action) : session ? '' : entry.name || entry.service;
  const title = request ? link(storyRoute(request), what || request) : what || agent;
  const wordy = (eventDetail(entry)?.length ?? 0) > MAX_DETAIL;
  const context = between(
    title !== agent && agent,
    !inSession && entry.requester,
    entry.service !== 'personal' && entry.service !== what && entry.service,
    entry.credential && `with ${entry.credential}`,
    entry.action && entry.name && words(entry.name),
    wordy ? entry.approver && `by ${entry.approver}` : eventDetail(entry),
    session && grant && link(sessionRoute(session, { grant }), 'its grant'),
  );
  return entryRow(
    entry,
    eventTag(entry),
    title,
    h('div', 'aside', context),
    wordy && fold('Details', h('p', 'aside', eventDetail(entry))),
    entry.data && fold('Data', h('pre', 'block', JSON.stringify(entry.data, null, 2))),
  );
}

/** @param {wire.Entry[]} entries */
export const entriesByDay = (entries, inSession = false) =>
  [...Map.groupBy(entries, (entry) => day(entry.time))].map(([date, ofDay]) =>
    h(
      'section',
      '',
      h(inSession ? 'h3' : 'h2', 'date', date),
      h(
        'ul',
        'rows',
        ofDay.map((entry) => line(entry, inSession)),
      ),
    ),
  );
