// The part of package wire that the console uses, as it looks in JSON.
declare namespace wire {
  /** RFC 3339. */
  type Time = string;
  /** Standard base64. */
  type Bytes = string;
  type None = Record<string, never>;
  type Named = { name: string };
  type Confirm = 'click' | 'passkey' | 'biometric';
  type Risk = 'routine' | 'bounded' | 'high_impact';
  type Purpose = 'sign-in' | 'approve' | 'create' | 'enrol' | 'slot' | 'adopt' | 'emergency';
  type Headers = Record<string, string[]>;

  interface Process {
    pid: number;
    user?: string;
    executable?: string;
    script?: string;
    sha256?: string;
    supplier?: string;
    chain?: string[];
    basis: string;
  }
  interface Terms {
    name?: string;
    rule: 'session' | 'per_call' | 'prohibited';
    risk: Risk;
    confirm: Confirm;
    impact?: string;
    rollback?: string;
    two_people?: boolean;
  }
  interface Git {
    step: string;
    repository: string;
    refs?: { name: string; old?: string; new?: string; possibly_forced?: boolean }[];
  }
  interface Asker {
    session_id: string;
    requester: string;
    device?: string;
    door: 'mcp' | 'run' | 'call' | 'guard';
    process: Process;
    sandboxed?: string;
  }
  interface Decider {
    name: string;
    role: string;
    from?: Time;
  }
  interface BodyPage {
    size?: number;
    sha256?: string;
    streamed?: boolean;
    text: string;
    next_offset?: number;
  }
  interface Span {
    text?: string;
    style?: '' | 'strong' | 'code' | 'aside' | 'tag' | 'good' | 'warn' | 'bad';
    at?: Time;
  }
  interface Block {
    form: 'exact' | 'fact' | 'list' | 'quote' | 'purpose' | 'body' | 'notice';
    label?: string;
    lines?: Span[][];
    shown?: 'none' | 'all';
  }
  interface Document {
    kind: string;
    title: string;
    tags?: Span[];
    subject?: Block[];
    context?: Block[];
    details?: Block[];
    elsewhere?: { label: string; page: string };
  }
  interface Extent {
    similar?: boolean;
    for_seconds?: number;
  }
  interface Grant {
    words: string;
    grant_id?: string;
    service: string;
    credentials: string[] | null;
    channels: string[] | null;
    targets: string[] | null;
    listing_only?: string[];
    confirm: Confirm;
    until: Time;
    approver?: string;
    role?: string;
    incident?: string;
    adopters?: string[];
  }
  interface Card extends Asker {
    request_id: string;
    scope: 'session' | 'call';
    service: string;
    owner: string;
    credential: string;
    action: string;
    expires_at: Time;
    created_at: Time;
    channel: string;
    document: Document;
    similar?: string;
    digest: string;
    terms: Terms;
    requester_is_owner: boolean;
    executor: string;
    deciders: Decider[];
    later?: Decider[];
    routing?: string;
    incident?: string;
    operation: string;
    target: string;
    headers?: Headers;
    body?: BodyPage;
    git?: Git;
    purpose?: string;
    grant?: Grant;
    waiting?: string[];
    notices?: string[];
    can_decide: boolean;
    can_pass: boolean;
  }
  interface Session extends Asker {
    agent: string;
    state: 'live' | 'denied' | 'revoked';
    started_at: Time;
    grants: Grant[] | null;
    running?: string[];
  }
  interface Sensor {
    ready: boolean;
    locked_out: boolean;
    advice?: string;
  }
  interface Overview {
    version: string;
    now: Time;
    me: Approver;
    locks_at?: Time;
    sensor: Sensor;
    cards: Card[];
    sessions: Session[] | null;
  }
  interface Approval extends Extent {
    request_id: string;
    digest: string;
    assertion?: Assertion;
  }
  interface Fate {
    status: string;
    reason?: string;
    can_ask_again: boolean;
  }

