package inbox

import (
	"context"
	"slices"

	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

// Sessions lists the sessions, oldest first.
func (box *Inbox) Sessions(_ context.Context, c state.Caller, _ wire.None) ([]wire.Session, error) {
	return box.sessionList(box.View(), c, ""), nil
}

// sessionList gives every session, or those with a part in the named service.
// An approver is shown only the running calls that they may see.
func (box *Inbox) sessionList(snap state.Snapshot, c state.Caller, svc string) []wire.Session {
	running, asking := map[string][]string{}, map[string]bool{}
	for _, r := range state.Requests.All(snap.State) {
		asking[r.Session] = asking[r.Session] || r.Service == svc
		if r.State.Phase == approval.Running && (svc == "" || r.Service == svc) && (c.Approver == "" || maySee(snap, c, r)) {
			running[r.Session] = append(running[r.Session], summary(r.Line))
		}
	}
	list := []wire.Session{}
	for _, s := range state.Sessions.All(snap.State) {
		view := wire.Session{Asker: visibleAsker(s.Asker), State: box.gateway.Withdrawals.StateOf(s), Started: s.Started, Grants: []wire.Grant{}, Running: running[s.SessionID]}
		view.Agent = view.Process.Name()
		for _, grant := range s.Grants {
			if view.State == state.SessionLive && (svc == "" || grant.Service == svc) {
				view.Grants = append(view.Grants, grant.Grant)
			}
		}
		if svc == "" || len(view.Grants) > 0 || asking[s.SessionID] {
			list = append(list, view)
		}
	}
	slices.SortStableFunc(list, func(a, b wire.Session) int { return a.Started.Compare(b.Started) })
	return list
}
