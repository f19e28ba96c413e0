// What a card says.
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { aside, breakable, code, facts, fold, notice, prose, tag } from '../lib/parts.js';
import { capital, count, words } from '../lib/text.js';
import { body, headers, refs } from './content.js';
import { brief, chain, parties, program, provenance, reach } from './process.js';
import { review } from './review.js';

const riskTones = /** @type {const} */ ({ routine: '', bounded: 'warn', high_impact: 'bad' });

/** @param {wire.Risk} risk */
export const riskTag = (risk) => tag(capital(words(risk)), riskTones[risk]);

/** Only calls that reach a target have a risk and use a credential. @param {wire.Card} card */
const acts = (card) => card.channel === 'http' || card.channel === 'ssh';

/** @param {wire.Card} card */
export function labels(card) {
  const kind = {
    http: 'One call',
    ssh: 'One call',
    change: 'Change to Yett',
    provide: 'Credential wanted',
    review: 'Review',
  }[card.channel];
  return [
    h('span', 'kind', card.grant ? 'Session' : kind),
    acts(card) && riskTag(card.terms.risk),
    card.incident && tag(`Incident ${card.incident}`, 'bad'),
  ];
}

/** How many credentials a title names, and how many waiting calls show unfolded. */
const NAMED = 3;

/** @param {wire.Grant} grant */
const offered = (grant) => [...(grant.credentials ?? []), ...(grant.listing_only ?? [])];

/** @param {wire.Card} card */
export function title(card) {
  const who = program(card.process);
  if (card.grant) {
    const names = offered(card.grant);
    return `Let ${who} use ${names.length > NAMED ? count(names.length, 'credential') : names.join(', ')}?`;
  }
  if (card.channel === 'change') return `${capital(card.operation)}?`;
  if (card.channel === 'provide') return `${who} asks for a credential`;
  if (card.channel === 'review') return 'Let this request through?';
  if (card.git?.step === 'push')
    return `Push to ${card.git.repository.replace(/^https:\/\//, '')}?`;
  if (card.terms.name) return `${capital(words(card.terms.name))}?`;
  return card.channel === 'ssh' ? `Let ${who} run this command?` : `Let ${who} make this call?`;
}

/** Sets off a URL's host, where a look-alike would hide. @param {string} target */
function address(target) {
  const [, scheme, host, path, query] = /^(https?:\/\/)([^/?]*)([^?]*)(.*)$/.exec(target) ?? [
    '',
    '',
    '',
    target,
    '',
  ];
  return [
    aside(scheme),
    h('strong', '', host),
    breakable(path),
    h('span', query.length > 200 ? 'query' : '', query),
  ];
}

/** @param {wire.Card} card */
function operation(card) {
  if (card.channel === 'ssh')
    return h(
      'div',
      'operation',
      h('div', '', aside('ssh '), h('strong', '', card.target)),
      h('pre', 'words', card.operation),
    );
  return (
    card.channel !== 'change' &&
    h(
      'div',
      'operation',
      card.operation && [h('strong', 'method', card.operation), ' '],
      address(card.target),
    )
  );
}

/** What is to be approved. The digest covers it, so it never changes. @param {wire.Card} card */
export function subject(card) {
  if (card.grant) return provenance(card.process);
  const { request_id: id, body: page } = card;
  const content = () => {
    if (!page?.size) return null;
    if (card.channel === 'review')
      return [review(id, page), body(id, page, 'The guard’s account as sent', 0)];
    if (card.channel === 'change') return body(id, page, 'The change', Infinity);
    return card.git?.refs
      ? body(id, page, 'Pack', 0)
      : body(id, page, card.channel === 'ssh' ? 'Standard input' : 'Body');
  };
  return [operation(card), refs(card.git), content(), headers(card.headers)];
}

/** @param {wire.Grant} grant */
export const targets = (grant) =>
  grant.targets &&
  h(
    'ul',
    'targets',
    grant.targets.map((target) => h('li', '', code(target))),
  );

/** @param {wire.Card} card @param {wire.Grant} grant */
function offer(card, grant) {
  const waiting = (card.waiting ?? []).map((line) => h('div', '', line));
  const names = offered(grant);
  return [
    h(
      'div',
      'pairs',
      facts(
        ['Process', chain(card.process)],
        ['Covers', reach[card.door]],
        ['Credentials', names.length > NAMED && names.join(', ')],
        ['May reach', targets(grant)],
        [
          'Service',
          [
            card.service,
            aside(` over ${grant.channels?.map((channel) => channel.toUpperCase()).join(' and ')}`),
          ],
        ],
        ['Until', [when(grant.until), aside(' or until the process ends')]],
        ['If denied', card.door !== 'call' && 'This process cannot ask again'],
        [
          'Waiting',
          [
            h('div', 'block', waiting.slice(0, NAMED)),
            waiting.length > NAMED &&
              fold(
                count(waiting.length - NAMED, 'more call'),
                h('div', { class: 'block', tabindex: '0' }, waiting.slice(NAMED)),
              ),
          ],
        ],
      ),
    ),
    facts(...parties(card)),
  ];
}

/** @param {wire.Terms} terms */
function stakes({ risk, impact, rollback }) {
  const stated = (/** @type {string | undefined} */ text) =>
    text ? h('pre', 'words', text) : risk === 'high_impact' && aside('None is stated');
  return (
    Boolean(impact || rollback || risk === 'high_impact') &&
    h('div', 'pairs stakes', facts(['Impact', stated(impact)], ['Rollback', stated(rollback)]))
  );
}

/** Who asks and who answers, which may change while the card is open. @param {wire.Card} card */
export function circumstances(card) {
  const later = card.later?.map(
    (next) => `${next.name} (${next.role}) from ${when(next.from ?? card.expires_at)}`,
  );
  return [
    card.grant
      ? offer(card, card.grant)
      : [
          stakes(card.terms),
          facts(
            ...parties(card),
            ['Process', brief(card.process)],
            ['Credential', acts(card) && card.credential],
            ['Service', card.service],
          ),
        ],
    card.routing && notice(prose(card.routing)),
    card.notices?.map((text) => notice(prose(text))),
    later && h('p', 'aside', `Also open to ${later.join(', and ')}.`),
  ];
}

/** For the careful reader. @param {wire.Card} card */
export const particulars = (card) =>
  fold(
    'Details',
    h(
      'div',
      'pairs',
      facts(
        ['Program', !card.grant && provenance(card.process)],
        ['Started by', !card.grant && chain(card.process)],
        ['Request', code(card.request_id)],
        ['Session', code(card.session_id)],
        ['Body SHA-256', card.body?.sha256 && code(card.body.sha256)],
        ['Digest', code(card.digest)],
      ),
    ),
  );
