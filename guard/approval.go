package guard

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

// grantMayCover reports whether a standing grant could make up for what the request lacks.
func (v *visit) grantMayCover() bool {
	c := v.credential
	if !v.confirmsByLink || v.config.Confirm.GrantFor < 0 || !v.decided || c == nil || c.Client == "" || !c.hasUser() || v.rule.Scope == "" {
		return false
	}
	with := v.facts
	with.granted = true
	_, met := decide(with)
	return met
}

// tryGrant returns nil if a grant lets the request go ahead, and otherwise the
// refusal that stands. A denial of this very request outranks the grant, and an
// approval of it is used up.
func (v *visit) tryGrant(refused *refusal) *refusal {
	c := v.credential
	account, err := state.LoadAccount(v.inbound, v.store, c.Subject)
	if err != nil && (v.need == NeedReauth || v.need == NeedConfirmation && v.actor.Basis == Inferred) {
		v.logStore(err)
		v.need = NeedReauth
		return v.needsReauth() // which needs no store
	} else if err != nil {
		return v.storeFailed(err)
	}
	if _, ok := account.Grant(c.Client, v.rule.Scope); !ok {
		return refused
	}
	t, ahead := (*state.Ticket)(nil), true
	if account.HasLiveTickets() {
		// A request that is too large to hold was never put before anyone.
		if _, asked, tooLarge := v.exactRequest(); tooLarge == nil {
			err = state.UpdateAccount(context.WithoutCancel(v.inbound), v.store, c.Subject, func(a *state.Account) { t, ahead = a.Redeem(asked) })
		}
	}
	switch {
	case err != nil:
		return v.storeFailed(err)
	case ahead:
		v.need = NeedConfirmation
		v.spend(t)
		return nil
	case t != nil:
		v.need = NeedConfirmation
		return v.describeTicket(t.State())
	}
	return refused
}

// spend notes what lets the request go ahead: its ticket, or with none a grant.
func (v *visit) spend(t *state.Ticket) { v.spent, v.granted = t, t == nil || t.ByGrant }

// A delivery follows an approved request to the app.
type delivery struct {
	connected atomic.Bool
	failure   atomic.Pointer[error]
}

type deliveryKey struct{}

// ReportUpstreamError tells the guard that a proxy behind Wrap got no answer to the
// request with this context. Call it from an httputil.ReverseProxy's ErrorHandler.
// If the request had a person's approval and no connection was made, the approval
// can be used again. Otherwise the agent is told that the outcome is unknown.
func ReportUpstreamError(ctx context.Context, err error) {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		d.failure.Store(&err)
	}
}

// serveApproved passes on a request that has used up its ticket, and notes there how it ended.
func (v *visit) serveApproved(w http.ResponseWriter, next http.Handler) {
	d, returned := new(delivery), false
	ctx := context.WithValue(v.r.Context(), deliveryKey{}, d)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { d.connected.Store(true) }})
	defer func() {
		_ = v.updateTicket(ctx, v.credential.Subject, v.spent.ID, func(t *state.Ticket) { // if this fails, the outcome becomes unknown
			switch {
			case d.neverSent():
				t.GiveBack()
			case d.failure.Load() != nil || !returned:
				t.Set(Result{Status: action.OutcomeUnknown, ActionStarted: true, Next: action.Stop})
			default:
				t.Set(Result{Status: action.Completed, ActionStarted: true})
			}
		})
	}()
	next.ServeHTTP(w, v.r.WithContext(ctx))
	returned = true
}

func (d *delivery) neverSent() bool {
	failure := d.failure.Load()
	if failure == nil || d.connected.Load() {
		return false
	}
	op, ok := errors.AsType[*net.OpError](*failure)
	return ok && op.Op == "dial"
}

// Revoke ends, on every node, the standing grants and unused approvals that a user
// gave a client. Call it when the user disconnects that client; users can also do
// it at /.yett/grants. It fails only if the Store does.
func (g *Guard) Revoke(subject, client string) error {
	return g.revoke(context.Background(), subject, client, "")
}

// revoke ends only the grant of scope, if one is given.
func (g *Guard) revoke(ctx context.Context, subject, client, scope string) error {
	var ended []state.Grant
	err := state.UpdateAccount(ctx, g.store, subject, func(a *state.Account) { ended = a.Revoke(client, scope) })
	if g.logStore(err); err == nil {
		g.noteRevoked(subject, ended)
	}
	return err
}

func (g *Guard) noteRevoked(subject string, ended []state.Grant) {
	for _, grant := range ended {
		g.note(Record{
			Tier: High, Actor: unknown, Subject: subject, Client: grant.Client, Scopes: []string{grant.Scope},
			Requirement: NeedConfirmation, Outcome: Revoked, Enforced: true,
		}, g.config.Gateway.Service)
	}
}
