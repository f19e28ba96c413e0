package gateway

import (
	"slices"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/state"
)

// runningAction is what enforce needs to know of a running call.
type runningAction struct {
	// since is the log's size with action.started in it, and until the grant's end.
	since   uint64
	until   time.Time
	secrets sealedSecrets
	channel.Lifetime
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
		case r.Inherited && r.Terms.Risk == action.HighImpact && running.Unbounded.Load(),
			r.Inherited && r.Grant != "" && running.Endless.Load():
			c.cut(action.ByHandover)
		case (running.Endless.Load() || running.fed.Load()) && running.judged != snap.ConfigStamp():
			if running.judged = snap.ConfigStamp(); !g.stillAllows(snap, c) {
				c.cut(action.BySystem)
			}
		}
	}
	for _, s := range g.sessions {
		// The view must be newer than what is kept, or it could lack the grant.
		s.memory.DropEnded(func(owner channel.Owner) bool { return !s.stillHolds(g.View(), owner) })
	}
}

// stillHolds reports whether the authority under which s keeps a connection stands.
func (s *Session) stillHolds(snap state.Snapshot, owner channel.Owner) bool {
	row, _ := state.Sessions.Get(snap.State, s.asker.SessionID)
	held, _ := state.Credentials.Get(snap.State, owner.Credential)
	granted := slices.ContainsFunc(row.Grants, func(g state.Grant) bool { return g.ID == owner.Grant && snap.Now.Before(g.Until) })
	withdrawn := s.g.Withdrawals.Reason(s.asker.SessionID, state.Request{Grant: owner.Grant}) != ""
	return s.live(snap) && !withdrawn && held.Version == owner.Version && (owner.Grant == "" || granted)
}

// stillAllows reports whether c would go to the same target, with the same
// credential and service and under no stricter a rule, if it were asked now.
func (g *Gateway) stillAllows(snap state.Snapshot, c *call) bool {
	was, r := &c.plan, c.request()
	r.Credential, r.Fact = was.Credential.Name, func(key string) string { return c.facts[key] }
	now := g.makePlan(snap, r)
	return now.invalid == nil && now.bound() && now.Credential.Name == was.Credential.Name && now.Action.Target == was.Action.Target &&
		now.Service == was.Service && (now.Terms.Rule == was.Terms.Rule || now.Terms.Rule == action.Session)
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
