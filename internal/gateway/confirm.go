package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// Approve approves r, and for a session card all that waits behind it.
func (g *Gateway) Approve(t *state.Txn, r state.Request, by state.Decider, given action.Confirm, receipt *approver.Receipt) error {
	if !r.State.Confirm.Accepts(given) {
		return g.WeakerThan(r)
	}
	subject := r.Subject()
	for _, member := range t.CardGroup(r.Card.Group) {
		granted := audit.Entry{Scope: string(r.Scope()), Confirm: given, Detail: "with the card of " + r.ID}
		if member.ID == r.ID {
			granted.Detail, granted.Digest, granted.Exact = "", subject.Digest, &subject.Action
			granted.Credential, granted.CredentialVersion = subject.Credential, subject.Version
			if receipt != nil {
				granted.Receipt, _ = json.Marshal(receipt) // A Receipt is plain data.
			}
		}
		member.By = by
		_, err := t.Step(member, approval.Event{Kind: approval.Approve, Confirm: given}, granted)
		if err != nil && !errors.Is(err, approval.ErrExpired) {
			return wire.Errorf(wire.Conflict, "%v", err)
		}
	}
	if r.Card.Offer != nil {
		giveGrant(t, r, by)
	}
	t.AfterCommit(func() { g.limits.approved(r.Card.Group) })
	return nil
}

// WeakerThan refuses a confirmation that r's card does not take.
func (g *Gateway) WeakerThan(r state.Request) error {
	if r.State.Confirm == action.Passkey {
		return wire.Errorf(wire.PasskeyNeeded, "this card needs a passkey: open %s", g.CardURL(r.ID))
	}
	return wire.Errorf(wire.Forbidden, "this card needs a fingerprint on the gateway's own sensor")
}

// NoPathAdvice says what to do when r's card cannot be confirmed in the way that it needs.
func (g *Gateway) NoPathAdvice(r state.Request) string {
	if r.State.Confirm == action.Passkey {
		return "This needs a passkey, and nobody who may decide has one. They can add one in the console at " + g.Config.URL + "."
	}
	return "This needs a fingerprint. " + cmp.Or(g.Sensor.Status().Advice, "The sensor cannot be used now.")
}

// checkPath follows whether a permitted way to confirm r works now.
func (g *Gateway) checkPath(t *state.Txn, r state.Request, a oncall.Authority) state.Request {
	event, entry := approval.Event{Kind: approval.PathBack}, audit.Entry{Event: "approval.path_restored"}
	switch r.State.Confirm {
	case action.Passkey:
		if !slices.ContainsFunc(a.Deciders, func(s state.Decider) bool { return len(t.Node.RelyingParty.Usable(t.PersonNamed(s.Name).Approver)) > 0 }) {
			event.Kind, entry.Event = approval.PathLost, "approval.path_unavailable"
		}
	case action.Biometric:
		status, code := t.Node.Sensor.Reading()
		entry = audit.Entry{Event: audit.BiometricRestored, Name: code}
		switch {
		case r.Period != t.Period.ID || t.NoWayToUnlock() || t.Node.Sensor.Current() == r.ID:
			return r // It is another node's sensor, lockIfShutOut's to end, or being scanned for.
		case status.LockedOut:
			event.Kind, entry.Event = approval.Lockout, audit.BiometricLockout
		case !status.Ready:
			event.Kind, entry.Event = approval.PathLost, audit.BiometricUnavailable
		}
	}
	next, terminal, _ := approval.Step(r.State, event)
	if next == r.State {
		return r
	}
	if event.Kind != approval.PathBack {
		entry.Detail = g.NoPathAdvice(r)
	}
	if terminal != "" {
		t.Tx.Record(r.Fill(entry))
	}
	r, _ = t.Step(r, event, entry)
	return r
}
