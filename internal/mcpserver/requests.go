package mcpserver

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"example.com/yett/internal/action"
	"example.com/yett/internal/client"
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

// ask joins the request for the same action, or starts one. It reports whether
// what it joined was already over.
func (rs *requests) ask(call client.Call) (_ *request, over bool) {
	described := call.Action
	described.Body = action.BodyOf(call.Content)
	digest := described.Digest("", "", 0)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.all {
		if r.digest == digest && r.joinable() {
			result, _ := r.state()
			return r, result.Final()
		}
	}
	rs.trim()
	r := &request{id: action.NewRequestID(), digest: digest, asked: time.Now(), done: make(chan struct{}), changed: make(chan struct{})}
	r.result = action.Result{Status: action.Running, RequestID: r.id, Next: action.Wait, RetryAfterMS: 1000}
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(rs.life)
	call.ID, call.Progress = r.id, r.set
	r.answer.Collect(&call)
	rs.all = append(rs.all, r)
	rs.running.Go(func() {
		defer close(r.done)
		defer r.cancel()
		r.set(rs.session.Do(ctx, call))
	})
	return r, false
}

// untell takes back what the answer to a tool call said, since it was ignored.
func (rs *requests) untell(call jsonrpc.ID) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.all {
		r.mu.Lock()
		if r.idToldIn == call {
			r.idToldIn = jsonrpc.ID{}
		}
		if r.endToldIn == call {
			r.endToldIn = jsonrpc.ID{}
		}
		r.mu.Unlock()
	}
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
			result, _ := r.state()
			if count < maxKept && size < maxKeptBytes || !result.Final() || r.joinable() && !evenUnseen {
				return false
			}
			count, size = count-1, size-r.answer.Size()
			return true
		})
	}
}

type request struct {
	id, digest string
	asked      time.Time
	cancel     context.CancelFunc
	done       chan struct{}
	answer     client.Answer

	mu     sync.Mutex
	result action.Result
	// changed is closed and replaced whenever result changes.
	changed           chan struct{}
	carded, withdrawn bool
	// These are the tool calls whose answers first gave the agent the id and the end.
	idToldIn, endToldIn jsonrpc.ID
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

// joinable reports whether asking again means this request. It does until the
// agent has seen the end, unless that end would only tell it to ask again.
func (r *request) joinable() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.endToldIn.IsValid() && r.result.Next != action.Resubmit
}

// tell notes that the answer to a tool call gives the agent r's id, and perhaps its end.
func (r *request) tell(call jsonrpc.ID, end bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idToldIn = cmp.Or(r.idToldIn, call)
	if end {
		r.endToldIn = cmp.Or(r.endToldIn, call)
	}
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
	if r.unclaimed && !r.idToldIn.IsValid() && !r.result.Final() && r.result.Status != action.Running {
		r.withdrawn = true
		r.cancel()
	}
}

// page gives the result as it stands, with its output from offset.
func (r *request) page(offset int64) action.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := r.result
	// Without a card, the first news of a call is its answer.
	if result.Status == action.Running && !r.carded {
		result.ActionStarted = true
	}
	return r.answer.Page(result, offset, pageSize)
}

func (r *request) expiredAndTold() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.endToldIn.IsValid() && r.result.Status == action.Expired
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
