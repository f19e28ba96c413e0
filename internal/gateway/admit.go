package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/gateway/ladder"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/secret/spool"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	// stopClassTimeout is the longest that a card which must be asked anew lasts.
	stopClassTimeout = 2 * time.Minute
	// maxLoggedBody is the largest body kept with a call card's record.
	maxLoggedBody = 64 << 10
)

// A judgement is the ladder's verdict on a call, and what it rests on.
type judgement struct {
	ladder.Verdict
	authority oncall.Authority
	grant     state.Grant
}

// judge climbs the ladder for c. Approved says that a person approved this very action.
func judge(t *state.Txn, c *call, approved bool) judgement {
	if c.plan.stamp != t.ConfigStamp() {
		c.replan(t.Snapshot)
	}
	p := &c.plan
	facts := ladder.Facts{VaultOpen: t.Unlocked()}
	if !facts.VaultOpen {
		facts.NoWayToUnlock = t.NoWayToUnlock()
		return judgement{Verdict: ladder.Decide(facts)}
	}
	facts.SessionLive = c.session.live(t.Snapshot)
	if problem := cmp.Or(c.problem, p.invalid); problem != nil && facts.SessionLive {
		return judgement{Verdict: verdictOn(problem)}
	}
	s, _ := state.Sessions.Get(t.State, c.session.asker.SessionID)
	j := judgement{authority: oncall.WhoFor(t.Snapshot, p.Service, p.Terms, requesterOf(t.Snapshot, c.session))}
	j.grant, facts.Granted = coveringGrant(t.Snapshot, s, p, j.authority)
	facts.GrantedSimilar = facts.Granted && j.grant.SimilarKey != ""
	facts.Bound, facts.Terms = p.bound(), p.Terms
	facts.HasPurpose = ladder.IsPurpose(c.ask.Purpose)
	facts.Approved = approved || p.Answered
	facts.HasOwner = len(j.authority.Deciders) > 0
	j.Verdict = ladder.Decide(facts)
	return j
}

// verdictOn says what becomes of a call that cannot be judged as it stands.
func verdictOn(problem error) ladder.Verdict {
	if by, ok := errors.AsType[interruption](problem); ok {
		return ladder.Verdict{Status: action.Cancelled, Reason: action.Reason(by)}
	}
	switch {
	case errors.Is(problem, errNoRoom):
		return refusal(action.RateLimited, action.Resubmit, "Too many bodies are waiting for a decision. Ask again once some are decided.")
	case errors.Is(problem, spool.ErrDisk):
		return refusal(action.GatewayUnavailable, action.Resubmit, "Nothing ran: "+problem.Error()+". Tell the user.")
	default:
		return refusal(action.InvalidRequest, action.Stop, "The request is not valid: "+problem.Error()+".")
	}
}

func refusal(reason action.Reason, next action.Next, recovery string) ladder.Verdict {
	return ladder.Verdict{Status: action.Denied, Reason: reason, Next: next, Recovery: recovery}
}

// admit makes c a request: refused, waiting behind a card, or started.
func (g *Gateway) admit(t *state.Txn, c *call) error {
	if _, ended := t.Tx.Outcome(c.ask.ID); ended || state.Requests.Has(t.State, c.ask.ID) {
		t.Refusal = errKnownID
		return nil
	}
	j := judge(t, c, false)
	if j.Step != ladder.Refuse && c.plan.incomplete() {
		t.Refusal = errIncomplete
		return nil
	}
	if c.lookup && j.Step != ladder.Run {
		t.Refusal = errNotCovered
		return nil
	}
	if j.Step != ladder.Refuse && !c.session.mayAsk(t.Snapshot) {
		j.Verdict = refusal(action.InvalidRequest, action.Stop, "This session was for one call.")
	}
	if j.Step == ladder.Run && c.plan.Answered && !g.limits.mayWait(t.Now) {
		// Nobody approved this, so nothing else would bound the records that it leaves.
		j.Verdict = refusal(action.RateLimited, action.Resubmit, "That has been answered already. Make your call.")
	}
	r := state.Request{
		ID: c.ask.ID, State: approval.State{Phase: approval.Approved}, Epoch: t.Epoch(),
		Session: c.session.asker.SessionID, Requester: cmp.Or(c.plan.Requester, requesterOf(t.Snapshot, c.session)), Executor: t.Node.Executor(),
		Agent: c.session.asker.Process.Name(), Machine: machineOf(t.Snapshot, c.session),
		Service: c.plan.Service, Owner: j.authority.Owner, Incident: j.authority.Incident.Reference,
		Credential: c.plan.Credential.Name, Line: c.plan.Line, Terms: c.plan.Terms,
	}
	if j.Step == ladder.AskForCall || j.Step == ladder.AskForSession {
		g.draftCard(t, &r, c, &j)
	}
	if j.Step == ladder.Refuse {
		c.row, c.refusal = refuseCall(t, r, c, j.Verdict), j.Recovery
		return nil
	}

	r.Period = ensurePeriod(t)
	created := r.Entry(audit.RequestCreated)
	created.SessionRecord = ensureSession(t, c.session, r.Period).Record
	created.Exact, created.Git, created.Purpose = &c.plan.Action, c.plan.Git, c.ask.Purpose
	created.Credential, created.CredentialVersion = r.Credential, c.plan.Credential.Version
	created.Digest = c.plan.Action.Digest(r.Session, r.Credential, c.plan.Credential.Version)
	created.Action, created.Name, created.Rule, created.Risk = r.Line, r.Terms.Name, r.Terms.Rule, r.Terms.Risk
	if (r.Terms.Rule == action.PerCall || c.plan.RecordBody) && c.plan.Git == nil && c.plan.Action.Body.Size <= maxLoggedBody {
		created.Content = c.content
	}
	r.First = t.Tx.Record(created)
	if j.Step == ladder.Run {
		return startAction(t, c, r, j)
	}
	c.row = g.raiseCard(t, r, j.authority)
	return nil
}

