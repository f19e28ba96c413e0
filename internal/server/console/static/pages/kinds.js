// Draws and reads the forms that the gateway declares for each kind of credential.
import { h } from '../lib/dom.js';
import { choice, field, secret, tick } from '../lib/forms.js';
import { fold } from '../lib/parts.js';
import { items } from '../lib/text.js';

/** @typedef {import('../lib/forms.js').Values} Values */

/** Gives the member at a path such as ssh.user. @param {object} object @param {string} path */
export const memberOf = (object, path) =>
  path.split('.').reduce((/** @type {any} */ inner, name) => inner?.[name], object);

/** @param {any} object @param {string[]} path @param {unknown} value */
function setMember(object, [name, ...rest], value) {
  if (rest.length > 0) setMember((object[name] ??= {}), rest, value);
  else object[name] = value;
}

/** Gives a setting's value as its field holds it. @param {wire.Input} input @param {unknown} value */
const written = ({ type }, value) =>
  Array.isArray(value) ? value.join(type === 'lines' ? '\n' : ' ') : String(value || '');

/** The inverse of written. @param {wire.Input} input @param {string} text */
function parsed({ type }, text) {
  switch (type) {
    case 'words':
      return items(text);
    case 'lines':
      return text
        .split('\n')
        .map((line) => line.trim())
        .filter(Boolean);
    case 'number':
      return Number(text);
    case 'tick':
      return Boolean(text);
    default:
      return text.trim();
  }
}

/** @param {wire.Input} input @param {string} name @param {string} value @param {typeof field} make */
function control(input, name, value, make) {
  const { label, type, hint, placeholder, optional } = input;
  if (type === 'tick') return tick(name, label, Boolean(value));
  if (type === 'choice') {
    const chosen = choice(name, label, /** @type {[string, string][]} */ (input.choices), hint);
    if (value) /** @type {HTMLSelectElement} */ (chosen.querySelector('select')).value = value;
    return chosen;
  }
  const lines = type === 'area' || type === 'lines' ? 3 : 0;
  const number = type === 'number' && { type };
  return make(name, label, { hint, placeholder, optional, value, lines, ...number });
}

/**
 * Draws some of a form's inputs: its targets, then its secret, then its choices.
 * @param {{settings?: wire.Input[], secret?: wire.Input[]}} inputs
 * @param {wire.Credential} credential has the settings' values
 * @param {Map<string, string>} [typed] has those that a person has changed, by name
 */
export function fieldsOf({ settings = [], secret: parts = [] }, credential, typed = new Map()) {
  const drawn = settings
    .filter(({ type }) => type !== 'output')
    .map((input) => {
      const value = typed.get(input.name) ?? written(input, memberOf(credential, input.name));
      return { input, element: control(input, input.name, value, field) };
    });
  const choices = drawn.findIndex(({ input }) => input.type === 'tick');
  drawn.splice(
    choices < 0 ? drawn.length : choices,
    0,
    ...parts.map((input) => ({
      input,
      element: control(input, `secret ${input.name}`, '', input.public ? field : secret),
    })),
  );
  const only = (/** @type {boolean} */ folded) =>
    drawn.filter(({ input }) => Boolean(input.folded) === folded).map(({ element }) => element);
  return [only(false), only(true).length > 0 && fold('More options', h('div', 'form', only(true)))];
}

/**
 * Gives a copy of a credential with the settings that were submitted.
 * @param {wire.CredentialForm} form @param {wire.Credential} credential @param {Values} values
 */
export function withSettings(form, credential, values) {
  const copy = structuredClone(credential);
  for (const input of form.settings.filter(({ type }) => type !== 'output'))
    setMember(copy, input.name.split('.'), parsed(input, values(input.name)));
  return copy;
}

/** Joins the parts of a secret as the gateway takes them. @param {wire.CredentialForm} form @param {Values} values */
export function secretOf(form, values) {
  /** @type {{secret: string} & Record<string, unknown>} */
  const given = { secret: '' };
  form.secret.forEach((input, i) => {
    const value = values(`secret ${input.name}`).trim();
    const next = form.secret[i + 1]?.after;
    if (input.public && next && value.includes(next))
      throw new Error(`the ${input.label.toLowerCase()} cannot hold “${next}”`);
    if (input.type === 'tick') given[input.name] = Boolean(value);
    else if (value) given.secret += (given.secret && (input.after ?? '')) + value;
  });
  return given;
}

/** The value of a form in the list of kinds. @param {wire.CredentialForm} form */
const idOf = ({ preset }) => (preset.profile ? `provider ${preset.profile}` : preset.kind);

/** Finds the form that fits a credential: its provider's, or its kind's. @param {wire.CredentialForm[]} forms @param {wire.Credential} credential */
export function formOf(forms, { kind, profile }) {
  const ofKind = forms.filter(({ preset }) => preset.kind === kind);
  return ofKind.find(({ preset }) => preset.profile === profile) ?? ofKind[0];
}

/** The list of kinds, with the providers apart. @param {wire.CredentialForm[]} forms @param {wire.CredentialForm} first */
export function kindChoice(forms, first) {
  const element = choice(
    'kind',
    'Kind',
    [],
    'Choose your provider, such as GitHub, if it is listed.',
  );
  const select = /** @type {HTMLSelectElement} */ (element.querySelector('select'));
  const group = (/** @type {string} */ label, /** @type {boolean} */ providers) =>
    h(
      'optgroup',
      { label },
      forms
        .filter(({ preset }) => Boolean(preset.profile) === providers)
        .map((form) => h('option', { value: idOf(form) }, form.label)),
    );
  select.append(group('Providers that Yett knows', true), group('Any other service', false));
  select.value = idOf(first);
  return { element, chosen: () => forms.find((form) => idOf(form) === select.value) ?? first };
}
