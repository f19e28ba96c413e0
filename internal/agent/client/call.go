package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/segmentio/encoding/json"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

// A Call is one action, and where its answer goes. The functions and writers
// may be nil; they run on the goroutine that called Do.
type Call struct {
	// Ask needs its Action. ID is minted if empty. Length is set for Body alone.
	wire.Ask
	// Content is the whole body. Body is one to stream: it is read only when
	// the gateway asks, and a Read may still be under way when Do returns.
	Content []byte
	Body    io.Reader

	// Timeout, if set, cancels an SSH command that long after it started.
	Timeout time.Duration

	// Progress hears of each change while a card is open, and of the start of
	// an action that had one.
	Progress func(action.Result)
	Head     func(wire.Head) error
	// Out takes an HTTP body or standard output. An error cancels the call.
	Out, Stderr io.Writer
	// Flush is called when more output is to come, but has not yet arrived.
	Flush func()
}

// Do makes the call and returns its final result. Whatever goes wrong, the
// result is truthful about whether the action may have run. Its Response has
// the status or exit code; the rest went to the Call's writers.
//
// Cancelling ctx cancels the request, and Do returns what became of it.
func (s *Session) Do(ctx context.Context, call Call) action.Result {
	x := &exchange{Call: call}
	if x.ID == "" {
		x.ID = action.NewRequestID()
	}
	switch {
	case len(x.Content) > wire.MaxInline:
		x.Body, x.Length = bytes.NewReader(x.Content), int64(len(x.Content))
	case x.Body == nil:
		x.Inline, x.Length = len(x.Content) > 0, int64(len(x.Content))
	}
	ask := x.Payload()
	if len(ask) > wire.MaxInline {
		return x.refused(action.InvalidRequest, action.Stop, "The target, headers and purpose are over the limit of 1 MiB.")
	}
	if !x.Action.IsText() {
		return x.refused(action.InvalidRequest, action.Stop, "The target, command and headers must be UTF-8 text.")
	}
	if x.Timeout > 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		x.startClock = sync.OnceFunc(func() {
			timer := time.AfterFunc(x.Timeout, func() { cancel(errTimedOut) })
			context.AfterFunc(ctx, func() { timer.Stop() })
		})
	}

	// A stream may have died in the pool, or the answer may be lost. The same
	// id makes it safe to ask again on a new one.
	var err error
	for dials := 0; dials < 2 && ctx.Err() == nil; {
		stream := s.pooled()
		if stream == nil || x.sent {
			if stream != nil {
				_ = stream.Close()
			}
			dials++
			if stream, err = s.dial(ctx); err != nil {
				break
			}
		}
		var result action.Result
		again := x.sent
		if result, err = x.run(ctx, stream.Stream, ask); err == nil {
			if x.reusable {
				s.release(stream)
			} else {
				_ = stream.Close()
			}
			if again && result.Reason == action.AuditUnavailable {
				break // Without its store, the gateway cannot know what became of the first ask.
			}
			if result.Status == action.OutcomeUnknown && errors.Is(context.Cause(ctx), errTimedOut) {
				result.Recovery = fmt.Sprintf("It was told to stop at its time-out of %s. It may have run in part, or still be running. Check the target before trying again.", x.Timeout)
			}
			return result
		}
		_ = stream.Close()
		if errors.Is(err, errDeclined) {
			x.sent = again
		} else if x.answered {
			break
		}
	}
	return x.lost(ctx, err)
}

var (
	errTimedOut = errors.New("timed out")
	errDeclined = errors.New("no node was ready to take the call")
)

// An exchange is a Call under way.
type exchange struct {
	Call
	// sent: the gateway may have the Ask. answered: it certainly has. started:
	// the action is known to have started.
	sent, answered, started bool
	reusable                bool
	startClock              func()
}

func (x *exchange) refused(reason action.Reason, next action.Next, recovery string) action.Result {
	return action.Result{Status: action.Denied, RequestID: x.ID, Reason: reason, Next: next, Recovery: recovery}
}

