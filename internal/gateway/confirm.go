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

// A Consent is one person's approval of a card, with its proof.
type Consent struct {
	By      state.Decider
	Confirm action.Confirm
	Receipt *approver.Receipt
	// Extent may widen a call card's approval to similar calls, or shorten a grant.
	Extent wire.Extent
}

// Approve approves r, with all that waits behind its card or that its grant covers.
func (g *Gateway) Approve(t *state.Txn, r state.Request, c Consent) error {
	if !r.State.Confirm.Accepts(c.Confirm) {
		return g.WeakerThan(r)
	}
	if c.By.Name == r.Card.FirstApprover {
		return wire.Errorf(wire.Conflict, "you have approved this already: it needs a second person")
	}
	grant, err := r.GrantFor(c.Extent)
	if err != nil {
		return err
	}
	subject := r.SubjectWith(grant)
	for _, member := range t.CardGroup(r.Card.Group) {
		granted := audit.Entry{Scope: string(r.Scope()), Confirm: c.Confirm, Detail: "with the card of " + r.ID}
		if member.ID == r.ID {
			granted.Detail, granted.Digest, granted.Exact = "", subject.Digest, &subject.Action
			granted.Credential, granted.CredentialVersion = subject.Credential, subject.Version
			if c.Receipt != nil {
				granted.Receipt, _ = json.Marshal(c.Receipt) // A Receipt is plain data.
			}
		}
		if err := g.approveOne(t, member, c, granted); err != nil {
			return err
		}
	}
	if grant == nil {
		return nil
	}
	return g.approveSimilar(t, r, c, giveGrant(t, r, *grant, c.By))
}

func (g *Gateway) approveOne(t *state.Txn, r state.Request, c Consent, granted audit.Entry) error {
	if r.State.NeedsSecond {
		waiting := *r.Card
		waiting.FirstApprover, r.Card = c.By.Name, &waiting
		// Only this record names them: until the second approves, nobody answers for the request.
		granted.Approver, granted.Role, granted.FirstOfTwo = c.By.Name, c.By.Role, true
	} else {
		r.By = c.By
	}
	_, err := t.Step(r, approval.Event{Kind: approval.Approve, Confirm: c.Confirm}, granted)
	if err != nil && !errors.Is(err, approval.ErrExpired) {
		return wire.Errorf(wire.Conflict, "%v", err)
	}
	t.AfterCommit(func() { g.limits.approved(r.Card.Group) })
	return nil
}

// approveSimilar closes the session's other open cards that a new grant for similar calls
// covers. They run under that grant, and so only while it stands.
func (g *Gateway) approveSimilar(t *state.Txn, r state.Request, c Consent, grant state.Grant) error {
	for _, other := range state.Requests.All(t.State) {
		if other.Session != r.Session || other.State.Phase != approval.Pending || other.Card.Similar == nil {
			continue
		}
		offer := other.Card.Similar
		if offer.SimilarKey != grant.SimilarKey || !slices.Equal(offer.Bindings, grant.Bindings) || offer.Incident != grant.Incident || !other.State.Confirm.Accepts(grant.Confirm) {
			continue
		}
		other.Grant = grant.ID
		granted := audit.Entry{Scope: string(wire.SessionScope), Confirm: c.Confirm, Detail: "as a call similar to " + r.ID}
		if err := g.approveOne(t, other, c, granted); err != nil {
			return err
		}
	}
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
	if r.State.Confirm == action.Passkey && r.Terms.TwoPeople {
		return "This needs two people's passkeys, and fewer than two who may decide have one. They can add one in the console at " + g.Config.URL + "."
	}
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
		if !enoughPasskeys(t.Snapshot, r, a) {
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

// enoughPasskeys reports whether those who may decide have passkeys for the approvals that r still needs.
func enoughPasskeys(snap state.Snapshot, r state.Request, a oncall.Authority) bool {
	keyed := slices.DeleteFunc(a.Between(-1, state.TopLevel), func(name string) bool {
		return name == r.Card.FirstApprover || len(snap.Node.RelyingParty.Usable(snap.PersonNamed(name).Approver)) == 0
	})
	return len(keyed) > 1 || len(keyed) == 1 && !r.State.NeedsSecond
}
