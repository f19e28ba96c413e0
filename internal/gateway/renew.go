package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/state"
)

// renewals keeps a rotated refresh token from being lost between the token
// endpoint's answer and the vault.
type renewals struct {
	// busy is read-held by each renewal, so that a lock waits for them.
	busy sync.RWMutex
	// unsaved maps a credential's name to the renewal that the store has yet to take.
	unsaved sync.Map
}

type renewal struct{ old, next credential.Secret }

type keeper struct{ g *Gateway }

var errRenewing = errors.New("another renewal is under way")

// Renew holds a claim in the store while fn runs, so that two nodes never spend
// the same refresh token.
func (k keeper) Renew(ctx context.Context, name string, fn func(credential.Secret) (credential.Secret, error)) error {
	g := k.g
	g.renewals.busy.RLock()
	defer g.renewals.busy.RUnlock()
	var held state.StoredCredential
	for {
		changed, busy := g.Store.Changed(), false
		err := g.Update(func(t *state.Txn) (err error) {
			if !t.Unlocked() {
				return state.ErrLocked
			}
			g.storeRenewed(t)
			if held, err = t.FindCredential(name); err != nil {
				return err
			}
			// The channel renews one credential at a time, so a claim of our
			// own is left from a commit that was reported as failed.
			if claim, claimed := state.Renewals.Get(t.State, name); claimed && claim != t.Period.ID {
				busy = true
				return nil
			}
			state.Renewals.Put(t.Tx, name, t.Period.ID)
			t.Note("vault.token_requested", name, "")
			return nil
		})
		if err != nil {
			return err
		}
		if !busy {
			break
		}
		if !state.WaitForChange(ctx, changed) {
			return errRenewing
		}
	}

	old := renewable(held)
	next, err := fn(old)
	g.renewals.unsaved.Store(name, renewal{old, cmp.Or(next, old)})
	return errors.Join(err, g.Update(func(t *state.Txn) error { g.storeRenewed(t); return nil }))
}

// storeRenewed saves finished renewals and gives up their claims. One whose
// credential was rotated by hand meanwhile is dropped.
func (g *Gateway) storeRenewed(t *state.Txn) {
	for key, value := range g.renewals.unsaved.Range {
		name, r := key.(string), value.(renewal)
		detail := ""
		if held, ok := state.Credentials.Get(t.State, name); ok && renewable(held) == r.old && r.next != r.old {
			t.Retire(held)
			state.Credentials.Put(t.Tx, name, state.Seal(held.Credential, r.next))
			detail = "the refresh token was rotated"
		} else if !state.Renewals.Has(t.State, name) {
			t.AfterCommit(func() { g.renewals.unsaved.CompareAndDelete(name, r) })
			continue
		}
		state.Renewals.Delete(t.Tx, name)
		t.Note("vault.token_request_ended", name, detail)
		t.AfterCommit(func() { g.renewals.unsaved.CompareAndDelete(name, r) })
	}
}

// renewable opens a secret that holds a refresh token, for the channel that spends it.
func renewable(held state.StoredCredential) credential.Secret {
	text, _ := secret.ForRenewal(held.Secret).Reveal() // A stored credential always has one.
	return text
}
