package gateway

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/wire"
)

const (
	challengeLife = 2 * time.Minute
	// newPasskeyLife leaves time to find a second device, or to set a new key's PIN.
	newPasskeyLife = 10 * time.Minute
	maxPasskeys    = 16
)

var errBadAssertion = wire.Errorf(wire.WrongProof, "the passkey's answer was not accepted: try again")

// NewChallenge makes a challenge. It is stored nowhere until it is spent, so
// asking for one costs the gateway nothing.
func (g *Gateway) NewChallenge(ctx context.Context, c Caller, in wire.ChallengeFor) (wire.Challenge, error) {
	w := g.view()
	key := g.store.Key()
	if !w.open() || key == nil {
		return wire.Challenge{}, errLocked
	}
	p, _ := people.Get(w.State, c.Approver)
	if in.Purpose == wire.ForSignIn {
		p = person{}
	} else if c.Approver == "" {
		return wire.Challenge{}, errSignedOut
	}
	if in.Passphrase != "" && p.ID != "" {
		if err := g.checkPassphrase(ctx, c, p, in.Passphrase); err != nil {
			return wire.Challenge{}, err
		}
	}
	allowed, digest := g.party.Usable(p.Approver), ""
	if len(allowed) == 0 && in.Purpose != wire.ForSignIn && in.Purpose != wire.ForCreation {
		return wire.Challenge{}, wire.Errorf(wire.Conflict, "you have no passkey for %s: add one in the console", g.cfg.URL)
	}
	if in.Purpose == wire.ForApproval {
		r, err := g.freshCard(in.Subject)
		if err != nil {
			return wire.Challenge{}, err
		}
		digest = r.subject().digest
	}
	life := challengeLife
	if in.Purpose == wire.ForCreation || in.Purpose == wire.ForEnrolment {
		life = newPasskeyLife
	}
	challenge := approver.NewChallenge(string(in.Purpose), p.Name, clip(in.Subject, 100), digest, w.now.Add(life))
	out := wire.Challenge{Ticket: sealTicket(key, w.ticketPurpose("challenge"), challenge), Options: g.party.RequestOptions(challenge.Bytes(), allowed)}
	if in.Purpose == wire.ForCreation {
		out.Options = g.party.CreationOptions(p.Approver, challenge.Bytes())
	}
	return out, nil
}

// spend takes the challenge in a ticket, which must be for this purpose, subject
// and approver, and marks it as used on every node.
func (t *txn) spend(a *wire.Assertion, purpose wire.Purpose, subject string) (approver.Challenge, error) {
	if a == nil {
		return approver.Challenge{}, wire.Errorf(wire.PasskeyNeeded, "this needs a passkey: use the console at %s", t.g.cfg.URL)
	}
	c, ok := openTicket[approver.Challenge](t.tx.Key(), t.ticketPurpose("challenge"), a.Ticket)
	nonce := hex.EncodeToString(c.Nonce)
	if !ok || c.Purpose != string(purpose) || c.RequestID != subject || !t.now.Before(c.Expires) || spent.Has(t.State, nonce) ||
		c.Approver != t.by.Name && purpose != wire.ForSignIn {
		return c, errBadAssertion
	}
	spent.Put(t.tx, nonce, c.Expires)
	return c, nil
}

// assert checks a fresh assertion by one of the transaction's approver's passkeys.
func (t *txn) assert(a *wire.Assertion, purpose wire.Purpose, subject string) (approver.Receipt, error) {
	c, err := t.spend(a, purpose, subject)
	if err != nil {
		return approver.Receipt{}, err
	}
	assertion, err := t.g.party.Verify(t.by.Approver, c.Bytes(), a.Response)
	if err != nil {
		return approver.Receipt{}, wire.Errorf(wire.WrongProof, "%v", err)
	}
	return t.g.party.Receipt(t.by.Approver, c, assertion), nil
}

