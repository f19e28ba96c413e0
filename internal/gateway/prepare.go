package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// The limits on the reads that Yett makes for itself before one card.
const (
	maxLookups    = 3
	lookupTimeout = 5 * time.Second
)

// errNotCovered drops a lookup that would need a card of its own.
var errNotCovered = errors.New("no grant covers the lookup")

// prepare plans c. It does what need not hold up the committer: admit keeps the plan
// if the configuration has not changed meanwhile.
func (g *Gateway) prepare(c *call) {
	if rewriter, ok := g.channels[c.ask.Action.Channel].(channel.Rewriter); ok {
		c.ask.Action, c.content, c.private, c.problem = rewriter.Rewrite(c.ask.Action, c.content)
		c.ask.Action.Body = action.BodyOf(c.content)
	}
	snap := g.View()
	c.replan(snap)
	if c.plan.Terms.Confirm == action.Biometric || !snap.Unlocked() && snap.OnlyBiometricSlots() {
		g.Sensor.Probe(g.Life)
	}
}

// request is c as its channel plans it.
func (c *call) request() channel.Request {
	return channel.Request{
		Action: c.ask.Action, Body: c.content, Purpose: c.ask.Purpose, FromTool: c.ask.FromTool, Service: c.ask.Service,
		Lookup: c.lookup, Findings: c.findings, Fact: c.fact,
	}
}

func (c *call) replan(snap state.Snapshot) { c.plan = c.session.g.makePlan(snap, c.request()) }

// fact gives each fact as it was when c first asked, so that what the session learns
// later cannot change what a card means.
func (c *call) fact(key string) string {
	value, asked := c.facts[key]
	if !asked {
		if value = c.session.memory.Fact(key); c.facts == nil {
			c.facts = map[string]string{}
		}
		c.facts[key] = value
	}
	return value
}

// complete gets what c's plan waits on: its body, its inspection, and the facts that it lacks.
// A call that will be refused whatever those say gets no room or time for them.
func (g *Gateway) complete(ctx context.Context, c *call) {
	for c.problem == nil && (c.plan.incomplete() || c.wantsLookup()) {
		if snap := g.View(); !snap.Unlocked() || !c.session.live(snap) {
			return
		}
		switch {
		case c.plan.needsBody():
			g.holdBody(c)
		case c.plan.incomplete():
			c.inspect(ctx)
		default:
			g.lookUp(ctx, c)
		}
		c.replan(g.View())
	}
	if c.problem != nil && ctx.Err() != nil {
		c.problem = interruption(interruptedBy(ctx))
	}
}

func (c *call) inspect(ctx context.Context) {
	var body io.Reader = bytes.NewReader(c.content)
	if spooled := c.spooled.Load(); spooled != nil {
		body = spooled.Open()
	}
	var found any
	if found, c.problem = c.plan.Inspect(ctx, body); c.problem == nil {
		c.findings, c.problem = json.Marshal(found)
	}
}

func (c *call) wantsLookup() bool {
	l := c.plan.Lookup
	return l != nil && !c.lookup && c.plan.invalid == nil && len(c.lookedUp) < maxLookups && !slices.Contains(c.lookedUp, lookupKey(l))
}

func lookupKey(l *channel.Lookup) string { return l.Action.Line() + "\n" + string(l.Body) }

// lookUp makes the read that c's plan asks for, as an action of c's session. Its channel
// learns from the answer, which goes no further.
func (g *Gateway) lookUp(ctx context.Context, c *call) {
	l := c.plan.Lookup
	c.lookedUp, c.facts = append(c.lookedUp, lookupKey(l)), nil
	ctx, stop := context.WithTimeoutCause(ctx, lookupTimeout, interruption(action.BySystem))
	defer stop()
	ask := wire.Ask{ID: action.NewRequestID(), Action: l.Action, Inline: true, Purpose: "Yett's own read, to describe " + c.ask.ID}
	g.take(ctx, &call{ask: ask, session: c.session, stream: discard{}, content: l.Body, lookup: true})
}

// discard is the CallStream of a lookup.
type discard struct{}

func (discard) Body() io.Reader                { return bytes.NewReader(nil) }
func (discard) Progress(action.Result)         {}
func (discard) Head(wire.Head) error           { return nil }
func (discard) Write(wire.Frame, []byte) error { return nil }
func (discard) Flush() error                   { return nil }
func (discard) Abort()                         {}
