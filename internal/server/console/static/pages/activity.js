// The log, newest first.
import { program } from '../cards/process.js';
import { call } from '../lib/api.js';
import { day, second } from '../lib/clock.js';
import { fill, h } from '../lib/dom.js';
import { tick } from '../lib/forms.js';
import { button, code, empty, fetched, fold, heading, link } from '../lib/parts.js';
import { dotted } from '../lib/text.js';
import { eventDetail, eventTag } from './events.js';
import { story, verdict } from './story.js';

const PAGE = 50;

/** @param {wire.Entry} entry */
function line(entry) {
  const what = entry.action
    ? code(entry.action)
    : entry.event.startsWith('session.')
      ? entry.process && program(entry.process)
      : entry.name;
  const context = dotted(
    entry.requester,
    entry.credential,
    entry.service !== 'personal' && entry.service !== what && entry.service,
  );
  // These two refusals explain themselves, and their sentences are meant for the agent.
  const detail = eventDetail(
    entry.reason === 'no_credential' || entry.reason === 'prohibited'
      ? { ...entry, detail: '' }
      : entry,
  );
  return h(
    'li',
    'entry',
    h('time', { datetime: entry.time }, second(entry.time)),
    h('div', '', eventTag(entry)),
    h(
      'div',
      'what',
      entry.request_id
        ? link(`activity/${encodeURIComponent(entry.request_id)}`, what || entry.request_id)
        : what,
      h('div', 'aside', context, context && detail[0] && ' · ', detail),
      entry.data && fold('Data', h('pre', 'block', JSON.stringify(entry.data, null, 2))),
    ),
  );
}

/** @param {wire.Entry[]} entries */
const byDay = (entries) =>
  [...new Set(entries.map((entry) => day(entry.time)))].map((date) =>
    h(
      'section',
      '',
      h('h2', 'date', date),
      h('ul', 'rows', entries.filter((entry) => day(entry.time) === date).map(line)),
    ),
  );

/** @param {string} id a request's, for its story @param {string} search @returns {Page} */
export function activity(id, search) {
  if (id) return story(id);
  const input = h('input', {
    type: 'search',
    name: 'search',
    value: search,
    'aria-label': 'Search the log',
    placeholder: 'Search for a URL, person, credential or id',
    autocomplete: 'off',
  });
  const filters = h(
    'form',
    { class: 'filters', role: 'search' },
    input,
    h('button', 'button', 'Search'),
    tick('all', 'Every step'),
  );
  const report = h('div', { role: 'status' });
  const verify = button('Verify the log', async () =>
    fill(report, verdict(await call('audit/verify', {}))),
  );

  /** Where each page seen so far starts; the last is the one shown. */
  let starts = [0];
  let outcomes = true;
  const turn = (/** @type {number[]} */ next) => {
    starts = next;
    scrollTo(0, 0);
    page.refresh();
  };
  const page = fetched(
    'Activity',
    h(
      'div',
      '',
      heading(
        'Activity',
        'Everything that was asked, decided and done, from the signed log.',
        verify,
      ),
      report,
      filters,
    ),
    async () => ({
      ...(await call('audit/log', {
        search,
        outcomes,
        backwards: true,
        from: starts.at(-1),
        limit: PAGE,
      })),
      search,
      first: starts.length === 1,
    }),
    ({ entries, next, first }) => [
      entries.length > 0
        ? byDay(entries)
        : search
          ? empty('activity', 'Nothing matches', 'Try fewer words, or tick Every step.')
          : empty(
              'activity',
              'Nothing yet',
              'What you ask for or decide is listed here, with all that happens to your services.',
            ),
      h(
        'div',
        'actions',
        !first && button('Newer', () => turn(starts.slice(0, -1))),
        next !== undefined && button('Older', () => turn([...starts, next])),
      ),
    ],
  );

  filters.onsubmit = filters.onchange = (event) => {
    event.preventDefault();
    [search, outcomes] = [input.value.trim(), !new FormData(filters).has('all')];
    turn([0]);
  };
  // A search may read the whole log, so only the plain first page keeps itself fresh.
  let loaded = false;
  const refresh = () => {
    if (!loaded || (!search && starts.length === 1)) page.refresh();
    loaded = true;
  };
  return { ...page, refresh };
}
