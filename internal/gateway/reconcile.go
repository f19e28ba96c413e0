package gateway

import (
	"cmp"
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
)

// Tick is how often the rows are brought up to date with the clock.
const Tick = 250 * time.Millisecond

// Reconcile records everything that has ended without anyone asking. The ladder
// and the cards judge by the clock and not by these records, so a late
// reconcile delays nothing but the telling.
func (g *Gateway) Reconcile(t *state.Txn) {
	// What it finds is nobody's doing, whoever's change it runs within.
	defer func(by state.Person) { t.By = by }(t.By)
	t.By = state.Person{}
	ensurePeriod(t)
	g.recordBacklog(t)
	for id, other := range state.UnlockPeriods.All(t.State) {
		if other.Returned != 0 {
			t.Node.Store.Heard(other.Run, other.Returned)
		}
		if id != t.Period.ID && (other.Run == t.Period.Run || !t.Node.Store.Alive(other.Run)) {
			t.Note("vault.node_lost", other.Run, "a gateway stopped without locking")
			state.UnlockPeriods.Delete(t.Tx, id)
		}
	}
	oncall.ReconcileIncidents(t)
	oncall.ReconcileExceptions(t)
	oncall.ReconcileShifts(t)
	for id := range state.Requests.All(t.State) {
		if r, open := state.Requests.Get(t.State, id); open {
			g.reconcileRequest(t, r)
		}
	}
	for _, s := range state.Sessions.All(t.State) {
		g.reconcileSession(t, s, "its gateway stopped")
	}
	sweep(t)
}

// ensurePeriod gives this node's unlock period, and its row back if others took it for dead.
func ensurePeriod(t *state.Txn) string {
	if !state.UnlockPeriods.Has(t.State, t.Period.ID) {
		t.Note("vault.node_returned", t.Node.Executor(), "")
		returned := *t.Period
		returned.Returned = t.Size()
		state.UnlockPeriods.Put(t.Tx, t.Period.ID, returned)
	}
	return t.Period.ID
}

// recordBacklog writes what the store could not take when it happened.
func (g *Gateway) recordBacklog(t *state.Txn) {
	g.storeRenewed(t)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range g.calls {
		if end := c.unrecorded.Load(); end != nil {
			conclude(t, c, end)
			t.AfterCommit(func() { g.forget(c) })
		}
	}
}

func (g *Gateway) reconcileRequest(t *state.Txn, r state.Request) {
	switch {
	case !state.UnlockPeriods.Has(t.State, r.Period):
		t.Interrupt(r, action.ByShutdown, "its gateway stopped")
	case r.State.Phase == approval.Running:
		g.inheritAction(t, r)
	case r.Epoch != t.Epoch():
		t.Interrupt(r, action.ByLock, "")
	case r.State.Overdue(t.Now):
		t.Expire(r)
	default:
		g.routeCard(t, r)
	}
}

// inheritAction shows a running action to the owner who has come on since it started.
func (g *Gateway) inheritAction(t *state.Txn, r state.Request) {
	owner := oncall.Rota(t.Snapshot, r.Service).Owner
	if r.Service == service.Personal || owner == r.Owner {
		return
	}
	e := r.Entry("shift.action_inherited")
	e.Owner, e.RequesterIsOwner, e.Action, e.Detail = owner, owner == r.Requester, r.Line, "started under "+cmp.Or(r.Owner, "no owner")
	t.Tx.Record(e)
	// A grant says for itself whether it lasts; an approval was the old owner's.
	r.Owner, r.Inherited = owner, r.Inherited || r.Grant == ""
	state.Requests.Put(t.Tx, r.ID, r)
	t.AfterCommit(g.Enforce)
	t.Tell([]string{owner}, "shift.action_inherited", "An action was running as you took over "+r.Service, "It started under the last owner.", t.Node.Config.URL+"/#/activity/"+r.ID)
}

