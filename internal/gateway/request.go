package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// lapseLife is how long an expired card's escalation carries over.
const lapseLife = 30 * time.Minute

// entry starts one of r's records.
func (r request) entry(event audit.Event) audit.Entry { return r.fill(audit.Entry{Event: event}) }

func (r request) fill(e audit.Entry) audit.Entry {
	e.RequestID, e.SessionID, e.Service, e.Incident = r.ID, r.Session, r.Service, r.Incident
	e.Requester, e.Owner, e.Executor, e.RequesterIsOwner = r.Requester, r.Owner, r.Executor, r.Requester == r.Owner
	if e.Approver == "" {
		e.Approver, e.Role, e.Exception = r.By.Name, r.By.Role, r.By.Exception
	}
	return e
}

// step is the only way in which a request changes phase: it moves r's row and
// writes the record together. Extra holds what else the record should say.
func (t *txn) step(r request, e approval.Event, extra audit.Entry) (request, error) {
	e.At = t.now
	next, event, err := approval.Step(r.State, e)
	if err != nil {
		return r, err
	}
	r.State, extra.Event = next, cmp.Or(event, extra.Event)
	if next.Phase != approval.Ended {
		t.tx.Record(r.fill(extra))
		requests.Put(t.tx, r.ID, r)
		return r, nil
	}
	extra.Status, extra.Reason, extra.Action, extra.Credential = next.End.Status, next.End.Reason, r.Line, r.Credential
	outcome := store.Outcome{
		Session: r.Session, Status: next.End.Status, Reason: next.End.Reason, Next: next.End.Next,
		Started: next.Result(r.ID).ActionStarted, Records: audit.Range{First: r.First, Last: t.tx.Record(r.fill(extra))},
	}
	if next.End.Status == action.PathUnavailable {
		outcome.Recovery = extra.Detail + " Nothing ran. Make a new request once that is put right."
	}
	t.tx.SetOutcome(r.ID, outcome)
	if requests.Has(t.State, r.ID) {
		requests.Delete(t.tx, r.ID)
	}
	return r, nil
}

// interrupt cancels r, or if it has started, leaves its outcome unknown.
func (t *txn) interrupt(r request, reason action.Reason, detail string) request {
	r, _ = t.step(r, approval.Event{Kind: approval.Interrupt, Reason: reason}, audit.Entry{Detail: detail})
	return r
}

// deny refuses r, which has not started, in the name of the transaction's approver.
func (t *txn) deny(r request, reason action.Reason, next action.Next, detail string) {
	end := approval.End{Status: action.Denied, Reason: reason, Next: next}
	r.By = seat{}
	_, _ = t.step(r, approval.Event{Kind: approval.Refuse, End: end}, audit.Entry{Approver: t.by.Name, Detail: detail})
}

func (t *txn) expire(r request) {
	lapses.Put(t.tx, r.ID, lapse{
		Action: r.sameAction(), Service: r.Service, Name: r.Terms.Name,
		Level: r.Card.level(t.now), Until: t.now.Add(lapseLife),
	})
	_, _ = t.step(r, approval.Event{Kind: approval.Expire}, audit.Entry{})
}

// sameAction is equal for the same action by the same requester, in any session.
func (r request) sameAction() string { return r.Card.Action.Digest(r.Requester, r.Credential, 0) }

// asAsked reports whether p is still what r's card showed.
func (r request) asAsked(p plan) bool {
	return p.invalid == nil && p.bound && p.held.Name == r.Credential && p.held.Version == r.Card.Version &&
		p.service == r.Service && p.terms == r.Terms
}

func (r request) scope() wire.Scope {
	if r.Card.Offer != nil {
		return wire.SessionScope
	}
	return wire.CallScope
}

// A subject is what approving a card approves: its action, or the grant that a
// session card offers. A passkey signs its digest.
type subject struct {
	action     action.Action
	credential string
	version    int
	digest     string
}

func (r request) subject() subject {
	s := subject{action: r.Card.Action, credential: r.Credential, version: r.Card.Version}
	if g := r.Card.Offer; g != nil {
		s = subject{action: action.Action{Channel: action.Grant, Target: g.Service, Operation: g.words()}}
	}
	s.digest = s.action.Digest(r.Session, s.credential, s.version)
	return s
}

// group gives the pending requests that share a card, oldest first.
func (w world) group(id string) (group []request) {
	for _, r := range requests.All(w.State) {
		if r.State.Phase == approval.Pending && r.Card.Group == id {
			group = append(group, r)
		}
	}
	slices.SortFunc(group, func(a, b request) int { return cmp.Compare(a.First, b.First) })
	return group
}

// waiting is what the agent is told of an open card.
func (g *Gateway) waiting(r request) action.Result {
	result := r.State.Result(r.ID)
	result.ApprovalURL = g.cardURL(r.ID)
	result.Recovery = fmt.Sprintf("Waiting for %s to decide, in the console or with `yett watch`. Wait on this request id; do not ask again.", cmp.Or(r.Owner, "a person"))
	if r.Incident != "" {
		result.Recovery = fmt.Sprintf("Waiting for the commander of incident %s to decide. Wait on this request id; do not ask again.", r.Incident)
	}
	if r.State.NoPath {
		result.Recovery = g.noPathAdvice(r) + " The card stays open until it expires: wait on this request id."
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
