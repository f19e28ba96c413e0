package inbox

import (
	"context"
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// deciderFor gives the role in which the transaction's approver may decide r at
// this moment. A refusal is recorded, and set as the transaction's Refusal.
func deciderFor(t *state.Txn, r state.Request) (state.Decider, bool) {
	a, level := oncall.WhoDecides(t.Snapshot, r), r.Card.LevelAt(t.Now)
	s, ok := a.DeciderNamed(t.By.Name, level)
	if ok {
		return s, true
	}
	why := fmt.Sprintf("%s cannot decide this card now; %s can", t.By.Name, action.OrList(a.Between(-1, level)))
	if r.Terms.TwoPeople && t.By.Name == r.Requester {
		why = t.By.Name + "'s own agent asks, so two others must approve"
	}
	if t.Refusal = wire.Errorf(wire.Forbidden, "%s", why); t.Node.Refusals.AllowProof(t.Now) {
		e := r.Entry(audit.ApprovalRefused)
		e.Approver, e.Detail = t.By.Name, why
		t.Tx.Record(e)
	}
	return state.Decider{}, false
}

// shownCard finds the card that an approver says they saw.
func shownCard(t *state.Txn, in wire.Approval) (state.Request, error) {
	r, err := t.OpenCard(in.RequestID)
	switch {
	case err != nil:
		return r, err
	case r.Subject().Digest != in.Digest:
		return r, wire.Errorf(wire.Conflict, "that is not the card you saw: look at it again")
	case r.Card.Described.Elsewhere != nil:
		return r, wire.Errorf(wire.Conflict, "this card is answered with `%s`", r.Card.Described.Elsewhere.Command)
	}
	return r, nil
}

// Approve approves a card, by a click or with a passkey.
func (box *Inbox) Approve(_ context.Context, c state.Caller, in wire.Approval) (out wire.Approved, err error) {
	err = box.Change(c, func(t *state.Txn) error {
		r, err := shownCard(t, in)
		if err != nil {
			return err
		}
		out.FirstOfTwo = r.State.NeedsSecond
		by, ok := deciderFor(t, r)
		if !ok {
			return nil
		}
		if in.Assertion == nil {
			return box.gateway.Approve(t, r, gateway.Consent{By: by, Confirm: action.Click, Extent: in.Extent})
		}
		grant, err := r.GrantFor(in.Extent)
		if err != nil {
			return err
		}
		receipt, err := identity.VerifyAssertion(t, in.Assertion, wire.ForApproval, r.ID)
		if err != nil || receipt.Challenge.Digest != r.SubjectWith(grant).Digest {
			return identity.ErrBadAssertion
		}
		return box.gateway.Approve(t, r, gateway.Consent{By: by, Confirm: action.Passkey, Receipt: &receipt, Extent: in.Extent})
	})
	return out, err
}

// Pass opens a card to the next in line. The one who passes it may still decide.
func (box *Inbox) Pass(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, box.Change(c, func(t *state.Txn) error {
		r, err := t.OpenCard(in.Name)
		if err != nil {
			return err
		}
		if _, ok := deciderFor(t, r); !ok {
			return nil
		}
		a, level := oncall.WhoDecides(t.Snapshot, r), r.Card.LevelAt(t.Now)
		next, ok := a.NextLevel(level)
		if !ok {
			return wire.Errorf(wire.Conflict, "there is nobody further to pass this card to")
		}
		for _, member := range t.CardGroup(r.Card.Group) {
			gateway.Reroute(t, member, a, next, t.By.Name+" passed it on")
		}
		return nil
	})
}

// RequestStatus says what became of a request.
func (box *Inbox) RequestStatus(_ context.Context, c state.Caller, in wire.Named) (wire.RequestFate, error) {
	return state.ChangeTo(box.Node, c, func(t *state.Txn) (wire.RequestFate, error) {
		if r, ok := state.Requests.Get(t.State, in.Name); ok {
			return wire.RequestFate{Status: r.State.Result(r.ID).Status}, nil
		}
		outcome, ok := t.Tx.Outcome(in.Name)
		if !ok {
			return wire.RequestFate{}, state.ErrNoRequest(in.Name)
		}
		_, err := expiredCard(t, in.Name)
		return wire.RequestFate{Status: outcome.Status, Reason: outcome.Reason, CanAskAgain: err == nil}, nil
	})
}

// expiredCard finds an expired card on which the transaction's approver could decide,
// and whose agent can still be told so.
func expiredCard(t *state.Txn, id string) (state.ExpiredCard, error) {
	l, ok := state.ExpiredCards.Get(t.State, id)
	if !ok {
		return l, wire.Errorf(wire.NotFound, "that request did not expire in the last half hour")
	}
	if _, ok := oncall.Who(t.Snapshot, l.Service, l.Name).DeciderNamed(t.By.Name, state.TopLevel); !ok {
		return l, wire.Errorf(wire.Forbidden, "you could not decide that request")
	}
	outcome, _ := t.Tx.Outcome(id)
	s, ok := state.Sessions.Get(t.State, outcome.SessionID)
	if !ok || s.State != state.SessionLive {
		return l, wire.Errorf(wire.Conflict, "the agent has exited, or its session has ended")
	}
	if s.Door != wire.MCP {
		return l, wire.Errorf(wire.Conflict, "only an agent that uses `yett mcp` can be told to ask again")
	}
	return l, nil
}

// AskAgain leaves word for the agent of an expired request. It approves nothing.
func (box *Inbox) AskAgain(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, box.Change(c, func(t *state.Txn) error {
		l, err := expiredCard(t, in.Name)
		if err != nil {
			return err
		}
		l.NudgedBy, l.Level = t.By.Name, state.TopLevel
		state.ExpiredCards.Put(t.Tx, in.Name, l)
		t.Tx.Record(audit.Entry{Event: "approver.asked_again", Name: in.Name, Service: l.Service, Approver: t.By.Name})
		return nil
	})
}

// Nudges tells an agent which of its expired requests someone is now there for.
func (box *Inbox) Nudges(ctx context.Context, _ state.Caller, in wire.NudgeQuery) ([]wire.Nudge, error) {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(in.WaitSeconds)*time.Second, state.MaxLongPoll))
	defer cancel()
	for {
		changed, nudges := box.Store.Changed(), []wire.Nudge{}
		for _, id := range in.RequestIDs[:min(len(in.RequestIDs), 100)] {
			if l, _ := state.ExpiredCards.Get(box.Store.View(), id); l.NudgedBy != "" {
				nudges = append(nudges, wire.Nudge{RequestID: id, Recovery: l.NudgedBy + " is there to decide now. If the action is still needed, make a new request at once."})
			}
		}
		if len(nudges) > 0 || !state.WaitForChange(ctx, changed) {
			return nudges, nil
		}
	}
}
