package mcpserver

import (
	"context"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

const (
	// pageSize stays under the point at which clients cut a result short.
	pageSize = 28 << 10
	// Finished requests are kept up to these limits. Those that the agent has
	// seen go first.
	maxKept      = 500
	maxKeptBytes = 128 << 20
)

// unclaimedFor is how long a card outlasts a cancelled tool call, if the agent
// never got its id. A client that timed out asks again and joins it. One whose
// user interrupted it does not, and believes that nothing will run.
var unclaimedFor = 15 * time.Second

// requests are this session's, oldest first. Each outlives the tool call that
// made it, since clients cut those off sooner than a person decides.
type requests struct {
	session *client.Session
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup

	mu  sync.Mutex
	all []*request
}

func newRequests(session *client.Session) *requests {
	rs := &requests{session: session}
	rs.life, rs.end = context.WithCancel(context.Background())
	return rs
}

func (rs *requests) close() {
	rs.end()
	rs.running.Wait()
}

// ask joins the request that a tool call repeats, or starts one. It gives nil if the
// tool call has already been cancelled.
func (rs *requests) ask(asked wire.ToolCall, purpose string, caller *toolCall) (_ *request, joined bool) {
	call := client.Call{Ask: wire.Ask{Action: asked.Action, Purpose: purpose}, Content: asked.Body, Timeout: asked.Timeout}
	described := call.Action
	described.Body = action.BodyOf(call.Content)
	digest := described.Digest("", "", 0)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if caller.over.Load() {
		return nil, false
	}
	for _, r := range rs.all {
		if r.digest == digest && r.joinable(asked.Repeatable) {
			r.addCaller(caller)
			return r, true
		}
	}
	rs.trim()
	r := &request{id: action.NewRequestID(), digest: digest, upstream: asked.Action.Channel == action.MCP, asked: time.Now(), done: make(chan struct{}), changed: make(chan struct{})}
	r.result = action.Result{Status: action.Running, RequestID: r.id, Next: action.Wait, RetryAfterMS: 1000}
	r.addCaller(caller)
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(rs.life)
	call.ID, call.Progress = r.id, r.set
	r.answer.Paging = asked.Page
	r.answer.Collect(&call)
	rs.all = append(rs.all, r)
	rs.running.Go(func() {
		defer close(r.done)
		defer r.cancel()
		r.set(rs.session.Do(ctx, call))
	})
	return r, false
}

func (rs *requests) find(id string) *request {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if i := slices.IndexFunc(rs.all, func(r *request) bool { return r.id == id }); i >= 0 {
		return rs.all[i]
	}
	return nil
}

// trim needs rs.mu.
func (rs *requests) trim() {
	count, size := len(rs.all), 0
	for _, r := range rs.all {
		size += r.answer.Size()
	}
	for _, evenUnseen := range []bool{false, true} {
		rs.all = slices.DeleteFunc(rs.all, func(r *request) bool {
			if count < maxKept && size < maxKeptBytes || !r.droppable(evenUnseen) {
				return false
			}
			count, size = count-1, size-r.answer.Size()
			r.answer.Close()
			return true
		})
	}
}

type request struct {
	id, digest string
	// upstream is set if the output is the result of an MCP server's tool.
	upstream bool
	asked    time.Time
	cancel   context.CancelFunc
	done     chan struct{}
	answer   client.Answer

	mu     sync.Mutex
	result action.Result
	// changed is closed and replaced whenever result changes.
	changed           chan struct{}
	carded, withdrawn bool
	// idTold and endTold say what the agent has been given.
	idTold, endTold bool
	callers         []*toolCall
	// attendants counts the tool calls that are waiting, and visits all there have been.
	attendants, visits int
	// unclaimed is set once no tool call has waited for the length of unclaimedFor.
	unclaimed bool
}

func (r *request) set(result action.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if result.Status == action.Expired {
		result.Recovery += " To be told if an approver turns up, call request_wait on this id."
	}
	if result.Status == action.Cancelled && r.withdrawn {
		result.Next, result.Recovery = action.Resubmit, "Its tool call was cancelled, so its card was withdrawn. Nothing ran. Ask again if it is still needed."
	}
	r.result, r.carded = result, r.carded || result.ApprovalURL != ""
	close(r.changed)
	r.changed = make(chan struct{})
	r.withdrawIfUnclaimed()
}

func (r *request) state() (action.Result, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result, r.changed
}

func (r *request) hadCard() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.carded
}

// joinable reports whether the same action, sent again, means this request. It
// does while its card is open. After that it does only for a retry: the agent
// has not had the result, and no tool call is waiting for it. A read is then
// simply made again, so that its answer is never old.
func (r *request) joinable(read bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cardIsOpen() {
		return true
	}
	return !read && !r.awaited() && r.uncollected()
}

// awaited reports whether a tool call is still to be answered with r. It needs r.mu.
func (r *request) awaited() bool {
	return slices.ContainsFunc(r.callers, func(c *toolCall) bool { return !c.over.Load() })
}

// cardIsOpen needs r.mu.
func (r *request) cardIsOpen() bool { return !r.result.Final() && r.result.Status != action.Running }

// uncollected reports whether the agent has yet to get a result that says more
// than to ask again. It needs r.mu.
func (r *request) uncollected() bool { return !r.endTold && r.result.Next != action.Resubmit }

// droppable reports whether r is over, and unless forced, also collected.
func (r *request) droppable(forced bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.result.Final() && (forced || !r.uncollected())
}

// addCaller notes a tool call that waits for r's result.
func (r *request) addCaller(caller *toolCall) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.callers = append(slices.DeleteFunc(r.callers, func(c *toolCall) bool { return c.over.Load() }), caller)
}

// tell notes that the agent has been given r's id, and perhaps its end.
func (r *request) tell(end bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idTold, r.endTold = true, r.endTold || end
}

// attend says that a tool call waits on r, until leave is called.
func (r *request) attend() (leave func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attendants, r.visits, r.unclaimed = r.attendants+1, r.visits+1, false
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.attendants--; r.attendants == 0 && !r.result.Final() {
			visits := r.visits
			time.AfterFunc(unclaimedFor, func() { r.giveUp(visits) })
		}
	}
}

// giveUp marks r as unclaimed, unless there has been another visit.
func (r *request) giveUp(visits int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.visits == visits {
		r.unclaimed = true
		r.withdrawIfUnclaimed()
	}
}

// withdrawIfUnclaimed closes a card that no tool call has come back for, however
// late it is raised. An action that has started is left to finish. It needs r.mu.
func (r *request) withdrawIfUnclaimed() {
	if r.unclaimed && !r.idTold && !r.awaited() && r.cardIsOpen() {
		r.withdrawn = true
		r.cancel()
	}
}

// current gives the result as it stands, without its output.
func (r *request) current() action.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := r.result
	// Without a card, the first news of a call is its answer.
	if result.Status == action.Running && !r.carded {
		result.ActionStarted = true
	}
	return result
}

func (r *request) expiredAndTold() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.endTold && r.result.Status == action.Expired
}

func (r *request) nudge(recovery string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Recovery = recovery
}

// wait returns when the request is over, when the way to approve it has just
// been lost, or at the time that deadline gives for its current state.
func (r *request) wait(ctx context.Context, progress func(action.Result), deadline func(action.Result) time.Time) {
	before, _ := r.state()
	for {
		now, changed := r.state()
		if now.Final() || now.Status == action.PathUnavailable && before.Status != now.Status {
			return
		}
		progress(now)
		select {
		case <-changed:
		case <-time.After(time.Until(deadline(now))):
			return
		case <-ctx.Done():
			return
		}
	}
}
