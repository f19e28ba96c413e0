package gateway

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

const (
	signInLife      = 8 * time.Hour
	briefSignInLife = 10 * time.Minute
)

var signIns = store.NewTable[signIn]("sign_in", store.Live) // by hash of token

// A signIn is what a token stands for. It ends when its time is up, its term
// ends, its person is removed or the clock steps back.
type signIn struct {
	Name       string    `json:"name"`
	ID         string    `json:"id"`
	Term       string    `json:"term"`
	Expires    time.Time `json:"expires"`
	ClockSteps int       `json:"clock_steps,omitempty"`
}

// signedIn gives the person whose sign-in is stored under key, if it still stands.
func (w world) signedIn(key string) (person, bool) {
	in, ok := signIns.Get(w.State, key)
	if !ok || !w.open() {
		return person{}, false
	}
	issuer, live := terms.Get(w.State, in.Term)
	steps, _ := counters.Get(w.State, clockSteps)
	p, _ := people.Get(w.State, in.Name)
	return p, live && issuer.Epoch == w.Epoch() && w.now.Before(in.Expires) && in.ClockSteps == steps && p.ID == in.ID
}

// signIn gives p a new token, and clears away the sign-ins that have ended.
func (t *txn) signIn(p person, brief bool) wire.SignedIn {
	for key := range signIns.All(t.State) {
		if _, stands := t.signedIn(key); !stands {
			signIns.Delete(t.tx, key)
		}
	}
	in := signIn{Name: p.Name, ID: p.ID, Term: t.term.ID, Expires: t.now.Add(signInLife)}
	if brief {
		in.Expires = t.now.Add(briefSignInLife)
	}
	in.ClockSteps, _ = counters.Get(t.State, clockSteps)
	token := rand.Text()
	signIns.Put(t.tx, fingerprint(token), in)
	return wire.SignedIn{Token: token, Approver: t.g.approverView(p), ExpiresAt: in.Expires}
}

// endSignIns signs a person out everywhere, but for the sign-in stored as keep.
func (t *txn) endSignIns(p person, keep string) {
	for key, in := range signIns.All(t.State) {
		if in.ID == p.ID && key != keep {
			signIns.Delete(t.tx, key)
		}
	}
}

// SignOut ends the caller's sign-in.
func (g *Gateway) SignOut(_ context.Context, c Caller, _ wire.None) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		signIns.Delete(t.tx, c.signIn)
		t.note("approver.signed_out", t.by.Name, "")
		return nil
	})
}

// SignIn trades an approver's proof for a token.
func (g *Gateway) SignIn(ctx context.Context, c Caller, in wire.SignInProof) (wire.SignedIn, error) {
	w := g.view()
	if !w.open() {
		return wire.SignedIn{}, errLocked
	}
	var p person
	how := "passphrase"
	if in.Assertion != nil {
		p, how = w.passkeyHolder(in.Assertion), "passkey"
	} else {
		p = w.named(in.Approver)
		if err := g.checkPassphrase(ctx, c, p, in.Passphrase); err != nil {
			return wire.SignedIn{}, err
		}
	}
	if p.ID == "" {
		return wire.SignedIn{}, errBadAssertion
	}
	return changeTo(g, Caller{Approver: p.Name, approverID: p.ID}, func(t *txn) (wire.SignedIn, error) {
		if in.Assertion != nil {
			if _, err := t.assert(in.Assertion, wire.ForSignIn, ""); err != nil {
				return wire.SignedIn{}, err
			}
		} else if !slices.Equal(t.by.Verifier.Hash, p.Verifier.Hash) {
			return wire.SignedIn{}, wire.Errorf(wire.WrongProof, "that passphrase has just been changed")
		}
		t.note("approver.signed_in", t.by.Name, "by "+how+", from "+c.Source)
		return t.signIn(t.by, in.Brief), nil
	})
}
