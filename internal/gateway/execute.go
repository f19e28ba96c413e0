package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/approval"
	"example.com/yett/internal/audit"
	"example.com/yett/internal/botauth"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

const (
	// maxLoggedOutput is how much of each of a command's outputs the log keeps.
	maxLoggedOutput = 16 << 10
	// promptBody is the largest response whose head waits for its body.
	promptBody = 32 << 10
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

// An ending is how an action went.
type ending struct {
	event    approval.Event
	entry    audit.Entry
	response *action.Response
	recovery string
	// tail is the last of the body. It waits for the record, so that an agent
	// cannot have a whole response that the log knows nothing of.
	tail []byte
}

// execute performs a request whose action.started is durable.
func (g *Gateway) execute(ctx context.Context, c *call) action.Result {
	end := &ending{event: approval.Event{Kind: approval.Finish}}
	body, length := c.body()
	var err error
	switch c.plan.action.Channel {
	case action.HTTP:
		err = g.performHTTP(ctx, c, body, length, end)
	case action.SSH:
		err = g.performSSH(ctx, c, body, end)
	case action.Change:
		if refused := c.proposal(ctx, g.view().callerFor(c.row.By.Name)); refused != nil {
			end.event.Kind, end.recovery = approval.Fail, "The change was approved, but could not be made: "+refused.Error()+"."
			if wire.Is(refused, wire.Unavailable) {
				end.event.Kind = approval.Interrupt
			}
		}
	case action.Provide:
		end.recovery = "A credential is bound to that URL. Make your call."
	}
	if streamed, ok := body.(*streamedBody); ok {
		end.entry.Sent = streamed.describe()
	}
	if err != nil {
		end.broke(ctx, err)
	}
	state, _, _ := approval.Step(c.row.State, end.event)

	if c.row.Grant != "" && state.End.Status == action.Completed {
		g.store.UpdateSoon(func(tx *store.Tx) error { g.begin(tx).conclude(c, end); return nil }, func(err error) { g.concluded(c, end, err) })
	} else if err := g.update(func(t *txn) error { t.conclude(c, end); return nil }); g.concluded(c, end, err) != nil {
		state.End, end.tail, end.response = approval.End{Status: action.OutcomeUnknown, Next: action.Stop}, nil, nil
		end.recovery = "The action was started, but its end could not be recorded yet. Check the target before trying again."
	}
	if len(end.tail) > 0 {
		_ = c.port.Write(wire.DataFrame, end.tail) // The result that follows meets the same error.
	}
	result := g.result(c.ask.ID, state, end.recovery)
	result.Response = end.response
	return result
}

// broke turns a channel's error into a truthful ending.
func (e *ending) broke(ctx context.Context, err error) {
	e.entry.Detail, e.tail = clip(err.Error(), 1000), nil
	if ctx.Err() != nil {
		e.event.Reason = interruptedBy(ctx)
	}
	if channel.NotSent(err) {
		e.event.Kind, e.recovery = approval.Fail, "It did not reach the target: "+e.entry.Detail+"."
		return
	}
	e.event.Kind = approval.Interrupt
	if e.recovery = ""; ctx.Err() == nil {
		e.recovery = "The action may have run, but its answer was lost: " + e.entry.Detail + ". Check the target before trying again."
	}
}

// conclude writes c's terminal event, unless the request already has one.
func (t *txn) conclude(c *call, end *ending) {
	r, open := requests.Get(t.State, c.ask.ID)
	if !open || r.Session != c.session.asker.SessionID || r.Executor != t.g.executor() {
		return
	}
	event := end.event
	if r.State.Phase != approval.Running {
		event.Kind = approval.Refuse
	}
	_, _ = t.step(r, event, end.entry)
}

// concluded forgets c if its end is on the record, and otherwise keeps it to retry.
func (g *Gateway) concluded(c *call, end *ending, err error) error {
	if err != nil {
		g.recordLater(c, &ending{event: end.event, entry: end.entry})
	} else {
		g.forget(c)
	}
	return err
}

// recordLater leaves c's ending for reconcile. One that was refused before any
// commit was tried can have no row, and is simply dropped.
func (g *Gateway) recordLater(c *call, end *ending) {
	if c.row.Term == "" {
		g.forget(c)
		return
	}
	c.unrecorded.Store(end)
}

func (c *call) body() (io.Reader, int64) {
	switch spooled := c.spooled.Load(); {
	case spooled != nil && c.plan.action.Body.Size > 0:
		return spooled.Open(), c.plan.action.Body.Size
	case c.plan.action.Body.Streamed:
		return &streamedBody{from: c.port.Body(), hash: sha256.New()}, c.ask.Length
	case len(c.content) > 0:
		return bytes.NewReader(c.content), int64(len(c.content))
	default:
		return nil, 0
	}
}

// A streamedBody hashes what passes, for the action's last record.
type streamedBody struct {
	from io.Reader

	mu   sync.Mutex
	hash hash.Hash
	size int64
}

func (b *streamedBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hash.Write(p[:n])
	b.size += int64(n)
	return n, err
}

func (b *streamedBody) describe() action.Body {
	b.mu.Lock()
	defer b.mu.Unlock()
	return action.Body{Size: b.size, SHA256: hex.EncodeToString(b.hash.Sum(nil)), Streamed: true}
}

var copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func (g *Gateway) performHTTP(ctx context.Context, c *call, body io.Reader, length int64, end *ending) error {
	resp, err := g.http.Do(ctx, httpcall.Call{
		Credential: c.plan.held.Credential, Secret: c.plan.held.Secret, Action: c.plan.action, Body: body, Length: length,
	})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	end.entry.StatusCode, end.response = resp.StatusCode, &action.Response{StatusCode: resp.StatusCode}
	end.recovery = botauth.Explain(resp.StatusCode, resp.Header)
	running := c.running.Load()
	running.endless.Store(resp.StatusCode == http.StatusSwitchingProtocols || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"))
	running.unbounded.Store(resp.Length < 0)

	if err := c.port.Head(wire.Head{StatusCode: resp.StatusCode, Header: resp.Header, Length: resp.Length}); err != nil {
		return err
	}
	buf := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buf)
	for sent := int64(0); ; {
		if sent > 0 || resp.Length < 0 || resp.Length > promptBody {
			if err := c.port.Flush(); err != nil {
				return err
			}
		}
		n, err := resp.Body.Read(buf[:])
		if sent += int64(n); err == io.EOF || err == nil && sent == resp.Length {
			end.tail = bytes.Clone(buf[:n])
			return nil
		}
		if n > 0 {
			if err := c.port.Write(wire.DataFrame, buf[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

func (g *Gateway) performSSH(ctx context.Context, c *call, stdin io.Reader, end *ending) error {
	c.running.Load().unbounded.Store(true)
	stdout := &commandOutput{port: c.port, frame: wire.DataFrame}
	stderr := &commandOutput{port: c.port, frame: wire.StderrFrame}
	c.port.Progress(c.row.State.Result(c.ask.ID))
	code, err := g.ssh.Run(ctx, sshcall.Call{
		Credential: c.plan.held.Credential, Secret: c.plan.held.Secret,
		Command: c.plan.action.Operation, Stdin: stdin, Stdout: stdout, Stderr: stderr,
	})
	if end.entry.Stderr = stderr.kept(); c.plan.git == nil {
		end.entry.Stdout = stdout.kept()
	}
	if err == nil {
		end.entry.ExitCode, end.response = &code, &action.Response{ExitCode: &code}
	}
	return err
}

// A commandOutput passes output on as it comes, and keeps its start for the log.
type commandOutput struct {
	port  Port
	frame wire.Frame

	mu    sync.Mutex
	start []byte
}

func (o *commandOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	o.start = append(o.start, p[:min(len(p), maxLoggedOutput+1-len(o.start))]...)
	o.mu.Unlock()
	if err := o.port.Write(o.frame, p); err != nil {
		return 0, err
	}
	return len(p), o.port.Flush()
}

func (o *commandOutput) kept() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return clip(string(o.start), maxLoggedOutput)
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
