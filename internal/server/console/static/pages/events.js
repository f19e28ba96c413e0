// The log's records, in words.
import { aside, tag } from '../lib/parts.js';
import { capital, dotted, words } from '../lib/text.js';

/** @type {Record<string, [string, '' | 'good' | 'warn' | 'bad']>} */
const names = {
  'request.created': ['Asked', ''],
  'request.joined': ['Repeat joined', ''],
  'approval.pending': ['Card raised', ''],
  'approval.routed': ['Card routed', ''],
  'approval.refused': ['Approval refused', 'warn'],
  'approval.granted': ['Approved', 'good'],
  'biometric.failed': ['Scan not recognised', 'warn'],
  'action.started': ['Started', ''],
  'action.finished': ['Finished', 'good'],
  'action.failed': ['Failed', 'warn'],
  'action.outcome_unknown': ['Outcome unknown', 'bad'],
  'request.denied': ['Denied', 'bad'],
  'request.expired': ['Expired', 'warn'],
  'request.cancelled': ['Cancelled', 'warn'],
  'session.revoked': ['Session revoked', 'bad'],
  'session.denied': ['Session denied', 'bad'],
};

/** @param {wire.Entry} entry */
export function eventTag({ event, status, status_code: http, exit_code: exit }) {
  if (status === 'awaiting_vault_unlock') return tag('Vault locked', 'warn');
  if (event === 'action.finished' && http)
    return tag(`Answered ${http}`, http < 400 ? 'good' : 'warn');
  if (event === 'action.finished' && exit !== undefined)
    return tag(`Exited ${exit}`, exit === 0 ? 'good' : 'warn');
  return tag(...(names[event] ?? [capital(words(event.replace(/^(config|approver)\./, ''))), '']));
}

/** Who acted, how, and why. @param {wire.Entry} entry */
export function eventDetail(entry) {
  const { approver, role } = entry;
  const as = role && role !== approver ? ` as ${role}` : '';
  const by =
    approver &&
    entry.event !== 'approver.signed_in' &&
    `${entry.event.startsWith('action.') ? 'approved by' : 'by'} ${approver}${as}`;
  const how = entry.event === 'approval.granted' && entry.confirm;
  return [
    dotted(
      by,
      how,
      entry.reason && words(entry.reason),
      entry.incident && !entry.detail?.startsWith(entry.incident) && `incident ${entry.incident}`,
      entry.detail,
      Boolean(entry.count) && `${entry.count} in all`,
    ),
    entry.unsigned && aside(' (written unsigned, while the vault was locked)'),
  ];
}