// refuseCall ends a request that never had a row. A flood is counted, not recorded.
func refuseCall(t *state.Txn, r state.Request, c *call, v ladder.Verdict) state.Request {
	r.Card, r.State = nil, approval.State{Phase: approval.Approved}
	event := approval.Event{Kind: approval.Refuse, End: approval.End{Status: v.Status, Reason: v.Reason, Next: v.Next}}
	if v.Status == action.Cancelled {
		event = approval.Event{Kind: approval.Interrupt, Reason: v.Reason}
	}
	if !t.Unlocked() {
		t.AfterCommit(t.Node.Notifier.RefusedWhileLocked)
	}
	if !t.Node.Refusals.AllowCall(t.Now) {
		r.State, _, _ = approval.Step(r.State, event)
		return r
	}
	created := r.Entry(audit.RequestCreated)
	created.Action, created.Credential, created.Purpose = r.Line, r.Credential, action.Clip(c.ask.Purpose, 200)
	created.Process = &c.session.asker.Process
	r.First = t.Tx.Record(created)
	r, _ = t.Step(r, event, audit.Entry{Detail: action.Clip(v.Recovery, 300)})
	return r
}

// draftCard gives r its card, or turns j into a refusal if there are too many.
func (g *Gateway) draftCard(t *state.Txn, r *state.Request, c *call, j *judgement) {
	p := &c.plan
	stops := p.Terms.Risk == action.HighImpact || p.Perishable
	lasts := cmp.Or(p.Terms.Timeout, t.Node.Config.ApprovalTimeout)
	if stops {
		lasts = min(lasts, stopClassTimeout)
	}
	r.State = approval.State{Phase: approval.Pending, Confirm: p.Terms.Confirm, Stops: stops, NeedsSecond: p.Terms.TwoPeople, Expires: t.Now.Add(lasts)}
	r.Card = &state.Card{
		Group: r.ID, Created: t.Now, Lasts: lasts,
		Action: p.Action, Version: p.Credential.Version, Git: p.Git, Content: c.content, Purpose: c.ask.Purpose,
		Findings: c.findings, Facts: maps.Clone(c.facts), Described: g.describeAction(p, r.Agent),
	}
	if j.Step == ladder.AskForSession && len(c.content) > maxLoggedBody && !p.NeedsBody {
		r.Card.Content = nil // A session card shows no body, and many calls may wait behind it.
	}
	var open, behind int
	groups := map[string]bool{}
	for _, other := range state.Requests.All(t.State) {
		if other.Session != r.Session || other.State.Phase != approval.Pending {
			continue
		}
		if groups[other.Card.Group] {
			behind++
			continue
		}
		open, groups[other.Card.Group] = open+1, true
		if offer := other.Card.Offer; j.Step == ladder.AskForSession && offer != nil && !other.State.Overdue(t.Now) && fits(offer, p, j.authority) {
			follow(r, other)
		}
	}

	if r.Card.Group != r.ID {
		if behind >= maxWaiting || !g.limits.mayWait(t.Now) {
			j.Verdict = refusal(action.RateLimited, action.Resubmit, "Too many calls are waiting behind this session's card. Wait for it to be decided.")
		}
		return
	}
	if open >= maxOpenCards {
		j.Verdict = refusal(action.RateLimited, action.Resubmit, fmt.Sprintf("This session has %d open cards, which is the limit. Wait on their request ids, or cancel some.", open))
		return
	}
	if !g.limits.mayRaise(r.ID, requesterOf(t.Snapshot, c.session), t.Now) {
		j.Verdict = refusal(action.RateLimited, action.Resubmit, "Too many cards were raised in the last minute. Wait a minute before asking again.")
		return
	}
	if j.Step == ladder.AskForSession {
		r.Card.Offer = offerGrant(t.Snapshot, p, j.authority)
	} else if p.Similar.Key != "" && c.session.asker.Door != wire.OneCall {
		r.Card.Similar = offerSimilar(t.Snapshot, p, j.authority)
	}
	same := r.SameAction()
	for _, l := range state.ExpiredCards.All(t.State) {
		if l.Action == same {
			r.Card.Level = max(r.Card.Level, l.Level)
		}
	}
}

