package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/gateway/ladder"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/secret/spool"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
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
	authority authority
	grant     grant
}

// judge climbs the ladder for c. Approved says that a person approved this very action.
func (t *txn) judge(c *call, approved bool) judgement {
	if c.plan.stamp != t.ConfigStamp() {
		c.replan(t.world)
	}
	p := c.plan
	facts := ladder.Facts{VaultOpen: t.open()}
	if !facts.VaultOpen {
		facts.NoWayToUnlock = t.noWayToUnlock()
		return judgement{Verdict: ladder.Decide(facts)}
	}
	facts.SessionLive = c.session.live(t.world)
	if problem := cmp.Or(c.problem, p.invalid); problem != nil && facts.SessionLive {
		return judgement{Verdict: verdictOn(problem)}
	}
	s, _ := sessions.Get(t.State, c.session.asker.SessionID)
	j := judgement{authority: t.authority(p.service, p.terms.Name)}
	j.grant, facts.Granted = t.covering(s, p, j.authority)
	facts.Bound, facts.Terms = p.bound, p.terms
	facts.HasPurpose = ladder.IsPurpose(c.ask.Purpose) || p.action.Channel == action.Provide && strings.TrimSpace(c.ask.Purpose) != ""
	facts.Approved = approved || p.needless
	facts.HasOwner = len(j.authority.seats) > 0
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
func (t *txn) admit(c *call) error {
	if _, ended := t.tx.Outcome(c.ask.ID); ended || requests.Has(t.State, c.ask.ID) {
		t.verdict = errKnownID
		return nil
	}
	j := t.judge(c, false)
	if j.Step != ladder.Refuse && c.plan.needsBody() {
		t.verdict = errNeedsBody
		return nil
	}
	if j.Step != ladder.Refuse && !c.session.mayAsk(t.world) {
		j.Verdict = refusal(action.InvalidRequest, action.Stop, "This session was for one call.")
	}
	if j.Step == ladder.Run && c.plan.needless && !t.g.limits.mayWait(t.now) {
		// Nobody approved this, so nothing else would bound the records that it leaves.
		j.Verdict = refusal(action.RateLimited, action.Resubmit, "A credential is already bound to that URL. Make your call.")
	}
	r := request{
		ID: c.ask.ID, State: approval.State{Phase: approval.Approved}, Epoch: t.Epoch(),
		Session: c.session.asker.SessionID, Requester: t.requester(c.session), Executor: t.g.executor(),
		Service: c.plan.service, Owner: j.authority.owner, Incident: j.authority.incident.Reference,
		Credential: c.plan.held.Name, Line: c.plan.line(), Terms: c.plan.terms,
	}
	if j.Step == ladder.AskForCall || j.Step == ladder.AskForSession {
		t.draftCard(&r, c, &j)
	}
	if j.Step == ladder.Refuse {
		c.row, c.refusal = t.refuse(r, c, j.Verdict), j.Recovery
		return nil
	}

	r.Term = t.ensureTerm()
	created := r.entry(audit.RequestCreated)
	created.SessionRecord = t.ensureSession(c.session, r.Term).Record
	created.Exact, created.Git, created.Purpose = &c.plan.action, c.plan.git, c.ask.Purpose
	created.Credential, created.CredentialVersion = r.Credential, c.plan.held.Version
	created.Digest = c.plan.action.Digest(r.Session, r.Credential, c.plan.held.Version)
	created.Action, created.Name, created.Rule, created.Risk = r.Line, r.Terms.Name, r.Terms.Rule, r.Terms.Risk
	if j.Step == ladder.AskForCall && c.plan.git == nil && c.plan.action.Body.Size <= maxLoggedBody {
		created.Content = c.content
	}
	r.First = t.tx.Record(created)
	if j.Step == ladder.Run {
		return t.start(c, r, j)
	}
	c.row = t.raise(r, j.authority)
	return nil
}

// refuse ends a request that never had a row. A flood is counted, not recorded.
func (t *txn) refuse(r request, c *call, v ladder.Verdict) request {
	r.Card, r.State = nil, approval.State{Phase: approval.Approved}
	event := approval.Event{Kind: approval.Refuse, End: approval.End{Status: v.Status, Reason: v.Reason, Next: v.Next}}
	if v.Status == action.Cancelled {
		event = approval.Event{Kind: approval.Interrupt, Reason: v.Reason}
	}
	if !t.open() {
		t.then(t.g.herald.refusedWhileLocked)
	}
	if !t.g.limits.mayRecord(t.g.limits.refusals, t.now) {
		r.State, _, _ = approval.Step(r.State, event)
		return r
	}
	created := r.entry(audit.RequestCreated)
	created.Action, created.Credential, created.Purpose = r.Line, r.Credential, clip(c.ask.Purpose, 200)
	created.Process = &c.session.asker.Process
	r.First = t.tx.Record(created)
	r, _ = t.step(r, event, audit.Entry{Detail: clip(v.Recovery, 300)})
	return r
}

// draftCard gives r its card, or turns j into a refusal if there are too many.
func (t *txn) draftCard(r *request, c *call, j *judgement) {
	p := c.plan
	stops := ladder.Stops(p.terms, p.action.Channel, p.action.Channel == action.HTTP && httpcall.ShortLived(p.action))
	lasts := cmp.Or(p.terms.Timeout, t.g.cfg.ApprovalTimeout)
	if stops {
		lasts = min(lasts, stopClassTimeout)
	}
	r.State = approval.State{Phase: approval.Pending, Confirm: p.terms.Confirm, Stops: stops, Expires: t.now.Add(lasts)}
	r.Card = &card{
		Group: r.ID, Created: t.now, Lasts: lasts,
		Action: p.action, Version: p.held.Version, Git: p.git, Content: c.content, Purpose: c.ask.Purpose,
	}
	if j.Step == ladder.AskForSession && !service.NeedsBody(p.action) {
		r.Card.Content = nil // A session card shows no body.
	}
	var open, behind int
	groups := map[string]bool{}
	for _, other := range requests.All(t.State) {
		if other.Session != r.Session || other.State.Phase != approval.Pending {
			continue
		}
		if groups[other.Card.Group] {
			behind++
			continue
		}
		open, groups[other.Card.Group] = open+1, true
		if offer := other.Card.Offer; j.Step == ladder.AskForSession && offer != nil && !other.State.Overdue(t.now) && offer.fits(p, j.authority) {
			r.follow(other)
		}
	}

	if r.Card.Group != r.ID {
		if behind >= maxWaiting || !t.g.limits.mayWait(t.now) {
			j.Verdict = refusal(action.RateLimited, action.Resubmit, "Too many calls are waiting behind this session's card. Wait for it to be decided.")
		}
		return
	}
	if open >= maxOpenCards {
		j.Verdict = refusal(action.RateLimited, action.Resubmit, fmt.Sprintf("This session has %d open cards, which is the limit. Wait on their request ids, or cancel some.", open))
		return
	}
	if !t.g.limits.mayRaise(r.ID, r.Requester, t.now) {
		j.Verdict = refusal(action.RateLimited, action.Resubmit, "Too many cards were raised in the last minute. Wait a minute before asking again.")
		return
	}
	if j.Step == ladder.AskForSession {
		r.Card.Offer = t.offer(p, j.authority)
	}
	same := r.sameAction()
	for _, l := range lapses.All(t.State) {
		if l.Action == same {
			r.Card.Level = max(r.Card.Level, l.Level)
		}
	}
	r.Card.Told = r.Card.Level
}

// follow puts r behind lead's session card.
func (r *request) follow(lead request) {
	c := r.Card
	c.Group, c.Offer, c.Created, c.Lasts = lead.Card.Group, lead.Card.Offer, lead.Card.Created, lead.Card.Lasts
	c.Level, c.Told = lead.Card.Level, lead.Card.Told
	r.State.Confirm = lead.State.Confirm
	if end := c.Created.Add(c.Lasts); end.Before(r.State.Expires) {
		r.State.Expires = end
	}
}

// raise opens r's card, and returns r as it then stands.
func (t *txn) raise(r request, a authority) request {
	pending := r.entry(audit.ApprovalPending)
	pending.Scope, pending.Confirm, pending.ExpiresAt, pending.Detail = string(r.scope()), r.State.Confirm, r.State.Expires, a.why
	if r.Card.Group != r.ID {
		pending.Detail = "waits behind the card of " + r.Card.Group
	}
	t.tx.Record(pending)
	requests.Put(t.tx, r.ID, r)
	if t.checkPath(r, a).State.Phase == approval.Pending && r.Card.Group == r.ID {
		t.announce(r, a, -1)
	}
	// If the card has already ended, await reads how, as for any other end.
	return r
}

// release takes a call on from its card: to its start, if it was approved and
// everything still holds, or else to its end.
func (t *txn) release(ctx context.Context, c *call) error {
	if t.open() {
		t.reconcile()
	}
	r, open := t.rowOf(c)
	if !open {
		outcome, ended := t.tx.Outcome(c.ask.ID)
		if !ended {
			return errLocked
		}
		c.row.State, c.refusal = stateOf(outcome), outcome.Recovery
		return nil
	}
	reason := action.BySystem
	switch {
	case ctx.Err() != nil:
		reason = interruptedBy(ctx)
	case !t.open():
		reason = action.ByLock
	case r.State.Phase == approval.Approved:
		j := t.judge(c, r.Card.Offer == nil)
		if j.Step == ladder.Run && r.asAsked(c.plan) {
			return t.start(c, r, j)
		}
	}
	c.row = t.interrupt(r, reason, "")
	return nil
}

// start records action.started. When it commits, c may act.
func (t *txn) start(c *call, r request, j judgement) (err error) {
	if r.Terms.Rule == action.Session {
		r.By, r.Grant = seat{Name: j.grant.Approver, Role: j.grant.Role, Exception: j.grant.Exception}, j.grant.ID
	}
	r.Card, r.Terms = nil, action.Terms{Rule: r.Terms.Rule, Risk: r.Terms.Risk}
	c.row, err = t.step(r, approval.Event{Kind: approval.Start}, audit.Entry{})
	t.then(func() { c.running.Store(&underWay{since: t.g.store.View().Size(), until: j.grant.Until}) })
	return err
}
