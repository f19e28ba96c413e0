package guard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

// A Store keeps a guard's waiting requests, approvals, grants, used signatures and
// reviewers' history. Guards that share one act as one, and forget nothing at a
// restart. Package sqlstore has one for a file and for PostgreSQL.
//
// Keys are ASCII and under 64 bytes; values are never empty, and under 1 MiB. Both
// methods must be safe for concurrent use, and return when ctx ends.
type Store interface {
	// Get returns the latest value at key, or nil if there is none or it has expired.
	Get(ctx context.Context, key string) ([]byte, error)
	// Swap stores value until expires, if Get would now return old, and reports
	// whether it did. It is atomic across all nodes, and durable when it returns.
	Swap(ctx context.Context, key string, old, value []byte, expires time.Time) (bool, error)
}

const (
	// optionalWait bounds a write that the request can do without. After a failure,
	// such writes are skipped for optionalPause.
	optionalWait  = time.Second
	optionalPause = 5 * time.Second
	pollInterval  = 250 * time.Millisecond
)

var (
	errNoTicket     = errors.New("no such request")
	errStoreSkipped = errors.New("the store failed a moment ago")
)

// A breaker keeps a store that is down from slowing the routes that do not need it.
type breaker struct{ retryAt atomic.Int64 }

// optionally runs a write that the request can do without.
func (g *Guard) optionally(ctx context.Context, write func(context.Context) error) error {
	if time.Now().UnixNano() < g.breaker.retryAt.Load() {
		return errStoreSkipped
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), optionalWait)
	defer cancel()
	err := write(ctx)
	if err != nil {
		g.breaker.retryAt.Store(time.Now().Add(optionalPause).UnixNano())
		g.logStore(err)
	}
	return err
}

func (g *Guard) logStore(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		g.config.Log.Error("guard: the store failed", "error", err)
	}
}

// storeFailed is the answer to a request that cannot be judged without the store.
func (g *Guard) storeFailed(err error) *refusal {
	g.logStore(err)
	return unavailable(storeUnavailable)
}

// A heldRequest is what a person is asked about. It never changes; its
// state.Ticket, in the user's account, says where it stands.
type heldRequest struct {
	Review  Review `json:"review"`
	Service string `json:"service,omitempty"`
	Record  Record `json:"record"` // of its arrival; Requirement says who decides
}

func (h *heldRequest) id() string      { return h.Review.RequestID }
func (h *heldRequest) subject() string { return h.Review.Credential.Subject }

func requestKey(id string) string { return state.Key("request", id) }

func (g *Guard) saveRequest(ctx context.Context, h *heldRequest, until time.Time) error {
	return state.Update(ctx, g.store, requestKey(h.id()), func(stored *heldRequest) time.Time {
		*stored = *h
		return until.Add(state.KeptFor)
	})
}

// loadRequest returns errNoTicket for an id that is unknown, or long over.
func (g *Guard) loadRequest(ctx context.Context, id string) (*heldRequest, error) {
	if !action.ValidRequestID(id) {
		return nil, errNoTicket
	}
	h, err := state.Load[heldRequest](ctx, g.store, requestKey(id))
	if err == nil && h.id() == "" {
		err = errNoTicket
	}
	return h, err
}

func (g *Guard) loadTicket(ctx context.Context, subject, id string) (*state.Ticket, error) {
	account, err := state.LoadAccount(ctx, g.store, subject)
	if err == nil && account.Ticket(id) == nil {
		err = errNoTicket
	}
	return account.Ticket(id), err
}

// updateTicket changes a ticket, if it is still there, even if the caller has gone.
// Change may run more than once.
func (g *Guard) updateTicket(ctx context.Context, subject, id string, change func(*state.Ticket)) error {
	err := state.UpdateAccount(context.WithoutCancel(ctx), g.store, subject, func(a *state.Account) {
		if t := a.Ticket(id); t != nil {
			change(t)
		}
	})
	g.logStore(err)
	return err
}

// await returns a ticket's state once it is final, or when patience runs out.
func (g *Guard) await(ctx context.Context, subject, id string, patience time.Duration) (Result, error) {
	for deadline := time.Now().Add(patience); ; {
		t, err := g.loadTicket(ctx, subject, id)
		if err != nil {
			return Result{}, err
		}
		g.resumeReview(ctx, subject, t)
		if result := t.State(); result.Final() || !time.Now().Before(deadline) {
			return result, nil
		}
		select {
		case <-time.After(min(pollInterval, time.Until(deadline))):
		case <-ctx.Done():
			return Result{}, ctx.Err()
		}
	}
}
