package guard

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

const (
	// reviewTimeout only outlasts the gateway's longest card.
	reviewTimeout = 11 * time.Minute
	// A card is open only while the node that raised it runs. That node renews a
	// lease on the ticket, and when the lease lapses, another raises the card again.
	leaseTime  = 10 * time.Second
	renewEvery = 2 * time.Second
)

// A Review is a request for a person to decide on. All that came from the
// caller is as it was sent: make it visible before showing it.
type Review struct {
	RequestID string `json:"request_id"` // as the caller and the records know it
	// Resumed means that it was put before a reviewer already, by a node that has stopped.
	Resumed bool   `json:"resumed,omitempty"`
	Route   string `json:"route"`
	Scope   string `json:"scope,omitempty"` // which the credential lacks
	// Consequential means that an inferred Actor is no ground for refusing.
	Consequential bool `json:"consequential,omitempty"`

	Method string      `json:"method"`
	URL    string      `json:"url"`
	Header http.Header `json:"headers,omitempty"` // those that the approval covers
	Body   []byte      `json:"body,omitempty"`    // of an MCP call, its name and arguments

	Actor      Actor      `json:"actor"`
	Credential Credential `json:"credential"`
	// Similar holds up to ten past requests to the route, one record for each, the
	// newest first, with this subject's before others'.
	Similar []Record `json:"similar,omitempty"`
}

func takeLease(t *state.Ticket) { t.Owner, t.Lease = rand.Text(), time.Now().Add(leaseTime) }

// resumeReview raises t's card again if the node that held it open has stopped.
func (g *Guard) resumeReview(ctx context.Context, subject string, t *state.Ticket) {
	orphaned := func(t *state.Ticket) bool { return t.Review && t.Waiting() && time.Now().After(t.Lease) }
	if t == nil || !orphaned(t) || g.config.Gateway.Review == nil || g.running.Err() != nil {
		return
	}
	h, err := g.loadRequest(ctx, t.ID)
	if err != nil {
		return // the next look at the ticket tries again
	}
	var owner string
	err = g.updateTicket(ctx, subject, t.ID, func(t *state.Ticket) {
		if owner = ""; orphaned(t) {
			takeLease(t)
			owner = t.Owner
		}
	})
	if err == nil && owner != "" {
		h.Review.Resumed = true
		g.startReview(ctx, h, owner)
	}
}

// startReview waits briefly for the gateway's first word, so that the caller
// learns at once of a review that cannot start.
func (g *Guard) startReview(caller context.Context, h *heldRequest, owner string) {
	heard := make(chan struct{})
	g.background.Go(func() { g.review(h, owner, sync.OnceFunc(func() { close(heard) })) })
	select {
	case <-heard:
	case <-caller.Done():
	case <-time.After(hookTimeout):
	}
}

// review passes on the gateway's status and reason alone. Its sentences and
// links are for the gateway's own users.
func (g *Guard) review(h *heldRequest, owner string, heard func()) {
	defer heard()
	ctx, cancel := context.WithTimeout(g.running, reviewTimeout)
	defer cancel()
	// update changes the ticket while it waits for this goroutine, and otherwise withdraws the card.
	update := func(change func(*state.Ticket)) {
		_ = g.updateTicket(ctx, h.subject(), h.id(), func(t *state.Ticket) { // if the store stays down, the lease lapses
			if t.Waiting() && t.Owner == owner {
				change(t)
			} else {
				cancel()
			}
		})
	}
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewEvery):
				update(func(t *state.Ticket) { t.Lease = time.Now().Add(leaseTime) })
			}
		}
	})
	final := g.askGateway(ctx, h, func(p Result) {
		if p.Status == action.AwaitingHuman || p.Status == action.PathUnavailable {
			update(func(t *state.Ticket) { t.Result = Result{Status: p.Status, Next: action.Wait, ExpiresAt: p.ExpiresAt} })
		}
		heard()
	})
	cancel()
	renewing.Wait()
	switch {
	case final.Status == action.Completed || final.Reason == action.Rejected:
		g.settleReview(h, final)
	case g.running.Err() != nil: // the guard is closing
		update(func(t *state.Ticket) { t.Lease = time.Time{} })
	default:
		update(func(t *state.Ticket) { t.Set(unanswered(final)) })
	}
}

func (g *Guard) askGateway(ctx context.Context, h *heldRequest, progress func(Result)) (final Result) {
	r := h.Review
	r.Similar = g.similar(ctx, r.Route, h.subject())
	err := recovering(func() error {
		if final = g.config.Gateway.Review(ctx, h.Service, r, progress); final.Status == "" || !final.Final() {
			return errors.New("it returned no final result")
		}
		return nil
	})
	if err != nil {
		g.config.Log.Error("guard: a review failed", "request_id", h.id(), "error", err)
		return Result{Status: action.Denied, Reason: action.GatewayUnavailable}
	}
	return final
}

// settleReview gives a ticket that still waits the reviewer's answer, and records it.
func (g *Guard) settleReview(h *heldRequest, final Result) {
	var settled *state.Ticket
	err := g.updateTicket(g.running, h.subject(), h.id(), func(t *state.Ticket) {
		if settled = nil; !t.Waiting() {
			return
		}
		if settled = t; final.Status == action.Completed {
			t.Approve()
		} else {
			t.Reject()
		}
	})
	if err == nil && settled != nil {
		r := h.answerRecord(settled)
		r.ReviewID = final.RequestID
		g.note(r, h.Service)
		g.remember(g.running, r, excerpt(h.Review.URL, h.Review.Body))
	}
}

// unanswered is the result of a review that ended without a person's answer.
func unanswered(final Result) Result {
	switch {
	case final.Status == action.OutcomeUnknown: // of the card; the app's action surely did not run
		return Result{Status: action.Cancelled, Reason: action.BySystem, Next: action.Resubmit}
	case final.Next == action.Stop:
		return Result{Status: final.Status, Reason: final.Reason, Next: action.Stop}
	}
	return Result{Status: final.Status, Reason: final.Reason, Next: action.Resubmit}
}
