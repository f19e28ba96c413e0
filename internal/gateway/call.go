package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/secret/spool"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

const (
	// storePatience is how long past its expiry a card waits for a store that
	// cannot record the expiry.
	storePatience = 5 * time.Second
)

// A CallStream is a call's way back to its front door. What is written may stay
// queued until Flush, or until the call returns.
type CallStream interface {
	// Body asks for a body that was not inline. It is called once at most.
	Body() io.Reader
	Progress(action.Result)
	Head(wire.Head) error
	// Write takes a DataFrame or a StderrFrame, from any goroutine.
	Write(frame wire.Frame, p []byte) error
	Flush() error
	// Abort makes a blocked write fail, unless the call has returned.
	Abort()
}

// A call is a request while its agent waits on this node. Only its goroutine
// can execute the request, so once that has answered, nothing will run.
type call struct {
	ask     wire.Ask
	session *Session
	stream  CallStream
	cancel  context.CancelCauseFunc

	content []byte
	hold    *hold
	spooled atomic.Pointer[spool.Body]
	plan    plan
	// findings, facts and private are as channel.Request and channel.Call have them.
	findings json.RawMessage
	facts    map[string]string
	private  any
	// lookup marks a read of Yett's own, and lookedUp lists those made for this call.
	lookup   bool
	lookedUp []string
	// problem makes the request invalid, whatever the plan says.
	problem error

	// row is the request as this call last saw it, and refusal its ladder's words.
	row     state.Request
	refusal string
	// running is set from action.started until the channel returns, for enforce.
	running atomic.Pointer[runningAction]
	cutOnce sync.Once
	// unrecorded is an ending that the store has yet to take.
	unrecorded atomic.Pointer[ending]
}

// An interruption is why a call's context was cancelled.
type interruption action.Reason

func (i interruption) Error() string { return "interrupted by " + string(i) }

// interruptedBy names what ended ctx. A context that the gateway did not cancel
// was ended by its front door.
func interruptedBy(ctx context.Context) action.Reason {
	if i, ok := errors.AsType[interruption](context.Cause(ctx)); ok {
		return action.Reason(i)
	}
	return action.ByAgent
}

// Why admit made no request of a call.
var (
	errKnownID    = errors.New("the id belongs to an earlier request")
	errIncomplete = errors.New("the plan waits on the body")
)

// Call takes one request from its ask to its final result. Content is the body
// if it came inline. Cancelling ctx is the agent's cancellation.
func (g *Gateway) Call(ctx context.Context, s *Session, ask wire.Ask, content []byte, stream CallStream) action.Result {
	if !action.ValidRequestID(ask.ID) {
		return action.Result{Status: action.Denied, Reason: action.InvalidRequest, Next: action.Stop, Recovery: "The request id is malformed."}
	}
	if ask.Join {
		return g.recordJoin(s, ask.ID)
	}
	return g.take(ctx, &call{ask: ask, session: s, stream: stream, content: content})
}

func (g *Gateway) take(ctx context.Context, c *call) action.Result {
	ctx, c.cancel = context.WithCancelCause(ctx)
	defer c.cancel(nil)
	c.ask.Action.Body = action.BodyOf(c.content)
	if !c.ask.Inline && c.ask.Length != 0 {
		c.ask.Action.Body = action.Body{Streamed: true}
	}
	result, isNew := action.Result{}, false
	if g.register(c) {
		result, isNew = g.run(ctx, c)
	}
	if !isNew {
		return g.recall(ctx, c)
	}
	if !c.lookup {
		g.counts.add(result.Status)
	}
	return result
}

func (g *Gateway) register(c *call) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls[c.ask.ID] != nil {
		return false
	}
	g.calls[c.ask.ID] = c
	return true
}

func (g *Gateway) forget(c *call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calls[c.ask.ID] == c {
		delete(g.calls, c.ask.ID)
	}
}

// run takes a registered call to its end, and sees that it is forgotten once
// that is on the record. It reports false if the id belongs to an earlier request.
func (g *Gateway) run(ctx context.Context, c *call) (_ action.Result, isNew bool) {
	defer c.dropSpool()
	g.prepare(c)
	err := errIncomplete
	for errors.Is(err, errIncomplete) {
		g.complete(ctx, c)
		err = g.Update(func(t *state.Txn) error { return g.admit(t, c) })
	}
	if errors.Is(err, errKnownID) {
		g.forget(c)
		return action.Result{}, false
	}
	if errors.Is(err, errNotCovered) {
		g.forget(c)
		return action.Result{}, true
	}
	carded := err == nil && c.row.State.Phase == approval.Pending
	if carded {
		err = g.await(ctx, c)
	}
	if err != nil {
		return g.abandon(c, err), true
	}
	if c.row.State.Phase == approval.Running {
		return g.execute(ctx, c, carded), true
	}
	g.forget(c)
	return g.result(c.row.ID, c.row.State, c.refusal), true
}

// rowOf gives c's request while it is open. The id alone does not settle that,
// since nothing vouches for the stored outcomes that keep an id from being reused.
func rowOf(snap state.Snapshot, c *call) (state.Request, bool) {
	r, open := state.Requests.Get(snap.State, c.ask.ID)
	if !open || r.Period != c.row.Period || r.First != c.row.First {
		return state.Request{}, false
	}
	return r, true
}

// await follows an open card, and returns with c.row either Running or Ended.
func (g *Gateway) await(ctx context.Context, c *call) error {
	var told action.Result
	check := time.NewTicker(time.Second)
	defer check.Stop()
	for {
		changed := g.Store.Changed()
		snap := g.View()
		r, open := rowOf(snap, c)
		if ctx.Err() != nil || !open || !snap.Open() || r.State.Phase != approval.Pending || r.State.Overdue(snap.Now.Add(-storePatience)) {
			// A spool that was tampered with would give a true start and then fail.
			if body := c.spooled.Load(); body != nil && r.State.Phase == approval.Approved {
				c.problem = body.Check()
			}
			return g.Update(func(t *state.Txn) error { return g.release(ctx, t, c) })
		}
		if now := g.waiting(r); now != told {
			told = now
			c.stream.Progress(now)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-check.C:
		}
	}
}

// abandon answers a call that the store could not take further. Its commit may
// yet turn out to have been applied, so the request is closed when that is known.
func (g *Gateway) abandon(c *call, err error) action.Result {
	end := approval.End{Status: action.Denied, Reason: action.AuditUnavailable, Next: action.Resubmit}
	recovery := fmt.Sprintf("Yett runs nothing that it cannot record, and this did not run: %v.", err)
	if reason := g.Withdrawals.Reason(c.session.asker.SessionID, c.row); reason != "" {
		end.Reason, end.Next, recovery = reason, action.Stop, ""
	}
	g.recordLater(c, &ending{event: approval.Event{Kind: approval.Fail, Reason: action.AuditUnavailable, End: end}})
	g.Refusals.Count()
	return g.result(c.ask.ID, approval.State{Phase: approval.Ended, End: end}, recovery)
}

func (g *Gateway) callOf(id string) *call {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.calls[id]
}
