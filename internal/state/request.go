package state

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// TopLevel is the escalation's. Each level opens after a third of a card's time.
const TopLevel = 2

// LevelAt is how far up a card has gone: by being passed on, or with time.
func (c *Card) LevelAt(now time.Time) int {
	return max(c.Level, min(TopLevel, int(now.Sub(c.Created)*3/c.Lasts)))
}

// OpenCard finds a request that is waiting for a decision.
func (snap Snapshot) OpenCard(id string) (Request, error) {
	r, ok := Requests.Get(snap.State, id)
	if !ok || r.State.Phase != approval.Pending || r.State.Overdue(snap.Now) {
		return r, wire.Errorf(wire.NotFound, "there is no open card for %s: it may have expired, or been decided", action.Visible(action.Clip(id, 64)))
	}
	return r, nil
}

// FreshCard is openCard with whatever other nodes have just written.
func (n *Node) FreshCard(id string) (r Request, err error) {
	err = n.Update(func(t *Txn) (err error) {
		r, err = t.OpenCard(id)
		return err
	})
	return r, err
}

// WithoutAdopter gives g as it would be had that person not adopted it.
func (g Grant) WithoutAdopter(name string) Grant {
	g.Adopters = slices.DeleteFunc(slices.Clone(g.Adopters), func(adopter string) bool { return adopter == name })
	return g
}

// GrantEntry starts a record about one of s's grants.
func (s Session) GrantEntry(event audit.Event, g Grant, detail string) audit.Entry {
	e := s.Entry(event, detail)
	e.Name, e.Service, e.Owner, e.RequesterIsOwner, e.ExpiresAt = g.ID, g.Service, g.Owner, g.Owner == s.Requester, g.Until
	e.Approver, e.Role, e.Incident, e.Exception = g.Approver, g.Role, g.Incident, g.Exception
	return e
}

// lapseLife is how long an expired card's escalation carries over.
const expiredCardLife = 30 * time.Minute

// Entry starts one of r's records.
func (r Request) Entry(event audit.Event) audit.Entry { return r.Fill(audit.Entry{Event: event}) }

// Fill adds to e what all of r's records say.
func (r Request) Fill(e audit.Entry) audit.Entry {
	e.RequestID, e.SessionID, e.Service, e.Incident = r.ID, r.Session, r.Service, r.Incident
	e.Requester, e.Owner, e.Executor, e.RequesterIsOwner = r.Requester, r.Owner, r.Executor, r.Requester == r.Owner
	e.Agent, e.Machine, e.Grant = r.Agent, r.Machine, r.Grant
	e.Credential, e.Risk, e.Reads = cmp.Or(e.Credential, r.Credential), r.Terms.Risk, r.Terms.Reads
	switch e.Event {
	case audit.RequestCreated:
		e.Unlock = r.Period
	case audit.ApprovalPending:
		e.Name = r.Terms.Name
	}
	if e.Approver == "" {
		e.Approver, e.Role, e.Exception = r.By.Name, r.By.Role, r.By.Exception
	}
	return e
}

// Step is the only way in which a request changes phase: it moves r's row and
// writes the record together. Extra holds what else the record should say.
func (t *Txn) Step(r Request, e approval.Event, extra audit.Entry) (Request, error) {
	e.At = t.Now
	next, event, err := approval.Step(r.State, e)
	if err != nil {
		return r, err
	}
	r.State, extra.Event = next, cmp.Or(event, extra.Event)
	if next.Phase == approval.Running {
		r.Epoch = 0 // A lock has its own terms for what is running.
	}
	if next.Phase != approval.Ended {
		t.Tx.Record(r.Fill(extra))
		if implied, _ := Requests.Get(t.State, r.ID); !reflect.DeepEqual(implied, r) {
			Requests.Put(t.Tx, r.ID, r)
		}
		return r, nil
	}
	extra.Status, extra.Reason, extra.Next = next.End.Status, next.End.Reason, next.End.Next
	extra.Action, extra.Name = r.Line, r.Terms.Name
	t.Tx.Record(r.Fill(extra))
	if Requests.Has(t.State, r.ID) {
		Requests.Delete(t.Tx, r.ID)
	}
	return r, nil
}

// runningRequest is the row of a request that started as soon as it was created.
// Step stores such a row only if it holds more than these two records say.
func runningRequest(created, started *audit.Entry) Request {
	return Request{
		ID: created.RequestID, State: approval.State{Phase: approval.Running}, Period: created.Unlock, First: created.Index,
		Session: created.SessionID, Requester: created.Requester, Agent: created.Agent, Machine: created.Machine,
		Executor: created.Executor, Service: created.Service, Owner: created.Owner, Incident: created.Incident,
		Credential: created.Credential, Line: created.Action,
		Terms: action.Terms{Name: created.Name, Rule: created.Rule, Risk: created.Risk, Reads: created.Reads},
		By:    Decider{Name: started.Approver, Role: started.Role, Exception: started.Exception}, Grant: started.Grant,
	}
}

// Interrupt cancels r, or if it has started, leaves its outcome unknown.
func (t *Txn) Interrupt(r Request, reason action.Reason, detail string) Request {
	r, _ = t.Step(r, approval.Event{Kind: approval.Interrupt, Reason: reason}, audit.Entry{Detail: detail})
	return r
}

// Deny refuses r, which has not started, in the name of the transaction's approver.
func (t *Txn) Deny(r Request, reason action.Reason, next action.Next, detail string) {
	end := approval.End{Status: action.Denied, Reason: reason, Next: next}
	r.By = Decider{}
	_, _ = t.Step(r, approval.Event{Kind: approval.Refuse, End: end}, audit.Entry{Approver: t.By.Name, Detail: detail})
}

// Expire ends r, whose card is overdue, and remembers how far that had been passed up.
func (t *Txn) Expire(r Request) {
	ExpiredCards.Put(t.Tx, r.ID, ExpiredCard{
		Action: r.SameAction(), Service: r.Service, Name: r.Terms.Name,
		Level: r.Card.LevelAt(t.Now), Until: t.Now.Add(expiredCardLife),
	})
	_, _ = t.Step(r, approval.Event{Kind: approval.Expire}, audit.Entry{})
}

// SameAction is equal for the same action by the same requester, in any session.
func (r Request) SameAction() string { return r.Card.Action.Digest(r.Requester, r.Credential, 0) }

// Scope says how much approving r's card covers.
func (r Request) Scope() wire.Scope {
	if r.Card.Offer != nil {
		return wire.SessionScope
	}
	return wire.CallScope
}

// CardGroup gives the pending requests that share a card, oldest first.
func (snap Snapshot) CardGroup(id string) (group []Request) {
	for _, r := range Requests.All(snap.State) {
		if r.State.Phase == approval.Pending && r.Card.Group == id {
			group = append(group, r)
		}
	}
	slices.SortFunc(group, func(a, b Request) int { return cmp.Compare(a.First, b.First) })
	return group
}

// Entry starts one of s's records.
func (s Session) Entry(event audit.Event, detail string) audit.Entry {
	return audit.Entry{
		Event: event, SessionID: s.SessionID, Requester: s.Requester, Agent: s.Process.Name(), Machine: cmp.Or(s.Device, s.Host), Detail: detail,
	}
}

// Cut has the executing node stop r. The caller has recorded why.
func (t *Txn) Cut(r Request, reason action.Reason) {
	r.Cut = reason
	Requests.Put(t.Tx, r.ID, r)
	t.AfterCommit(t.Node.Hooks.Enforce)
}
