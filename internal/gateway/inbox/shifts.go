package inbox

import (
	"context"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// Shifts shows the caller the services that they answer for, or soon will.
func (box *Inbox) Shifts(_ context.Context, c state.Caller, _ wire.None) ([]wire.Shift, error) {
	snap, list := box.View(), []wire.Shift{}
	for name, s := range state.Services.All(snap.State) {
		if !c.ReadsAll() && !oncall.Concerned(snap, c.Approver, name) {
			continue
		}
		list = append(list, box.shiftView(snap, c, s))
	}
	return list, nil
}

func (box *Inbox) shiftView(snap state.Snapshot, c state.Caller, s *service.Service) wire.Shift {
	row, _ := state.Shifts.Get(snap.State, s.Name)
	duties := oncall.DutiesOf(snap, s, snap.Now)
	view := wire.Shift{
		Service: s.Name, Duty: oncall.DutyView(duties[:]...), Owner: oncall.Rota(snap, s.Name).Owner,
		Sessions: box.sessionList(snap, c, s.Name), Cards: box.cardViews(snap, c, func(r state.Request) bool { return r.Service == s.Name }),
	}
	for _, name := range oncall.IncomingOwners(snap, s.Name) {
		p, _ := state.People.Get(snap.State, name)
		next := wire.IncomingOwner{Name: name, Offered: row.Offer != nil && row.Offer.To == name, RouteProblem: p.RouteProblem}
		if p.RouteProblem == "" {
			next.RouteConfirmed = p.RouteConfirmed
		}
		view.Next = append(view.Next, next)
	}
	if len(view.Next) > 0 {
		view.Incoming, view.Offered = view.Next[0].Name, view.Next[0].Offered
	}
	for _, session := range state.Sessions.All(snap.State) {
		for _, g := range session.Grants {
			if g.Service != s.Name || !endsWithShift(g) {
				continue
			}
			view.ShiftGrants = append(view.ShiftGrants, g.ID)
			if mayAdopt(snap, c.Approver, g) == nil && !slices.Contains(g.Adopters, c.Approver) {
				view.CanAdopt = append(view.CanAdopt, g.ID)
			}
		}
	}
	return view
}

func endsWithShift(g state.Grant) bool { return g.Incident == "" && g.Exception == "" }

// mayAdopt says why the named person cannot adopt g, if they cannot.
func mayAdopt(snap state.Snapshot, name string, g state.Grant) error {
	switch {
	case !slices.Contains(oncall.IncomingOwners(snap, g.Service), name):
		return wire.Errorf(wire.Forbidden, "only the incoming owner of %s can adopt its grants", g.Service)
	case !endsWithShift(g):
		return wire.Errorf(wire.Conflict, "that grant ends with its incident or exception, and not with the shift")
	case g.Confirm == action.Biometric:
		return wire.Errorf(wire.Conflict, "that grant took a fingerprint, so the session must ask again after the handover")
	}
	return nil
}

// AdoptGrant is the incoming owner's own decision to back a grant. It needs the
// confirmation that the grant needed, and does not lengthen it.
func (box *Inbox) AdoptGrant(_ context.Context, c state.Caller, in wire.Adoption) (wire.None, error) {
	return wire.None{}, box.Change(c, func(t *state.Txn) error {
		for _, s := range state.Sessions.All(t.State) {
			if i := slices.IndexFunc(s.Grants, func(grant state.Grant) bool { return grant.ID == in.GrantID }); i >= 0 {
				return adoptGrant(t, s, i, in.Assertion)
			}
		}
		return wire.Errorf(wire.NotFound, "there is no live grant %s: it may have ended", action.Visible(action.Clip(in.GrantID, 64)))
	})
}

func adoptGrant(t *state.Txn, s state.Session, i int, assertion *wire.Assertion) error {
	g := s.Grants[i]
	if err := mayAdopt(t.Snapshot, t.By.Name, g); err != nil {
		return err
	}
	if g.Confirm == action.Passkey {
		if _, err := identity.VerifyAssertion(t, assertion, wire.ForAdoption, g.ID); err != nil {
			return err
		}
	}
	g.Adopters = slices.Concat(g.WithoutAdopter(t.By.Name).Adopters, []string{t.By.Name})
	s.Grants = slices.Clone(s.Grants)
	s.Grants[i] = g
	state.Sessions.Put(t.Tx, s.SessionID, s)
	adopted := s.GrantEntry("shift.adopted", g, "given by "+g.Approver)
	adopted.Approver, adopted.Role, adopted.Confirm = t.By.Name, "incoming owner", g.Confirm
	t.Tx.Record(adopted)
	return nil
}
