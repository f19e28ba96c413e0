// Package approval is a request's state machine. It is pure: Step takes a state
// and an event, and gives the next state and the record that must commit with it.
package approval

import (
	"errors"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
)

// Phase is how far a request has come. It only moves forwards.
type Phase string

// The phases. A request that a grant covers begins as Approved.
const (
	Pending  Phase = "pending"
	Approved Phase = "approved"
	Running  Phase = "running"
	Ended    Phase = "ended"
)

// State is all that the machine knows of a request.
type State struct {
	Phase   Phase          `json:"phase"`
	Confirm action.Confirm `json:"confirm,omitempty"`
	Expires time.Time      `json:"expires,omitzero"`
	// Stops: the request ends, rather than waits, when approval is interrupted.
	Stops bool `json:"stops,omitempty"`
	// NeedsSecond: the next approval is the first of two, and leaves the request pending.
	NeedsSecond bool `json:"needs_second,omitempty"`
	// NoPath: no permitted way to confirm works now. Retry: a scan was rejected.
	NoPath bool `json:"no_path,omitempty"`
	Retry  bool `json:"retry,omitempty"`

	// End is what the agent is told once the request has Ended.
	End End `json:"-"`
}

// An End is a final status, with what the agent should do about it.
type End struct {
	Status action.Status
	Reason action.Reason
	Next   action.Next
}

// Kind is what happened.
type Kind int

// The kinds of event.
const (
	// Approve carries the Confirm that was given.
	Approve Kind = iota + 1
	// Refuse carries the End to give: a person's denial, or the ladder's.
	Refuse
	Expire
	// Interrupt carries a Reason. It cancels a request that has not started,
	// and leaves the outcome of one that has unknown.
	Interrupt
	ScanMissed
	PathLost
	PathBack
	Lockout
	Start
	Finish
	// Fail: the action provably did not reach its target.
	Fail
)

// An Event happens to a request at a time.
type Event struct {
	Kind    Kind
	At      time.Time
	Confirm action.Confirm
	Reason  action.Reason
	End     End
}

// Why an event was not allowed. The state is then unchanged.
var (
	ErrPhase   = errors.New("the request is no longer open to that")
	ErrExpired = errors.New("the card has expired")
	ErrWeak    = errors.New("the card needs another confirmation")
)

// Step applies e to s. The audit event is empty when there is nothing to record.
func Step(s State, e Event) (State, audit.Event, error) {
	switch s.Phase {
	case Pending:
		return pending(s, e)
	case Approved:
		if e.Kind != Start {
			return unstarted(s, e)
		}
		if s.Overdue(e.At) {
			return s, "", ErrExpired
		}
		return State{Phase: Running}, audit.ActionStarted, nil
	case Running:
		return running(s, e)
	default:
		return s, "", ErrPhase
	}
}

// Overdue reports whether a request that has not started is past its expiry.
func (s State) Overdue(now time.Time) bool {
	return s.Phase != Running && !s.Expires.IsZero() && !now.Before(s.Expires)
}

func pending(s State, e Event) (State, audit.Event, error) {
	noPath := End{action.PathUnavailable, "", action.Resubmit}
	switch e.Kind {
	case Approve:
		if s.Overdue(e.At) {
			return s, "", ErrExpired
		}
		if !s.Confirm.Accepts(e.Confirm) {
			return s, "", ErrWeak
		}
		if !s.NeedsSecond {
			s.Phase = Approved
		}
		s.NeedsSecond, s.NoPath, s.Retry = false, false, false
		return s, audit.ApprovalGranted, nil
	case ScanMissed:
		s.Retry, s.NoPath = true, false
		return s, audit.BiometricFailed, nil
	case PathLost:
		if s.Confirm == action.Click {
			return s, "", nil
		}
		if s.Stops {
			return end(audit.RequestCancelled, noPath)
		}
		s.NoPath, s.Retry = true, false
		return s, "", nil
	case PathBack:
		s.NoPath = false
		return s, "", nil
	case Lockout:
		if s.Confirm == action.Biometric {
			return end(audit.RequestCancelled, noPath)
		}
		s.Retry = false
		return s, "", nil
	default:
		return unstarted(s, e)
	}
}

func unstarted(s State, e Event) (State, audit.Event, error) {
	switch {
	case e.Kind == Refuse:
		return end(audit.RequestDenied, e.End)
	case e.Kind == Expire && s.Overdue(e.At):
		return end(audit.RequestExpired, End{action.Expired, "", action.Resubmit})
	case e.Kind == Interrupt && (e.Reason == action.ByAgent || e.Reason == action.ByApprover):
		return end(audit.RequestCancelled, End{action.Cancelled, e.Reason, action.Stop})
	case e.Kind == Interrupt:
		return end(audit.RequestCancelled, End{action.Cancelled, e.Reason, action.Resubmit})
	default:
		return s, "", ErrPhase
	}
}

func running(s State, e Event) (State, audit.Event, error) {
	switch e.Kind {
	case Finish:
		return end(audit.ActionFinished, End{Status: action.Completed})
	case Fail:
		return end(audit.ActionFailed, End{action.Failed, e.Reason, action.Resubmit})
	case Interrupt:
		return end(audit.ActionUnknown, End{action.OutcomeUnknown, e.Reason, action.Stop})
	default:
		return s, "", ErrPhase
	}
}

func end(event audit.Event, e End) (State, audit.Event, error) {
	return State{Phase: Ended, End: e}, event, nil
}

// Result is what an agent is told of a request in state s.
func (s State) Result(id string) action.Result {
	r := action.Result{RequestID: id, Next: action.Wait, RetryAfterMS: 1000}
	switch {
	case s.Phase == Ended:
		started := s.End.Status == action.Completed || s.End.Status == action.Failed || s.End.Status == action.OutcomeUnknown
		return action.Result{RequestID: id, Status: s.End.Status, Reason: s.End.Reason, Next: s.End.Next, ActionStarted: started}
	case s.Phase != Pending:
		r.Status, r.ActionStarted = action.Running, s.Phase == Running
	case s.NoPath:
		r.Status, r.ExpiresAt = action.PathUnavailable, s.Expires
	default:
		r.Status, r.ExpiresAt = action.AwaitingHuman, s.Expires
		if s.Retry {
			r.Reason = action.BiometricRetry
		}
	}
	return r
}