// lost is the result of a call that the gateway did not finish.
func (x *exchange) lost(ctx context.Context, err error) action.Result {
	switch {
	case x.sent:
		return action.Result{
			Status: action.OutcomeUnknown, RequestID: x.ID, ActionStarted: x.started, Next: action.Stop,
			Recovery: "The gateway was lost before it gave a result, so the action may have run. Check the target, or `yett audit log --request " + x.ID + "`, before trying again.",
		}
	case ctx.Err() != nil:
		return action.Result{Status: action.Cancelled, RequestID: x.ID, Reason: action.ByAgent, Next: action.Stop}
	case wire.Is(err, wire.Unauthenticated):
		return x.refused(action.SessionRevoked, action.Stop, fmt.Sprintf("Nothing was sent. Tell the user that %v.", err))
	case errors.Is(err, ErrNoGateway):
		return x.refused(action.GatewayUnavailable, action.Resubmit, "Yett's gateway is not running, and nothing was sent. Ask the user to start it, with `yett setup` or `yett serve`, then try again.")
	default:
		return x.refused(action.GatewayUnavailable, action.Resubmit, fmt.Sprintf("Yett's gateway could not be used, and nothing was sent: %v.", err))
	}
}

// run asks on one stream and reads to the final result.
func (x *exchange) run(ctx context.Context, stream *wire.Stream, ask []byte) (action.Result, error) {
	_ = stream.Write(wire.AskFrame, ask) // Flush reports the error.
	if x.Inline {
		_ = stream.Write(wire.DataFrame, x.Content)
	}
	if err := stream.Flush(); err != nil {
		return action.Result{}, err
	}
	x.sent = true

	cancel := func() {
		time.AfterFunc(patience, func() { _ = stream.Close() })
		_ = stream.Send(wire.CancelFrame, nil)
	}
	stop := context.AfterFunc(ctx, cancel)
	defer stop()
	var sending atomic.Bool
	var broken bool
	for {
		if x.Flush != nil && x.started && stream.Idle() {
			x.Flush()
		}
		frame, payload, err := stream.Read()
		if err != nil {
			return action.Result{}, err
		}
		if frame == wire.WelcomeFrame && !x.answered {
			return action.Result{}, errDeclined
		}
		x.answered = true
		switch {
		case frame == wire.DoneFrame:
			var result action.Result
			x.reusable = stop() && !broken && !sending.Load()
			return result, json.Unmarshal(payload, &result)
		case frame == wire.ContinueFrame:
			sending.Store(true)
			go func() { sending.Store(!sendBody(stream, x.Body)) }()
		case !broken && x.receive(frame, payload) != nil:
			broken = true
			go cancel()
		}
	}
}

func (x *exchange) receive(frame wire.Frame, payload []byte) error {
	switch frame {
	case wire.ProgressFrame:
		var result action.Result
		if err := json.Unmarshal(payload, &result); err != nil {
			return err
		}
		if x.started = x.started || result.ActionStarted; x.started && x.startClock != nil {
			x.startClock()
		}
		if x.Progress != nil {
			x.Progress(result)
		}
		return nil
	case wire.HeadFrame:
		x.started = true
		head, err := wire.ParseHead(payload)
		if err != nil || x.Head == nil {
			return err
		}
		return x.Head(head)
	case wire.DataFrame:
		return x.write(x.Out, payload)
	case wire.StderrFrame:
		return x.write(x.Stderr, payload)
	default:
		return fmt.Errorf("unexpected frame %q", frame)
	}
}

func (x *exchange) write(w io.Writer, payload []byte) error {
	x.started = true
	if w == nil {
		return nil
	}
	_, err := w.Write(payload)
	return err
}

// sendBody reports whether all of body was sent. A body that cannot be read
// cancels the call, so that the target never takes a part for the whole.
func sendBody(stream *wire.Stream, body io.Reader) bool {
	const small, large = 16 << 10, 256 << 10
	for buf := make([]byte, small); ; {
		n, err := body.Read(buf)
		if n > 0 && stream.Send(wire.DataFrame, buf[:n]) != nil {
			return false
		}
		if n == len(buf) && n < large {
			buf = make([]byte, large)
		}
		if err == io.EOF {
			return stream.Send(wire.EndFrame, nil) == nil
		} else if err != nil {
			_ = stream.Send(wire.CancelFrame, nil)
			return false
		}
	}
}
