// The sign-in token. It lives in the memory of the open tabs, and ends with the
// last of them: a cookie would go to every port of localhost, and the browser's
// storage is a file that the agent's user can read.

const tabs = new BroadcastChannel('yett-sign-in');
let held = '';
let onChange = () => {};

export const token = () => held;

/** @param {() => void} listener called when this tab signs in or out */
export function watchToken(listener) {
  onChange = listener;
  tabs.postMessage({ wanted: true });
}

/** @param {string} next */
function hold(next) {
  if (next === held) return;
  held = next;
  onChange();
}

/** Signs every tab in. @param {string} next */
export function keepToken(next) {
  hold(next);
  tabs.postMessage({ given: next });
}

/** Signs out every tab that holds this token. @param {string} old */
export function dropToken(old = held) {
  if (old === held) hold('');
  tabs.postMessage({ dropped: old });
}

tabs.onmessage = (
  /** @type {MessageEvent<{wanted?: true, given?: string, shared?: string, dropped?: string}>} */ {
    data,
  },
) => {
  if (data.wanted && held) tabs.postMessage({ shared: held });
  else if (data.given) hold(data.given);
  else if (data.shared && !held) hold(data.shared);
  else if (data.dropped === held) hold('');
};
