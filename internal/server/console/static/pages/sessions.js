// The processes that have asked for something, and what they hold.
import { basis, chain, inRole, sandbox } from '../cards/process.js';
import { call } from '../lib/api.js';
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { ask, undoing } from '../lib/forms.js';
import { me, overview, readsAll } from '../lib/live.js';
import {
  aside,
  button,
  code,
  empty,
  facts,
  fetched,
  fold,
  heading,
  link,
  notice,
  tag,
} from '../lib/parts.js';
import { dotted } from '../lib/text.js';
import { sessionRoute } from './events.js';
import { pastSessions, session as oneSession } from './session.js';

/** @param {wire.Grant} grant @param {Child} action */
export const grantView = (grant, action = null) =>
  h(
    'div',
    'grant',
    h('p', '', h('strong', '', `${grant.words}.`)),
    facts(
      [
        'Service',
        grant.service !== 'personal' && [
          grant.service,
          grant.incident && [' ', tag(`Incident ${grant.incident}`, 'bad')],
        ],
      ],
      ['Until', when(grant.until)],
      ['Granted by', [grant.approver, aside(inRole(grant.approver, grant.role))]],
      ['Adopted by', grant.adopters?.join(', ')],
    ),
    facts([
      'May reach',
      h(
        'ul',
        'targets',
        grant.targets?.map((target) => h('li', '', code(target))),
      ),
    ]),
    action,
  );

/** @param {wire.Grant} grant */
const revokeGrant = ({ grant_id: name = '', words }) =>
  !me().auditor &&
  h(
    'div',
    'actions',
    button(
      'Revoke this grant',
      () =>
        ask(
          {
            title: 'Revoke this grant?',
            text: 'What runs under it is cut off now, though a command may run on at its host. The session keeps its other grants, and may ask again.',
            fields: notice(`${words}.`, ''),
            submit: 'Revoke',
            danger: true,
          },
          () => call('sessions/revoke', { name }).then(() => 'The grant is revoked.'),
        ),
      { look: 'danger', about: words },
    ),
  );

/** @param {wire.Session} session @param {(grant: wire.Grant) => Child} actionOn @param {string} ungranted */
export function sessionView(session, actionOn, ungranted) {
  const { process, session_id: id } = session;
  const alive = session.state === 'live';
  return h(
    'section',
    'panel stack',
    h(
      'header',
      'heading',
      h(
        'div',
        '',
        h(
          'h2',
          '',
          session.agent,
          ' ',
          basis(process),
          ' ',
          sandbox(session),
          ' ',
          !alive && tag(session.state, 'bad'),
        ),
        h(
          'p',
          '',
          dotted(
            session.requester + (session.device ? ` on ${session.device}` : ''),
            `since ${when(session.started_at)}`,
            process.supplier,
          ),
        ),
        fold('Process', h('p', '', chain(process))),
      ),
      h(
        'div',
        'actions',
        link(sessionRoute(id), 'What it did', 'button'),
        alive &&
          !me().auditor &&
          undoing(
            'Revoke',
            `the session of ${session.agent}`,
            'Its grants, cards and open streams end now, though a command may run on at its host. This process cannot ask again.',
            () => call('sessions/revoke', { name: id }),
          ),
      ),
    ),
    session.grants?.length
      ? session.grants.map((grant) => grantView(grant, actionOn(grant)))
      : alive && h('p', 'aside', ungranted),
    session.running &&
      facts(['Running now', session.running.map((line) => h('div', '', code(line)))]),
  );
}

const noGrant = () =>
  readsAll() ? 'It holds no grant.' : 'It holds no grant that is yours to see.';

const connected = () =>
  fetched(
    'Sessions',
    heading('Sessions', 'Each is one run of one process. What it was granted ends when it does.'),
    async () => overview().sessions ?? [],
    (all) =>
      all.length > 0
        ? all.map((session) => sessionView(session, revokeGrant, noGrant()))
        : empty(
            'sessions',
            readsAll() ? 'No agent is connected' : 'No agent is using your services',
            'Start one with `yett run -- claude`, or any other command.',
          ),
  );

/** @param {string} id @returns {Page} */
export function sessions(id) {
  if (id) return oneSession(id);
  const parts = [connected(), pastSessions()];
  return {
    title: 'Sessions',
    node: h(
      'div',
      '',
      parts.map((part) => part.node),
    ),
    refresh: () => parts.forEach((part) => part.refresh()),
  };
}