// routeCard keeps a card with whoever answers for it now.
func (g *Gateway) routeCard(t *state.Txn, r state.Request) {
	a := oncall.WhoDecides(t.Snapshot, r)
	moved := r.Service != service.Personal && a.Owner != r.Owner || a.Incident.Reference != r.Incident
	level := r.Card.LevelAt(t.Now)
	_, mayStillDecide := a.DeciderNamed(r.By.Name, state.TopLevel)
	_, firstStands := a.DeciderNamed(r.Card.FirstApprover, state.TopLevel)
	switch {
	case len(a.Deciders) == 0:
		t.Deny(r, action.NoOwner, action.Stop, a.Why)
	case r.Card.FirstApprover != "" && !firstStands:
		t.Interrupt(r, action.ByHandover, r.Card.FirstApprover+", who approved first, no longer has a role in "+r.Service)
	case r.State.Phase == approval.Approved:
		if moved || !mayStillDecide {
			t.Interrupt(r, action.ByHandover, "")
		}
	case moved && (r.State.Stops || r.Card.Offer != nil && r.Card.Offer.Incident != a.Incident.Reference):
		t.Interrupt(r, action.ByHandover, "")
	case moved:
		r.Owner, r.Incident = a.Owner, a.Incident.Reference
		afresh := *r.Card
		afresh.Notified, r.Card = nil, &afresh
		Reroute(t, r, a, level, "the service changed hands")
	case len(notNotified(r.Card, a, level)) > 0:
		Reroute(t, r, a, level, "nobody has decided yet")
	default:
		g.checkPath(t, r, a)
	}
}

// Reroute opens r's card to a level, and tells those to whom it is new.
func Reroute(t *state.Txn, r state.Request, a oncall.Authority, level int, why string) {
	c, newcomers := *r.Card, notNotified(r.Card, a, level)
	c.Level, c.Notified, r.Card = level, a.Between(-1, level), &c
	e := r.Entry(audit.ApprovalRouted)
	e.Approver, e.Detail = t.By.Name, fmt.Sprintf("%s: %s may now decide", why, action.OrList(newcomers))
	t.Tx.Record(e)
	state.Requests.Put(t.Tx, r.ID, r)
	if t.CardGroup(c.Group)[0].ID == r.ID {
		announce(t, r, a, newcomers)
	}
}

// recheckCards ends the cards that a change of configuration has made untrue,
// and answers those that asked for a credential which now exists.
func (g *Gateway) recheckCards(t *state.Txn) {
	for _, r := range state.Requests.All(t.State) {
		if r.State.Phase == approval.Running {
			continue
		}
		switch p := g.makePlan(t.Snapshot, requestOf(r)); {
		case p.Answered && t.By.Admin && r.State.Phase == approval.Pending:
			_ = g.Approve(t, r, Consent{By: state.Decider{Name: t.By.Name, Role: oncall.RoleAdmin}, Confirm: action.Click})
		case p.Terms.Rule == action.Prohibited:
			t.Deny(r, action.IsProhibited, action.Stop, "")
		case !asAsked(r, &p):
			t.Interrupt(r, action.BySystem, whatChanged(r, &p))
		}
	}
}

// whatChanged says why r's card is not the one that p would raise.
func whatChanged(r state.Request, p *plan) string {
	switch {
	case r.Credential != "" && p.Credential.Name != r.Credential:
		return "the credential " + r.Credential + " was removed, or no longer covers it"
	case p.Credential.Version != r.Card.Version:
		return "the credential " + r.Credential + " was rotated or edited"
	default:
		return "its service or rule changed"
	}
}

// sweep drops the rows whose time is over and that confer nothing any more.
func sweep(t *state.Txn) {
	swept := 0
	drop := func(over bool, remove func()) {
		if over {
			remove()
			swept++
		}
	}
	// A spent challenge outstays its ticket, in case the nodes' clocks differ.
	for nonce, until := range state.SpentChallenges.All(t.State) {
		drop(t.Now.After(until.Add(time.Hour)), func() { state.SpentChallenges.Delete(t.Tx, nonce) })
	}
	for id, l := range state.ExpiredCards.All(t.State) {
		drop(t.Now.After(l.Until), func() { state.ExpiredCards.Delete(t.Tx, id) })
	}
	for id, retired := range state.RetiredSecrets.All(t.State) {
		drop(t.Now.After(retired.Until), func() { state.RetiredSecrets.Delete(t.Tx, id) })
	}
	for key, e := range state.Enrolments.All(t.State) {
		drop(t.Now.After(e.Expires), func() { state.Enrolments.Delete(t.Tx, key) })
	}
	for name, term := range state.Renewals.All(t.State) {
		drop(!state.UnlockPeriods.Has(t.State, term), func() { state.Renewals.Delete(t.Tx, name) })
	}
	for key, token := range state.RunnerTokens.All(t.State) {
		drop(t.Now.After(token.ExpiresAt), func() { identity.DropRunners(t, key, token) })
	}
	if swept > 0 {
		t.Tx.Record(audit.Entry{Event: "vault.swept", Count: swept})
	}
}
