package identity

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

const (
	signInLife      = 8 * time.Hour
	briefSignInLife = 10 * time.Minute
)

// IssueSignIn gives p a new token, and clears away the sign-ins that have ended.
func (dir *Directory) IssueSignIn(t *state.Txn, p state.Person, brief bool) wire.SignedIn {
	for key := range state.SignIns.All(t.State) {
		if _, stands := t.SignedIn(key); !stands {
			state.SignIns.Delete(t.Tx, key)
		}
	}
	in := state.SignIn{Name: p.Name, ID: p.ID, Period: t.Period.ID, Expires: t.Now.Add(signInLife)}
	if brief {
		in.Expires = t.Now.Add(briefSignInLife)
	}
	in.ClockSteps, _ = state.Counters.Get(t.State, state.ClockSteps)
	token := rand.Text()
	state.SignIns.Put(t.Tx, state.HashKey(token), in)
	return wire.SignedIn{Token: token, Approver: dir.ApproverView(p), ExpiresAt: in.Expires}
}

// EndSignIns signs a person out everywhere, but for the sign-in stored as keep.
func EndSignIns(t *state.Txn, p state.Person, keep string) {
	for key, in := range state.SignIns.All(t.State) {
		if in.ID == p.ID && key != keep {
			state.SignIns.Delete(t.Tx, key)
		}
	}
}

// SignOut ends the caller's sign-in.
func (dir *Directory) SignOut(_ context.Context, c state.Caller, _ wire.None) (wire.None, error) {
	return wire.None{}, dir.Change(c, func(t *state.Txn) error {
		state.SignIns.Delete(t.Tx, c.SignInKey)
		t.Note("approver.signed_out", t.By.Name, "")
		return nil
	})
}

// SignIn trades an approver's proof for a token.
func (dir *Directory) SignIn(ctx context.Context, c state.Caller, in wire.SignInProof) (wire.SignedIn, error) {
	snap := dir.View()
	if !snap.Unlocked() {
		return wire.SignedIn{}, state.ErrLocked
	}
	var p state.Person
	how := "passphrase"
	if in.Assertion != nil {
		p, how = passkeyHolder(snap, in.Assertion), "passkey"
	} else {
		p = snap.PersonNamed(in.Approver)
		if err := dir.CheckPassphrase(ctx, c, p, in.Passphrase); err != nil {
			return wire.SignedIn{}, err
		}
	}
	if !p.Active(snap.Now) {
		return wire.SignedIn{}, wire.Errorf(wire.Forbidden, "the issuer has to vouch for you again: use single sign-on")
	}
	if p.ID == "" {
		return wire.SignedIn{}, ErrBadAssertion
	}
	return state.ChangeTo(dir.Node, state.Caller{Approver: p.Name, ApproverID: p.ID}, func(t *state.Txn) (wire.SignedIn, error) {
		if in.Assertion != nil {
			if _, err := VerifyAssertion(t, in.Assertion, wire.ForSignIn, ""); err != nil {
				return wire.SignedIn{}, err
			}
		} else if !slices.Equal(t.By.Verifier.Hash, p.Verifier.Hash) {
			return wire.SignedIn{}, wire.Errorf(wire.WrongProof, "that passphrase has just been changed")
		}
		t.Note("approver.signed_in", t.By.Name, "by "+how+", from "+c.Source)
		return dir.IssueSignIn(t, t.By, in.Brief), nil
	})
}
