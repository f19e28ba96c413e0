// The log, newest first.
import { params } from '../lib/address.js';
import { call } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { choice, field, tick } from '../lib/forms.js';
import { exportCSV, filterForm, logPage, pager, pageStart, searchBox } from '../lib/log.js';
import { button, empty, fold, heading, link } from '../lib/parts.js';
import { entriesByDay } from './events.js';
import { story, verdict } from './story.js';
import { activityTabs, trends } from './trends.js';

const PAGE = 50;

/** The filters that are typed, and that suggest the names seen so far. */
const named = { agent: 'Agent', person: 'Person', service: 'Service', credential: 'Credential' };

/** @type {[name: string, label: string, options: [string, string][]][]} */
const chosen = [
  [
    'kind',
    'Kind',
    [
      ['change', 'Changes'],
      ['read', 'Reads'],
      ['refusal', 'Did not run'],
    ],
  ],
  [
    'outcome',
    'Outcome',
    [
      ['ok', 'Succeeded'],
      ['error', 'Error answer'],
      ['unknown', 'Unknown'],
      ['failed', 'Failed'],
      ['denied', 'Denied'],
      ['expired', 'Expired'],
      ['cancelled', 'Cancelled'],
    ],
  ],
  [
    'risk',
    'Risk',
    [
      ['routine', 'Routine'],
      ['bounded', 'Bounded'],
      ['high_impact', 'High impact'],
    ],
  ],
];

const filterNames = [...Object.keys(named), ...chosen.map(([name]) => name), 'since', 'until'];

/** A moment of a day in the reader's zone. @param {string | undefined} date @param {string} time */
const on = (date, time) => (date && new Date(`${date}T${time}`).toJSON()) || undefined;

/** What the address asks for. @returns {wire.LogQuery} */
function query() {
  const given = params();
  return {
    ...Object.fromEntries(filterNames.map((name) => [name, given[name]])),
    search: given.search,
    outcomes: !given.all,
    since: on(given.since, '00:00'),
    until: on(given.until, '23:59:59.999'),
  };
}

/** @param {string} name @param {string} label */
function suggesting(name, label) {
  const element = field(name, label, { optional: true, placeholder: 'Any' });
  const list = h('datalist', { id: `seen-${name}` });
  element.querySelector('input')?.setAttribute('list', list.id);
  const seen = new Set(['']);
  const learn = (/** @type {string} */ value = '') => {
    if (!seen.has(value)) list.append(h('option', { value }));
    seen.add(value);
  };
  return { node: fill(element, [...element.childNodes], list), learn };
}

function filters() {
  const [agent, person, service, credential] = Object.entries(named).map((pair) =>
    suggesting(...pair),
  );
  const more = fold(
    'Filters',
    h(
      'div',
      'filter-grid',
      [agent, person, service, credential].map((one) => one.node),
      chosen.map(([name, label, options]) => choice(name, label, [['', 'Any'], ...options])),
      field('since', 'From', { type: 'date', optional: true }),
      field('until', 'To', { type: 'date', optional: true }),
    ),
  );
  const { form, sync } = filterForm(
    searchBox('Search the log', 'Any words, or an id'),
    tick('all', 'Every step'),
    more,
  );
  let shownFor = '';
  return {
    form,
    sync() {
      sync();
      // No filter may apply unseen.
      if (shownFor !== location.hash) more.open ||= filterNames.some((name) => params()[name]);
      shownFor = location.hash;
    },
    /** @param {wire.Entry} entry */
    learn(entry) {
      agent.learn(entry.agent);
      [entry.requester, entry.approver].forEach((name) => person.learn(name));
      service.learn(entry.service);
      credential.learn(entry.credential);
    },
  };
}

const nothing = () =>
  ['search', ...filterNames].some((name) => params()[name])
    ? empty(
        'activity',
        'Nothing matches',
        'Try fewer words or filters, or tick Every step.',
        link('activity', 'Clear the filters', 'button'),
      )
    : empty(
        'activity',
        'Nothing yet',
        'What you ask for or decide is listed here, with all that happens to your services.',
      );

/** @param {string} id "overview", or a request's for its story @returns {Page} */
export function activity(id) {
  if (id) return id === 'overview' ? trends() : story(id);
  const report = h('div', { role: 'status' });
  const { form, sync, learn } = filters();
  const page = logPage(
    'Activity',
    h(
      'div',
      '',
      heading(
        'Activity',
        'Everything that was asked, decided and done.',
        button('Export CSV', () => exportCSV('yett-activity', query())),
        button('Verify the log', async () => fill(report, verdict(await call('audit/verify', {})))),
      ),
      activityTabs('log'),
      report,
      form,
    ),
    query,
    () =>
      call('audit/log', {
        ...query(),
        backwards: true,
        shown: true,
        from: pageStart(),
        limit: PAGE,
      }),
    ({ entries, next }) => {
      entries.forEach(learn);
      return [entries.length > 0 ? entriesByDay(entries) : nothing(), pager(next)];
    },
  );
  return {
    ...page,
    refresh() {
      sync();
      page.refresh();
    },
  };
}
