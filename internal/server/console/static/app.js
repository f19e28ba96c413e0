// Chooses the page, by the gateway's state and the address.
import { fill, focus, h } from './lib/dom.js';
import { keepTyped } from './lib/forms.js';
import { follow, live, overview, waitingForMe } from './lib/live.js';
import { announcements, explain, toast, toasts } from './lib/parts.js';
import { finishSSO } from './lib/sso.js';
import { activity } from './pages/activity.js';
import { credentials } from './pages/credentials.js';
import { devices } from './pages/devices.js';
import { join, locked, pair, recover, signIn, waiting } from './pages/gate.js';
import { inbox } from './pages/inbox.js';
import { incidents } from './pages/incidents.js';
import { people } from './pages/people.js';
import { services } from './pages/services.js';
import { sessions } from './pages/sessions.js';
import { settings } from './pages/settings.js';
import { shifts } from './pages/shifts.js';
import { shell } from './shell.js';

/** Offers, incidents and credentials change without a word from the live overview. */
const REFRESH_EVERY = 5000;
/** It takes the focus only where typing is the first way in, since that raises a phone's keyboard. */
const LEADING_PASSPHRASE = 'form:has(.primary) [autocomplete=current-password]';

/** @type {Record<string, (id: string) => Page>} */
const pages = {
  inbox,
  sessions,
  activity,
  credentials,
  services,
  shifts,
  incidents,
  people,
  devices,
  settings,
};

const main = h('main');
const frame = shell(main);
/** @returns {Page} */
const blank = () => ({ title: '', node: h('div') });
let page = blank();
let shown = '';

/** Reads #/PAGE or #/PAGE/ID. A page reads what follows a question mark as it refreshes. */
function address() {
  const [, name = '', id = ''] = /^#\/([a-z]+)(?:\/([\w-]*))?/.exec(location.hash) ?? [];
  return {
    name: Object.hasOwn(pages, name) || ['join', 'pair', 'recover'].includes(name) ? name : 'inbox',
    id,
  };
}

/** @returns {{key: string, make: () => Page, section?: string}} */
function wanted() {
  const { phase } = live;
  const { name, id } = address();
  if (phase.name === 'starting')
    return { key: `starting ${live.reachable}`, make: live.reachable ? blank : waiting };
  if (name === 'recover') return { key: name, make: recover };
  if (phase.name === 'locked')
    return { key: JSON.stringify(phase), make: () => locked(phase.ways) };
  if (name === 'join') return { key: 'join', make: () => join(id) };
  if (name === 'pair') return { key: name, make: pair };
  if (phase.name === 'signed-out') return { key: JSON.stringify(phase), make: () => signIn(phase) };
  return {
    key: [overview().me.name, name, id].join(' '),
    make: () => pages[name](id),
    section: name,
  };
}

function draw() {
  const { key, make, section } = wanted();
  frame.update(section ?? '');
  if (key !== shown) {
    shown = key;
    document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
    const old = page;
    page = make();
    if (!section && page.title === old.title) keepTyped(old.node, page.node);
    fill(main, page.node);
    scrollTo(0, 0);
    focus(main.querySelector(LEADING_PASSPHRASE) ?? main.querySelector('h1'));
  }
  const cards = section ? waitingForMe() : 0;
  document.title = `${cards > 0 ? `(${cards}) ` : ''}${page.title && `${page.title} · `}Yett`;
  page.refresh?.();
}

document.body.append(frame.bar, main, frame.banner, toasts, announcements);
addEventListener('hashchange', draw);
setInterval(() => document.hidden || !live.reachable || draw(), REFRESH_EVERY);
finishSSO()
  .catch((error) => toast(explain(error), 'bad'))
  .then(() => follow(draw));