  interface Assertion {
    ticket: string;
    response: object;
  }
  interface FreshProof {
    passphrase?: string;
    assertion?: Assertion;
  }
  interface Passkey {
    id: Bytes;
    label: string;
    created: Time;
    usable: boolean;
  }
  interface Approver {
    name: string;
    email?: string;
    admin: boolean;
    auditor?: boolean;
    sso?: boolean;
    suspended?: string;
    on_call?: string[];
    keyholder?: boolean;
    recovered?: Time;
    joined: boolean;
    passkeys: Passkey[];
    route?: string;
    route_problem?: string;
  }
  interface Device {
    id: string;
    name: string;
    requester: string;
    enrolled: Time;
    expires_at?: Time;
  }

  interface UnlockWays {
    passphrase: boolean;
    plugin: boolean;
    passkeys?: { id: Bytes; salt: Bytes }[];
    advice?: string;
  }
  interface UnlockProof {
    passphrase?: string;
    passkey_id?: Bytes;
    prf?: Bytes;
    plugin?: boolean;
  }
  interface Slot {
    name: string;
    kind: string;
    holder: string;
    biometric: boolean;
    recipient?: string;
    created: Time;
    unconverted?: boolean;
  }
  interface KeyChange {
    rekeyed?: boolean;
    waits_for?: string[];
    locked_nodes?: number;
    message?: string;
  }
  interface PassphraseSet extends KeyChange {
    approver: string;
    token?: string;
    slot?: string;
    other_slots?: string[];
    passkeys_removed?: number;
  }
  interface SSO {
    issuer?: string;
    client_id?: string;
    redirect_url: string;
    groups_claim?: string;
    admins?: string[];
    auditors?: string[];
    approvers?: string[];
  }
  interface NewSlot {
    kind: string;
    passphrase?: string;
    proof?: FreshProof;
    assertion?: Assertion;
    salt?: Bytes;
    prf?: Bytes;
  }

  /** A credential has further members, which only its form names. */
  interface Credential {
    name: string;
    kind: string;
    profile?: string;
    urls?: string[];
    per_call: boolean;
    writes?: 'session' | 'refuse';
    confirm: string;
  }
  interface ListedCredential extends Credential {
    service: string;
    leads_to?: string[];
  }
  interface CredentialForm {
    label: string;
    preset: Credential;
    settings: Input[];
    secret: Input[];
  }
  interface Input {
    name: string;
    label: string;
    type?: 'words' | 'lines' | 'area' | 'number' | 'tick' | 'choice' | 'output';
    hint?: string;
    placeholder?: string;
    choices?: string[][];
    optional?: boolean;
    folded?: boolean;
    after?: string;
    public?: boolean;
  }

  interface Duty {
    owner: string | null;
    backup: string | null;
    escalation: string | null;
    until: Time | null;
    why?: string;
  }
  interface Service {
    profile?: string;
    name: string;
    team?: string;
    credentials: string[] | null;
    rules: { terms: Terms; match: string[] | null }[] | null;
    duty: Duty;
    can_intervene: boolean;
  }
  interface IncomingOwner {
    name: string;
    offered: boolean;
    route_confirmed?: Time;
    route_problem?: string;
  }
  interface Shift {
    service: string;
    duty: Duty;
    owner: string;
    next?: IncomingOwner[];
    shift_grants?: string[];
    can_adopt?: string[];
    sessions: Session[] | null;
    cards: Card[];
  }
  interface NewIncident {
    reference: string;
    services: string[];
    actions: string[];
    commander: string;
    expires_at: Time;
  }
  interface Incident extends NewIncident {
    delegate?: string;
    opened_by: string;
    can_close?: boolean;
  }
  interface NewException {
    service: string;
    approver: string;
    reason: string;
    until: Time;
    review_by: Time;
  }
  interface Exception extends NewException {
    id: string;
    opened_by: string;
    ended: boolean;
    can_end?: boolean;
    can_review?: boolean;
  }

