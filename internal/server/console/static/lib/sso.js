// Signing in through the issuer. The page is left for that, so a secret that ties
// the answer to this tab waits in its storage. It is of no use without the code.
import { call } from './api.js';
import { keepToken } from './token.js';

const WAITING = 'yett-sso';

export async function startSSO() {
  const { url, secret } = await call('sso/start', {});
  sessionStorage.setItem(WAITING, JSON.stringify({ secret, page: location.hash }));
  location.assign(url);
}

/** Signs in with the issuer's answer, if the address holds one. */
export async function finishSSO() {
  const answer = new URLSearchParams(location.search);
  const { secret = '', page = '' } = JSON.parse(sessionStorage.getItem(WAITING) ?? '{}');
  sessionStorage.removeItem(WAITING);
  const state = answer.get('state');
  if (!state) return;
  history.replaceState(null, '', `/${page}`);
  const code = answer.get('code');
  if (!code) {
    // Anyone can make a link to this page, so only an error's bare name is shown.
    const name = /^[a-z_]{1,40}$/.exec(answer.get('error') ?? '')?.[0] ?? 'no reason given';
    throw new Error(`your issuer did not sign you in (${name})`);
  }
  // Even with no secret the code is sent, so that it is used up.
  keepToken((await call('sso/finish', { state, code, secret })).token);
}
