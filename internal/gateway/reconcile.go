package gateway

import (
	"cmp"
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const tick = 250 * time.Millisecond

// tend keeps the rows in step with time, processes and the other nodes.
func (g *Gateway) tend() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-g.life.Done():
			return
		case <-ticker.C:
		case <-g.wake:
		}
		err := g.update(func(t *txn) error { t.tend(); return nil })
		g.enforce()
		g.lockIfDue(wire.Is(err, wire.Damaged))
		if err == nil && g.lockOwed.Load() && g.turning.TryLock() {
			_ = g.passOnLock() // It stays owed.
			g.turning.Unlock()
		}
	}
}

// poke has tend run now.
func (g *Gateway) poke() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

func (t *txn) tend() {
	t.recordDropped(time.Minute)
	if t.open() {
		t.makeUpForSteps()
		t.reconcile()
	}
}

// reconcile records everything that has ended without anyone asking. The ladder
// and the cards judge by the clock and not by these records, so a late
// reconcile delays nothing but the telling.
func (t *txn) reconcile() {
	// What it finds is nobody's doing, whoever's change it runs within.
	defer func(by person) { t.by = by }(t.by)
	t.by = person{}
	t.ensureTerm()
	t.recordBacklog()
	for id, other := range terms.All(t.State) {
		if other.Returned != 0 {
			t.g.store.Heard(other.Run, other.Returned)
		}
		if id != t.term.ID && (other.Run == t.term.Run || !t.g.store.Alive(other.Run)) {
			t.note("vault.node_lost", other.Run, "a gateway stopped without locking")
			terms.Delete(t.tx, id)
		}
	}
	t.reconcileIncidents()
	t.reconcileExceptions()
	t.reconcileShifts()
	for id := range requests.All(t.State) {
		if r, open := requests.Get(t.State, id); open {
			t.reconcileRequest(r)
		}
	}
	for _, s := range sessions.All(t.State) {
		t.reconcileSession(s, "its gateway stopped")
	}
	t.sweep()
}

// ensureTerm gives this node's term, and its row back if others took it for dead.
func (t *txn) ensureTerm() string {
	if !terms.Has(t.State, t.term.ID) {
		t.note("vault.node_returned", t.g.executor(), "")
		returned := *t.term
		returned.Returned = t.Size()
		terms.Put(t.tx, t.term.ID, returned)
	}
	return t.term.ID
}

// recordBacklog writes what the store could not take when it happened.
func (t *txn) recordBacklog() {
	t.storeRenewed()
	t.g.mu.Lock()
	defer t.g.mu.Unlock()
	for _, c := range t.g.calls {
		if end := c.unrecorded.Load(); end != nil {
			t.conclude(c, end)
			t.then(func() { t.g.forget(c) })
		}
	}
}

func (t *txn) reconcileRequest(r request) {
	switch {
	case !terms.Has(t.State, r.Term):
		t.interrupt(r, action.ByShutdown, "its gateway stopped")
	case r.State.Phase == approval.Running:
		t.inherit(r)
	case r.Epoch != t.Epoch():
		t.interrupt(r, action.ByLock, "")
	case r.State.Overdue(t.now):
		t.expire(r)
	default:
		t.route(r)
	}
}

// inherit shows a running action to the owner who has come on since it started.
func (t *txn) inherit(r request) {
	owner := t.rota(r.Service).owner
	if r.Service == service.Personal || owner == r.Owner {
		return
	}
	e := r.entry("shift.action_inherited")
	e.Owner, e.RequesterIsOwner, e.Action, e.Detail = owner, owner == r.Requester, r.Line, "started under "+cmp.Or(r.Owner, "no owner")
	t.tx.Record(e)
	// A grant says for itself whether it lasts; an approval was the old owner's.
	r.Owner, r.Inherited = owner, r.Inherited || r.Grant == ""
	requests.Put(t.tx, r.ID, r)
	t.then(t.g.enforce)
	t.tell([]string{owner}, "shift.action_inherited", "An action was running as you took over "+r.Service, "It started under the last owner.", t.g.cfg.URL+"/#/activity/"+r.ID)
}

