// The credentials in the vault. Secrets go in here, and never come out.
import { call } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { ask, field, shownOnce, tick, undoing } from '../lib/forms.js';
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
import { dotted } from '../lib/text.js';
import { fieldsOf, formOf, kindChoice, memberOf, secretOf, withSettings } from './kinds.js';

/**
 * Makes the last part of a dialog. Its check has the gateway complete a credential and
 * try its target. Whatever that notes, a person must accept before anything is stored.
 */
function checker() {
  const element = h('div', { class: 'form', hidden: true });
  let shown = '';
  /** @param {wire.Credential} credential @param {{secret?: string}} given @param {AbortSignal} cancelled */
  async function check(credential, given, cancelled) {
    const checked = await call('credentials/check', { ...credential, ...given });
    cancelled.throwIfAborted();
    const notes = checked.notes ?? [];
    if (notes.length > 0 && (notes.join() !== shown || !element.querySelector(':checked'))) {
      shown = notes.join();
      fill(
        element,
        notes.map((note) => notice(prose(note))),
        tick('accepted', 'I have read this, and want to go on'),
      ).hidden = false;
      element.querySelector('input')?.focus();
      throw new Error('nothing is stored yet');
    }
    return checked.credential;
  }
  return { element, check };
}

/** What the gateway has made for a credential, such as a public key. @param {wire.CredentialForm} form @param {wire.Credential} credential */
const outputs = (form, credential) =>
  form.settings
    .filter(({ type, name }) => type === 'output' && memberOf(credential, name))
    .map((input) => ({ ...input, value: String(memberOf(credential, input.name)) }));

/** @param {string} sentence @param {wire.CredentialForm} form @param {wire.Credential} credential */
function stored(sentence, form, credential) {
  const [made] = outputs(form, credential);
  return made
    ? shownOnce(made.value, `${sentence} This is its ${made.label.toLowerCase()}. ${made.hint}`)
    : sentence;
}

/**
 * What to propose for a URL that an agent has asked for: its provider, or else its
 * whole site, since the agent's next call will have another path.
 * @param {wire.CredentialForm[]} forms @param {string} url
 */
function proposal(forms, url) {
  const { origin, host, hostname } = new URL(url);
  const covers = (/** @type {string} */ prefix) => `${url}/`.startsWith(`${prefix}/`);
  const name = hostname.replace(/^(api|www)\.|[^a-z0-9.-]/g, '').slice(-64);
  const form = forms.find(({ preset }) => preset.urls?.some(covers));
  return { host, form, values: { name, urls: [origin] } };
}

/** @param {wire.CredentialForm[]} forms @param {wire.Card} [card] an agent's request for it */
function add(forms, card) {
  const wanted = card && proposal(forms, card.target.split('?')[0]);
  const kind = kindChoice(forms, wanted?.form ?? forms[0]);
  const name = field('name', 'Name');
  const particular = h('div', 'form');
  const fields = h('div', 'form', kind.element, name, particular);

  // A change of kind keeps what was typed or chosen, but no secret.
  /** @type {Map<string, string>} */
  const typed = new Map();
  fields.oninput = fields.onchange = ({ target }) => {
    const { name, type, value, checked } = /** @type {HTMLInputElement} */ (target);
    typed.set(name, type === 'checkbox' && !checked ? '' : value);
  };
  kind.element.onchange = draw;
  function draw() {
    const { preset } = kind.chosen();
    const start = preset.profile ? preset : { ...preset, ...wanted?.values };
    /** @type {HTMLInputElement} */ (name.querySelector('input')).value =
      typed.get('name') ?? start.name;
    fill(particular, fieldsOf(kind.chosen(), start, typed));
  }
  draw();

  // The field shows only the start of a long host, and its end says whose it is.
  const warning =
    wanted &&
    notice([
      'An agent chose this address. The secret will go to ',
      h('strong', '', wanted.host),
      ': check that it belongs there. The agent learns only that a credential is there.',
    ]);
  const { element, check } = checker();
  ask(
    { title: 'Add a credential', fields: [warning, fields, element], submit: 'Add' },
    async (values, cancelled) => {
      const form = kind.chosen();
      const given = secretOf(form, values);
      const described = withSettings(form, { ...form.preset, name: values('name').trim() }, values);
      const complete = await check(described, given, cancelled);
      const added = await call('credentials/add', { ...complete, ...given });
      return stored(`${added.name} is in the vault.`, form, added);
    },
  );
}

