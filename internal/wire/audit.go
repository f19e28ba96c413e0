package wire

import (
	"encoding/json"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/store/audit"
)

// Routes of the log. Admins read all of it; other approvers read what they
// asked for or decided, and the records of services in which they have a role.
// Entries hold agents' text as it came: pass it through action.Visible.
var (
	ReadLog   = Route[LogQuery, LogPage]{"audit/log", Auditors}
	TellStory = Route[Named, Story]{"audit/story", Auditors}
	Receipt   = Route[ReceiptQuery, approver.ReceiptFile]{"audit/receipt", Auditors}
	Verify    = Route[None, audit.Report]{"audit/verify", Auditors}
	// Checkpoint holds no secret, and works while locked.
	Checkpoint = Route[None, audit.Checkpoint]{"audit/checkpoint", Agents}
	// AdoptLog carries its own proofs, since nobody can sign in while locked.
	AdoptLog = Route[LogAdoption, Adopted]{"audit/adopt", Locals}
	Archive  = Route[Archiving, Archived]{"audit/archive", Admins}

	RecordGuard = Route[GuardRecord, None]{"guard/record", Agents}
	// SigningKey gives the JWKS with which a guarded app verifies the gateway.
	SigningKey = Route[None, json.RawMessage]{"guard/key", Agents}
)

// A LogQuery selects entries; every field that is set must match.
type LogQuery struct {
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
	Session string    `json:"session,omitempty"`
	Service string    `json:"service,omitempty"`
	Request string    `json:"request,omitempty"`
	// Agent is a program's name, and Person a requester, owner or approver.
	Agent      string      `json:"agent,omitempty"`
	Person     string      `json:"person,omitempty"`
	Credential string      `json:"credential,omitempty"`
	Event      audit.Event `json:"event,omitempty"`
	Risk       action.Risk `json:"risk,omitempty"`
	// Grant selects the calls that a grant covered.
	Grant string `json:"grant,omitempty"`
	// Outcome and Kind select only terminal entries.
	Outcome audit.Outcome `json:"outcome,omitempty"`
	Kind    audit.Kind    `json:"kind,omitempty"`
	// Search has words that must all be in an entry, or in how it is shown, in
	// either letter case.
	Search string `json:"search,omitempty"`
	// Outcomes leaves out a request's events before its terminal one.
	Outcomes  bool `json:"outcomes,omitempty"`
	Backwards bool `json:"backwards,omitempty"`
	// From is the last page's Next. Limit is 1,000 at most.
	From  uint64 `json:"from,omitempty"`
	Limit int    `json:"limit,omitempty"`
	// After leaves out the records up to an earlier page's Size.
	After uint64 `json:"after,omitempty"`
	// Shown adds each entry's Shown. Fold does too, and has the first of a run of
	// routine reads stand for the rest.
	Shown bool `json:"shown,omitempty"`
	Fold  bool `json:"fold,omitempty"`
}

// A LogPage has a Next until the log's end is reached.
type LogPage struct {
	Entries []audit.Entry `json:"entries"`
	Next    uint64        `json:"next,omitempty"`
	// Size is a point up to which the page is complete.
	Size uint64 `json:"size"`
}

// A ReceiptQuery names a request. Approver picks one of two who approved it.
type ReceiptQuery struct {
	Name     string `json:"name"`
	Approver string `json:"approver,omitempty"`
}

// A Story answers the questions asked after the fact about one request.
type Story struct {
	RequestID        string          `json:"request_id"`
	SessionID        string          `json:"session_id"`
	Agent            string          `json:"agent,omitempty"`
	Machine          string          `json:"machine,omitempty"`
	Grant            string          `json:"grant,omitempty"`
	Action           string          `json:"action"`
	Service          string          `json:"service,omitempty"`
	Requester        string          `json:"requester"`
	Owner            string          `json:"owner,omitempty"`
	RequesterIsOwner bool            `json:"requester_is_owner"`
	Executor         string          `json:"executor"`
	Approver         string          `json:"approver,omitempty"`
	Role             string          `json:"role,omitempty"`
	Confirm          action.Confirm  `json:"confirm,omitempty"`
	Incident         string          `json:"incident,omitempty"`
	Exception        string          `json:"exception,omitempty"`
	Process          *action.Process `json:"process,omitempty"`
	Credential       string          `json:"credential,omitempty"`
	Target           string          `json:"target,omitempty"`
	// FirstApproval is the earlier of two. It has no Approver beside it if no second came.
	FirstApproval *Approving `json:"first_approval,omitempty"`
	// Outcome is a sentence on what came of the request.
	Outcome string `json:"outcome"`
	// Entries are the request's records, and its session's revocation if any.
	Entries []audit.Entry `json:"entries"`
	Log     audit.Report  `json:"log"`
}

// A LogAdoption takes a damaged log as it stands. Configuration also takes
// rows that differ from what was signed; every credential then becomes per-call.
type LogAdoption struct {
	Slot          UnlockProof `json:"slot"`
	Approver      string      `json:"approver,omitempty"`
	Passphrase    string      `json:"passphrase"`
	Configuration bool        `json:"configuration,omitempty"`
}

// Adopted says what was wrong, and what is left to do.
type Adopted struct {
	Problem string `json:"problem"`
	Advice  string `json:"advice,omitempty"`
}

// Archiving moves the records written before a time, at least a day ago, to a
// file in the gateway's home.
type Archiving struct {
	Before time.Time `json:"before"`
}

// Archived names the file, an export that verifies on its own.
type Archived struct {
	File    string      `json:"file"`
	Records audit.Range `json:"records"`
}

// A GuardRecord is a guard's own account of a high-tier action, 8 KiB at most.
type GuardRecord struct {
	Service string          `json:"service"`
	Action  string          `json:"action"`
	Data    json.RawMessage `json:"data"`
}

// Approving says who approved, in what role, and with what proof.
type Approving struct {
	Approver string         `json:"approver"`
	Role     string         `json:"role"`
	Confirm  action.Confirm `json:"confirm"`
}
