package audit

import (
	"encoding/json"
	"time"

	"example.com/yett/internal/action"
)

// Event names what a record is about.
type Event string

// The events in a request's life. Exactly one of the last six ends it.
const (
	RequestCreated       Event = "request.created"
	ApprovalPending      Event = "approval.pending"
	ApprovalRouted       Event = "approval.routed"
	ApprovalRefused      Event = "approval.refused"
	ApprovalGranted      Event = "approval.granted"
	BiometricFailed      Event = "biometric.failed"
	BiometricUnavailable Event = "biometric.unavailable"
	BiometricRestored    Event = "biometric.restored"
	BiometricCancelled   Event = "biometric.cancelled"
	BiometricLockout     Event = "biometric.lockout"
	ActionStarted        Event = "action.started"

	RequestDenied    Event = "request.denied"
	RequestExpired   Event = "request.expired"
	RequestCancelled Event = "request.cancelled"
	ActionFinished   Event = "action.finished"
	ActionFailed     Event = "action.failed"
	ActionUnknown    Event = "action.outcome_unknown"
)

// RequestJoined says that a repeat of a request's action was given its result.
// Alone among a request's events, it may follow the terminal one.
const RequestJoined Event = "request.joined"

// Terminal reports whether e ends a request.
func (e Event) Terminal() bool {
	switch e {
	case RequestDenied, RequestExpired, RequestCancelled, ActionFinished, ActionFailed, ActionUnknown:
		return true
	default:
		return false
	}
}

// An Entry is a record's plain text. Each event fills the fields that apply.
type Entry struct {
	// Index and Unsigned are not stored: a reader learns them from the record's
	// place in the log, and from the key that opened it.
	Index    uint64 `json:"index,omitempty"`
	Unsigned bool   `json:"unsigned,omitempty"`
	// Shown is not stored either. A reader adds it for a page.
	Shown *Shown `json:"shown,omitempty"`

	Time      time.Time `json:"time"`
	Event     Event     `json:"event"`
	RequestID string    `json:"request_id,omitempty"`
	SessionID string    `json:"session_id,omitempty"`
	Service   string    `json:"service,omitempty"`

	// Requester started the agent, Owner answers for the service, and Executor
	// is the gateway node that acts.
	Requester        string `json:"requester,omitempty"`
	Owner            string `json:"owner,omitempty"`
	RequesterIsOwner bool   `json:"requester_is_owner,omitempty"`
	Executor         string `json:"executor,omitempty"`
	// Unlock names the executor's stretch from an unlock to the next lock.
	Unlock string `json:"unlock_id,omitempty"`
	// Agent is the session's program, and Machine where it runs.
	Agent   string `json:"agent,omitempty"`
	Machine string `json:"machine,omitempty"`
	// Approver decided or made the change, acting in Role.
	Approver  string `json:"approver,omitempty"`
	Role      string `json:"role,omitempty"`
	Incident  string `json:"incident,omitempty"`
	Exception string `json:"exception,omitempty"`
	// Grant is the id of the grant that covered the request.
	Grant string `json:"grant,omitempty"`

	// Process is left out where the record at SessionRecord describes it.
	Process           *action.Process `json:"process,omitempty"`
	Sandboxed         action.Basis    `json:"sandboxed,omitempty"`
	SessionRecord     uint64          `json:"session_record,omitempty"`
	Credential        string          `json:"credential,omitempty"`
	CredentialVersion int             `json:"credential_version,omitempty"`
	// Action is one line for people; Exact is what Digest covers.
	Action  string         `json:"action,omitempty"`
	Exact   *action.Action `json:"exact,omitempty"`
	Git     *action.Git    `json:"git,omitempty"`
	Digest  string         `json:"digest,omitempty"`
	Content []byte         `json:"content,omitempty"`
	Purpose string         `json:"purpose,omitempty"`

	Scope   string         `json:"scope,omitempty"`
	Rule    action.Rule    `json:"rule,omitempty"`
	Risk    action.Risk    `json:"risk,omitempty"`
	Confirm action.Confirm `json:"confirm,omitempty"`
	// Reads says that the action is known to change nothing.
	Reads bool `json:"reads,omitempty"`
	// FirstOfTwo marks an approval.granted after which the request waits for a second.
	FirstOfTwo bool            `json:"first_of_two,omitempty"`
	Receipt    json.RawMessage `json:"receipt,omitempty"`
	ExpiresAt  time.Time       `json:"expires_at,omitzero"`

	Status action.Status `json:"status,omitempty"`
	Reason action.Reason `json:"reason,omitempty"`
	// Next is what the agent was told to do, after any end but completion.
	Next       action.Next `json:"next,omitempty"`
	StatusCode int         `json:"status_code,omitempty"`
	ExitCode   *int        `json:"exit_code,omitempty"`
	Stdout     string      `json:"stdout,omitempty"`
	Stderr     string      `json:"stderr,omitempty"`
	// Masked counts the secrets that were kept out of the answer.
	Masked int `json:"masked,omitempty"`
	// Sent describes a streamed body, once all of it has gone.
	Sent action.Body `json:"sent,omitzero"`

	// Name is the thing that a configuration event is about.
	Name string `json:"name,omitempty"`
	// Detail is a sentence for people, and Data holds more for programs.
	Detail string          `json:"detail,omitempty"`
	Data   json.RawMessage `json:"data,omitempty"`
	Count  int             `json:"count,omitempty"`
	// Stretch names the records that were written unsigned, adopted or archived.
	Stretch Range `json:"stretch,omitzero"`
}

// Shown is an entry in words. Tone is good, warn, bad or empty.
type Shown struct {
	Label string `json:"label"`
	Tone  string `json:"tone,omitempty"`
	Says  string `json:"says,omitempty"`
	// Kind says whether a request was a read, a change or a refusal.
	Kind Kind `json:"kind,omitempty"`
	// Folded counts the further routine reads that this one stands for.
	Folded int `json:"folded,omitempty"`
}

// A Range is the records from First to Last, both included. The log's first
// record has index 1, so the zero Range is empty.
type Range struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// Has reports whether r includes the record at index.
func (r Range) Has(index uint64) bool { return index != 0 && r.First <= index && index <= r.Last }
