package admin

import (
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// correctForClockSteps sees that nothing lasts longer because the clock went back.
func (adm *Admin) correctForClockSteps(t *state.Txn) {
	back, whileOpen := t.Node.Clock.Owed()
	if back == 0 {
		return
	}
	why := fmt.Sprintf("the clock went back by %s", back.Round(time.Second))
	t.Note("vault.clock_stepped", t.Node.Executor(), why)
	bringEndsForward(t, back)
	// What belongs to an unlock period was made after any step taken while locked.
	if whileOpen > 0 {
		adm.endShortLived(t, why)
		if before, after := t.Period, *t.Period; !after.LocksAt.IsZero() {
			after.LocksAt = after.LocksAt.Add(-whileOpen)
			t.AfterCommit(func() { t.Node.Period.CompareAndSwap(before, &after) })
		}
	}
	t.AfterCommit(func() { t.Node.Clock.MadeUp(back) })
}

// endShortLived ends the cards, grants, sign-ins and challenges.
func (adm *Admin) endShortLived(t *state.Txn, why string) {
	for _, r := range state.Requests.All(t.State) {
		if r.State.Phase != approval.Running {
			t.Interrupt(r, action.BySystem, why)
		}
	}
	for _, s := range state.Sessions.All(t.State) {
		for _, grant := range s.Grants {
			adm.gateway.EndGrant(t, s, grant, action.BySystem, why)
		}
		s.Grants = nil
		state.Sessions.Put(t.Tx, s.SessionID, s)
	}
	steps, _ := state.Counters.Get(t.State, state.ClockSteps)
	state.Counters.Put(t.Tx, state.ClockSteps, steps+1)
}

// bringEndsForward leaves what outlasts a lock with the time that it had left.
// Ending an incident instead would take its commander away when it matters most.
func bringEndsForward(t *state.Txn, back time.Duration) {
	bringForward(t, state.Incidents, back, func(in *wire.Incident) *time.Time { return &in.ExpiresAt })
	bringForward(t, state.People, back, func(p *state.Person) *time.Time { return &p.InviteExpires })
	bringForward(t, state.Enrolments, back, func(e *state.Enrolment) *time.Time { return &e.Expires })
	for _, table := range []store.Table[state.Device]{state.Devices, state.RunnerTokens} {
		bringForward(t, table, back, func(d *state.Device) *time.Time { return &d.ExpiresAt })
	}
	bringForward(t, state.Exceptions, back, func(e *wire.Exception) *time.Time {
		if e.Ended {
			return nil
		}
		return &e.Until
	})
	for name, s := range state.Shifts.All(t.State) {
		if s.Handover != nil || s.Offer != nil {
			s.Handover, s.Offer = earlier(s.Handover, back), earlier(s.Offer, back)
			state.Shifts.Put(t.Tx, name, s)
		}
	}
}

// bringForward moves the end of each row that has one.
func bringForward[T any](t *state.Txn, table store.Table[T], by time.Duration, endOf func(*T) *time.Time) {
	for name, row := range table.All(t.State) {
		if end := endOf(&row); end != nil && !end.IsZero() {
			*end = end.Add(-by)
			table.Put(t.Tx, name, row)
		}
	}
}

func earlier(h *state.Handover, by time.Duration) *state.Handover {
	if h == nil {
		return nil
	}
	moved := *h
	moved.Until = h.Until.Add(-by)
	return &moved
}
