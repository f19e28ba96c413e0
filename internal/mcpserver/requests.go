package mcpserver

import (
	"context"
	"slices"
	"sync"
	"time"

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

// ask joins the request for the same action, or starts one.
func (rs *requests) ask(call client.Call) *request {
	described := call.Action
	described.Body = action.BodyOf(call.Content)
	digest := described.Digest("", "", 0)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range rs.all {
		if r.digest == digest && r.joinable() {
			return r
		}
	}
	rs.trim()
	r := &request{id: action.NewRequestID(), digest: digest, done: make(chan struct{}), changed: make(chan struct{})}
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
	return r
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
	cancel     context.CancelFunc
	done       chan struct{}
	answer     client.Answer

	mu     sync.Mutex
	result action.Result
	// changed is closed and replaced whenever result changes.
	changed              chan struct{}
	carded, acknowledged bool
}

func (r *request) set(result action.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if result.Status == action.Expired {
		result.Recovery += " To be told if an approver turns up, call request_wait on this id."
	}
	r.result, r.carded = result, r.carded || result.ApprovalURL != ""
	close(r.changed)
	r.changed = make(chan struct{})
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
	return !r.acknowledged && r.result.Next != action.Resubmit
}

// acknowledge gives the result as it stands, for the agent to see.
func (r *request) acknowledge() action.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.acknowledged = r.result.Final()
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
	return r.acknowledged && r.result.Status == action.Expired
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
