// What one session did, and the sessions that have ended.
import { inRole } from '../cards/process.js';
import { params } from '../lib/address.js';
import { call } from '../lib/api.js';
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { overview, readsAll } from '../lib/live.js';
import { exportCSV, filterForm, logPage, pager, pageStart, searchBox, tabs } from '../lib/log.js';
import {
  aside,
  button,
  code,
  facts,
  fold,
  heading,
  link,
  notice,
  row,
  rows,
  section,
  tag,
} from '../lib/parts.js';
import { capital, count, dotted, duration, number } from '../lib/text.js';
import { agentOn, between, entriesByDay, sessionRoute, storyRoute } from './events.js';

const PAGE = 100;
const LISTED = 20;
/** The gateway counts a listed session's changes no further. */
const MAX_LISTED_CHANGES = 100;
/** So many approvals are shown before the rest are folded. */
const APPROVALS = 5;

/** @param {wire.LoggedSession} session */
const stateTag = ({ state }) =>
  state && tag(capital(state), state === 'live' ? 'good' : state === 'ended' ? '' : 'bad');

/** @param {wire.Tally[]} list */
const tallies = (list) =>
  list.length > 0 &&
  list.map(({ name, count: n }) => h('div', '', name, aside(` · ${count(n, 'call')}`)));

/** @param {wire.SessionReport} report */
function summary(report) {
  const { process, sandboxed } = report;
  const did = `${count(report.changes, 'change')} and ${count(report.reads, 'read')}`;
  return h(
    'div',
    'panel stack',
    h('h2', '', agentOn(report), ' ', stateTag(report)),
    h(
      'p',
      '',
      `It made ${did}.`,
      report.refusals > 0 && ` ${count(report.refusals, 'request')} did not run.`,
      !readsAll() && aside(' This counts only what is yours to see.'),
    ),
    facts(
      ['Started by', report.requester],
      ['Started', when(report.started_at)],
      [
        'Ended',
        report.ended_at && [when(report.ended_at), report.why && h('div', 'aside', report.why)],
      ],
      ['Sandbox', process && capital(sandboxed ?? 'none')],
    ),
    h(
      'div',
      'pairs',
      facts(
        ['Credentials', tallies(report.credentials)],
        ['Hosts', tallies(report.hosts)],
        ['Program', process && code(process.script || process.executable || 'unknown')],
      ),
    ),
  );
}

/** @param {string} id the session's @param {wire.Permission} given */
const permission = (id, given) =>
  row(
    given.grant ? capital(given.what) : code(given.what),
    between(
      `${given.grant ? 'Granted' : 'Approved once'} by ${given.approver}${inRole(given.approver, given.role) || ''}`,
      when(given.time),
      given.request_id && link(storyRoute(given.request_id), 'its card'),
      given.grant &&
        Boolean(given.calls) &&
        link(sessionRoute(id, { grant: given.grant }), count(given.calls ?? 0, 'call')),
    ),
  );

/** @param {wire.SessionReport} report */
function approvals({ session_id: id, approvals: all, approved }) {
  const list = (/** @type {wire.Permission[]} */ some) =>
    rows(some.map((given) => permission(id, given)));
  return (
    all.length > 0 &&
    section(
      'Who approved what',
      approved > all.length &&
        `${number(all.length)} of ${number(approved)}. The timeline has them all.`,
      null,
      list(all.slice(0, APPROVALS)),
      all.length > APPROVALS && fold(`${all.length - APPROVALS} more`, list(all.slice(APPROVALS))),
    )
  );
}

