package gateway

import (
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
)

// runningAction is what enforce needs to know of a running call.
type runningAction struct {
	// since is the log's size with action.started in it, and until the grant's end.
	since uint64
	until time.Time
	// endless marks a WebSocket or an event stream; unbounded also covers an SSH
	// command and any response of unknown length.
	endless, unbounded atomic.Bool
	// fed is set while the agent can still add to the body or to standard input.
	fed atomic.Bool
	// judged is the configuration under which a stream last stood. Gateway.mu guards it.
	judged uint64
}

// Enforce stops the running actions whose authority has ended.
func (g *Gateway) Enforce() {
	snap := g.View()
	if !snap.Open() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, c := range g.calls {
		running := c.running.Load()
		if running == nil || running.since > snap.Size() {
			continue
		}
		r, open := state.Requests.Get(snap.State, id)
		switch {
		case r.Cut != "":
			c.cut(r.Cut)
		case !open, !running.until.IsZero() && !snap.Now.Before(running.until):
			// A request is closed over a node's head when the others take it for dead.
			c.cut(action.BySystem)
		case r.Inherited && r.Terms.Risk == action.HighImpact && running.unbounded.Load(),
			r.Inherited && r.Grant != "" && running.endless.Load():
			c.cut(action.ByHandover)
		case (running.endless.Load() || running.fed.Load()) && running.judged != snap.ConfigStamp():
			if running.judged = snap.ConfigStamp(); !stillAllows(snap, c) {
				c.cut(action.BySystem)
			}
		}
	}
}

// stillAllows reports whether c would go to the same target, with the same
// credential and service and under no stricter a rule, if it were asked now.
func stillAllows(snap state.Snapshot, c *call) bool {
	was, ask := c.plan, c.ask
	if ask.Action.Channel == action.SSH {
		ask.Action.Target = was.held.Name // Another key for the same host may have been added.
	}
	now := makePlan(snap, ask, c.content, c.git)
	return now.invalid == nil && now.bound && now.held.Name == was.held.Name && now.action.Target == was.action.Target &&
		now.service == was.service && (now.terms.Rule == was.terms.Rule || now.terms.Rule == action.Session)
}

// cutPatience is how long a call that was cut may wait for its agent to read.
const cutPatience = 5 * time.Second

// cut stops c, even if it is held up by an agent that has stopped reading.
func (c *call) cut(reason action.Reason) {
	c.cutOnce.Do(func() {
		c.cancel(interruption(reason))
		time.AfterFunc(cutPatience, c.stream.Abort)
	})
}
