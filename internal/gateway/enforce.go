package gateway

import (
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
)

// underWay is what enforce needs to know of a running call.
type underWay struct {
	// since is the log's size with action.started in it, and until the grant's end.
	since uint64
	until time.Time
	// endless marks a WebSocket or an event stream; unbounded also covers an SSH
	// command and any response of unknown length.
	endless, unbounded atomic.Bool
}

// enforce stops the running actions whose authority has ended.
func (g *Gateway) enforce() {
	w := g.view()
	if !w.Open() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, c := range g.calls {
		running := c.running.Load()
		if running == nil || running.since > w.Size() {
			continue
		}
		r, open := requests.Get(w.State, id)
		switch {
		case r.Cut != "":
			c.cancel(interruption(r.Cut))
		case !open, !running.until.IsZero() && !w.now.Before(running.until):
			// A request is closed over a node's head when the others take it for dead.
			c.cancel(interruption(action.BySystem))
		case r.Inherited && r.Terms.Risk == action.HighImpact && running.unbounded.Load(),
			r.Inherited && r.Grant != "" && running.endless.Load():
			c.cancel(interruption(action.ByHandover))
		}
	}
}