/** @param {wire.SessionReport} report @param {wire.LogPage} page */
function timeline(report, { entries, next }) {
  const [id, { kind = '', grant }] = [report.session_id, params()];
  const views = [
    ['', 'All'],
    ['change', `Changes ${number(report.changes)}`],
    ['read', `Reads ${number(report.reads)}`],
    ['refusal', `Not run ${number(report.refusals)}`],
  ];
  return section(
    grant ? 'Calls under this grant' : 'Timeline',
    null,
    tabs(
      'Timeline',
      views.map(([of, label]) => [sessionRoute(id, { kind: of }), label, of === kind && !grant]),
    ),
    entries.length > 0 ? entriesByDay(entries, true) : h('p', 'none', 'There are none.'),
    pager(next, ['Earliest', 'Later']),
  );
}

/** @param {wire.SessionReport} report @param {string} grant */
function grantShown(report, grant) {
  const given = report.approvals.find((one) => one.grant === grant);
  return section(
    'The grant',
    null,
    null,
    given
      ? rows([permission(report.session_id, given)])
      : notice('Its record was archived, or is not yours to see.', ''),
  );
}

/** @param {string} id @returns {Page} */
export function session(id) {
  /** @returns {wire.LogQuery} */
  const query = () => ({ session: id, outcomes: true, kind: params().kind, grant: params().grant });
  return logPage(
    'Session',
    heading(
      'Session',
      code(id),
      button('Export CSV', () => exportCSV(id, query())),
      link('sessions', 'All sessions', 'button'),
    ),
    () => ({ session: id }),
    async () => {
      const { kind, grant } = params();
      const [report, page] = await Promise.all([
        call('audit/session', { name: id }),
        call('audit/log', {
          ...query(),
          shown: true,
          fold: !kind && !grant,
          from: pageStart(),
          limit: PAGE,
        }),
      ]);
      return { report, page, size: Math.min(report.size, page.size) };
    },
    ({ report, page }) => {
      const { grant } = params();
      return [
        summary(report),
        grant && grantShown(report, grant),
        timeline(report, page),
        !grant && approvals(report),
      ];
    },
  );
}

/** @param {wire.LoggedSession} past */
const lasted = ({ started_at: from, ended_at: to }) =>
  to && `for ${duration((Date.parse(to) - Date.parse(from)) / 1000)}`;

/** @param {wire.LoggedSession} past */
const pastRow = (past) =>
  row(
    [
      link(sessionRoute(past.session_id), agentOn(past)),
      ' ',
      past.state !== 'ended' && stateTag(past),
    ],
    dotted(past.requester, when(past.started_at), lasted(past)),
    past.changes === 0
      ? aside('No changes')
      : link(
          sessionRoute(past.session_id, { kind: 'change' }),
          past.changes < MAX_LISTED_CHANGES
            ? count(past.changes, 'change')
            : `${past.changes}+ changes`,
          'button small',
        ),
  );

const connectedIDs = () =>
  (overview().sessions ?? [])
    .filter(({ state }) => state === 'live')
    .map(({ session_id: id }) => id);

/** The part of the Sessions page that comes from the log. @returns {Required<Page>} */
export function pastSessions() {
  const { form, sync } = filterForm(searchBox('Search past sessions', 'Agent, machine, person'));
  const head = h('div', { class: 'past', hidden: true }, h('h2', '', 'Past sessions'), form);
  const page = logPage(
    '',
    head,
    () => ({}),
    async () => ({
      ...(await call('audit/sessions', {
        search: params().search,
        from: pageStart(),
        limit: LISTED,
      })),
      connected: connectedIDs(),
    }),
    ({ sessions, next, connected }) => {
      // A live one is here only if it has finished with the reader's services.
      const ended = sessions.filter(({ session_id: id }) => !connected.includes(id));
      head.hidden = ended.length === 0 && !next && Object.keys(params()).length === 0;
      return (
        !head.hidden && [rows(ended.map(pastRow), h('p', 'none', 'None matches.')), pager(next)]
      );
    },
  );
  let listedAbove = '';
  return {
    ...page,
    refresh() {
      if (listedAbove !== connectedIDs().join()) page.forget();
      listedAbove = connectedIDs().join();
      sync();
      page.refresh();
    },
  };
}
