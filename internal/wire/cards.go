package wire

import (
	"net/http"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
)

// Routes of cards and sessions.
var (
	// Pending gives cards in full to approvers with a part in them. Others get
	// no Headers, Body or Purpose.
	Pending = Route[None, []Card]{"cards", Locals}
	// Live answers when its answer would differ from the version in Named, or
	// after 25 seconds.
	Live     = Route[Named, Overview]{"live", Auditors}
	CardBody = Route[BodyRange, BodyPage]{"cards/body", Auditors}
	Approve  = Route[Approval, Approved]{"cards/approve", Approvers}
	Deny     = Route[Named, Withdrawn]{"cards/deny", Locals}
	// Pass lets the next in line decide at once.
	Pass = Route[Named, None]{"cards/pass", Approvers}
	// Scan asks for one fingerprint, and approves the card if it matches.
	Scan       = Route[Approval, Scanned]{"cards/scan", Approvers}
	CancelScan = Route[Named, None]{"cards/scan/cancel", Approvers}
	// RestoreSensor ends the lockout that follows five misses.
	RestoreSensor = Route[FreshProof, None]{"sensor/restore", Approvers}
	// Fate says what became of a request whose card is gone.
	Fate = Route[Named, RequestFate]{"requests/fate", Auditors}
	// AskAgain tells the agent of an expired request that someone is here now.
	AskAgain = Route[Named, None]{"requests/ask-again", Approvers}
	// Nudges gives those of the expired requests that AskAgain was called on.
	Nudges = Route[NudgeQuery, []Nudge]{"requests/nudges", Agents}

	Sessions = Route[None, []Session]{"sessions", Locals}
	// Revoke takes the id of a session, or of one grant.
	Revoke = Route[Named, Withdrawn]{"sessions/revoke", Locals}
)

// Withdrawn answers a deny or a revoke. It has a Warning if that holds but could
// not be recorded yet.
type Withdrawn struct {
	Warning string `json:"warning,omitempty"`
}

// Scope says how much an approval covers.
type Scope string

// The scopes.
const (
	SessionScope Scope = "session"
	CallScope    Scope = "call"
)

// A Card is what a person decides on. Its texts have been through
// action.Visible.
type Card struct {
	RequestID  string    `json:"request_id"`
	Scope      Scope     `json:"scope"`
	Service    string    `json:"service"`
	Owner      string    `json:"owner"`
	Credential string    `json:"credential"`
	Action     string    `json:"action"`
	ExpiresAt  time.Time `json:"expires_at"`

	CreatedAt time.Time      `json:"created_at"`
	Channel   action.Channel `json:"channel"`
	Digest    string         `json:"digest"`
	Terms     action.Terms   `json:"terms"`
	URL       string         `json:"approval_url"`

	Asker
	RequesterIsOwner bool   `json:"requester_is_owner"`
	Executor         string `json:"executor"`
	// Deciders may decide now; Later says who else may, from when.
	Deciders []Decider `json:"deciders"`
	Later    []Decider `json:"later,omitempty"`
	// Routing says why the card is not with the active owner, if it is not.
	Routing  string `json:"routing,omitempty"`
	Incident string `json:"incident,omitempty"`

	// Document is all that a person is shown. The fields below it are for programs.
	Document card.Document `json:"document"`
	// Similar says what an approval with Extent.Similar also allows, where that is offered.
	Similar string `json:"similar,omitempty"`

	Operation string      `json:"operation"`
	Target    string      `json:"target"`
	Headers   http.Header `json:"headers,omitempty"`
	Body      *BodyPage   `json:"body,omitempty"`
	Git       *action.Git `json:"git,omitempty"`
	Purpose   string      `json:"purpose,omitempty"`

	// Grant is what a session card gives, and Waiting the calls behind it.
	Grant   *Grant   `json:"grant,omitempty"`
	Waiting []string `json:"waiting,omitempty"`

	// Notices are sentences about the sensor, a missing passkey or an exception
	// to what the card seems to cover.
	Notices []string `json:"notices,omitempty"`
	// FirstApprover has approved a card that needs two people, and is no longer among Deciders.
	FirstApprover string `json:"first_approver,omitempty"`
	// CanDecide and CanPass are about the approver who asked for the card.
	CanDecide bool `json:"can_decide"`
	CanPass   bool `json:"can_pass"`
}

// Approved says whether the card that was approved stays open for a second person.
type Approved struct {
	FirstOfTwo bool `json:"first_of_two,omitempty"`
}

