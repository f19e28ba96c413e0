package state

import (
	"encoding/json"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// A Decider is one person's right to decide.
type Decider struct {
	Name      string `json:"name"`
	Role      string `json:"role"`
	Level     int    `json:"level,omitempty"`
	Exception string `json:"exception,omitempty"`
}

// The rows are a stored format: each is JSON, sealed under its table and name.
// A row that was read shares its slices, maps and pointers with the store, so
// copy those before changing them.
var (
	Credentials  = store.NewTable[StoredCredential]("credential", store.Config)
	People       = store.NewTable[Person]("approver", store.Config)
	Services     = store.NewTable[*service.Service]("service", store.Config)
	Roles        = store.NewTable[*service.Role]("role", store.Config)
	Feeds        = store.NewTable[feed]("feed", store.Config)   // by role
	Shifts       = store.NewTable[shift]("shift", store.Config) // by service
	Exceptions   = store.NewTable[wire.Exception]("exception", store.Config)
	Devices      = store.NewTable[Device]("device", store.Config)       // by hash of key
	RunnerTokens = store.NewTable[Device]("runner_token", store.Config) // by hash of token

	UnlockPeriods   = store.NewTable[UnlockPeriod]("term", store.Live)
	Sessions        = store.NewTable[Session]("session", store.Live)
	Requests        = store.NewRequestTable("request", runningRequest)
	ExpiredCards    = store.NewTable[ExpiredCard]("lapse", store.Live) // by request
	Incidents       = store.NewTable[wire.Incident]("incident", store.Live)
	Enrolments      = store.NewTable[Enrolment]("enrolment", store.Live) // by hash of key
	SpentChallenges = store.NewTable[time.Time]("challenge", store.Live) // by nonce, until it expires
	Renewals        = store.NewTable[string]("renewal", store.Live)      // credential → term
	Counters        = store.NewTable[int]("counter", store.Live)
)

// An UnlockPeriod is one node's stretch from an unlock to the next lock. Requests,
// sessions and sign-ins name an unlock period, and end when its row goes.
type UnlockPeriod struct {
	ID      string    `json:"id"`
	Run     string    `json:"run"`
	Epoch   uint64    `json:"epoch"`
	LocksAt time.Time `json:"locks_at,omitzero"`
	// Returned is the record with which a node that was taken for dead came back.
	Returned uint64 `json:"returned,omitempty"`
	// MustLock is set by another node, which is about to change the vault's key.
	MustLock bool `json:"must_lock,omitempty"`
}

// Hint lets a locked node see whether another is open.
func (t UnlockPeriod) Hint() any { return t.Epoch }

// The states of a session.
const (
	SessionLive    = "live"
	SessionDenied  = "denied"
	SessionRevoked = "revoked"
)

// A Session has a row from its first request until its process is gone.
type Session struct {
	wire.Asker
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	// Barred is when it was denied or revoked.
	Barred time.Time `json:"barred,omitzero"`
	// Record is the index of the session.started record.
	Record uint64 `json:"record"`
	// Periods are those of the nodes on which the process is present.
	Periods []string `json:"terms,omitempty"`
	// A local session has Host and Local; a remote one has DeviceKey.
	Host      string     `json:"host,omitempty"`
	Local     process.ID `json:"local,omitzero"`
	DeviceKey string     `json:"device_key,omitempty"`
	Grants    []Grant    `json:"grants,omitempty"`
}

// A Grant is authority that a person gave a session. On a card it is only on offer, and
// has no ID.
type Grant struct {
	wire.Grant
	// Bindings and ListingBindings belong to Credentials and ListingOnly.
	Bindings        []string `json:"bindings,omitempty"`
	ListingBindings []string `json:"listing_bindings,omitempty"`
	// Preliminary says what the session may do with ListingOnly.
	Preliminary string `json:"preliminary,omitempty"`
	// SimilarKey is the channel.Similar.Key of the calls that a grant for similar calls covers.
	SimilarKey string `json:"similar_key,omitempty"`
	// Lasts, on an offer, brings Until forward to that long after the approval.
	Lasts time.Duration `json:"lasts,omitempty"`
	// Owner answered for the service when the grant was given or taken over.
	Owner     string `json:"owner,omitempty"`
	Exception string `json:"exception,omitempty"`
	Epoch     uint64 `json:"epoch"`
}

// A Request has a row from its first record to its terminal one.
type Request struct {
	ID    string         `json:"id"`
	State approval.State `json:"state"`
	// Only the node whose Period this is may execute the request.
	Period string `json:"term"`
	Epoch  uint64 `json:"epoch,omitempty"`
	First  uint64 `json:"first"`

	Session    string       `json:"session"`
	Requester  string       `json:"requester"`
	Agent      string       `json:"agent,omitempty"`
	Machine    string       `json:"machine,omitempty"`
	Executor   string       `json:"executor"`
	Service    string       `json:"service,omitempty"`
	Owner      string       `json:"owner,omitempty"`
	Incident   string       `json:"incident,omitempty"`
	Credential string       `json:"credential,omitempty"`
	Line       string       `json:"line"`
	Terms      action.Terms `json:"terms,omitzero"`

	// Card is nil for a request that never had one, and once it runs.
	Card *Card `json:"card,omitempty"`
	// By approved the request, or gave the Grant that covers it.
	By    Decider `json:"by,omitzero"`
	Grant string  `json:"grant,omitempty"`
	// Cut tells the executing node to stop the action. Inherited tells it that
	// the service changed hands while the action ran.
	Cut       action.Reason `json:"cut,omitempty"`
	Inherited bool          `json:"inherited,omitempty"`
}

// A Card is what a request keeps while it waits for a person.
type Card struct {
	// Group is the id of the request that raised the card. Calls that wait
	// behind a session card share its Group, Offer, Created and Lasts.
	Group   string        `json:"group"`
	Offer   *Grant        `json:"offer,omitempty"`
	Created time.Time     `json:"created"`
	Lasts   time.Duration `json:"lasts"`
	// Level is how far up the card was passed.
	Level int `json:"level,omitempty"`
	// Notified are the people to whom it has been announced.
	Notified []string `json:"notified,omitempty"`

	// FirstApprover has approved a card that needs two people.
	FirstApprover string `json:"first_approver,omitempty"`

	Action  action.Action `json:"action"`
	Version int           `json:"version,omitempty"`
	Git     *action.Git   `json:"git,omitempty"`
	// Content is the body's start, wire.MaxInline bytes at most.
	Content []byte `json:"content,omitempty"`
	Purpose string `json:"purpose,omitempty"`
	// Findings and Facts are what else the plan rested on.
	Findings json.RawMessage   `json:"findings,omitempty"`
	Facts    map[string]string `json:"facts,omitempty"`

	// Described is the channel's part of the card.
	Described card.Action `json:"described"`
	// Similar is the grant that a call card also offers, if any.
	Similar *Grant `json:"similar,omitempty"`
}

// An ExpiredCard remembers an expired card for a while.
type ExpiredCard struct {
	// Action is the same for the same action by the same requester.
	Action   string    `json:"action"`
	Service  string    `json:"service"`
	Name     string    `json:"name,omitempty"`
	Level    int       `json:"level"`
	Until    time.Time `json:"until"`
	NudgedBy string    `json:"nudged_by,omitempty"`
}

type shift struct {
	// Owner is who the log last said answers for the service.
	Owner    string    `json:"owner"`
	Handover *Handover `json:"handover,omitempty"`
	Offer    *Handover `json:"offer,omitempty"`
}

// A Handover puts To in place of Instead, for as long as the schedule says Instead.
type Handover struct {
	To      string    `json:"to"`
	Instead string    `json:"instead"`
	Until   time.Time `json:"until"`
}

type feed struct {
	Tried    time.Time         `json:"tried"`
	Problem  string            `json:"problem,omitempty"`
	Schedule *service.Schedule `json:"schedule,omitempty"`
}

// A Device is an enrolled machine, or a token with which runners enrol.
type Device struct {
	wire.Device
	// Token is the id of the runner token that enrolled the device, if one did.
	Token string `json:"token,omitempty"`
}

// An Enrolment is a machine that waits for a person to confirm its code.
type Enrolment struct {
	Code    string    `json:"code"`
	Name    string    `json:"name"`
	Source  string    `json:"source"`
	Expires time.Time `json:"expires"`
}
