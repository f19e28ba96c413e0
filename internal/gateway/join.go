package gateway

import (
	"cmp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
)

// recordJoin records that a front door answers a repeated call with the session's
// earlier request. It runs nothing and gives no authority.
func (g *Gateway) recordJoin(s *Session, id string) action.Result {
	recorded := false
	err := g.Update(func(t *state.Txn) error {
		r, _ := state.Requests.Get(t.State, id)
		outcome, _ := t.Tx.Outcome(id)
		session := cmp.Or(r.Session, outcome.SessionID)
		recorded = t.Unlocked() && session == s.asker.SessionID && g.limits.mayWait(t.Now)
		if recorded {
			t.Tx.Record(audit.Entry{
				Event: audit.RequestJoined, RequestID: id, SessionID: session, Service: r.Service, Requester: requesterOf(t.Snapshot, s),
				Detail: "the same action was sent again, and was given this request's result",
			})
		}
		return nil
	})
	if err != nil || !recorded {
		return action.Result{Status: action.Denied, RequestID: id, Reason: action.AuditUnavailable, Next: action.Stop}
	}
	return action.Result{Status: action.Completed, RequestID: id, Joined: true}
}
