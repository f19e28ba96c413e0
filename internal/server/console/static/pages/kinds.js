// The kinds of credential, and the fields in which each is given.
import { field, secret } from '../lib/forms.js';

/**
 * @typedef {object} Kind
 * @property {string} label
 * @property {() => Child} secretFields
 * @property {(values: import('../lib/forms.js').Values) => string} secret joins them as the gateway takes them
 * @property {() => Child} [settings]
 */

/** @param {string} label @returns {Pick<Kind, 'secretFields' | 'secret'>} */
const single = (label) => ({
  secretFields: () => secret('secret', label),
  secret: (values) => values('secret'),
});

/**
 * A name and its secret, and perhaps a third part after a separator of its own.
 * @param {string} id @param {string} key @param {[label: string, separator: string]} [third]
 * @returns {Pick<Kind, 'secretFields' | 'secret'>}
 */
const paired = (id, key, third) => ({
  secretFields: () => [
    field('id', id),
    secret('secret', key),
    third && secret('third', third[0], { optional: true }),
  ],
  secret(values) {
    if (values('id').includes(':')) throw new Error(`the ${id.toLowerCase()} cannot hold a colon`);
    const last = values('third').trim();
    return `${values('id').trim()}:${values('secret')}${third && last ? third[1] + last : ''}`;
  },
});

/** @param {string} name @param {string} label @param {string} placeholder */
const setting = (name, label, placeholder) => field(name, label, { placeholder, optional: true });

/** @type {Record<string, Kind>} */
export const kinds = {
  bearer: { label: 'Bearer token', ...single('Token') },
  github: { label: 'GitHub token', ...single('Token') },
  header: {
    label: 'Key in a header',
    ...single('Key'),
    settings: () => setting('field', 'Header', 'X-Api-Key'),
  },
  query: {
    label: 'Key in the query',
    ...single('Key'),
    settings: () => setting('field', 'Parameter', 'api_key'),
  },
  basic: { label: 'User name and password', ...paired('User name', 'Password') },
  oauth2: {
    label: 'OAuth 2 client',
    ...paired('Client ID', 'Client secret', ['Refresh token, if any', '\n']),
    settings: () => [
      field('token_url', 'Token URL', { type: 'url' }),
      setting('scopes', 'Scopes, if any', ''),
    ],
  },
  sigv4: {
    label: 'AWS access key',
    ...paired('Access key ID', 'Secret access key', ['Session token, if any', ':']),
    settings: () => [
      setting('aws_region', 'Region', 'Read from the host name'),
      setting('aws_service', 'AWS service', 'Read from the host name'),
    ],
  },
  feed: { label: 'On-call calendar feed', ...single('The feed’s secret URL') },
};