// route keeps a card with whoever answers for it now.
func (t *txn) route(r request) {
	a := t.authority(r.Service, r.Terms.Name)
	moved := r.Service != service.Personal && a.owner != r.Owner || a.incident.Reference != r.Incident
	level := r.Card.level(t.now)
	_, approverSeated := a.seatOf(r.By.Name, topLevel)
	switch {
	case len(a.seats) == 0:
		t.deny(r, action.NoOwner, action.Stop, a.why)
	case r.State.Phase == approval.Approved:
		if moved || !approverSeated {
			t.interrupt(r, action.ByHandover, "")
		}
	case moved && (r.State.Stops || r.Card.Offer != nil && r.Card.Offer.Incident != a.incident.Reference):
		t.interrupt(r, action.ByHandover, "")
	case moved:
		r.Owner, r.Incident = a.owner, a.incident.Reference
		t.reroute(r, a, level, -1, "the service changed hands")
	case len(a.between(r.Card.Told, level)) > 0:
		t.reroute(r, a, level, r.Card.Told, "nobody has decided yet")
	default:
		t.checkPath(r, a)
	}
}

// reroute opens r's card to a level, and tells those above the level told.
func (t *txn) reroute(r request, a authority, level, told int, why string) {
	c := *r.Card
	c.Level, c.Told, r.Card = level, level, &c
	e := r.entry(audit.ApprovalRouted)
	e.Approver, e.Detail = t.by.Name, fmt.Sprintf("%s: %s may now decide", why, list(a.between(told, level)))
	t.tx.Record(e)
	requests.Put(t.tx, r.ID, r)
	if t.group(c.Group)[0].ID == r.ID {
		t.announce(r, a, told)
	}
}

// recheckCards ends the cards that a change of configuration has made untrue,
// and answers those that asked for a credential which now exists.
func (t *txn) recheckCards() {
	for _, r := range requests.All(t.State) {
		if r.State.Phase == approval.Running {
			continue
		}
		ask := wire.Ask{Action: r.Card.Action, Service: r.Service}
		if ask.Action.Channel == action.SSH {
			ask.Action.Target = r.Credential // Several keys may share an account.
		}
		switch p := t.plan(ask, r.Card.Content, r.Card.Git); {
		case p.needless && t.by.Admin && r.State.Phase == approval.Pending:
			_ = t.approve(r, seat{Name: t.by.Name, Role: roleAdmin}, action.Click, nil)
		case p.terms.Rule == action.Prohibited:
			t.deny(r, action.IsProhibited, action.Stop, "")
		case !r.asAsked(p):
			t.interrupt(r, action.BySystem, "its credential or rule changed")
		}
	}
}

// sweep drops the rows whose time is over and that confer nothing any more.
func (t *txn) sweep() {
	swept := 0
	drop := func(over bool, remove func()) {
		if over {
			remove()
			swept++
		}
	}
	// A spent challenge outstays its ticket, in case the nodes' clocks differ.
	for nonce, until := range spent.All(t.State) {
		drop(t.now.After(until.Add(time.Hour)), func() { spent.Delete(t.tx, nonce) })
	}
	for id, l := range lapses.All(t.State) {
		drop(t.now.After(l.Until), func() { lapses.Delete(t.tx, id) })
	}
	for key, e := range enrolments.All(t.State) {
		drop(t.now.After(e.Expires), func() { enrolments.Delete(t.tx, key) })
	}
	for name, term := range renewing.All(t.State) {
		drop(!terms.Has(t.State, term), func() { renewing.Delete(t.tx, name) })
	}
	for key, token := range runnerKeys.All(t.State) {
		drop(t.now.After(token.ExpiresAt), func() { t.dropRunners(key, token) })
	}
	if swept > 0 {
		t.tx.Record(audit.Entry{Event: "vault.swept", Count: swept})
	}
}
