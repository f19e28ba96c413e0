// What surrounds a signed-in page: the way to the others, and the vault's state.
import { call, nodes } from './lib/api.js';
import { when } from './lib/clock.js';
import { focus, h, painter } from './lib/dom.js';
import { showDialog } from './lib/forms.js';
import { icon } from './lib/icons.js';
import { findNode, live, overview } from './lib/live.js';
import { button, link } from './lib/parts.js';
import { capital } from './lib/text.js';
import { dropToken } from './lib/token.js';
import { unlockers } from './pages/gate.js';

/** @typedef {import('./lib/icons.js').IconName} Name */

/** @type {Name[]} */
const everyday = ['inbox', 'sessions', 'activity', 'credentials'];
/** @type {Name[]} */
const forTeams = ['services', 'shifts', 'incidents', 'people', 'devices'];

/** The team's pages that apply to this gateway. */
async function teamPages() {
  const [services, people, devices] = await Promise.all([call('services', {}), call('approvers', {}), call('devices', {})]);
  const applies = { people: people.length > 1, devices: devices.length > 0 || location.protocol === 'https:' };
  return forTeams.filter((name) => (name === 'people' || name === 'devices' ? applies[name] : services.length > 0));
}

/** @param {{current: string, team: Name[], waiting: number}} state */
function navigation({ current, team, waiting }) {
  const item = (/** @type {Name} */ name) =>
    h('a', { href: `#/${name}`, 'aria-current': name === current && 'page' }, icon(name), h('span', '', capital(name)),
      name === 'inbox' && waiting > 0 && h('span', 'count', String(waiting), h('span', 'unseen', ' waiting')));
  const shown = forTeams.filter((name) => team.includes(name) || name === current);
  return [h('div', 'everyday', everyday.map(item), item('settings')), shown.length > 0 && h('div', 'team', shown.map(item))];
}

/** @param {HTMLElement} main */
export function shell(main) {
  const [nav, ends] = [h('nav', { 'aria-label': 'Pages' }), h('span', 'ends')];
  const lock = button([icon('lock'), 'Lock'], () => call('lock', {}).then(() => dropToken()));
  const node = h('header', 'shell',
    button('Skip to the page', () => focus(main.querySelector('h1')), { look: 'skip' }),
    link('inbox', [icon('gate'), 'Yett'], 'brand'),
    nav,
    h('div', 'vault', h('p', '', h('strong', '', 'Vault open'), ends), lock));
  const paintNav = painter(nav, navigation);
  const paintEnd = painter(ends, (/** @type {string | undefined} */ end) => end && `Locks ${when(end)}`);
  /** @type {Name[]} */
  let team = [];
  let current = '';
  const draw = () => live.phase.name === 'signed-in' && paintNav({ current, team, waiting: overview().cards.length });
  return {
    node,
    /** @param {string} page */
    update(page) {
      current = page;
      draw();
      paintEnd(overview().locks_at);
      teamPages().then((names) => ((team = names), draw()), () => {}); // The banner reports a gateway that is away.
    },
  };
}

async function unlockNode() {
  const { unlock: ways } = await findNode('locked');
  nodes.someLocked = Boolean(ways);
  if (ways) showDialog('Unlock every node', (close) => [h('div', 'stack', unlockers(ways, close)), h('div', 'actions', button('Cancel', close))]);
}

export const banner = h('div', { class: 'banner', role: 'status' });

const paintBanner = painter(banner, (/** @type {{reachable: boolean, someLocked: boolean}} */ state) => {
  if (!state.reachable) return h('p', '', 'The gateway is not answering. This page keeps trying.');
  return state.someLocked && h('p', '', 'One of the gateway’s nodes is locked. ', button('Unlock it', unlockNode, { look: 'small' }));
});

export const updateBanner = () => paintBanner({ reachable: live.reachable, someLocked: nodes.someLocked && live.phase.name !== 'locked' });
