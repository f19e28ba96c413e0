package gateway

import (
	"fmt"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

const (
	// maxStepBack is how far the clock may go back before stated times can no
	// longer be trusted to end what they belong to.
	maxStepBack = 30 * time.Second
	// clockSteps names the counter that every ticket is sealed under.
	clockSteps = "clock_steps"
)

// A clockWatch adds up the steps back that the rows have yet to make up for. It
// is told the time of every transaction, so no row changes at a time it missed.
type clockWatch struct {
	mu sync.Mutex
	// last is the gateway's clock as it was at readAt, on the monotonic one.
	last, readAt time.Time
	// whileOpen is the part of back that has come since the last unlock.
	back, whileOpen time.Duration
}

func (c *clockWatch) read(now time.Time, open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if step := c.last.Add(time.Since(c.readAt)).Sub(now); step > maxStepBack {
		c.back, c.whileOpen = c.back+step, c.whileOpen+step
	}
	if c.last, c.readAt = now, time.Now(); !open {
		c.whileOpen = 0
	}
}

func (c *clockWatch) owed() (back, whileOpen time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.back, c.whileOpen
}

func (c *clockWatch) madeUp(back time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.back -= back
	c.whileOpen = min(c.whileOpen, c.back)
}

// makeUpForSteps sees that nothing lasts longer because the clock went back.
func (t *txn) makeUpForSteps() {
	back, whileOpen := t.g.clock.owed()
	if back == 0 {
		return
	}
	why := fmt.Sprintf("the clock went back by %s", back.Round(time.Second))
	t.note("vault.clock_stepped", t.g.executor(), why)
	t.bringEndsForward(back)
	// What belongs to a term was made after any step taken while locked.
	if whileOpen > 0 {
		t.endShortLived(why)
		if before, after := t.term, *t.term; !after.LocksAt.IsZero() {
			after.LocksAt = after.LocksAt.Add(-whileOpen)
			t.then(func() { t.g.term.CompareAndSwap(before, &after) })
		}
	}
	t.then(func() { t.g.clock.madeUp(back) })
}

// endShortLived ends the cards, grants, sign-ins and challenges.
func (t *txn) endShortLived(why string) {
	for _, r := range requests.All(t.State) {
		if r.State.Phase != approval.Running {
			t.interrupt(r, action.BySystem, why)
		}
	}
	for _, s := range sessions.All(t.State) {
		for _, g := range s.Grants {
			t.endGrant(s, g, action.BySystem, why)
		}
		s.Grants = nil
		sessions.Put(t.tx, s.SessionID, s)
	}
	steps, _ := counters.Get(t.State, clockSteps)
	counters.Put(t.tx, clockSteps, steps+1)
}

// bringEndsForward leaves what outlasts a lock with the time that it had left.
// Ending an incident instead would take its commander away when it matters most.
func (t *txn) bringEndsForward(back time.Duration) {
	bringForward(t, incidents, back, func(in *wire.Incident) *time.Time { return &in.ExpiresAt })
	bringForward(t, people, back, func(p *person) *time.Time { return &p.InviteExpires })
	bringForward(t, enrolments, back, func(e *enrolment) *time.Time { return &e.Expires })
	for _, table := range []store.Table[device]{devices, runnerKeys} {
		bringForward(t, table, back, func(d *device) *time.Time { return &d.ExpiresAt })
	}
	bringForward(t, exceptions, back, func(e *wire.Exception) *time.Time {
		if e.Ended {
			return nil
		}
		return &e.Until
	})
	for name, s := range shifts.All(t.State) {
		if s.Handover != nil || s.Offer != nil {
			s.Handover, s.Offer = s.Handover.earlier(back), s.Offer.earlier(back)
			shifts.Put(t.tx, name, s)
		}
	}
}

// bringForward moves the end of each row that has one.
func bringForward[T any](t *txn, table store.Table[T], by time.Duration, endOf func(*T) *time.Time) {
	for name, row := range table.All(t.State) {
		if end := endOf(&row); end != nil && !end.IsZero() {
			*end = end.Add(-by)
			table.Put(t.tx, name, row)
		}
	}
}

func (h *handover) earlier(by time.Duration) *handover {
	if h == nil {
		return nil
	}
	moved := *h
	moved.Until = h.Until.Add(-by)
	return &moved
}

// ticketPurpose binds a ticket to the clock as it stood. Otherwise a step back
// would lengthen a sign-in, and revive a challenge whose spending was forgotten.
func (w world) ticketPurpose(kind string) string {
	steps, _ := counters.Get(w.State, clockSteps)
	return fmt.Sprint(kind, " ", steps)
}
