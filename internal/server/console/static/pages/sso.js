// Setting single sign-on up.
import { call } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ask, field, secret, undoing } from '../lib/forms.js';
import { me } from '../lib/live.js';
import { button, code, row, rows, section } from '../lib/parts.js';
import { capital, dotted } from '../lib/text.js';

const ROLES = /** @type {const} */ (['admins', 'auditors', 'approvers']);

/** @param {wire.SSO} sso */
function edit(sso) {
  const fields = [
    field('issuer', 'Issuer', {
      type: 'url',
      value: sso.issuer,
      placeholder: 'https://id.example.com',
    }),
    field('client_id', 'Client ID', { value: sso.client_id }),
    secret('client_secret', 'Client secret', {
      optional: true,
      hint: 'Leave it empty for a public client, or to keep the one that is stored.',
    }),
    ROLES.map((role) =>
      field(role, `Groups of ${role}, one a line`, {
        optional: true,
        lines: 2,
        value: sso[role]?.join('\n'),
      }),
    ),
    field('groups_claim', 'Claim that lists the groups', { value: sso.groups_claim ?? 'groups' }),
  ];
  const text = `At the issuer, register a client with refresh tokens and the redirect URL \`${sso.redirect_url}\`.`;
  ask({ title: 'Single sign-on', text, fields, submit: 'Save' }, async (values) => {
    await call('sso/set', {
      issuer: values('issuer'),
      client_id: values('client_id'),
      client_secret: values('client_secret'),
      groups_claim: values('groups_claim'),
      ...Object.fromEntries(ROLES.map((role) => [role, values(role).split('\n')])),
    });
    return 'People in those groups can now sign in.';
  });
}

/** @param {wire.SSO} sso */
const issuerView = (sso) =>
  row(
    code(sso.issuer ?? ''),
    dotted(...ROLES.map((role) => sso[role] && `${capital(role)}: ${sso[role].join(', ')}`)),
    me().admin &&
      undoing(
        'Remove',
        'single sign-on',
        'Its people keep their roles, passkeys and passphrases, and the issuer can no longer shut them out.',
        () => call('sso/remove', {}),
      ),
  );

/** @param {wire.SSO} sso */
export const ssoView = (sso) =>
  section(
    'Single sign-on',
    'People sign in at your issuer, and its groups give their roles. It never opens the vault.',
    me().admin &&
      button(sso.issuer ? 'Change' : 'Set up', () => edit(sso), { about: 'single sign-on' }),
    rows(sso.issuer ? [issuerView(sso)] : [], h('p', 'none', 'People join by invite.')),
  );