// An Asker is the process behind a session, and the person behind that.
type Asker struct {
	SessionID string         `json:"session_id"`
	Requester string         `json:"requester"`
	Device    string         `json:"device,omitempty"`
	Door      Door           `json:"door"`
	Process   action.Process `json:"process"`
	// Sandboxed is empty for a session with no sandbox.
	Sandboxed action.Basis `json:"sandboxed,omitempty"`
}

// A Decider is a person and the role in which they may decide.
type Decider struct {
	Name string    `json:"name"`
	Role string    `json:"role"`
	From time.Time `json:"from,omitzero"`
}

// A BodyPage is part of a body. Bytes that are not text show as escapes.
type BodyPage struct {
	action.Body
	Text string `json:"text"`
	// NextOffset is where the next page starts; zero if this is the last.
	NextOffset int64 `json:"next_offset,omitempty"`
}

// BodyRange asks for the page of a card's body that starts at Offset.
type BodyRange struct {
	RequestID string `json:"request_id"`
	Offset    int64  `json:"offset"`
}

// An Approval repeats the digest of the card that the person saw. It is a
// passkey approval if it has an Assertion, else a click.
type Approval struct {
	RequestID string     `json:"request_id"`
	Digest    string     `json:"digest"`
	Assertion *Assertion `json:"assertion,omitempty"`
	Extent
}

// An Extent is how far an approval reaches. The zero Extent is what the card shows.
type Extent struct {
	// Similar also gives the grant for similar calls that a call card offers.
	Similar bool `json:"similar,omitempty"`
	// Seconds is how long the grant lasts, if that is to differ from the offer.
	Seconds int `json:"for_seconds,omitempty"`
}

// Scanned is how a scan went, with a sentence for the person.
type Scanned struct {
	FirstOfTwo bool `json:"first_of_two,omitempty"`
	Approved   bool `json:"approved"`
	// Missed means that the finger was not recognised, and another may be tried.
	Missed  bool   `json:"missed,omitempty"`
	Message string `json:"message"`
}

// RequestFate is where a request stands once it has no card.
type RequestFate struct {
	Status      action.Status `json:"status"`
	Reason      action.Reason `json:"reason,omitempty"`
	CanAskAgain bool          `json:"can_ask_again"`
}

// A NudgeQuery waits up to WaitSeconds (25 at most) for a first nudge.
type NudgeQuery struct {
	RequestIDs  []string `json:"request_ids"`
	WaitSeconds int      `json:"wait_seconds,omitempty"`
}

// A Nudge has the sentence to pass on to the agent.
type Nudge struct {
	RequestID string `json:"request_id"`
	Recovery  string `json:"recovery"`
}

// A Session is one run of one process that has asked for something.
type Session struct {
	Asker
	// Agent is the process's Name, as the log has it.
	Agent string `json:"agent"`
	// State is "live", "denied" or "revoked".
	State   string    `json:"state"`
	Started time.Time `json:"started_at"`
	Grants  []Grant   `json:"grants"`
	// Running lists the actions under way, one line each.
	Running []string `json:"running,omitempty"`
}

// A Grant lets one session use some of one service's credentials.
type Grant struct {
	ID string `json:"grant_id,omitempty"`
	// Words says what the grant allows. Similar describes the calls of a grant for similar calls.
	Words       string           `json:"words"`
	Similar     string           `json:"similar,omitempty"`
	Service     string           `json:"service"`
	Credentials []string         `json:"credentials"`
	Channels    []action.Channel `json:"channels"`
	Targets     []string         `json:"targets"`
	// ListingOnly are per-call credentials with which the session may only list
	// refs before a git push.
	ListingOnly []string       `json:"listing_only,omitempty"`
	Confirm     action.Confirm `json:"confirm"`
	Until       time.Time      `json:"until"`
	Approver    string         `json:"approver,omitempty"`
	Role        string         `json:"role,omitempty"`
	Incident    string         `json:"incident,omitempty"`
	// Adopters are the incoming owners who back the grant.
	Adopters []string `json:"adopters,omitempty"`
}

// An Overview is what an approver watches.
type Overview struct {
	Version  string    `json:"version"`
	Now      time.Time `json:"now"`
	Me       Approver  `json:"me"`
	LocksAt  time.Time `json:"locks_at,omitzero"`
	Sensor   Sensor    `json:"sensor"`
	Cards    []Card    `json:"cards"`
	Sessions []Session `json:"sessions"`
}
