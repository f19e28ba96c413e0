// How much people are asked, and how they answer.
import { params, refilter, route, routeWith } from '../lib/address.js';
import { call } from '../lib/api.js';
import { format, now } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { choice } from '../lib/forms.js';
import { logPage, tabs } from '../lib/log.js';
import { facts, heading, link, section, tag } from '../lib/parts.js';
import { barChart, table } from '../lib/plot.js';
import { capital, dotted, duration, number, words } from '../lib/text.js';

const HOUR = 3_600_000;
/** In days. One day is shown by the hour. */
const spans = [1, 7, 30, 90];
/** A rule that has asked this often, and was approved each time, may be asking for nothing. */
const HABIT = 5;

/** @param {'log' | 'overview'} current */
export const activityTabs = (current) =>
  tabs('Activity', [
    ['activity', 'Log', current === 'log'],
    ['activity/overview', 'Overview', current === 'overview'],
  ]);

const span = () => spans.find((days) => days === Number(params().days)) ?? 7;

/** The start of each hour or day, in the reader's zone. @param {number} days */
function starts(days) {
  const length = days === 1 ? 24 : days;
  return Array.from({ length }, (_, i) => {
    const [start, back] = [new Date(now()), length - 1 - i];
    if (days === 1) return new Date(start.setMinutes(0, 0, 0) - back * HOUR).toJSON();
    return new Date(start.getFullYear(), start.getMonth(), start.getDate() - back).toJSON();
  });
}

/** @param {wire.RuleTrend} rule */
function ruleLine(rule) {
  const { service, credential, name } = rule;
  const title = name
    ? capital(words(name))
    : rule.scope === 'session'
      ? 'A grant for a session'
      : 'A single call';
  return [
    [
      link(route('activity', { service, credential, search: name }), title),
      ' ',
      rule.asked >= HABIT && rule.approved === rule.asked && tag('Always approved', 'warn'),
      h('div', 'aside', dotted(service !== 'personal' && service, credential)),
    ],
    ...[rule.asked, rule.approved, rule.denied, rule.expired].map(number),
  ];
}

/** @param {wire.Trends} found */
function plots({ periods, decisions, median_seconds: median, rules }) {
  const hourly = span() === 1;
  const [unit, label] = [
    hourly ? 'Hour' : 'Day',
    (/** @type {wire.Period} */ { start }) =>
      format(start, hourly ? { hour: 'numeric' } : { month: 'short', day: 'numeric' }),
  ];
  const sum = (/** @type {'calls' | 'cards' | 'expired'} */ of) =>
    number(periods.reduce((n, period) => n + period[of], 0));
  const waits = decisions.map(({ under_seconds: under, count }) => ({
    label: under ? `< ${duration(under)}` : 'Longer',
    value: count,
  }));
  return [
    h(
      'div',
      'panel figures',
      facts(
        ['Calls', sum('calls')],
        ['Cards', sum('cards')],
        ['Expired unanswered', sum('expired')],
        ['Median time to decide', waits.some(({ value }) => value > 0) ? duration(median) : 'None'],
      ),
    ),
    barChart(
      'Calls',
      periods.map((period) => ({ label: label(period), value: period.calls })),
      [unit, 'Calls'],
    ),
    barChart(
      'Cards',
      periods.map((period) => ({
        label: label(period),
        value: period.cards,
        part: period.expired,
      })),
      [unit, 'Cards', 'Expired'],
    ),
    barChart('Time to decide', waits, ['Time', 'Cards']),
    section(
      'What asks most',
      'People stop reading a card that is always approved. A rule or a grant may serve better.',
      null,
      rules.length > 0
        ? h(
            'div',
            'panel',
            table(['Card', 'Asked', 'Approved', 'Denied', 'Expired'], rules.map(ruleLine)),
          )
        : h('p', 'none', 'Nobody was asked in this time.'),
    ),
  ];
}

/** @param {string[]} services */
function controls(services) {
  const picker = choice('service', 'Service', [['', 'Every service'], ...services]);
  const select = /** @type {HTMLSelectElement} */ (picker.querySelector('select'));
  select.value = params().service ?? '';
  select.onchange = () => refilter({ service: select.value });
  picker.querySelector('label')?.classList.add('unseen');
  return h(
    'div',
    'actions spread',
    tabs(
      'Period',
      spans.map((days) => [
        routeWith({ days }),
        days === 1 ? '24 hours' : `${days} days`,
        days === span(),
      ]),
    ),
    services.length > 0 && picker,
  );
}

/** @returns {Page} */
export const trends = () =>
  logPage(
    'Overview',
    h(
      'div',
      '',
      heading('Activity', 'How much people are asked, and how they answer.'),
      activityTabs('overview'),
    ),
    () => ({ service: params().service }),
    async () => {
      const [found, services] = await Promise.all([
        call('audit/trends', { starts: starts(span()), service: params().service }),
        call('services', {}),
      ]);
      return { ...found, services: services.map(({ name }) => name) };
    },
    (found) => [controls(found.services), plots(found)],
  );
