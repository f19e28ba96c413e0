// A guard's account of the request that it wants reviewed.
import { when } from '../lib/clock.js';
import { fill, h } from '../lib/dom.js';
import { aside, explain, facts, fold, notice, tag } from '../lib/parts.js';
import { count, dotted, indented, toText, words } from '../lib/text.js';
import { headers, moreOf } from './content.js';

/**
 * @typedef {{class: string, basis: string, name?: string}} Actor
 * @typedef {object} Review
 * @property {Actor} actor
 * @property {{type: string, subject: string, client?: string, act?: string, scopes?: string[]}} credential
 * @property {string} [scope]
 * @property {boolean} [consequential]
 * @property {wire.Headers} [headers]
 * @property {string} [body]
 * @property {wire.Bytes} [body_base64] in its place, if it is not text
 * @property {{time: wire.Time, actor: Actor, subject?: string, outcome: string}[]} [similar]
 */

/** @param {Actor} actor */
const who = (actor) =>
  dotted(actor.class === 'human_ai' ? 'human with AI' : actor.class, actor.name);

/** @param {Review} review */
function account({ actor, credential, similar = [], ...review }) {
  const past = similar.map((record) =>
    h(
      'li',
      '',
      dotted(when(record.time), record.subject, who(record.actor), words(record.outcome)),
    ),
  );
  const body = review.body ?? toText(review.body_base64 ?? '');
  return [
    facts(
      ['Actor', [who(actor), ' ', tag(actor.basis, actor.basis === 'verified' ? 'good' : 'warn')]],
      ['User', credential.subject],
      [
        'Their credential',
        [
          words(credential.type),
          aside(
            ' ',
            dotted(
              credential.client && `client ${credential.client}`,
              credential.act && `used by ${credential.act}`,
            ),
          ),
        ],
      ],
      ['Has scopes', credential.scopes?.join(', ') || 'none'],
      ['Lacks scope', review.scope],
    ),
    review.consequential &&
      notice(
        'This route has consequences for a person. An inferred actor is no ground for denying it.',
      ),
    headers(review.headers),
    body &&
      fold(
        'The request’s body',
        h('pre', { class: 'block', tabindex: '0' }, indented(body)),
        body.length < 800,
      ),
    past.length > 0
      ? fold(
          count(past.length, 'similar past request'),
          h('ul', 'plain-list', past),
          past.length <= 3,
        )
      : h('p', 'aside', 'No similar past requests.'),
  ];
}

/** The gateway spells some characters with escapes that JSON lacks. They stay spelled out. @param {string} text */
const parse = (text) =>
  JSON.parse(text.replace(/\\./g, (escape) => (/[xU]/.test(escape) ? `\\${escape}` : escape)));

/** This only reads the card's body, which the card also shows as it is. @param {string} id @param {wire.BodyPage} page */
export function review(id, page) {
  const element = h('div', 'stack');
  const draw = (/** @type {wire.BodyPage} */ whole) => {
    try {
      fill(element, account(parse(whole.text)));
    } catch {
      fill(element, notice('The guard’s account is not in the usual form. Read it in full below.'));
    }
  };
  if (page.next_offset)
    moreOf(id, page).then(draw, (error) => fill(element, notice(explain(error))));
  else draw(page);
  return element;
}