  interface Entry {
    index: number;
    unsigned?: boolean;
    time: Time;
    event: string;
    request_id?: string;
    session_id?: string;
    service?: string;
    requester?: string;
    owner?: string;
    approver?: string;
    role?: string;
    incident?: string;
    credential?: string;
    action?: string;
    process?: Process;
    exact?: { channel: string; headers?: Headers; target: string; operation: string };
    git?: Git;
    content?: Bytes;
    purpose?: string;
    confirm?: Confirm;
    receipt?: object;
    status?: string;
    reason?: string;
    status_code?: number;
    masked?: number;
    exit_code?: number;
    stdout?: string;
    stderr?: string;
    name?: string;
    detail?: string;
    data?: object;
    count?: number;
    agent?: string;
    machine?: string;
    grant?: string;
    shown?: Shown;
  }
  interface Shown {
    label: string;
    tone?: 'good' | 'warn' | 'bad';
    says?: string;
    folded?: number;
  }
  interface LogQuery {
    request?: string;
    session?: string;
    service?: string;
    grant?: string;
    kind?: string;
    since?: Time;
    until?: Time;
    after?: number;
    shown?: boolean;
    fold?: boolean;
    search?: string;
    outcomes?: boolean;
    backwards?: boolean;
    from?: number;
    limit?: number;
  }
  interface LogPage {
    entries: Entry[];
    next?: number;
    size: number;
  }
  interface LoggedSession {
    session_id: string;
    agent: string;
    machine: string;
    requester: string;
    process?: Process;
    sandboxed?: string;
    state: string;
    started_at: Time;
    ended_at?: Time;
    why?: string;
    changes: number;
  }
  interface SessionReport extends LoggedSession {
    reads: number;
    refusals: number;
    credentials: Tally[];
    hosts: Tally[];
    approvals: Permission[];
    approved: number;
    size: number;
  }
  interface Tally {
    name: string;
    count: number;
  }
  interface Permission {
    time: Time;
    approver: string;
    role?: string;
    what: string;
    request_id?: string;
    grant?: string;
    calls?: number;
  }
  interface Trends {
    periods: Period[];
    decisions: { under_seconds?: number; count: number }[];
    median_seconds: number;
    rules: RuleTrend[];
    size: number;
  }
  interface Period {
    start: Time;
    calls: number;
    cards: number;
    expired: number;
  }
  interface RuleTrend {
    service: string;
    credential?: string;
    name?: string;
    scope: string;
    asked: number;
    approved: number;
    denied: number;
    expired: number;
  }
  interface Report {
    records: number;
    signed: number;
    problem?: string;
    proved: string[] | null;
    not_proved: string[] | null;
  }
  interface Story {
    first_approval?: { approver: string; role: string; confirm: Confirm };
    request_id: string;
    session_id: string;
    agent?: string;
    machine?: string;
    grant?: string;
    action: string;
    service?: string;
    requester: string;
    owner?: string;
    requester_is_owner: boolean;
    executor: string;
    approver?: string;
    role?: string;
    confirm?: Confirm;
    incident?: string;
    exception?: string;
    process?: Process;
    credential?: string;
    target?: string;
    outcome: string;
    entries: Entry[];
    log: Report;
  }

