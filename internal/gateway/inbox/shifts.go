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
		row, _ := state.Shifts.Get(snap.State, name)
		duties := oncall.DutiesOf(snap, s, snap.Now)
		view := wire.Shift{
			Service: name, Duty: oncall.DutyView(duties[:]...), Owner: oncall.Rota(snap, name).Owner, Incoming: oncall.IncomingOwner(snap, name), Offered: row.Offer != nil,
			Sessions: box.sessionList(snap, c, name), Cards: box.cardViews(snap, c, func(r state.Request) bool { return r.Service == name }),
		}
		if view.Incoming == view.Owner {
			view.Incoming = ""
		}
		next, _ := state.People.Get(snap.State, view.Incoming)
		view.RouteConfirmed = next.RouteConfirmed
		list = append(list, view)
	}
	return list, nil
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
	switch {
	case g.Service == service.Personal || oncall.IncomingOwner(t.Snapshot, g.Service) != t.By.Name:
		return wire.Errorf(wire.Forbidden, "only the incoming owner of %s can adopt its grants", g.Service)
	case g.Incident != "" || g.Exception != "":
		return wire.Errorf(wire.Conflict, "that grant ends with its incident or exception, and not with the shift")
	case g.Confirm == action.Biometric:
		return wire.Errorf(wire.Conflict, "that grant took a fingerprint, so the session must ask again after the handover")
	case g.Confirm == action.Passkey:
		if _, err := identity.VerifyAssertion(t, assertion, wire.ForAdoption, g.ID); err != nil {
			return err
		}
	}
	g.AdoptedBy = t.By.Name
	s.Grants = slices.Clone(s.Grants)
	s.Grants[i] = g
	state.Sessions.Put(t.Tx, s.SessionID, s)
	adopted := s.GrantEntry("shift.adopted", g, "given by "+g.Approver)
	adopted.Approver, adopted.Role, adopted.Confirm = t.By.Name, "incoming owner", g.Confirm
	t.Tx.Record(adopted)
	return nil
}
