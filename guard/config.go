package guard

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

// Config is a guard's policy, and its links to the app. Only Mode is required.
type Config struct {
	Mode Mode
	// URL is the app's public origin. It defaults to that of OAuth.Audience.
	URL string
	// Routes maps net/http.ServeMux patterns, without a host, to their rules.
	// A request that matches none is Medium. "tool NAME" is the rule for calls to
	// an MCP server's tool, which adds to that of the server's path.
	Routes map[string]Route
	// MCP is the path of the MCP server. With tool routes and no path, the body of
	// every POST is searched for a call.
	MCP string

	OAuth OAuth
	// Session describes the request's session or API key, or returns nil if it
	// has none. It is not called on a Low route without a Scope or Subject.
	Session func(*http.Request) (*Credential, error)
	// Authorize may refuse a credential for the resource that a request names.
	// It runs before anyone is asked to step up, and is not told the actor.
	Authorize func(*http.Request, Credential) bool
	Reauth    Reauth

	Agents []Agent
	// Marker returns the class that the app's own marker declares, or "". It
	// gets a copy of the request without the body.
	Marker func(*http.Request) (Class, error)
	// MarkerHeader names a request header that holds such a class.
	MarkerHeader string
	// ActorTimeout bounds the evaluation of the actor. The default is a second,
	// and three for a key directory on a High route.
	ActorTimeout time.Duration

	Confirm Confirm
	// IgnoreHeaders adds to the request headers that an approval neither shows
	// nor covers: those that are secret, or differ on each attempt.
	IgnoreHeaders []string
	Gateway       Gateway
	// Store is shared by all nodes. With none, state is lost when the process ends.
	Store Store

	// Records receives each Record as one line of JSON, in one Write.
	Records io.Writer
	// Client reaches the issuer, key directories and webhook. It defaults to
	// http.DefaultClient, and Log to slog.Default.
	Client *http.Client
	Log    *slog.Logger
}

// A Mode says whether the guard acts on its decisions.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe" // record what would have been required, and change no response
)

// A Tier is a route's risk.
type Tier string

// The tiers.
const (
	Low    Tier = "low"    // open to all, unless it has a Scope or Subject
	Medium Tier = "medium" // needs an authorised credential
	High   Tier = "high"   // needs that, and a step-up or a review
)

// A Route is the rule for the requests that match one pattern.
type Route struct {
	Tier Tier
	// Scope must be among the credential's. On a High route it stands in for a
	// verified agent's step-up, unless a lower route uses it too.
	Scope string
	// Subject names a wildcard of the pattern that must equal the credential's subject.
	Subject string
	// Review sends a request that lacks Scope to a person, through the gateway.
	// With no Scope it sends every request.
	Review bool
	// Service overrides Gateway.Service.
	Service string
	// Consequential keeps an inference from leading to a refusal. See Caller.
	Consequential bool
	// Enforce, if set, overrides Mode with a stable percentage of subjects.
	Enforce *int
}

// OAuth names the issuer whose access tokens the app takes.
type OAuth struct {
	Issuer, Audience string
	// ClientID and ClientSecret are the guard's own, for introspection and for
	// signing users in. Its redirect URI is URL + "/.yett/callback".
	ClientID, ClientSecret string
	// Introspect asks the issuer about every token, so that revocation takes
	// effect at once. Otherwise tokens are JWTs.
	Introspect bool
	// Untyped also accepts JWTs whose typ is not at+jwt, though no ID token.
	Untyped bool
	// SubjectClaim names the claim that identifies a user in both access tokens and
	// ID tokens, where sub does not: "uid" for Okta, "oid" for Entra.
	SubjectClaim string
}

// Reauth says what counts as recent authentication.
type Reauth struct {
	MaxAge time.Duration // the default is five minutes
	ACR    []string      // if set, the credential's must be one of these
	// URL is the app's page for signing in again. It is given return_to.
	URL string
}

// An Agent is one that the app knows, by any of these means.
type Agent struct {
	Name      string
	Directory string // the origin or URL of its Web Bot Auth key directory
	Keys      []byte // or else its keys, as a JSON Web Key Set
	ClientID  string // its OAuth client
	UserAgent string // text in its User-Agent, which only declares it
}

// Confirm says how users are asked to confirm an agent's request: by a webhook
// signed by the Standard Webhooks scheme, or by Notify.
type Confirm struct {
	Webhook    string
	WebhookKey []byte
	Notify     func(context.Context, Confirmation) error
	// Timeout is how long the user has. The default is ten minutes.
	Timeout time.Duration
	// GrantFor is how long a standing grant lasts: an hour by default, eight at
	// most. If it is negative, none is offered.
	GrantFor time.Duration
}

// A Confirmation asks the app to put URL before the user, by a way that the
// agent cannot read. Path and Tool come from the agent: treat them as text.
type Confirmation struct {
	RequestID string    `json:"request_id"`
	Subject   string    `json:"subject"`
	Client    string    `json:"client,omitempty"`
	Actor     Actor     `json:"actor"`
	Method    string    `json:"method"`
	Path      string    `json:"path"`
	Tool      string    `json:"tool,omitempty"` // of an MCP call
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Gateway links the guard to a Yett gateway. Either func may be nil.
type Gateway struct {
	// Service is the gateway's service whose owner reviews requests. With none,
	// its admins do.
	Service string
	// Review puts a request before a person and blocks until that is over, or
	// ctx ends. It passes progress each result whose Next is "wait". Only a final
	// Status of "completed" approves; the guard lets that request through once.
	Review func(ctx context.Context, service string, r Review, progress func(Result)) Result
	// Record makes a record of a High or reviewed route durable. An enforced
	// request that is about to be let through waits five seconds at most for it,
	// and is refused if it fails. No request waits for any other record, which is
	// dropped, with a line in the log, if it fails or 256 are under way.
	Record func(ctx context.Context, service string, r Record) error
	// Optional means that no request at all waits for Record, or needs it to succeed.
	Optional bool
}

// A ConfigError is one mistake in a Config. New joins all that it finds.
type ConfigError struct {
	// Key locates the setting as a guard file spells it, such as "routes",
	// "POST /exports", "tier".
	Key     []string
	Problem string
}

func (e *ConfigError) Error() string { return strings.Join(e.Key, ".") + ": " + e.Problem }
