// The machines whose agents may ask.
import { call } from '../lib/api.js';
import { day, inHours, when } from '../lib/clock.js';
import { h } from '../lib/dom.js';
import { ask, choice, field, form, shownOnce, undoing } from '../lib/forms.js';
import { me } from '../lib/live.js';
import { button, empty, fetched, heading, row, rows, toast } from '../lib/parts.js';
import { dotted } from '../lib/text.js';

function runnerToken() {
  const fields = [
    field('name', 'Name', { placeholder: 'deploy' }),
    choice('hours', 'Lasts', [
      ['168', '7 days'],
      ['24', '1 day'],
      ['720', '30 days'],
      ['2160', '90 days'],
    ]),
  ];
  ask(
    {
      title: 'New runner token',
      text: 'CI runners enrol with it, with nobody there to confirm.',
      fields,
      submit: 'Make the token',
    },
    async (values) => {
      const made = await call('devices/token', {
        name: values('name').trim(),
        expires_at: inHours(values('hours')),
      });
      return shownOnce(
        made.token,
        `Keep this among your CI’s secrets, for \`yett login\`. It works until ${day(made.expires_at)}, and is not shown again.`,
      );
    },
  );
}

function enrolment() {
  const start =
    location.protocol === 'https:'
      ? `Run \`yett login ${location.origin}\` on the machine.`
      : 'Other machines can log in once this gateway is served with `yett serve --url`.';
  const hint = `${start} Type only a code from your own screen: that machine will ask in your name.`;
  const element = form(
    field('code', 'Code from the machine', { placeholder: 'XXXX-XXXX', hint }),
    { label: 'Enrol the machine' },
    async (values) => {
      const device = await call('devices/confirm', { code: values('code') });
      element.reset();
      toast(`${device.name} is enrolled.`);
    },
  );
  return h('div', 'panel enrol', element);
}

/** @param {string} id @param {string} name */
const rename = (id, name) =>
  ask(
    {
      title: `Rename ${name}`,
      text: 'Cards and records show the new name from the machine’s next session on.',
      fields: field('name', 'Name', { value: name }),
      submit: 'Rename',
    },
    (values) => call('devices/rename', { id, name: values('name') }).then(() => 'Renamed.'),
  );

/** @param {wire.Device} device */
const line = ({ id, name, requester, enrolled, expires_at: end }) =>
  row(
    name,
    dotted(`Asks as ${requester}`, `since ${when(enrolled)}`, end && `until ${day(end)}`, id),
    !me().auditor &&
      !id.startsWith('tok_') &&
      button('Rename', () => rename(id, name), { about: name }),
    !me().auditor &&
      undoing(
        'Revoke',
        name,
        'Its sessions end, and it can no longer ask. Revoking a runner token revokes its runners too.',
        () => call('devices/revoke', { name: id }),
      ),
  );

export const devices = () =>
  fetched(
    'Devices',
    h(
      'div',
      '',
      heading(
        'Devices',
        'Agents on an enrolled machine may ask. They can approve nothing.',
        me().admin && button('New runner token', runnerToken),
      ),
      !me().auditor && enrolment(),
    ),
    () => call('devices', {}),
    (all) =>
      rows(
        all.map(line),
        empty(
          'devices',
          'No machine is enrolled',
          'Agents on the gateway’s own machine need no enrolment.',
        ),
      ),
  );
