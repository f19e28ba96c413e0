// The credentials in the vault. Secrets go in here, and never come out.
import { call } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { ask, choice, field, tick, undoing } from '../lib/forms.js';
import { me, overview } from '../lib/live.js';
import {
  button,
  code,
  empty,
  fetched,
  fold,
  heading,
  notice,
  prose,
  row,
  rows,
  tag,
} from '../lib/parts.js';
import { dotted, items } from '../lib/text.js';
import { kinds } from './kinds.js';

/**
 * The fields that follow Kind. Those that kinds share are made once, so that a
 * change of kind keeps what was typed or chosen in them.
 * @param {string} url
 * @returns {(kind: string) => Child}
 */
function fieldsByKind(url) {
  const urls = field('urls', 'URL prefixes', {
    value: url,
    hint: 'The secret goes only to URLs that start with one of these. Separate them with spaces.',
  });
  const perCall = tick('per_call', 'Ask me about every call, not once a session');
  const confirm = choice('confirm', 'Approve with', [
    ['click', 'A click, a passkey or a fingerprint'],
    ['passkey', 'A passkey only'],
    ['biometric', 'A fingerprint only'],
  ]);
  const env = field('env', 'Environment variables', {
    optional: true,
    hint: '`yett run` puts a placeholder in each.',
  });
  const ca = field('ca', 'CA certificates', {
    optional: true,
    lines: 3,
    hint: 'In PEM form. They replace the system’s roots.',
  });
  const sign = tick('sign', 'Sign calls with Web Bot Auth');
  const options = h('div', 'form');
  const more = fold('More options', options);

  return (kind) => {
    const { settings, secretFields } = kinds[kind];
    fill(options, kind === 'feed' ? ca : [confirm, env, ca, sign]);
    if (kind === 'feed') return [secretFields(), more];
    const input = /** @type {HTMLInputElement} */ (urls.querySelector('input'));
    input.required = kind !== 'github';
    input.placeholder = input.required ? 'https://api.example.com/v1' : 'GitHub’s own hosts';
    return [urls, settings?.(), secretFields(), perCall, more];
  };
}

/** @param {wire.Card} [card] an agent's request for it */
function add(card) {
  const url = card?.target.split('?')[0] ?? '';
  // The field shows only the start of a long host, and its end says whose it is.
  const host = url.split('/')[2] ?? '';
  const name = host
    .replace(/^(api|www|\*)\.|:\d+$/g, '')
    .replace(/[^a-z0-9.-]/g, '')
    .slice(-64);
  const fieldsFor = fieldsByKind(url);
  const particular = h('div', 'form', fieldsFor('bearer'));
  const kind = choice(
    'kind',
    'Kind',
    Object.entries(kinds).map(([value, { label }]) => [value, label]),
  );
  kind.onchange = ({ target }) =>
    fill(particular, fieldsFor(/** @type {HTMLSelectElement} */ (target).value));
  const warning =
    card &&
    notice([
      'An agent chose this address. The secret will go to ',
      h('strong', '', host),
      ': check that it belongs there. The agent learns only that a credential is there.',
    ]);
  ask(
    {
      title: 'Add a credential',
      fields: [warning, field('name', 'Name', { value: name }), kind, particular],
      submit: 'Add',
    },
    async (values) => {
      const added = await call('credentials/add', {
        name: values('name').trim(),
        kind: values('kind'),
        secret: kinds[values('kind')].secret(values),
        urls: values('urls').split(/,?\s+/).filter(Boolean),
        per_call: Boolean(values('per_call')),
        confirm: values('confirm'),
        field: values('field'),
        token_url: values('token_url'),
        scopes: [values('scopes')].filter(Boolean),
        aws_region: values('aws_region').trim(),
        aws_service: values('aws_service').trim(),
        env: items(values('env')),
        ca: values('ca'),
        sign: Boolean(values('sign')),
      });
      return `${added.name} is in the vault.`;
    },
  );
}

/** @param {wire.Credential} credential */
const rotate = ({ name, kind }) =>
  ask(
    {
      title: `Rotate ${name}`,
      text: 'The new secret is used from the next call. Sessions keep their grants.',
      fields: kinds[kind].secretFields(),
      submit: 'Rotate',
    },
    (values) =>
      call('credentials/rotate', { name, secret: kinds[kind].secret(values) }).then(
        () => `${name} has its new secret.`,
      ),
  );

/** @param {wire.Credential} credential */
function line(credential) {
  const { name, kind, ssh, service, confirm } = credential;
  const targets = ssh ? [`${ssh.user}@${ssh.host}:${ssh.port}`] : (credential.urls ?? []);
  return row(
    [
      name,
      ' ',
      credential.per_call && tag('Every call', 'warn'),
      ' ',
      confirm !== 'click' && tag(`Needs ${confirm === 'passkey' ? 'a passkey' : 'a fingerprint'}`),
    ],
    [
      targets.map((target) => h('div', '', code(target))),
      dotted(kinds[kind]?.label ?? 'SSH key', service !== 'personal' && service),
      ssh?.public_key && fold('Public key', h('pre', 'block', ssh.public_key)),
    ],
    me().admin && [
      !ssh && button('Rotate', () => rotate(credential), { about: name }),
      undoing('Remove', name, 'Its secret is erased, and agents can no longer use it.', () =>
        call('credentials/remove', { name }),
      ),
    ],
  );
}

/** @param {string} requestID of a card that asks for a credential @returns {Page} */
export function credentials(requestID) {
  const card = overview().cards.find(
    (open) => open.request_id === requestID && open.channel === 'provide',
  );
  if (card) queueMicrotask(() => add(card));
  return fetched(
    'Credentials',
    heading(
      'Credentials',
      'Agents use these without seeing them. No page or command shows a secret again.',
      me().admin && button('Add a credential', () => add(), { look: 'primary' }),
    ),
    () => call('credentials', {}),
    (all) => [
      rows(
        all.map(line),
        empty(
          'credentials',
          'The vault is empty',
          me().admin
            ? 'Add a token or a key, or bring in a whole file with `yett credential import .env`.'
            : 'An admin can add credentials.',
        ),
      ),
      me().admin &&
        h(
          'p',
          'aside',
          prose(
            'SSH keys are added and rotated in a terminal, where the host’s key is pinned: `yett credential add NAME --ssh USER@HOST`',
          ),
        ),
    ],
  );
}
