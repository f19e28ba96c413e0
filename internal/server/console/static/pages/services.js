// The services, their rules, and who answers for each.
import { call } from '../lib/api.js';
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import {
  aside,
  code,
  empty,
  facts,
  fetched,
  heading,
  notice,
  prose,
  row,
  rows,
  tag,
  riskTag,
} from '../lib/parts.js';
import { capital, dotted, sentence, words } from '../lib/text.js';

export const noServices = () =>
  empty(
    'services',
    'No services yet',
    'A service names its actions and says who decides on them. Describe one in a file, and run `yett service apply FILE`.',
  );

/** @param {wire.Duty} duty */
function ownerView({ owner, backup, escalation, until }) {
  const deciding = owner ?? backup ?? escalation;
  if (!deciding) return 'Nobody';
  return [deciding, !owner && aside(' standing in'), until && aside(` until ${when(until)}`)];
}

/** @param {wire.Duty} duty @param {[string, Child][]} more */
export const dutyView = (duty, ...more) => [
  facts(
    ['Owner', ownerView(duty)],
    ['Backup', duty.backup ?? 'Nobody'],
    ['Escalation', duty.escalation ?? 'Nobody'],
    ...more,
  ),
  duty.why && notice(prose(sentence(duty.why))),
];

/** @param {{terms: wire.Terms, match: string[] | null}} rule */
const ruleView = ({ terms, match }) =>
  row(
    capital(words(terms.name ?? '')),
    [
      match?.map((pattern) => h('div', '', code(pattern))),
      terms.rollback && h('pre', 'words', `Rollback: ${terms.rollback}`),
    ],
    terms.rule === 'prohibited'
      ? tag('Prohibited', 'bad')
      : [
          tag(
            dotted(
              terms.rule === 'session' ? 'Once a session' : 'Every call',
              terms.confirm,
              terms.two_people && 'two people',
            ),
          ),
          riskTag(terms.risk),
        ],
  );

/** @param {wire.Service} service */
const serviceView = (service) =>
  h(
    'section',
    'panel stack',
    h('h2', '', service.name, service.team && aside(` ${service.team}`)),
    dutyView(service.duty, ['Credentials', service.credentials?.join(', ')]),
    rows((service.rules ?? []).map(ruleView)),
    h(
      'p',
      'aside',
      service.profile
        ? `Whatever is not named here follows the profile ${service.profile}.`
        : 'Whatever is not named here needs approval for every call.',
    ),
  );

export const services = () =>
  fetched(
    'Services',
    heading(
      'Services',
      prose('Who answers for what, and on which terms. Change them with `yett service apply`.'),
    ),
    () => call('services', {}),
    (all) => (all.length > 0 ? all.map(serviceView) : noServices()),
  );
