package gateway

import (
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// The rows are a stored format: each is JSON, sealed under its table and name.
// A row that was read shares its slices, maps and pointers with the store, so
// copy those before changing them.
var (
	credentials = store.NewTable[heldCredential]("credential", store.Config)
	people      = store.NewTable[person]("approver", store.Config)
	services    = store.NewTable[*service.Service]("service", store.Config)
	roles       = store.NewTable[*service.Role]("role", store.Config)
	feeds       = store.NewTable[feed]("feed", store.Config)   // by role
	shifts      = store.NewTable[shift]("shift", store.Config) // by service
	exceptions  = store.NewTable[wire.Exception]("exception", store.Config)
	devices     = store.NewTable[device]("device", store.Config)       // by hash of key
	runnerKeys  = store.NewTable[device]("runner_token", store.Config) // by hash of token

	terms      = store.NewTable[term]("term", store.Live)
	sessions   = store.NewTable[session]("session", store.Live)
	requests   = store.NewTable[request]("request", store.Live)
	lapses     = store.NewTable[lapse]("lapse", store.Live) // by request
	incidents  = store.NewTable[wire.Incident]("incident", store.Live)
	enrolments = store.NewTable[enrolment]("enrolment", store.Live) // by hash of key
	spent      = store.NewTable[time.Time]("challenge", store.Live) // by nonce, until it expires
	renewing   = store.NewTable[string]("renewal", store.Live)      // credential → term
	counters   = store.NewTable[int]("counter", store.Live)
)

type heldCredential struct {
	credential.Credential
	Secret credential.Secret `json:"secret"`
}

// Hint is what stays readable while the vault is locked.
func (c heldCredential) Hint() any { return c.hint() }

func (c heldCredential) hint() wire.Hint {
	hint := wire.Hint{Name: c.Name, URLs: c.URLs, Env: c.Env}
	if c.SSH != nil {
		hint.SSH = c.SSH.String()
	}
	if c.Kind == credential.SigV4 {
		keyID, _, _ := c.Secret.SigV4()
		hint.AWSKeyHash = credential.AWSKeyHash(keyID)
	}
	return hint
}

type person struct {
	approver.Approver
	Added time.Time `json:"added"`
	// FirstRecord is the index of their invitation's record. Version 1 kept none.
	FirstRecord uint64    `json:"first_record,omitempty"`
	Keyholder   bool      `json:"keyholder,omitempty"`
	Recovered   time.Time `json:"recovered,omitzero"`
	// Account is the system user whose local agents ask in this person's name.
	Account string `json:"account,omitempty"`
	// Invite is the hash of an invite that has not been redeemed.
	Invite         string        `json:"invite,omitempty"`
	InviteExpires  time.Time     `json:"invite_expires,omitzero"`
	Route          *notify.Route `json:"route,omitempty"`
	RouteConfirmed time.Time     `json:"route_confirmed,omitzero"`
}

func (p person) joined() bool { return p.Invite == "" }

func (p person) mayAddSlots() bool { return p.Admin || p.Keyholder }

// A term is one node's stretch from an unlock to the next lock. Requests,
// sessions and sign-ins name a term, and end when its row goes.
type term struct {
	ID      string    `json:"id"`
	Run     string    `json:"run"`
	Epoch   uint64    `json:"epoch"`
	LocksAt time.Time `json:"locks_at,omitzero"`
	// Returned is the record with which a node that was taken for dead came back.
	Returned uint64 `json:"returned,omitempty"`
}

// Hint lets a locked node see whether another is open.
func (t term) Hint() any { return t.Epoch }

// The states of a session.
const (
	sessionLive    = "live"
	sessionDenied  = "denied"
	sessionRevoked = "revoked"
)

type session struct {
	wire.Asker
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	// Barred is when it was denied or revoked.
	Barred time.Time `json:"barred,omitzero"`
	// Record is the index of the session.started record.
	Record uint64 `json:"record"`
	// Terms are those of the nodes on which the process is present.
	Terms []string `json:"terms,omitempty"`
	// A local session has Host and Local; a remote one has DeviceKey.
	Host      string     `json:"host,omitempty"`
	Local     process.ID `json:"local,omitzero"`
	DeviceKey string     `json:"device_key,omitempty"`
	Grants    []grant    `json:"grants,omitempty"`
}

type grant struct {
	wire.Grant
	// Bindings and ListingBindings belong to Credentials and ListingOnly.
	Bindings        []string `json:"bindings,omitempty"`
	ListingBindings []string `json:"listing_bindings,omitempty"`
	// Owner answered for the service when the grant was given or taken over.
	Owner     string `json:"owner,omitempty"`
	Exception string `json:"exception,omitempty"`
	Epoch     uint64 `json:"epoch"`
}

// A request has a row from its first record to its terminal one.
type request struct {
	ID    string         `json:"id"`
	State approval.State `json:"state"`
	// Only the node whose Term this is may execute the request.
	Term  string `json:"term"`
	Epoch uint64 `json:"epoch,omitempty"`
	First uint64 `json:"first"`

	Session    string       `json:"session"`
	Requester  string       `json:"requester"`
	Executor   string       `json:"executor"`
	Service    string       `json:"service,omitempty"`
	Owner      string       `json:"owner,omitempty"`
	Incident   string       `json:"incident,omitempty"`
	Credential string       `json:"credential,omitempty"`
	Line       string       `json:"line"`
	Terms      action.Terms `json:"terms,omitzero"`

	// Card is nil for a request that never had one, and once it runs.
	Card *card `json:"card,omitempty"`
	// By approved the request, or gave the Grant that covers it.
	By    seat   `json:"by,omitzero"`
	Grant string `json:"grant,omitempty"`
	// Cut tells the executing node to stop the action. Inherited tells it that
	// the service changed hands while the action ran.
	Cut       action.Reason `json:"cut,omitempty"`
	Inherited bool          `json:"inherited,omitempty"`
}

type card struct {
	// Group is the id of the request that raised the card. Calls that wait
	// behind a session card share its Group, Offer, Created and Lasts.
	Group   string        `json:"group"`
	Offer   *grant        `json:"offer,omitempty"`
	Created time.Time     `json:"created"`
	Lasts   time.Duration `json:"lasts"`
	// Level is how far up the card was passed, and Told how far it was announced.
	Level int `json:"level,omitempty"`
	Told  int `json:"told,omitempty"`

	Action  action.Action `json:"action"`
	Version int           `json:"version,omitempty"`
	Git     *action.Git   `json:"git,omitempty"`
	// Content is the body's start, wire.MaxInline bytes at most.
	Content []byte `json:"content,omitempty"`
	Purpose string `json:"purpose,omitempty"`
}

// A lapse remembers an expired card for a while.
type lapse struct {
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
	Handover *handover `json:"handover,omitempty"`
	Offer    *handover `json:"offer,omitempty"`
}

// A handover puts To in place of Instead, for as long as the schedule says Instead.
type handover struct {
	To      string    `json:"to"`
	Instead string    `json:"instead"`
	Until   time.Time `json:"until"`
}

type feed struct {
	Tried    time.Time         `json:"tried"`
	Problem  string            `json:"problem,omitempty"`
	Schedule *service.Schedule `json:"schedule,omitempty"`
}

type device struct {
	wire.Device
	// Token is the id of the runner token that enrolled the device, if one did.
	Token string `json:"token,omitempty"`
}

type enrolment struct {
	Code    string    `json:"code"`
	Name    string    `json:"name"`
	Source  string    `json:"source"`
	Expires time.Time `json:"expires"`
}
