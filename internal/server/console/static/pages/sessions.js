// The processes that have asked for something, and what they hold.
import { basis, chain } from '../cards/process.js';
import { call } from '../lib/api.js';
import { when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { undoing } from '../lib/forms.js';
import { me, overview } from '../lib/live.js';
import { aside, code, empty, facts, fetched, heading, link, tag } from '../lib/parts.js';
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
        [grant.service, grant.incident && [' ', tag(`Incident ${grant.incident}`, 'bad')]],
      ],
      ['Until', when(grant.until)],
      ['Granted by', [grant.approver, grant.role && aside(` as ${grant.role}`)]],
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
    undoing(
      'Revoke this grant',
      words,
      'What runs under it is cut off now, though a command may run on at its host. The session keeps its other grants, and may ask again.',
      () => call('sessions/revoke', { name }),
    ),
  );

/** @param {wire.Session} session @param {(grant: wire.Grant) => Child} actionOn */
export function sessionView(session, actionOn = revokeGrant, ungranted = 'It holds no grant.') {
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
        h('h2', '', session.agent, ' ', basis(process), ' ', !alive && tag(session.state, 'bad')),
        h(
          'p',
          '',
          dotted(
            session.requester + (session.device ? ` on ${session.device}` : ''),
            `since ${when(session.started_at)}`,
            process.supplier,
          ),
        ),
        h('p', '', chain(process)),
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

const connected = () =>
  fetched(
    'Sessions',
    heading('Sessions', 'Each is one run of one process. What it was granted ends when it does.'),
    async () => overview().sessions ?? [],
    (all) =>
      all.length > 0
        ? all.map((session) => sessionView(session))
        : empty(
            'sessions',
            'No agent is connected',
            'Start one with `yett run -- COMMAND`, or give it `yett mcp`. `yett doctor` prints the line for each client.',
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
