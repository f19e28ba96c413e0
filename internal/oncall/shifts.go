package oncall

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	defaultHandover = 12 * time.Hour
	maxHandover     = 7 * 24 * time.Hour
)

// ReconcileShifts records each change of owner, however it came about.
func ReconcileShifts(t *state.Txn) {
	for name, s := range state.Services.All(t.State) {
		if awaitsFeed(t.Snapshot, s.ActiveOwner) {
			continue // The backup decides for these seconds, but no shift has turned.
		}
		row, known := state.Shifts.Get(t.State, name)
		a, scheduled := Rota(t.Snapshot, name), t.Holder(s.ActiveOwner, t.Now).Person
		if row.Handover != nil && !handoverHolds(t.Snapshot, row.Handover, scheduled, t.Now) || row.Offer != nil && !handoverHolds(t.Snapshot, row.Offer, scheduled, t.Now) {
			row.Handover, row.Offer = ifHolds(t.Snapshot, row.Handover, scheduled), ifHolds(t.Snapshot, row.Offer, scheduled)
			state.Shifts.Put(t.Tx, name, row)
			t.Tx.Record(audit.Entry{Event: "shift.handover_ended", Service: name})
		}
		if known && row.Owner == a.Owner {
			continue
		}
		detail := "from " + cmp.Or(row.Owner, "nobody") + " to " + cmp.Or(a.Owner, "nobody")
		if a.Why != "" {
			detail += ". " + a.Why
		}
		t.Tx.Record(audit.Entry{Event: "shift.changed", Service: name, Owner: a.Owner, Name: row.Owner, Detail: detail})
		t.Tell([]string{a.Owner}, "shift.changed", "You now answer for "+name, "Its cards come to you from now on.", t.Node.Config.URL+"/#/shifts")
		row.Owner, row.Offer = a.Owner, nil
		state.Shifts.Put(t.Tx, name, row)
	}
}

func ifHolds(snap state.Snapshot, h *state.Handover, scheduled string) *state.Handover {
	if handoverHolds(snap, h, scheduled, snap.Now) {
		return h
	}
	return nil
}

// IncomingOwners names who may be next to answer for a service: whoever has been
// offered it, and then the schedule's next.
func IncomingOwners(snap state.Snapshot, name string) (names []string) {
	s, ok := state.Services.Get(snap.State, name)
	if !ok {
		return nil
	}
	if row, _ := state.Shifts.Get(snap.State, name); row.Offer != nil {
		names = append(names, row.Offer.To)
	}
	if until := DutiesOf(snap, s, snap.Now)[0].Until; !until.IsZero() {
		next := DutiesOf(snap, s, until)
		names = append(names, cmp.Or(next[0].Person, next[1].Person, next[2].Person))
	}
	owner := Rota(snap, name).Owner
	return slices.DeleteFunc(slices.Compact(names), func(who string) bool { return who == "" || who == owner })
}

// OfferShift lets a service's owner name who takes over. Nothing changes until
// they accept, so that they can look at the live sessions first.
func (ro *Roster) OfferShift(_ context.Context, c state.Caller, in wire.Offer) (wire.None, error) {
	return wire.None{}, ro.Change(c, func(t *state.Txn) error {
		s, err := t.FindService(in.Service)
		if err != nil {
			return err
		}
		to, err := t.FindApprover(in.To)
		if err != nil {
			return err
		}
		until, err := endWithin(t.Snapshot, cmp.Or(in.Until, t.Now.Add(defaultHandover)), maxHandover, "a handover ends within 7 days: for longer, change the schedule")
		switch owner := Rota(t.Snapshot, s.Name).Owner; {
		case owner != t.By.Name:
			return wire.Errorf(wire.Forbidden, "only %s, who answers for %s now, can hand it over", cmp.Or(owner, "its owner"), s.Name)
		case to.Name == owner:
			return wire.Errorf(wire.Invalid, "you already answer for %s", s.Name)
		case err != nil:
			return err
		}
		if row, _ := state.Shifts.Get(t.State, s.Name); row.Offer != nil && row.Offer.To != to.Name {
			endOffer(t, s.Name)
		}
		row, _ := state.Shifts.Get(t.State, s.Name)
		row.Offer = &state.Handover{To: to.Name, Instead: t.Holder(s.ActiveOwner, t.Now).Person, Until: until}
		state.Shifts.Put(t.Tx, s.Name, row)
		t.Tx.Record(audit.Entry{Event: "shift.offered", Service: s.Name, Owner: t.By.Name, Approver: t.By.Name, Name: to.Name, ExpiresAt: until})
		t.Tell([]string{to.Name}, "shift.offered", t.By.Name+" offers you "+s.Name, "Look at its live sessions, adopt those you back, then accept.", ro.Config.URL+"/#/shifts")
		return nil
	})
}

// AcceptShift takes a shift that was offered to the caller.
func (ro *Roster) AcceptShift(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, ro.Change(c, func(t *state.Txn) error {
		row, _ := state.Shifts.Get(t.State, in.Name)
		if row.Offer == nil || row.Offer.To != t.By.Name {
			return wire.Errorf(wire.Forbidden, "%s has not been offered to you", action.Visible(action.Clip(in.Name, 100)))
		}
		row.Handover, row.Offer = row.Offer, nil
		state.Shifts.Put(t.Tx, in.Name, row)
		t.Tx.Record(audit.Entry{Event: "shift.accepted", Service: in.Name, Approver: t.By.Name, ExpiresAt: row.Handover.Until})
		return nil
	})
}

// EndOffer lets the owner withdraw an offer, or the person who got it decline.
func (ro *Roster) EndOffer(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, ro.Change(c, func(t *state.Txn) error {
		s, err := t.FindService(in.Name)
		if err != nil {
			return err
		}
		switch row, _ := state.Shifts.Get(t.State, s.Name); {
		case row.Offer == nil:
			return wire.Errorf(wire.NotFound, "no offer of %s is open", s.Name)
		case t.By.Name != row.Owner && t.By.Name != row.Offer.To:
			return wire.Errorf(wire.Forbidden, "only %s can withdraw that offer, and only %s can decline it", row.Owner, row.Offer.To)
		}
		endOffer(t, s.Name)
		return nil
	})
}

// endOffer drops a service's open offer, and tells the other party. What its recipient
// adopted is no longer adopted, unless they are next on the schedule too.
func endOffer(t *state.Txn, name string) {
	row, _ := state.Shifts.Get(t.State, name)
	to, ended, other := row.Offer.To, "withdrawn", row.Offer.To
	if t.By.Name == to {
		ended, other = "declined", row.Owner
	}
	row.Offer = nil
	state.Shifts.Put(t.Tx, name, row)
	event := "shift.offer_" + ended
	t.Tx.Record(audit.Entry{Event: audit.Event(event), Service: name, Owner: row.Owner, Approver: t.By.Name, Name: to})
	t.Tell([]string{other}, event, t.By.Name+" has "+ended+" the offer of "+name, row.Owner+" still answers for it.", t.Node.Config.URL+"/#/shifts")
	if slices.Contains(IncomingOwners(t.Snapshot, name), to) {
		return
	}
	for _, s := range state.Sessions.All(t.State) {
		for i, g := range s.Grants {
			if g.Service == name && slices.Contains(g.Adopters, to) {
				s.Grants = slices.Clone(s.Grants)
				s.Grants[i] = g.WithoutAdopter(to)
				state.Sessions.Put(t.Tx, s.SessionID, s)
			}
		}
	}
}
