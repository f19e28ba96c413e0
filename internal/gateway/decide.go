package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// maxLongPoll is shorter than any proxy's patience.
const maxLongPoll = 25 * time.Second

// openCard finds a request that is waiting for a decision.
func (w world) openCard(id string) (request, error) {
	r, ok := requests.Get(w.State, id)
	if !ok || r.State.Phase != approval.Pending || r.State.Overdue(w.now) {
		return r, wire.Errorf(wire.NotFound, "there is no open card for %s: it may have expired, or been decided", action.Visible(clip(id, 64)))
	}
	return r, nil
}

// freshCard is openCard with whatever other nodes have just written.
func (g *Gateway) freshCard(id string) (r request, err error) {
	err = g.update(func(t *txn) (err error) {
		r, err = t.openCard(id)
		return err
	})
	return r, err
}

// seatAt gives the seat in which the transaction's approver may decide r at
// this moment. A refusal is recorded, and set as the transaction's verdict.
func (t *txn) seatAt(r request) (seat, bool) {
	a, level := t.authority(r.Service, r.Terms.Name), r.Card.level(t.now)
	s, ok := a.seatOf(t.by.Name, level)
	if ok {
		return s, true
	}
	why := fmt.Sprintf("%s cannot decide this card now; %s can", t.by.Name, list(a.between(-1, level)))
	if t.verdict = wire.Errorf(wire.Forbidden, "%s", why); t.g.limits.mayRecord(t.g.limits.refusedProofs, t.now) {
		e := r.entry(audit.ApprovalRefused)
		e.Approver, e.Detail = t.by.Name, why
		t.tx.Record(e)
	}
	return seat{}, false
}

// shown finds the card that an approver says they saw.
func (t *txn) shown(in wire.Approval) (request, error) {
	r, err := t.openCard(in.RequestID)
	switch {
	case err != nil:
		return r, err
	case r.subject().digest != in.Digest:
		return r, wire.Errorf(wire.Conflict, "that is not the card you saw: look at it again")
	case r.Card.Action.Channel == action.Provide:
		return r, wire.Errorf(wire.Conflict, "this card is answered by adding a credential for its URL")
	}
	return r, nil
}

// Approve approves a card, by a click or with a passkey.
func (g *Gateway) Approve(_ context.Context, c Caller, in wire.Approval) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		r, err := t.shown(in)
		if err != nil {
			return err
		}
		by, ok := t.seatAt(r)
		if !ok {
			return nil
		}
		if in.Assertion == nil {
			return t.approve(r, by, action.Click, nil)
		}
		receipt, err := t.assert(in.Assertion, wire.ForApproval, r.ID)
		if err != nil || receipt.Challenge.Digest != in.Digest {
			return errBadAssertion
		}
		return t.approve(r, by, action.Passkey, &receipt)
	})
}

// approve approves r, and for a session card all that waits behind it.
func (t *txn) approve(r request, by seat, given action.Confirm, receipt *approver.Receipt) error {
	if !r.State.Confirm.Accepts(given) {
		return t.g.weakerThan(r)
	}
	subject := r.subject()
	for _, member := range t.group(r.Card.Group) {
		granted := audit.Entry{Scope: string(r.scope()), Confirm: given, Detail: "with the card of " + r.ID}
		if member.ID == r.ID {
			granted.Detail, granted.Digest, granted.Exact = "", subject.digest, &subject.action
			granted.Credential, granted.CredentialVersion = subject.credential, subject.version
			if receipt != nil {
				granted.Receipt, _ = json.Marshal(receipt) // A Receipt is plain data.
			}
		}
		member.By = by
		_, err := t.step(member, approval.Event{Kind: approval.Approve, Confirm: given}, granted)
		if err != nil && !errors.Is(err, approval.ErrExpired) {
			return wire.Errorf(wire.Conflict, "%v", err)
		}
	}
	if r.Card.Offer != nil {
		t.give(r, by)
	}
	t.then(func() { t.g.limits.approved(r.Card.Group) })
	return nil
}

func (g *Gateway) weakerThan(r request) error {
	if r.State.Confirm == action.Passkey {
		return wire.Errorf(wire.PasskeyNeeded, "this card needs a passkey: open %s", g.cardURL(r.ID))
	}
	return wire.Errorf(wire.Forbidden, "this card needs a fingerprint on the gateway's own sensor")
}

// nextLevel is the first level above the given one at which someone new sits.
func (a authority) nextLevel(level int) (int, bool) {
	for _, s := range a.seats {
		if _, already := a.seatOf(s.Name, level); !already {
			return s.Level, true
		}
	}
	return 0, false
}

