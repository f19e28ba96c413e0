package gateway

import (
	"cmp"
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
)

// waiting is what the agent is told of an open card.
func (g *Gateway) waiting(r state.Request) action.Result {
	result := r.State.Result(r.ID)
	result.ApprovalURL = g.CardURL(r.ID)
	result.Recovery = fmt.Sprintf("Waiting for %s to decide, in the console or with `yett watch`. Wait on this request id; do not ask again.", cmp.Or(r.Owner, "a person"))
	if r.Incident != "" {
		result.Recovery = fmt.Sprintf("Waiting for the commander of incident %s to decide. Wait on this request id; do not ask again.", r.Incident)
	}
	if r.State.NoPath {
		result.Recovery = g.NoPathAdvice(r) + " The card stays open until it expires: wait on this request id."
	}
	return result
}

// result is the final answer for a request that has ended in state s.
func (g *Gateway) result(id string, s approval.State, recovery string) action.Result {
	result := s.Result(id)
	result.Recovery = cmp.Or(recovery, recoveries[s.End.Reason], recoveries[action.Reason(s.End.Status)])
	if s.End.Status == action.OutcomeUnknown && recovery == "" {
		result.Recovery = recoveries[action.Reason(action.OutcomeUnknown)]
	}
	if s.End.Reason == action.RateLimited {
		result.RetryAfterMS = time.Minute.Milliseconds()
	}
	return result
}

// recoveries are the sentences for an end that came with none, by reason or status.
var recoveries = map[action.Reason]string{
	action.Rejected:             "A person refused this, and it did not run. Tell the user; do not try another way.",
	action.SessionRevoked:       "A person denied or revoked this session, and it stays so. Tell the user; do not try another way.",
	action.IsProhibited:         "The service's owners now prohibit this action, and it did not run.",
	action.NoOwner:              "Nobody is on call for this service any more, and the action did not run. Tell the user.",
	action.VaultAuthUnavailable: "The vault is locked and nothing has started. Ask the user to restore the fingerprint sensor and unlock the vault, then make a new request.",
	action.ByAgent:              "The request was cancelled, and did not run.",
	action.ByApprover:           "The approver cancelled the request, and it did not run.",
	action.BySystem:             "What the card showed no longer holds, or the system cancelled it. It did not run; make a new request if it is still needed.",
	action.ByLock:               "The vault was locked before this ran. Make a new request once the user has unlocked it.",
	action.ByShutdown:           "The gateway stopped before this ran. Make a new request once it is back and unlocked.",
	action.ByHandover:           "The service changed hands before this ran. Make a new request, which goes to whoever decides now.",

	action.Reason(action.Expired):        "Nobody decided in time, and it did not run. Make a new request if it is still needed.",
	action.Reason(action.OutcomeUnknown): "The action may have run, but its answer was lost or cut short. Check the target before trying again.",
}
