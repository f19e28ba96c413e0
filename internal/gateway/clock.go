package gateway

import (
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/approval"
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
	moved := func(end *time.Time) bool {
		if end.IsZero() {
			return false
		}
		*end = end.Add(-back)
		return true
	}
	for name, in := range incidents.All(t.State) {
		if moved(&in.ExpiresAt) {
			incidents.Put(t.tx, name, in)
		}
	}
	for id, e := range exceptions.All(t.State) {
		if !e.Ended && moved(&e.Until) {
			exceptions.Put(t.tx, id, e)
		}
	}
	for name, s := range shifts.All(t.State) {
		if s.Handover != nil || s.Offer != nil {
			s.Handover, s.Offer = s.Handover.earlier(back), s.Offer.earlier(back)
			shifts.Put(t.tx, name, s)
		}
	}
	for name, p := range people.All(t.State) {
		if moved(&p.InviteExpires) {
			people.Put(t.tx, name, p)
		}
	}
	for key, e := range enrolments.All(t.State) {
		if moved(&e.Expires) {
			enrolments.Put(t.tx, key, e)
		}
	}
	for key, d := range devices.All(t.State) {
		if moved(&d.ExpiresAt) {
			devices.Put(t.tx, key, d)
		}
	}
	for key, token := range runnerKeys.All(t.State) {
		if moved(&token.ExpiresAt) {
			runnerKeys.Put(t.tx, key, token)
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