// Pass opens a card to the next in line. The one who passes it may still decide.
func (g *Gateway) Pass(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		r, err := t.openCard(in.Name)
		if err != nil {
			return err
		}
		if _, ok := t.seatAt(r); !ok {
			return nil
		}
		a, level := t.authority(r.Service, r.Terms.Name), r.Card.level(t.now)
		next, ok := a.nextLevel(level)
		if !ok {
			return wire.Errorf(wire.Conflict, "there is nobody further to pass this card to")
		}
		for _, member := range t.group(r.Card.Group) {
			t.reroute(member, a, next, level, t.by.Name+" passed it on")
		}
		return nil
	})
}

// Fate says what became of a request.
func (g *Gateway) Fate(_ context.Context, c Caller, in wire.Named) (wire.RequestFate, error) {
	return changeTo(g, c, func(t *txn) (wire.RequestFate, error) {
		if r, ok := requests.Get(t.State, in.Name); ok {
			return wire.RequestFate{Status: r.State.Result(r.ID).Status}, nil
		}
		outcome, ok := t.tx.Outcome(in.Name)
		if !ok {
			return wire.RequestFate{}, errNoRequest(in.Name)
		}
		_, err := t.lapsed(in.Name)
		return wire.RequestFate{Status: outcome.Status, Reason: outcome.Reason, CanAskAgain: err == nil}, nil
	})
}

func errNoRequest(id string) error {
	return wire.Errorf(wire.NotFound, "there is no request %s that you can see", action.Visible(clip(id, 64)))
}

// lapsed finds an expired card on which the transaction's approver could decide,
// and whose agent can still be told so.
func (t *txn) lapsed(id string) (lapse, error) {
	l, ok := lapses.Get(t.State, id)
	if !ok {
		return l, wire.Errorf(wire.NotFound, "that request did not expire in the last half hour")
	}
	if _, ok := t.authority(l.Service, l.Name).seatOf(t.by.Name, topLevel); !ok {
		return l, wire.Errorf(wire.Forbidden, "you could not decide that request")
	}
	outcome, _ := t.tx.Outcome(id)
	s, ok := sessions.Get(t.State, outcome.Session)
	if !ok || s.State != sessionLive {
		return l, wire.Errorf(wire.Conflict, "the agent has exited, or its session has ended")
	}
	if s.Door != wire.MCP {
		return l, wire.Errorf(wire.Conflict, "only an agent that uses `yett mcp` can be told to ask again")
	}
	return l, nil
}

// AskAgain leaves word for the agent of an expired request. It approves nothing.
func (g *Gateway) AskAgain(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		l, err := t.lapsed(in.Name)
		if err != nil {
			return err
		}
		l.NudgedBy, l.Level = t.by.Name, topLevel
		lapses.Put(t.tx, in.Name, l)
		t.tx.Record(audit.Entry{Event: "approver.asked_again", Name: in.Name, Service: l.Service, Approver: t.by.Name})
		return nil
	})
}

// Nudges tells an agent which of its expired requests someone is now there for.
func (g *Gateway) Nudges(ctx context.Context, _ Caller, in wire.NudgeQuery) ([]wire.Nudge, error) {
	ctx, cancel := context.WithTimeout(ctx, min(time.Duration(in.WaitSeconds)*time.Second, maxLongPoll))
	defer cancel()
	for {
		changed, nudges := g.store.Changed(), []wire.Nudge{}
		for _, id := range in.RequestIDs[:min(len(in.RequestIDs), 100)] {
			if l, _ := lapses.Get(g.store.View(), id); l.NudgedBy != "" {
				nudges = append(nudges, wire.Nudge{RequestID: id, Recovery: l.NudgedBy + " is there to decide now. If the action is still needed, make a new request at once."})
			}
		}
		if len(nudges) > 0 || !settle(ctx, changed) {
			return nudges, nil
		}
	}
}

// settle waits for a change, or for time to have moved on, and then for a moment
// more, so that a long poll does not look at every commit of a busy gateway. It
// reports false when ctx has ended.
func settle(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-changed:
		time.Sleep(50 * time.Millisecond)
	case <-time.After(time.Second):
	}
	return true
}

// list names the people of whom any one will do.
func list(names []string) string { return cmp.Or(phrase(names, "or"), "nobody") }

// phrase joins names with commas, and the last with a conjunction.
func phrase(names []string, conjunction string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
