package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/gateway/ladder"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/state"
)

const maxPurpose = 2000

// A plan is a channel's plan for an action, under one version of the configuration.
type plan struct {
	channel.Plan
	stamp   uint64
	invalid error
}

// planners are the channels' indexes of one version of the configuration. Each is
// built when it is first needed.
type planners struct {
	stamp  uint64
	config channel.Config
	of     map[action.Channel]func() channel.Planner
}

func (g *Gateway) plannersOf(snap state.Snapshot) *planners {
	if known := g.planners.Load(); known != nil && known.stamp == snap.ConfigStamp() {
		return known
	}
	config := channel.Config{Credentials: map[string]channel.Bound{}, Services: maps.Collect(state.Services.All(snap.State))}
	for name, held := range state.Credentials.All(snap.State) {
		owner := snap.ServiceOf(name)
		config.Credentials[name] = channel.Bound{Credential: held.Credential, AWSKeyHash: held.AWSKeyHash, Service: owner, Rules: config.Services[owner]}
	}
	all := &planners{stamp: snap.ConfigStamp(), config: config, of: map[action.Channel]func() channel.Planner{}}
	for name, ch := range g.channels {
		all.of[name] = sync.OnceValue(func() channel.Planner { return ch.Bind(config) })
	}
	g.planners.Store(all)
	return all
}

// makePlan has r's channel plan it, and then adds what no channel may leave out.
// r.Body is as much of the body as is at hand.
func (g *Gateway) makePlan(snap state.Snapshot, r channel.Request) plan {
	p := plan{Plan: channel.Plan{Action: r.Action}, stamp: snap.ConfigStamp()}
	planner := g.plannersOf(snap).of[r.Action.Channel]
	if planner == nil {
		p.Line, p.invalid = action.Clip(p.Action.Line(), 1000), errors.New("the channel is not one that Yett has")
		return p
	}
	content := r.Body
	if int64(len(content)) != r.Action.Body.Size {
		r.Body = nil
	}
	if r.Fact == nil {
		r.Fact = func(string) string { return "" }
	}
	r.Action.Header = canonical(r.Action.Header)
	p.Plan, p.invalid = planner().Plan(r)

	if p.Line == "" {
		p.Line = p.Action.Line()
	}
	p.Line = action.Clip(p.Line, 1000)
	if r.Findings != nil {
		p.Inspect = nil
	}
	if p.Credential.Name != "" {
		p.Terms = ladder.Tighten(p.Terms, p.Credential, p.Preliminary != "")
	}
	if !ladder.OffersSimilar(p.Terms, p.Credential) {
		p.Similar = channel.Similar{}
	}
	if !p.MayCarryMask && p.bound() && (mask.HasMask([]byte(p.Action.Target+" "+p.Action.Operation)) || mask.HasMask(content)) {
		p.invalid = cmp.Or(p.invalid, mask.ErrMask)
	}
	if len(r.Purpose) > maxPurpose {
		p.invalid = fmt.Errorf("the purpose is over the limit of %d bytes", maxPurpose)
	}
	return p
}

// canonical merges the spellings of each name, always in the same order, and
// drops a name with no value, which neither a card nor the digest would show.
func canonical(h http.Header) http.Header {
	if len(h) == 0 {
		return nil
	}
	out := make(http.Header, len(h))
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			out.Add(name, value)
		}
	}
	return out
}

// bound reports whether a credential, or for a question a service, fits the action.
func (p *plan) bound() bool { return p.Service != "" }

// needsBody reports whether a streamed body must be read before anyone decides.
func (p *plan) needsBody() bool {
	return p.Action.Body.Streamed && p.bound() && p.invalid == nil && (p.NeedsBody || p.Terms.Rule == action.PerCall && !p.Conversation)
}

// incomplete reports whether p's terms still wait on its body, or on its inspection.
func (p *plan) incomplete() bool {
	return p.needsBody() || p.Inspect != nil && p.bound() && p.invalid == nil
}

// asAsked reports whether p is still what r's card showed.
func asAsked(r state.Request, p *plan) bool {
	return p.invalid == nil && p.bound() && p.Inspect == nil && p.Credential.Name == r.Credential && p.Credential.Version == r.Card.Version &&
		p.Service == r.Service && p.Terms == r.Terms
}

// requestOf gives what r's card was planned from, so that any node can plan it again.
func requestOf(r state.Request) channel.Request {
	c := r.Card
	return channel.Request{
		Action: c.Action, Body: c.Content, Purpose: c.Purpose, Service: r.Service, Credential: r.Credential,
		Findings: c.Findings, Fact: func(key string) string { return c.Facts[key] },
	}
}
