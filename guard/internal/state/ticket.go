package state

import (
	"time"

	"example.com/yett/internal/action"
)

const (
	// Approved is the status of a request that may now be sent again, once.
	Approved action.Status = "approved"
	// ByGrant marks an approval that came as a Grant. The grant alone then lets the
	// request through, so that revoking it leaves nothing behind.
	ByGrant action.Reason = "grant"

	// decisionLasts is how long an approval waits to be used, and a denial stands.
	decisionLasts = 5 * time.Minute
	// KeptFor is how long a ticket can still be read after its last result lapses.
	KeptFor = time.Hour
)

// A Ticket says where a request that was put before a person stands. It waits, is
// then decided, and once approved runs at most once.
type Ticket struct {
	ID     string `json:"id"`
	Digest string `json:"digest"` // of the exact request
	Client string `json:"client,omitempty"`
	Scope  string `json:"scope,omitempty"`

	Result  action.Result `json:"result"`
	Until   time.Time     `json:"until"` // when that result lapses
	ByGrant bool          `json:"by_grant,omitempty"`
	Revoked bool          `json:"revoked,omitempty"` // while it was running

	// Review is set if a reviewer decides, and not the user. Owner then names the
	// goroutine that holds the card open, for as long as it renews Lease.
	Review bool      `json:"review,omitempty"`
	Owner  string    `json:"owner,omitempty"`
	Lease  time.Time `json:"lease,omitzero"`
}

// State returns the ticket's result as of now.
func (t *Ticket) State() action.Result {
	r := t.Result
	switch lapsed := !time.Now().Before(t.Until); {
	case r.Status == action.Running && lapsed:
		r = action.Result{Status: action.OutcomeUnknown, ActionStarted: true, Next: action.Stop}
	case r.Status == action.Running, r.Final() && r.Status != Approved:
	case lapsed:
		r = action.Result{Status: action.Expired, Next: action.Resubmit}
	case r.ExpiresAt.IsZero():
		r.ExpiresAt = t.Until
	}
	r.RequestID = t.ID
	return r
}

// Waiting reports whether nobody has decided yet, and there is still time to.
func (t *Ticket) Waiting() bool {
	r := t.State()
	return !r.Final() && r.Status != action.Running
}

// Usable reports whether the ticket has an approval that has not been used.
func (t *Ticket) Usable() bool { return t.State().Status == Approved }

// live reports whether the ticket answers for a repeat of its request. A denial
// does for a while, so that an agent cannot pester a person.
func (t *Ticket) live() bool {
	return t.Waiting() || t.Usable() || t.Result.Reason == action.Rejected && time.Now().Before(t.Until)
}

// Set gives the ticket a new result, which lasts for a few minutes.
func (t *Ticket) Set(r action.Result) { t.Result, t.Until = r, time.Now().Add(decisionLasts) }

// Approve lets the request through once, or while its grant lasts if ByGrant is set.
func (t *Ticket) Approve() {
	t.Set(action.Result{Status: Approved, Next: action.Resubmit})
	if t.ByGrant {
		t.Result.Reason = ByGrant
	}
}

// Reject denies the request.
func (t *Ticket) Reject() {
	t.Set(action.Result{Status: action.Denied, Reason: action.Rejected, Next: action.Stop})
}

func (t *Ticket) cancel() {
	t.Set(action.Result{Status: action.Cancelled, Reason: action.ByApprover, Next: action.Resubmit})
}

// GiveBack restores the approval of a request that did not reach the app after all.
func (t *Ticket) GiveBack() {
	if t.Revoked {
		t.cancel()
	} else {
		t.Approve()
	}
}
