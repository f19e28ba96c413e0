package gateway

import (
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/approval"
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

// A clockWatch adds up the steps back that the rows have yet to make up for.
type clockWatch struct {
	// last is the gateway's clock as it was at readAt, on the monotonic one.
	last, readAt           time.Time
	whileOpen, whileLocked time.Duration
}

func (c *clockWatch) read(now time.Time) {
	if back := c.last.Add(time.Since(c.readAt)).Sub(now); back > maxStepBack {
		c.whileOpen += back
	}
	c.last, c.readAt = now, time.Now()
}

// makeUpForSteps sees that nothing lasts longer because the clock went back.
func (t *txn) makeUpForSteps(c *clockWatch) {
	back := c.whileOpen + c.whileLocked
	if back == 0 {
		return
	}
	why := fmt.Sprintf("the clock went back by %s", back.Round(time.Second))
	t.note("vault.clock_stepped", t.g.executor(), why)
	t.bringEndsForward(back)
	// What belongs to a term was made after any step taken while locked.
	if c.whileOpen > 0 {
		t.endShortLived(why)
		if before, after := t.term, *t.term; !after.LocksAt.IsZero() {
			after.LocksAt = after.LocksAt.Add(-c.whileOpen)
			t.then(func() { t.g.term.CompareAndSwap(before, &after) })
		}
	}
	t.then(func() { c.whileOpen, c.whileLocked = 0, 0 })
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