// describeAction has p's channel describe it. Its title is the best that is known: a
// sentence on what the call does, the name of its rule, or else the channel's own.
func (g *Gateway) describeAction(p *plan, agent string) card.Action {
	described := g.channels[p.Action.Channel].Describe(p.Plan, agent)
	if title := cmp.Or(p.Sentence, action.Words(p.Terms.Name)); title != "" {
		described.Title = action.Capital(action.Clip(title, 300)) + "?"
	}
	return described
}

// follow puts r behind lead's session card.
func follow(r *state.Request, lead state.Request) {
	c := r.Card
	c.Group, c.Offer, c.Created, c.Lasts = lead.Card.Group, lead.Card.Offer, lead.Card.Created, lead.Card.Lasts
	c.Level = lead.Card.Level
	r.State.Confirm = lead.State.Confirm
	if end := c.Created.Add(c.Lasts); end.Before(r.State.Expires) {
		r.State.Expires = end
	}
}

// raiseCard opens r's card, and returns r as it then stands.
func (g *Gateway) raiseCard(t *state.Txn, r state.Request, a oncall.Authority) state.Request {
	pending := r.Entry(audit.ApprovalPending)
	pending.Scope, pending.Confirm, pending.ExpiresAt, pending.Detail = string(r.Scope()), r.State.Confirm, r.State.Expires, a.Why
	if r.Card.Group != r.ID {
		pending.Detail = "waits behind the card of " + r.Card.Group
	}
	t.Tx.Record(pending)
	r.Card.Notified = a.Between(-1, r.Card.LevelAt(t.Now))
	state.Requests.Put(t.Tx, r.ID, r)
	if g.checkPath(t, r, a).State.Phase == approval.Pending && r.Card.Group == r.ID {
		announce(t, r, a, r.Card.Notified)
	}
	// If the card has already ended, await reads how, as for any other end.
	return r
}

// release takes a call on from its card: to its start, if it was approved and
// everything still holds, or else to its end.
func (g *Gateway) release(ctx context.Context, t *state.Txn, c *call) error {
	if t.Unlocked() {
		g.Reconcile(t)
	}
	r, open := rowOf(t.Snapshot, c)
	if !open {
		outcome, ended := t.Tx.Outcome(c.ask.ID)
		if !ended {
			return state.ErrLocked
		}
		c.row.State, c.refusal = stateOf(outcome), recoveryOf(outcome)
		return nil
	}
	reason := action.BySystem
	switch {
	case ctx.Err() != nil:
		reason = interruptedBy(ctx)
	case !t.Unlocked():
		reason = action.ByLock
	case r.State.Phase == approval.Approved:
		j := judge(t, c, r.Card.Offer == nil && r.Grant == "")
		if j.Step == ladder.Run && asAsked(r, &c.plan) {
			return startAction(t, c, r, j)
		}
	}
	c.row = t.Interrupt(r, reason, "")
	return nil
}

// startAction records action.started. When it commits, c may act.
func startAction(t *state.Txn, c *call, r state.Request, j judgement) (err error) {
	if ownApproval := r.Card != nil && r.Card.Offer == nil && r.Grant == ""; j.grant.ID != "" && !ownApproval {
		r.By, r.Grant = state.Decider{Name: j.grant.Approver, Role: j.grant.Role, Exception: j.grant.Exception}, j.grant.ID
	}
	r.Card, r.Terms = nil, action.Terms{Name: r.Terms.Name, Rule: r.Terms.Rule, Risk: r.Terms.Risk, Reads: r.Terms.Reads}
	c.row, err = t.Step(r, approval.Event{Kind: approval.Start}, audit.Entry{})
	running := new(runningAction)
	if r.Grant != "" {
		running.until = j.grant.Until
	}
	own, _ := state.Credentials.Get(t.State, r.Credential)
	running.secrets.own = own.Secret
	running.secrets.via, _ = state.Credentials.Get(t.State, c.plan.Via)
	t.AfterCommit(func() {
		running.since = t.Node.Store.View().Size()
		c.running.Store(running)
	})
	return err
}