// withFreshProof is change for what a sign-in alone must not do. A passphrase
// serves only those who have no passkey, or else it could stand in for one.
func (g *Gateway) withFreshProof(ctx context.Context, c Caller, proof wire.FreshProof, fn func(*txn) error) error {
	if proof.Assertion == nil && proof.Passphrase != "" {
		if err := g.checkPassphrase(ctx, c, g.view().named(c.Approver), proof.Passphrase); err != nil {
			return err
		}
	}
	return g.change(c, func(t *txn) error {
		if proof.Assertion != nil || len(g.party.Usable(t.by.Approver)) > 0 {
			if _, err := t.assert(proof.Assertion, wire.ForEnrolment, ""); err != nil {
				return err
			}
		} else if proof.Passphrase == "" {
			return wire.Errorf(wire.WrongProof, "this needs your passphrase again")
		}
		return fn(t)
	})
}

// AddPasskey enrols a passkey for the caller.
func (g *Gateway) AddPasskey(ctx context.Context, c Caller, in wire.NewPasskey) (out wire.Passkey, err error) {
	err = g.withFreshProof(ctx, c, in.Proof, func(t *txn) error {
		challenge, err := t.spend(&in.Created, wire.ForCreation, "")
		if err != nil {
			return err
		}
		key, err := g.party.Enrol(t.by.Approver, challenge.Bytes(), in.Created.Response)
		if err != nil {
			return wire.Errorf(wire.WrongProof, "%v", err)
		}
		for _, p := range people.All(t.State) {
			if slices.ContainsFunc(p.Passkeys, func(k approver.Passkey) bool { return slices.Equal(k.ID, key.ID) }) {
				return wire.Errorf(wire.Conflict, "that passkey is already enrolled")
			}
		}
		if len(t.by.Passkeys) >= maxPasskeys {
			return wire.Errorf(wire.Conflict, "you have %d passkeys, which is the limit: remove one first", maxPasskeys)
		}
		if key.Label, key.Created = action.Visible(clip(strings.TrimSpace(in.Label), 60)), t.now; key.Label == "" {
			key.Label = "Passkey"
		}
		t.by.Passkeys = append(slices.Clone(t.by.Passkeys), key)
		people.Put(t.tx, t.by.Name, t.by)
		t.note("config.passkey_added", t.by.Name, key.Label)
		out = wire.Passkey{ID: key.ID, Label: key.Label, Created: key.Created, Usable: true}
		return nil
	})
	return out, err
}

// RemovePasskey removes a passkey, and the vault slot that it opens.
func (g *Gateway) RemovePasskey(ctx context.Context, c Caller, in wire.PasskeyRemoval) (wire.None, error) {
	if name := typedName(in.Approver); name == "" || name == c.Approver {
		return wire.None{}, g.withFreshProof(ctx, c, in.Proof, func(t *txn) error { return t.removePasskey(t.by, in.ID) })
	}
	return wire.None{}, g.change(c, func(t *txn) error {
		if !t.by.Admin {
			return wire.Errorf(wire.Forbidden, "only an admin can remove another person's passkey")
		}
		p, err := t.approver(in.Approver)
		if err != nil {
			return err
		}
		return t.removePasskey(p, in.ID)
	})
}

func (t *txn) removePasskey(p person, id []byte) error {
	i := slices.IndexFunc(p.Passkeys, func(k approver.Passkey) bool { return slices.Equal(k.ID, id) })
	if i < 0 {
		return wire.Errorf(wire.NotFound, "%s has no such passkey", p.Name)
	}
	t.note("config.passkey_removed", p.Name, p.Passkeys[i].Label)
	p.Passkeys = slices.Delete(slices.Clone(p.Passkeys), i, i+1)
	people.Put(t.tx, p.Name, p)
	return t.removeSlots(func(s vault.Slot) bool { return s.Kind == vault.Passkey && slices.Equal(s.PasskeyID, id) })
}
