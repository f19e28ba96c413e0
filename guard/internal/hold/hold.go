// Package hold keeps, in bounded memory, the requests that wait for a person
// and the grants that users have given.
package hold

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/action"
)

// Approved is the status of a request that may now be sent again, once.
const Approved action.Status = "approved"

// ByGrant marks an approval that came as a Grant. The grant alone then lets the
// request through, so that revoking it leaves nothing behind.
const ByGrant action.Reason = "grant"

const (
	maxTickets    = 1024
	maxPerSubject = 10
	redeemable    = 5 * time.Minute // an approval waits this long to be used; a refusal stands as long
)

// ErrFull refuses a new ticket while too many are live.
var ErrFull = errors.New("too many requests are waiting for a person")

// A Ticket is one held request. Its exported fields never change.
type Ticket[T any] struct {
	ID      string
	Secret  string // names it to the user; the agent never learns it
	Subject string
	Request T

	digest  [32]byte
	result  action.Result // Next is Wait until it is decided
	until   time.Time     // when that result lapses
	decided chan struct{}
}

// Tickets is a set of held requests. The zero value is empty.
type Tickets[T any] struct {
	mu  sync.Mutex
	all []*Ticket[T] // the oldest first
}

// state is called with the lock held.
func (t *Ticket[T]) state() action.Result {
	r := t.result
	if !r.Final() || r.Status == Approved {
		if r.ExpiresAt.IsZero() {
			r.ExpiresAt = t.until
		}
		if !time.Now().Before(t.until) {
			r = action.Result{Status: action.Expired, Next: action.Resubmit}
		}
	}
	r.RequestID = t.ID
	return r
}

// live reports whether the ticket answers for a repeat of its request. A
// refusal does for a while, so that an agent cannot pester a person.
func (t *Ticket[T]) live() bool {
	r := t.result
	return time.Now().Before(t.until) && (!r.Final() || r.Status == Approved && r.Reason != ByGrant || r.Reason == action.Rejected)
}

// Present joins the live ticket for digest, or else opens one. If that ticket
// is approved, the approval is spent: this caller alone sees Approved.
func (s *Tickets[T]) Present(digest [32]byte, subject string, request T, lifetime time.Duration) (t *Ticket[T], r action.Result, opened bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := 0
	for _, t := range s.all {
		if t.Subject != subject || !t.live() {
			continue
		}
		if t.digest == digest {
			r = t.result
			if r.Status == Approved {
				t.result = action.Result{Status: action.Completed, ActionStarted: true}
				return t, r, false, nil
			}
			return t, t.state(), false, nil
		}
		open++
	}
	if open >= maxPerSubject || !s.makeRoom() {
		return nil, r, false, ErrFull
	}
	t = &Ticket[T]{
		ID: action.NewRequestID(), Secret: rand.Text(), Subject: subject, Request: request, digest: digest,
		result: action.Result{Status: action.AwaitingHuman, Next: action.Wait},
		until:  time.Now().Add(lifetime), decided: make(chan struct{}),
	}
	s.all = append(s.all, t)
	return t, t.state(), true, nil
}

// Any reports whether the user has a live ticket.
func (s *Tickets[T]) Any(subject string) bool {
	return s.Find(func(t *Ticket[T]) bool { return t.Subject == subject && t.live() }) != nil
}

// Redeem returns the live ticket for digest, if it has been decided, with that
// decision. An approval is spent.
func (s *Tickets[T]) Redeem(digest [32]byte, subject string) (*Ticket[T], action.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.all {
		if r := t.state(); t.Subject == subject && t.digest == digest && t.live() && r.Final() {
			if r.Status == Approved {
				t.result = action.Result{Status: action.Completed, ActionStarted: true}
			}
			return t, r
		}
	}
	return nil, action.Result{}
}

// Withdraw cancels the user's unspent approvals of the requests that are unwanted.
func (s *Tickets[T]) Withdraw(subject string, unwanted func(T) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.all {
		if t.Subject == subject && t.result.Status == Approved && unwanted(t.Request) {
			t.result = action.Result{Status: action.Cancelled, Next: action.Resubmit}
		}
	}
}

func (s *Tickets[T]) makeRoom() bool {
	s.all = slices.DeleteFunc(s.all, func(t *Ticket[T]) bool { return time.Since(t.until) > time.Hour })
	if len(s.all) == maxTickets {
		if i := slices.IndexFunc(s.all, func(t *Ticket[T]) bool { return !t.live() }); i >= 0 {
			s.all = slices.Delete(s.all, i, i+1)
		}
	}
	return len(s.all) < maxTickets
}

// Unspend gives back the approval of a request that was not passed on after all.
func (s *Tickets[T]) Unspend(t *Ticket[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.result = action.Result{Status: Approved, Next: action.Resubmit}
}

// Update sets the result of a ticket that still waits, and reports whether it
// did. So the first final result stands, and none comes after expiry. It calls
// result only in that case, and before any waiter wakes.
func (s *Tickets[T]) Update(t *Ticket[T], result func() action.Result) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.state().Final() {
		return false
	}
	if t.result = result(); t.result.Final() {
		t.until = time.Now().Add(redeemable)
		close(t.decided)
	}
	return true
}

// Find returns the first ticket that is wanted, or nil.
func (s *Tickets[T]) Find(wanted func(*Ticket[T]) bool) *Ticket[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.all, wanted); i >= 0 {
		return s.all[i]
	}
	return nil
}

// State returns where the ticket stands.
func (s *Tickets[T]) State(t *Ticket[T]) action.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.state()
}

// Wait returns the ticket's state once it is final, or when patience runs out.
func (s *Tickets[T]) Wait(ctx context.Context, t *Ticket[T], patience time.Duration) action.Result {
	s.mu.Lock()
	waiting, left := !t.state().Final(), time.Until(t.until)
	s.mu.Unlock()
	if waiting {
		select {
		case <-t.decided:
		case <-ctx.Done():
		case <-time.After(min(patience, left)):
		}
	}
	return s.State(t)
}
