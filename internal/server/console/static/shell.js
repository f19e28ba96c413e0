// What surrounds a signed-in page: the way to the others, and the vault's state.
import { call, findLockedNode } from './lib/api.js';
import { when } from './lib/clock.js';
import { focus, h, painter } from './lib/dom.js';
import { showDialog } from './lib/forms.js';
import { icon } from './lib/icons.js';
import { live, overview, waitingForMe } from './lib/live.js';
import { button, link } from './lib/parts.js';
import { capital } from './lib/text.js';
import { dropToken } from './lib/token.js';
import { unlockers } from './pages/gate.js';

/** @typedef {import('./lib/icons.js').IconName} Name */

/** In milliseconds. */
const SURVEY_EVERY = 4000;

/** @type {Name[]} */
const everyday = ['inbox', 'sessions', 'activity', 'credentials'];
/** @type {Name[]} */
const forTeams = ['services', 'shifts', 'incidents', 'people', 'devices'];

/** What changes seldom: the team's pages that apply, and whether a node is locked. */
async function survey() {
  const [services, people, devices, status] = await Promise.all([
    call('services', {}),
    call('approvers', {}),
    call('devices', {}),
    call('status', {}),
  ]);
  const applies = {
    people: people.length > 1,
    devices: devices.length > 0 || location.protocol === 'https:',
  };
  return {
    team: forTeams.filter((name) =>
      name === 'people' || name === 'devices' ? applies[name] : services.length > 0,
    ),
    someLocked: Boolean(status.locked_nodes),
  };
}

/** @param {{current: string, team: Name[], waiting: number}} state */
function navigation({ current, team, waiting }) {
  const item = (/** @type {Name} */ name) =>
    h(
      'a',
      { href: `#/${name}`, 'aria-current': name === current && 'page' },
      icon(name),
      h('span', '', capital(name)),
      name === 'inbox' &&
        waiting > 0 &&
        h('span', 'count', String(waiting), h('span', 'unseen', ' waiting')),
    );
  const shown = forTeams.filter((name) => team.includes(name) || name === current);
  return [
    h('div', 'everyday', everyday.map(item), item('settings')),
    shown.length > 0 && h('div', 'team', shown.map(item)),
  ];
}

async function unlockNodes() {
  const ways = await findLockedNode();
  showDialog('Unlock every node', (close) => [
    h('div', 'stack', unlockers(ways, close)),
    h('div', 'actions', button('Cancel', close)),
  ]);
}

/** @param {{reachable: boolean, someLocked: boolean}} state */
function trouble({ reachable, someLocked }) {
  if (!reachable) return h('p', '', 'The gateway is not answering. This page keeps trying.');
  return (
    someLocked &&
    h('p', '', 'A gateway node is locked. ', button('Unlock it', unlockNodes, { look: 'small' }))
  );
}

/** @param {HTMLElement} main */
export function shell(main) {
  const [nav, ends, banner] = [
    h('nav', { 'aria-label': 'Pages' }),
    h('span', 'ends'),
    h('div', { class: 'banner', role: 'status' }),
  ];
  const lock = button([icon('lock'), 'Lock'], () => call('lock', {}).then(() => dropToken()));
  const bar = h(
    'header',
    { class: 'shell', hidden: true },
    button('Skip to the page', () => focus(main.querySelector('h1')), { look: 'skip' }),
    link('inbox', [icon('gate'), 'Yett'], 'brand'),
    nav,
    h('div', 'vault', h('p', '', h('strong', '', 'Vault open'), ends), lock),
  );
  const [paintNav, paintBanner] = [painter(nav, navigation), painter(banner, trouble)];
  const paintEnd = painter(
    ends,
    (/** @type {string | undefined} */ end) => end && `Locks ${when(end)}`,
  );
  let known = { team: /** @type {Name[]} */ ([]), someLocked: false };
  let surveyed = -Infinity;
  let current = '';

  /** @param {string} page the signed-in page that is shown, if one is */
  function update(page) {
    current = page;
    bar.hidden = !page;
    paintBanner({ reachable: live.reachable, someLocked: Boolean(page) && known.someLocked });
    if (!page) return;
    paintNav({ current, team: known.team, waiting: waitingForMe() });
    lock.hidden = Boolean(overview().me.auditor);
    paintEnd(overview().locks_at);
    if (performance.now() - surveyed < SURVEY_EVERY) return;
    surveyed = performance.now();
    survey().then(
      (found) => {
        known = found;
        update(current);
      },
      () => {}, // The banner reports a gateway that is away.
    );
  }
  return { bar, banner, update };
}