/** @param {wire.CredentialForm} form @param {wire.Credential} credential */
function edit(form, credential) {
  const { element, check } = checker();
  ask(
    {
      title: `Edit ${credential.name}`,
      text: 'Its secret stays. If you change where it may go, sessions must ask for it again.',
      fields: [fieldsOf({ settings: form.settings }, credential), element],
      submit: 'Save',
    },
    async (values, cancelled) => {
      const changed = withSettings(form, credential, values);
      await call('credentials/edit', await check(changed, {}, cancelled));
      return `${credential.name} is saved.`;
    },
  );
}

/** @param {wire.CredentialForm} form @param {wire.Credential} credential */
function rotate(form, credential) {
  const { element, check } = checker();
  ask(
    {
      title: `Rotate ${credential.name}`,
      text: 'The new secret is used from the next call. Sessions keep their grants.',
      fields: [fieldsOf({ secret: form.secret }, credential), element],
      submit: 'Rotate',
    },
    async (values, cancelled) => {
      const given = secretOf(form, values);
      const { name } = await check(credential, given, cancelled);
      const rotated = await call('credentials/rotate', { name, ...given });
      return stored(`${name} has its new secret.`, form, rotated);
    },
  );
}

const writeTags = { session: 'Writes without asking', refuse: 'Reads only' };

/** @param {wire.CredentialForm} form @param {wire.ListedCredential} listed */
function line(form, { service, leads_to: targets, ...credential }) {
  const { name, confirm, writes } = credential;
  const tags = [
    credential.per_call && tag('Every call', 'warn'),
    writes && tag(writeTags[writes], writes === 'session' ? 'warn' : ''),
    confirm !== 'click' && tag(`Needs ${confirm === 'passkey' ? 'a passkey' : 'a fingerprint'}`),
  ];
  return row(
    [name, tags.map((one) => one && [' ', one])],
    [
      targets?.map((target) => h('div', '', code(target))),
      dotted(form.label, service !== 'personal' && service),
      outputs(form, credential).map(({ label, value }) => fold(label, h('pre', 'block', value))),
    ],
    me().admin && [
      button('Edit', () => edit(form, credential), { about: name }),
      button('Rotate', () => rotate(form, credential), { about: name }),
      undoing('Remove', name, 'Its secret is erased, and agents can no longer use it.', () =>
        call('credentials/remove', { name }),
      ),
    ],
  );
}

/** @param {string} requestID of a card that asks for a credential @returns {Page} */
export function credentials(requestID) {
  /** @type {wire.CredentialForm[] | undefined} */
  let known;
  const forms = async () => (known ??= await call('credentials/forms', {}));
  const card = overview().cards.find(
    (open) => open.request_id === requestID && open.document.elsewhere?.page === 'credentials',
  );
  if (card) forms().then((all) => add(all, card), noop);
  return fetched(
    'Credentials',
    heading(
      'Credentials',
      'Agents use these without seeing them. A secret is never shown again.',
      me().admin && button('Add a credential', async () => add(await forms()), { look: 'primary' }),
    ),
    () => Promise.all([forms(), call('credentials', {})]),
    ([all, held]) =>
      rows(
        held.map((credential) => line(formOf(all, credential), credential)),
        empty(
          'credentials',
          'The vault is empty',
          me().admin
            ? 'Add a token or a key, or bring in a whole file with `yett credential import .env`.'
            : 'An admin can add credentials.',
        ),
      ),
  );
}

// The page itself reports a failure to load the forms.
function noop() {}
