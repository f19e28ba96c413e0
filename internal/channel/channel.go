// Package channel is the contract between the gateway and the ways of reaching a target.
//
// A channel is one package, and one line in package builtin. It plans an action, with no
// secret and no I/O; describes it for a card; and performs it, with a secret that is
// leased only once the start is on the record. The gateway does all that lies between:
// the ladder, the card, the grants, the log and the mask.
package channel

import (
	"context"
	"log/slog"
	"net/http"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
)

// A Channel serves one node. Its methods are safe for concurrent use.
type Channel interface {
	// Bind indexes one version of the configuration.
	Bind(Config) Planner
	// Describe gives the channel's part of the card of a plan, for which agent asks.
	Describe(p Plan, agent string) card.Action
	// Perform carries out an action at most once. An error that is not marked as
	// Unsent means that it may have run.
	Perform(context.Context, *Call) error
}

// A Resetter is a Channel that keeps connections or tokens for the whole node. Reset
// drops them, when the vault is locked or the node stops.
type Resetter interface{ Reset() }

// A Rewriter is a Channel whose requests hold what must be neither shown nor stored.
// Rewrite runs once, before planning. The action and body that it returns stand for the
// request from then on, and only Perform gets private, as Call.Private.
type Rewriter interface {
	Rewrite(asked action.Action, body []byte) (_ action.Action, shown []byte, private any, err error)
}

// An Advertiser is a Channel that can tell an agent the rules of a credential: those that
// have names, and the rule of everything else. Without it, that is per_call.
type Advertiser interface {
	Advertise(Bound) (named []service.Rule, otherwise action.Rule)
}

// A ToolLister is a Channel whose targets offer tools, which a person pins. The Call has
// only a credential, its secret and the mask.
type ToolLister interface {
	ListTools(context.Context, *Call) (wire.ToolListing, error)
}

// A Forgetter is a Channel that keeps files for a credential. Forget removes them, once
// the credential has gone.
type Forgetter interface{ Forget(credential string) }

// A Definition is all that Yett needs to know of a channel.
type Definition struct {
	Name action.Channel
	// Kinds are the kinds of credential whose actions go over it, and NewKinds those of
	// them that package credential does not know already.
	Kinds    []credential.Kind
	NewKinds []credential.KindSpec
	// Patterns are the syntaxes that it adds to service files.
	Patterns []match.Syntax
	// Tools are how an MCP client asks for its actions.
	Tools []wire.Tool
	// Forms are how a person describes its credentials in the console.
	Forms func() []wire.CredentialForm
	// Check, which may be nil, serves the function Check. It gets a credential that is not
	// yet normalized, and may complete it. Its notes are for the person.
	Check func(ctx context.Context, c *credential.Credential, secret credential.Secret) (notes []string, err error)
	New   func(Host) Channel
}

// Host is what a node lends to its channels.
type Host struct {
	// Home is the gateway's own folder, and Console the origin of its console.
	Home, Console string
	Log           *slog.Logger
	Keeper        Keeper
	// Sign adds the gateway's Web Bot Auth signature to a request.
	Sign func(*http.Request) error
	// Propose reads a change of configuration that is to be confirmed on a card.
	Propose func(route string, input []byte) (Proposal, error)
}

// A Keeper stores the secrets that change as they are used.
type Keeper interface {
	// Renew runs fn with the credential's current secret, one at a time across
	// all nodes, and durably stores the secret that fn returns, if that is
	// different, before it returns. It leaves the credential's Version alone:
	// a new one would void the approvals and the tokens that depend on it.
	Renew(ctx context.Context, name string, fn func(credential.Secret) (credential.Secret, error)) error
}

// A Proposal is a change that anyone may ask for, and an admin confirms on a card.
type Proposal struct {
	// Title and Details are the card. They hold all of the change but its secret.
	Title, Details string
	// Make carries it out in the name of its approver.
	Make func(ctx context.Context, approver string) error
}

var registered []Definition

// Register adds a channel. Call it from an init function.
func Register(d Definition) {
	if slices.ContainsFunc(registered, func(other Definition) bool { return other.Name == d.Name }) {
		panic("channel: two channels are named " + d.Name)
	}
	for _, spec := range d.NewKinds {
		credential.RegisterKind(spec)
		d.Kinds = append(slices.Clip(d.Kinds), spec.Kind)
	}
	for _, syntax := range d.Patterns {
		syntax.Kinds = d.Kinds
		match.Register(syntax)
	}
	registered = append(registered, d)
}

// Registered lists the channels, in order of registration.
func Registered() []Definition { return slices.Clone(registered) }

// Of names the first channel that takes credentials of a kind, or none.
func Of(kind credential.Kind) action.Channel {
	for _, d := range registered {
		if slices.Contains(d.Kinds, kind) {
			return d.Name
		}
	}
	return ""
}
