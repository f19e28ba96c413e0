// Forms, and the dialogs that hold them.
import { call } from './api.js';
import { fill, h } from './dom.js';
import { busy, button, notice, prose, toast } from './parts.js';

/** Gives what was typed into the field of that name. @typedef {(name: string) => string} Values */

let serial = 0;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
function labelled(label, control, hint) {
  control.id = `field-${++serial}`;
  if (hint) control.setAttribute('aria-describedby', `${control.id}-hint`);
  return h(
    'div',
    'field',
    h('label', { for: control.id }, label),
    control,
    hint && h('p', { id: `${control.id}-hint`, class: 'hint' }, prose(hint)),
  );
}

/**
 * @param {string} name
 * @param {string} label
 * @param {{hint?: string, value?: string, placeholder?: string, type?: string, class?: string, autocomplete?: string, autocorrect?: string, optional?: boolean, lines?: number}} options
 */
export function field(name, label, { hint, value = '', optional, lines, ...rest } = {}) {
  const attributes = {
    name,
    required: !optional,
    autocomplete: 'off',
    autocapitalize: 'none',
    spellcheck: 'false',
    ...rest,
  };
  const control = lines
    ? h('textarea', { rows: String(lines), ...attributes })
    : h('input', attributes);
  control.value = value;
  return labelled(label, control, hint);
}

/**
 * A field that hides a token or a key. It is no password field, since a browser
 * offers to save those, in a file that the agent's user can read.
 * @type {typeof field}
 */
export const secret = (name, label, options) =>
  field(name, label, { class: 'masked', autocorrect: 'off', ...options });

/** @param {string} label @param {string} [hint] */
export const passphrase = (label, hint) =>
  field('passphrase', label, { type: 'password', autocomplete: 'current-password', hint });

const chosen = { type: 'password', autocomplete: 'new-password' };

/** The fields in which a passphrase is chosen, with an offer to generate one. */
export function newPassphrase() {
  const first = field('chosen', 'New passphrase', {
    ...chosen,
    hint: 'A few unrelated words work well. One that is easy to guess is refused.',
  });
  const again = field('again', 'The same again', chosen);
  const offer = h('div', '', button('Generate one', generate, { look: 'small' }));
  async function generate() {
    const made = await call('passphrase/generate', {});
    /** @type {HTMLInputElement} */ (first.querySelector('input')).value = made;
    fill(
      offer,
      shownOnce(made, 'Keep these words where no agent can read them, then type them below.'),
    );
    // What was typed before, and any complaint about it, no longer applies.
    offer.closest('form')?.querySelector('.problem')?.replaceChildren();
    const repeat = /** @type {HTMLInputElement} */ (again.querySelector('input'));
    repeat.value = '';
    repeat.focus();
  }
  return [first, offer, again];
}

/** Gives the passphrase in newPassphrase's fields. @param {Values} values */
export function typedTwice(values) {
  if (values('chosen') !== values('again'))
    throw new Error('the two passphrases differ: type them again');
  return values('chosen');
}

/**
 * @param {string} name
 * @param {string} label
 * @param {(string | [value: string, label: string])[]} options
 * @param {string} [hint]
 */
export function choice(name, label, options, hint) {
  const pairs = options.map((option) => (typeof option === 'string' ? [option, option] : option));
  return labelled(
    label,
    h(
      'select',
      { name },
      pairs.map(([value, text]) => h('option', { value }, text)),
    ),
    hint,
  );
}

/** Its value is empty unless it is ticked. @param {string} name @param {string} label */
export const tick = (name, label, checked = false) =>
  h('label', 'tick', h('input', { type: 'checkbox', name, checked }), label);

/**
 * @param {Child} fields
 * @param {{label: string, look?: string, beside?: Child}} submit
 * @param {(values: Values) => Promise<unknown>} run
 */
export function form(fields, { label, look = 'primary', beside }, run) {
  const problem = h('p', { class: 'problem', role: 'alert' });
  const submit = h('button', `button ${look}`, label);
  const element = h('form', 'form', fields, problem, h('div', 'actions', beside, submit));
  element.onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(element);
    fill(problem);
    busy(
      submit,
      () => run((name) => String(data.get(name) ?? '')),
      (message) => {
        fill(problem, message).scrollIntoView({ block: 'nearest' });
        /** @type {HTMLInputElement | null} */ (
          element.querySelector('[type=password]:focus')
        )?.select();
      },
    );
  };
  return element;
}

/** Copies what was typed into a page that is drawn again. @param {Element} old @param {Element} next */
export function keepTyped(old, next) {
  const typed = new Map([...old.querySelectorAll('input')].map(({ name, value }) => [name, value]));
  for (const input of next.querySelectorAll('input')) input.value ||= typed.get(input.name) ?? '';
}

/** @param {string} title @param {(close: () => void, closed: AbortSignal) => Child} content */
export function showDialog(title, content) {
  const closing = new AbortController();
  const id = `dialog-${++serial}`;
  const dialog = h('dialog', { 'aria-labelledby': id });
  dialog.onclose = () => {
    closing.abort();
    dialog.remove();
  };
  document.body
    .appendChild(
      fill(
        dialog,
        h('h2', { id }, title),
        content(() => dialog.close(), closing.signal),
      ),
    )
    .showModal();
}

/**
 * Asks for something in a dialog. The task gives a sentence to end with, or
 * else content that stays until the person has dealt with it.
 * @param {{title: string, text?: string, fields?: Child, submit: string, danger?: boolean}} question
 * @param {(values: Values, cancelled: AbortSignal) => Promise<string | HTMLElement>} task
 */
export function ask({ title, text, fields, submit, danger }, task) {
  showDialog(title, (close, closed) => [
    text && h('p', 'lead', prose(text)),
    form(
      fields,
      { label: submit, look: danger ? 'danger solid' : 'primary', beside: button('Cancel', close) },
      async (values) => {
        const result = await task(values, closed);
        close();
        if (typeof result === 'string') toast(result);
        else
          showDialog(title, (done) => [
            result,
            h('div', 'actions', button('Done', done, { look: 'primary' })),
          ]);
      },
    ),
  ]);
}

/**
 * A button for what cannot be undone, which asks first.
 * @param {string} verb
 * @param {string} what
 * @param {string} consequence
 * @param {() => Promise<unknown>} task
 */
export const undoing = (verb, what, consequence, task) =>
  button(
    verb,
    () =>
      ask({ title: `${verb} ${what}?`, text: consequence, submit: verb, danger: true }, () =>
        task().then((answer) => withKeyChange('Done.', answer)),
      ),
    { look: 'danger', about: what },
  );

/**
 * Adds what became of the vault's key to the outcome of a change that may have ended a slot.
 * Anything that is left to do stays on the screen.
 * @param {string} outcome @param {unknown} answer
 */
export function withKeyChange(outcome, answer) {
  const { message, rekeyed, locked_nodes: locked } = /** @type {wire.KeyChange} */ (answer ?? {});
  if (!message) return outcome;
  return rekeyed && !locked ? `${outcome} ${message}` : notice(`${outcome} ${message}`);
}

/** A secret that is shown this once. @param {string} value @param {string} advice */
export function shownOnce(value, advice) {
  const outcome = h('span', { class: 'aside', role: 'status' });
  const copy = () => navigator.clipboard.writeText(value).then(() => fill(outcome, 'Copied.'));
  const failed = () => fill(outcome, 'The browser would not copy it: select it instead.');
  return h(
    'div',
    'form',
    h('p', 'lead', prose(advice)),
    h('pre', 'block once', value),
    h('p', '', button('Copy', copy, { failed }), ' ', outcome),
  );
}
