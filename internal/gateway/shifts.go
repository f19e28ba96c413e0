package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	defaultHandover = 12 * time.Hour
	maxHandover     = 7 * 24 * time.Hour
)

// reconcileShifts records each change of owner, however it came about.
func (t *txn) reconcileShifts() {
	for name, s := range services.All(t.State) {
		if t.awaitsFeed(s.ActiveOwner) {
			continue // The backup decides for these seconds, but no shift has turned.
		}
		row, known := shifts.Get(t.State, name)
		a, scheduled := t.rota(name), t.holder(s.ActiveOwner, t.now).Person
		if row.Handover != nil && !t.holds(row.Handover, scheduled, t.now) || row.Offer != nil && !t.holds(row.Offer, scheduled, t.now) {
			row.Handover, row.Offer = t.ifHolds(row.Handover, scheduled), t.ifHolds(row.Offer, scheduled)
			shifts.Put(t.tx, name, row)
			t.tx.Record(audit.Entry{Event: "shift.handover_ended", Service: name})
		}
		if known && row.Owner == a.owner {
			continue
		}
		detail := "from " + cmp.Or(row.Owner, "nobody") + " to " + cmp.Or(a.owner, "nobody")
		if a.why != "" {
			detail += ". " + a.why
		}
		t.tx.Record(audit.Entry{Event: "shift.changed", Service: name, Owner: a.owner, Name: row.Owner, Detail: detail})
		t.tell([]string{a.owner}, "shift.changed", "You now answer for "+name, "Its cards come to you from now on.", t.g.cfg.URL+"/#/shifts")
		row.Owner, row.Offer = a.owner, nil
		shifts.Put(t.tx, name, row)
	}
}

func (w world) ifHolds(h *handover, scheduled string) *handover {
	if w.holds(h, scheduled, w.now) {
		return h
	}
	return nil
}

// incoming names who is next to answer for a service: by an offer, or else by
// the schedule.
func (w world) incoming(name string) string {
	s, ok := services.Get(w.State, name)
	if !ok {
		return ""
	}
	if row, _ := shifts.Get(w.State, name); row.Offer != nil {
		return row.Offer.To
	}
	until := w.duties(s, w.now)[0].Until
	if until.IsZero() {
		return ""
	}
	next := w.duties(s, until)
	return cmp.Or(next[0].Person, next[1].Person, next[2].Person)
}

// Shifts shows the caller the services that they answer for, or soon will.
func (g *Gateway) Shifts(_ context.Context, c Caller, _ wire.None) ([]wire.Shift, error) {
	w, list := g.view(), []wire.Shift{}
	for name, s := range services.All(w.State) {
		if !c.admin && !w.concerned(c.Approver, name) {
			continue
		}
		row, _ := shifts.Get(w.State, name)
		duties := w.duties(s, w.now)
		view := wire.Shift{
			Service: name, Duty: dutyView(duties[:]...), Owner: w.rota(name).owner, Incoming: w.incoming(name), Offered: row.Offer != nil,
			Sessions: w.sessionList(c, name), Cards: w.cards(c, func(r request) bool { return r.Service == name }),
		}
		if view.Incoming == view.Owner {
			view.Incoming = ""
		}
		next, _ := people.Get(w.State, view.Incoming)
		view.RouteConfirmed = next.RouteConfirmed
		list = append(list, view)
	}
	return list, nil
}

// OfferShift lets a service's owner name who takes over. Nothing changes until
// they accept, so that they can look at the live sessions first.
func (g *Gateway) OfferShift(_ context.Context, c Caller, in wire.Offer) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		s, err := t.service(in.Service)
		if err != nil {
			return err
		}
		to, err := t.approver(in.To)
		if err != nil {
			return err
		}
		until, err := t.endWithin(cmp.Or(in.Until, t.now.Add(defaultHandover)), maxHandover, "a handover ends within 7 days: for longer, change the schedule")
		switch owner := t.rota(s.Name).owner; {
		case owner != t.by.Name:
			return wire.Errorf(wire.Forbidden, "only %s, who answers for %s now, can hand it over", cmp.Or(owner, "its owner"), s.Name)
		case to.Name == owner:
			return wire.Errorf(wire.Invalid, "you already answer for %s", s.Name)
		case err != nil:
			return err
		}
		row, _ := shifts.Get(t.State, s.Name)
		row.Offer = &handover{To: to.Name, Instead: t.holder(s.ActiveOwner, t.now).Person, Until: until}
		shifts.Put(t.tx, s.Name, row)
		t.tx.Record(audit.Entry{Event: "shift.offered", Service: s.Name, Owner: t.by.Name, Approver: t.by.Name, Name: to.Name, ExpiresAt: until})
		t.tell([]string{to.Name}, "shift.offered", t.by.Name+" offers you "+s.Name, "Look at its live sessions, adopt those you back, then accept.", g.cfg.URL+"/#/shifts")
		return nil
	})
}

// AcceptShift takes a shift that was offered to the caller.
func (g *Gateway) AcceptShift(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		row, _ := shifts.Get(t.State, in.Name)
		if row.Offer == nil || row.Offer.To != t.by.Name {
			return wire.Errorf(wire.Forbidden, "%s has not been offered to you", action.Visible(clip(in.Name, 100)))
		}
		row.Handover, row.Offer = row.Offer, nil
		shifts.Put(t.tx, in.Name, row)
		t.tx.Record(audit.Entry{Event: "shift.accepted", Service: in.Name, Approver: t.by.Name, ExpiresAt: row.Handover.Until})
		return nil
	})
}

// AdoptGrant is the incoming owner's own decision to back a grant. It needs the
// confirmation that the grant needed, and does not lengthen it.
func (g *Gateway) AdoptGrant(_ context.Context, c Caller, in wire.Adoption) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		for _, s := range sessions.All(t.State) {
			if i := slices.IndexFunc(s.Grants, func(g grant) bool { return g.ID == in.GrantID }); i >= 0 {
				return t.adopt(s, i, in.Assertion)
			}
		}
		return wire.Errorf(wire.NotFound, "there is no live grant %s: it may have ended", action.Visible(clip(in.GrantID, 64)))
	})
}

func (t *txn) adopt(s session, i int, assertion *wire.Assertion) error {
	g := s.Grants[i]
	switch {
	case g.Service == service.Personal || t.incoming(g.Service) != t.by.Name:
		return wire.Errorf(wire.Forbidden, "only the incoming owner of %s can adopt its grants", g.Service)
	case g.Incident != "" || g.Exception != "":
		return wire.Errorf(wire.Conflict, "that grant ends with its incident or exception, and not with the shift")
	case g.Confirm == action.Biometric:
		return wire.Errorf(wire.Conflict, "that grant took a fingerprint, so the session must ask again after the handover")
	case g.Confirm == action.Passkey:
		if _, err := t.assert(assertion, wire.ForAdoption, g.ID); err != nil {
			return err
		}
	}
	g.AdoptedBy = t.by.Name
	s.Grants = slices.Clone(s.Grants)
	s.Grants[i] = g
	sessions.Put(t.tx, s.SessionID, s)
	adopted := s.grantEntry("shift.adopted", g, "given by "+g.Approver)
	adopted.Approver, adopted.Role, adopted.Confirm = t.by.Name, "incoming owner", g.Confirm
	t.tx.Record(adopted)
	return nil
}