  /** Each route's name, with what it takes and what it gives. */
  interface Routes {
    status: [
      None,
      {
        vault: 'open' | 'locked';
        unlock?: UnlockWays;
        locked_nodes?: number;
        passkeys?: boolean;
        all_have_passkeys?: boolean;
        sso?: boolean;
      },
    ];
    unlock: [UnlockProof, None];
    lock: [None, None];
    'pairing/start': [None, { code: string; key: string }];
    'pairing/await': [Named, { token?: string }];
    slots: [None, Slot[]];
    'slots/add': [NewSlot, Slot & { recovery_key?: string }];
    'slots/remove': [Named, KeyChange];
    rekey: [{ end_slots?: string[] }, KeyChange];
    'sign-in': [
      { approver?: string; passphrase?: string; assertion?: Assertion },
      { token: string },
    ];
    'sign-out': [None, None];
    passphrase: [{ passphrase: string; proof: FreshProof }, PassphraseSet];
    'passphrase/generate': [None, string];
    recover: [{ recovery_key: string; passphrase: string }, PassphraseSet];
    sso: [None, SSO];
    'sso/set': [Partial<SSO> & { client_secret: string }, SSO];
    'sso/remove': [None, None];
    'sso/start': [None, { url: string; secret: string }];
    'sso/finish': [{ state: string; code: string; secret: string }, { token: string }];
    join: [{ invite: string; passphrase: string }, { token: string }];
    challenge: [
      { purpose: Purpose; subject?: string; passphrase?: string } & Extent,
      { ticket: string; options: any },
    ];
    approvers: [None, Approver[]];
    'approvers/add': [
      { name: string; email: string; admin: boolean; auditor: boolean; keyholder: boolean },
      { invite: string; expires_at: Time },
    ];
    'approvers/edit': [
      { name: string; email: string; admin: boolean; auditor: boolean; keyholder: boolean },
      Approver,
    ];
    'approvers/remove': [Named, KeyChange];
    'passkeys/add': [{ label: string; created: Assertion; proof: FreshProof }, Passkey];
    'passkeys/remove': [{ approver?: string; id: Bytes; proof?: FreshProof }, KeyChange];
    'notifications/set': [{ kind?: string; url: string; key?: string }, None];
    'notifications/confirm': [None, None];
    devices: [None, Device[]];
    'devices/confirm': [{ code: string }, Device];
    'devices/rename': [{ id: string; name: string }, Device];
    'devices/revoke': [Named, None];
    'devices/token': [{ name: string; expires_at: Time }, { token: string; expires_at: Time }];
    live: [Named, Overview];
    'cards/body': [{ request_id: string; offset: number }, BodyPage];
    'cards/approve': [Approval, None];
    'cards/deny': [Named, { warning?: string }];
    'cards/pass': [Named, None];
    'cards/scan': [Approval, { approved: boolean; message: string }];
    'cards/scan/cancel': [Named, None];
    'sensor/restore': [FreshProof, None];
    'requests/fate': [Named, Fate];
    'requests/ask-again': [Named, None];
    'sessions/revoke': [Named, { warning?: string }];
    credentials: [None, ListedCredential[]];
    'credentials/forms': [None, CredentialForm[]];
    'credentials/check': [
      Credential & { secret?: string },
      { credential: Credential; notes?: string[] },
    ];
    'credentials/edit': [Credential, Credential];
    'credentials/add': [Credential & { secret: string }, Credential];
    'credentials/rotate': [{ name: string; secret: string }, Credential];
    'credentials/remove': [Named, None];
    services: [None, Service[]];
    shifts: [None, Shift[]];
    'shifts/offer': [{ service: string; to: string; until: Time }, None];
    'shifts/end-offer': [Named, None];
    'shifts/accept': [Named, None];
    'shifts/adopt': [{ grant_id: string; assertion?: Assertion }, None];
    incidents: [None, Incident[]];
    'incidents/open': [NewIncident & { assertion?: Assertion }, NewIncident];
    'incidents/delegate': [{ reference: string; to: string }, object];
    'incidents/close': [Named, None];
    exceptions: [None, Exception[]];
    'exceptions/open': [NewException & { assertion?: Assertion }, NewException];
    'exceptions/end': [Named, None];
    'exceptions/review': [{ id: string; note: string }, None];
    'audit/log': [LogQuery, LogPage];
    'audit/csv': [LogQuery, { text: string; next?: number }];
    'audit/sessions': [LogQuery, { sessions: LoggedSession[]; next?: number; size: number }];
    'audit/session': [Named, SessionReport];
    'audit/trends': [{ starts: Time[]; service?: string }, Trends];
    'audit/story': [Named, Story];
    'audit/receipt': [{ name: string; approver?: string }, object];
    'audit/verify': [None, Report];
  }
}
