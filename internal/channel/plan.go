package channel

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
)

// Config is one version of the configuration, without its secrets.
type Config struct {
	// Credentials are those of every channel, by name.
	Credentials map[string]Bound
	Services    map[string]*service.Service
}

// Bound is a credential, with the service that owns it.
type Bound struct {
	Credential credential.Credential
	// AWSKeyHash is the credential.AWSKeyHash of a sigv4 credential's key id.
	AWSKeyHash string
	Service    string
	// Rules are nil for the personal service.
	Rules *service.Service
}

// A Planner says what an action is. It is pure and quick, since it may run inside a
// transaction, on any node: the same Request must give the same Plan. Slow work goes
// in Plan.Inspect. An error makes the request invalid; the Plan then only names it.
type Planner interface {
	Plan(Request) (Plan, error)
}

// A Request is an action as it was asked for, with what has been learned of it.
type Request struct {
	Action action.Action
	// Body is the whole body, if it is at hand.
	Body    []byte
	Purpose string
	// FromTool marks a call by an unmodified tool, which sends a placeholder.
	FromTool bool
	// Service is the service that a question is for.
	Service string
	// Credential is the one that an earlier plan chose, when an action is planned again.
	Credential string
	// Lookup marks a read that Plan.Lookup asked for, and no agent did.
	Lookup bool
	// Fact gives what Memory.Learn was told under a key, or "".
	Fact func(key string) string
	// Findings are what Plan.Inspect returned, in JSON, once it has run.
	Findings json.RawMessage
}

// Found reads r's findings into v, and reports whether there are any.
func (r Request) Found(v any) bool { return r.Findings != nil && json.Unmarshal(r.Findings, v) == nil }

// A Plan is what the configuration says about an action, whoever asks. It holds no secret.
type Plan struct {
	// Action is in the one form that is digested, shown and sent.
	Action action.Action
	// Bound has no Service if nothing fits the action. A question has no Credential.
	Bound
	// Via names a second credential that the action needs, such as a jump host's.
	Via string
	// Terms are tightened afterwards by the credential's own --per-call and --confirm.
	Terms action.Terms
	// Git is set if the action speaks git's protocol.
	Git *action.Git

	// Line is the action on one line, where Action.Line will not do. Sentence says what it
	// does, if that is known. Neither may come from the agent's purpose.
	Line, Sentence string
	// Requester says in words who asks, where that is not the session's person, as with a
	// guarded app's user. It holds a space, so that it is no approver's name.
	Requester string
	// Covers says what a session's grant lets an agent do with the credential, after "may".
	Covers string
	// Similar is the grant that a call card also offers, if it has a Key.
	Similar Similar
	// Preliminary is set, to words such as "list git refs", for a step that moves nothing
	// and comes before the real action. A session's grant covers it on a per-call credential.
	Preliminary string

	// NeedsBody has a streamed body read before anyone decides. That happens for every call
	// card, unless the body is one side of a Conversation, which cannot wait.
	NeedsBody, Conversation bool
	// Inspect does slow reading, outside any transaction. The action is then planned again,
	// with what it returns as Request.Findings. The body is empty while it is streamed.
	Inspect func(ctx context.Context, body io.Reader) (findings any, err error)
	// Lookup is a read that would teach a fact which the plan lacks. The gateway makes it,
	// on the record, only if a grant covers it, and then plans again.
	Lookup *Lookup

	// Perishable has the request asked anew, and not wait, when its approval is interrupted.
	Perishable bool
	// Answered marks a question whose answer is already there.
	Answered bool
	// MayCarryMask lets the action hold a mask, since its target will not store it.
	MayCarryMask bool
	// RecordBody keeps a small body in the log, as is done anyway for a call card's.
	RecordBody bool
	// TellStart tells the agent when the action starts, even if it had no card.
	TellStart bool

	// Detail is the channel's own, for Describe and Perform.
	Detail any
}

// Similar is the reach of a grant for similar calls. Calls on one credential are
// similar if they have the same Key.
type Similar struct {
	// Words describes the calls, after "Allow".
	Key, Words string
	// Lasts is zero for as long as the session.
	Lasts time.Duration
}

// A Lookup is a read on the plan's own channel.
type Lookup struct {
	Action action.Action
	Body   []byte
}

// Classify sets p's terms, sentence and similar calls from what a profile, which may be
// nil, or the channel itself makes of the action. The service's own rules come first.
func (p *Plan) Classify(sub service.Subject, from *profile.Profile, v profile.Verdict) {
	d := p.Rules.Decide(sub, p.Credential, from, v)
	p.Terms, p.Similar = d.Terms, Similar{Key: d.Similar.Key, Words: d.Similar.Words}
	p.Terms.Reads = !slices.ContainsFunc(v.Actions, (*profile.Action).Writes)
	if v.Sentence != "" {
		p.Sentence = v.Sentence
	}
}

// URLs indexes the credentials by their URL prefixes.
func (c Config) URLs() *credential.Index {
	urls := make(map[string][]string, len(c.Credentials))
	for name, b := range c.Credentials {
		urls[name] = b.Credential.URLs
	}
	return credential.NewIndex(urls)
}
