// All that the log says of one request.
import { headers, purpose, refs } from '../cards/content.js';
import { chain, inRole, parties, provenance } from '../cards/process.js';
import { call } from '../lib/api.js';
import { day, second } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { download } from '../lib/log.js';
import {
  aside,
  breakable,
  button,
  code,
  facts,
  fetched,
  fold,
  heading,
  link,
  notice,
  section,
} from '../lib/parts.js';
import { count, sentence, toText } from '../lib/text.js';
import { agentOn, eventDetail, eventTag, sessionRoute } from './events.js';

/**
 * Whether the log verifies, and what that proves.
 * @param {wire.Report} report
 * @param {string} [title] for a report on less than the whole log
 */
export function verdict(report, title) {
  if (report.problem) return notice(`The log does not verify. ${sentence(report.problem)}`, 'bad');
  const list = (/** @type {string[] | null} */ lines) =>
    lines &&
    h(
      'ul',
      'plain-list',
      lines.map((line) => h('li', '', sentence(line))),
    );
  return h(
    'div',
    'notice good',
    fold(
      title ??
        `The log verifies: ${count(report.records, 'record')}, ${report.signed.toLocaleString('en')} signed`,
      h(
        'div',
        'pairs',
        facts(['This proves', list(report.proved)], ['But not', list(report.not_proved)]),
      ),
    ),
  );
}

/** @param {string} id @param {string} [approver] one of two */
async function downloadReceipt(id, approver) {
  const receipt = await call('audit/receipt', { name: id, approver });
  download(`${approver ? `${id}.${approver}` : id}.receipt.json`, 'application/json', [
    JSON.stringify(receipt, null, 2),
    '\n',
  ]);
}

/** @param {string} name @param {string} [text] */
const output = (name, text) =>
  text && fold(name, h('pre', { class: 'block', tabindex: '0' }, text), text.length < 2000);

/** @param {wire.Entry} entry */
const step = (entry) =>
  h(
    'li',
    'entry',
    h('time', { datetime: entry.time }, second(entry.time)),
    h('div', '', eventTag(entry)),
    h(
      'div',
      'what stack',
      h('div', '', eventDetail(entry)),
      entry.event === 'request.created' && [
        /\s/.test(entry.exact?.operation ?? '') && output('In full', entry.exact?.operation),
        refs(entry.git),
        output('Body', entry.content && toText(entry.content)),
        headers(entry.exact?.headers),
        purpose(entry.purpose),
      ],
      output('Standard output', entry.stdout),
      output('Standard error', entry.stderr),
    ),
  );

/** @param {wire.Story} told */
function answers(told) {
  const { request_id: id, first_approval: first } = told;
  const receipt = told.entries
    .filter((entry) => entry.receipt)
    .map(({ approver }) =>
      first
        ? button(`Download ${approver}’s receipt`, () => downloadReceipt(id, approver))
        : button('Download the receipt', () => downloadReceipt(id)),
    );
  const approver = told.approver
    ? [
        told.approver,
        aside(inRole(told.approver, told.role), told.confirm && `, by ${told.confirm}`),
        told.grant &&
          h('div', '', link(sessionRoute(told.session_id, { grant: told.grant }), 'Its grant')),
      ]
    : 'Nobody';
  return [
    h(
      'div',
      'panel stack',
      h('h2', '', told.outcome),
      h('div', 'operation', breakable(told.action)),
      facts(
        ...parties(told),
        ['Agent', told.session_id && link(sessionRoute(told.session_id), agentOn(told))],
        [
          'Approved by',
          first ? [first.approver, aside(` as ${first.role}, by ${first.confirm}`)] : approver,
        ],
        ['And by', first && approver],
        ['Credential', told.credential],
        ['Service', told.service],
        ['Incident', told.incident],
        ['Exception', told.exception],
      ),
      h(
        'div',
        'pairs',
        facts(
          ['Target', told.target && !told.action.includes(told.target) && code(told.target)],
          ['Process', told.process && chain(told.process)],
          ['Program', told.process && provenance(told.process)],
        ),
      ),
    ),
    verdict(
      told.log,
      told.log.proved?.length ? 'These records are authentic' : 'These records are unsigned',
    ),
    section(
      'Timeline',
      day(told.entries[0].time),
      receipt,
      h('ol', 'rows', told.entries.map(step)),
    ),
  ];
}

/** @param {string} id @returns {Page} */
export function story(id) {
  return fetched(
    'Request',
    heading('Request', code(id), link('activity', 'All activity', 'button')),
    async () => {
      const told = await call('audit/story', { name: id });
      // The log's growth is not shown here, and a redraw would close what is being read.
      return { ...told, log: { ...told.log, records: 0, signed: 0 } };
    },
    answers,
  );
}
