package gateway

import (
	"context"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
)

// recall answers an ask whose id is not new with what became of the first.
func (g *Gateway) recall(ctx context.Context, c *call) action.Result {
	id, session := c.ask.ID, c.session.asker.SessionID
	unknown := approval.State{Phase: approval.Ended, End: approval.End{Status: action.OutcomeUnknown, Next: action.Stop}}
	for ctx.Err() == nil {
		var outcome audit.Entry
		var ended, open bool
		err := g.Update(func(t *state.Txn) error {
			outcome, ended = t.Tx.Outcome(id)
			r, _ := state.Requests.Get(t.State, id)
			if open = t.Unlocked(); r.ID != "" {
				outcome.SessionID = r.Session
			}
			return nil
		})
		switch {
		case outcome.SessionID != "" && outcome.SessionID != session:
			return action.Result{Status: action.Denied, RequestID: id, Reason: action.InvalidRequest, Next: action.Stop, Recovery: "That request id belongs to another session."}
		case ended && outcome.Status == action.Completed:
			return g.result(id, unknown, "The action ran and the target answered, but the answer was lost on its way here. Check the target before trying again.")
		case ended:
			return g.result(id, stateOf(outcome), recoveryOf(outcome))
		case err != nil || !open || outcome.SessionID == "" && g.callOf(id) == nil:
			return g.result(id, unknown, "")
		}
		select {
		case <-ctx.Done():
		case <-time.After(Tick):
		}
	}
	return g.result(id, unknown, "")
}

func stateOf(o audit.Entry) approval.State {
	return approval.State{Phase: approval.Ended, End: approval.End{Status: o.Status, Reason: o.Reason, Next: o.Next}}
}

// recoveryOf gives an ended request's own sentence for the agent, if it has one.
func recoveryOf(terminal audit.Entry) string {
	if terminal.Status != action.PathUnavailable || terminal.Detail == "" {
		return ""
	}
	return terminal.Detail + " Nothing ran. Make a new request once that is put right."
}
