package inbox

import (
	"context"
	"slices"

	"example.com/yett/internal/oncall"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

// Sessions lists the sessions, oldest first.
func (box *Inbox) Sessions(_ context.Context, c state.Caller, _ wire.None) ([]wire.Session, error) {
	return box.sessionList(box.View(), c, ""), nil
}

// sessionList gives every session, or those with a part in the named service.
// An approver is shown only what their own agents, or their own services, have a part in.
func (box *Inbox) sessionList(snap state.Snapshot, c state.Caller, svc string) []wire.Session {
	owns := func(requester string) bool { return c.Approver == "" || c.ReadsAll() || c.Approver == requester }
	shows := func(service, requester string) bool {
		return (svc == "" || service == svc) && (owns(requester) || oncall.Concerned(snap, c.Approver, service))
	}
	running, asking := map[string][]string{}, map[string]bool{}
	for _, r := range state.Requests.All(snap.State) {
		if !shows(r.Service, r.Requester) {
			continue
		}
		asking[r.Session] = true
		if r.State.Phase == approval.Running {
			running[r.Session] = append(running[r.Session], summary(r.Line))
		}
	}
	list := []wire.Session{}
	for _, s := range state.Sessions.All(snap.State) {
		view := wire.Session{Asker: visibleAsker(s.Asker), State: box.gateway.Withdrawals.StateOf(s), Started: s.Started, Grants: []wire.Grant{}, Running: running[s.SessionID]}
		view.Agent = view.Process.Name()
		for _, grant := range s.Grants {
			if view.State == state.SessionLive && shows(grant.Service, s.Requester) {
				view.Grants = append(view.Grants, grant.Grant)
			}
		}
		if svc == "" && owns(s.Requester) || len(view.Grants) > 0 || asking[s.SessionID] {
			list = append(list, view)
		}
	}
	slices.SortStableFunc(list, func(a, b wire.Session) int { return a.Started.Compare(b.Started) })
	return list
}
