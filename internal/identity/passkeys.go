package identity

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

const (
	challengeLife = 2 * time.Minute
	// newPasskeyLife leaves time to find a second device, or to set a new key's PIN.
	newPasskeyLife = 10 * time.Minute
	maxPasskeys    = 16
)

// ErrBadAssertion refuses a passkey's answer, without saying which check it failed.
var ErrBadAssertion = wire.Errorf(wire.WrongProof, "the passkey's answer was not accepted: try again")

// NewChallenge makes a challenge. It is stored nowhere until it is spent, so
// asking for one costs the gateway nothing.
func (dir *Directory) NewChallenge(ctx context.Context, c state.Caller, in wire.ChallengeFor) (wire.Challenge, error) {
	snap := dir.View()
	key := dir.Store.TicketKey()
	if !snap.Unlocked() || key == nil {
		return wire.Challenge{}, state.ErrLocked
	}
	p, _ := state.People.Get(snap.State, c.Approver)
	if in.Purpose == wire.ForSignIn {
		p = state.Person{}
	} else if c.Approver == "" {
		return wire.Challenge{}, state.ErrSignedOut
	}
	if in.Passphrase != "" && p.ID != "" {
		if err := dir.CheckPassphrase(ctx, c, p, in.Passphrase); err != nil {
			return wire.Challenge{}, err
		}
	}
	allowed, digest := dir.RelyingParty.Usable(p.Approver), ""
	if len(allowed) == 0 && in.Purpose != wire.ForSignIn && in.Purpose != wire.ForCreation {
		return wire.Challenge{}, wire.Errorf(wire.Conflict, "you have no passkey for %s: add one in the console", dir.Config.URL)
	}
	if in.Purpose == wire.ForApproval {
		r, err := dir.FreshCard(in.Subject)
		if err != nil {
			return wire.Challenge{}, err
		}
		grant, err := r.GrantFor(in.Extent)
		if err != nil {
			return wire.Challenge{}, err
		}
		digest = r.SubjectWith(grant).Digest
	}
	life := challengeLife
	if in.Purpose == wire.ForCreation || in.Purpose == wire.ForEnrolment {
		life = newPasskeyLife
	}
	challenge := approver.NewChallenge(string(in.Purpose), p.Name, action.Clip(in.Subject, 100), digest, snap.Now.Add(life))
	out := wire.Challenge{Ticket: sealTicket(key, snap.TicketPurpose("challenge"), challenge), Options: dir.RelyingParty.RequestOptions(challenge.Bytes(), allowed)}
	if in.Purpose == wire.ForCreation {
		out.Options = dir.RelyingParty.CreationOptions(p.Approver, challenge.Bytes())
	}
	return out, nil
}

// spendChallenge takes the challenge in a ticket, which must be for this purpose, subject
// and approver, and marks it as used on every node.
func spendChallenge(t *state.Txn, a *wire.Assertion, purpose wire.Purpose, subject string) (approver.Challenge, error) {
	if a == nil {
		return approver.Challenge{}, wire.Errorf(wire.PasskeyNeeded, "this needs a passkey: use the console at %s", t.Node.Config.URL)
	}
	c, ok := openTicket[approver.Challenge](t.Node.Store.TicketKey(), t.TicketPurpose("challenge"), a.Ticket)
	nonce := hex.EncodeToString(c.Nonce)
	if !ok || c.Purpose != string(purpose) || c.RequestID != subject || !t.Now.Before(c.Expires) || state.SpentChallenges.Has(t.State, nonce) ||
		c.Approver != t.By.Name && purpose != wire.ForSignIn {
		return c, ErrBadAssertion
	}
	state.SpentChallenges.Put(t.Tx, nonce, c.Expires)
	return c, nil
}

// VerifyAssertion checks a fresh assertion by one of the transaction's approver's passkeys.
func VerifyAssertion(t *state.Txn, a *wire.Assertion, purpose wire.Purpose, subject string) (approver.Receipt, error) {
	c, err := spendChallenge(t, a, purpose, subject)
	if err != nil {
		return approver.Receipt{}, err
	}
	assertion, err := t.Node.RelyingParty.Verify(t.By.Approver, c.Bytes(), a.Response)
	if err != nil {
		return approver.Receipt{}, wire.Errorf(wire.WrongProof, "%v", err)
	}
	return t.Node.RelyingParty.Receipt(t.By.Approver, c, assertion), nil
}

// WithFreshProof is Change for what a sign-in alone must not do. A passphrase
// serves only those who have no passkey, or else it could stand in for one.
func (dir *Directory) WithFreshProof(ctx context.Context, c state.Caller, proof wire.FreshProof, fn func(*state.Txn) error) error {
	if proof.Assertion == nil && proof.Passphrase != "" {
		if err := dir.CheckPassphrase(ctx, c, dir.View().PersonNamed(c.Approver), proof.Passphrase); err != nil {
			return err
		}
	}
	return dir.Change(c, func(t *state.Txn) error {
		switch {
		case proof.Assertion != nil || len(dir.RelyingParty.Usable(t.By.Approver)) > 0:
			if _, err := VerifyAssertion(t, proof.Assertion, wire.ForEnrolment, ""); err != nil {
				return err
			}
		case proof.Passphrase == "" && t.By.SSO.Subject != "":
			if !freshFromIssuer(t, c) {
				return wire.Errorf(wire.WrongProof, "this needs a fresh single sign-on: sign out, sign in, and try again within five minutes")
			}
		case proof.Passphrase == "":
			return wire.Errorf(wire.WrongProof, "this needs your passphrase again")
		}
		return fn(t)
	})
}

// AddPasskey enrols a passkey for the caller.
func (dir *Directory) AddPasskey(ctx context.Context, c state.Caller, in wire.NewPasskey) (out wire.Passkey, err error) {
	err = dir.WithFreshProof(ctx, c, in.Proof, func(t *state.Txn) error {
		challenge, err := spendChallenge(t, &in.Created, wire.ForCreation, "")
		if err != nil {
			return err
		}
		key, err := dir.RelyingParty.Enrol(t.By.Approver, challenge.Bytes(), in.Created.Response)
		if err != nil {
			return wire.Errorf(wire.WrongProof, "%v", err)
		}
		for _, p := range state.People.All(t.State) {
			if slices.ContainsFunc(p.Passkeys, func(k approver.Passkey) bool { return slices.Equal(k.ID, key.ID) }) {
				return wire.Errorf(wire.Conflict, "that passkey is already enrolled")
			}
		}
		if len(t.By.Passkeys) >= maxPasskeys {
			return wire.Errorf(wire.Conflict, "you have %d passkeys, which is the limit: remove one first", maxPasskeys)
		}
		if key.Label, key.Created = action.Visible(action.Clip(strings.TrimSpace(in.Label), 60)), t.Now; key.Label == "" {
			key.Label = "Passkey"
		}
		t.By.Passkeys = append(slices.Clone(t.By.Passkeys), key)
		state.People.Put(t.Tx, t.By.Name, t.By)
		t.Note("config.passkey_added", t.By.Name, key.Label)
		out = wire.Passkey{ID: key.ID, Label: key.Label, Created: key.Created, Usable: true}
		return nil
	})
	return out, err
}
