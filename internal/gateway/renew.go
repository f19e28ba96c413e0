package gateway

import (
	"context"
	"errors"
	"sync"

	"example.com/yett/internal/rules/credential"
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
	var held heldCredential
	for {
		changed, busy := g.store.Changed(), false
		err := g.update(func(t *txn) (err error) {
			if !t.open() {
				return errLocked
			}
			t.storeRenewed()
			if held, err = t.credential(name); err != nil {
				return err
			}
			// The channel renews one credential at a time, so a claim of our
			// own is left from a commit that was reported as failed.
			if claim, claimed := renewing.Get(t.State, name); claimed && claim != t.term.ID {
				busy = true
				return nil
			}
			renewing.Put(t.tx, name, t.term.ID)
			t.note("vault.token_requested", name, "")
			return nil
		})
		if err != nil {
			return err
		}
		if !busy {
			break
		}
		if !settle(ctx, changed) {
			return errRenewing
		}
	}

	next, err := fn(held.Secret)
	if next == "" {
		next = held.Secret
	}
	g.renewals.unsaved.Store(name, renewal{held.Secret, next})
	return errors.Join(err, g.update(func(t *txn) error { t.storeRenewed(); return nil }))
}

// storeRenewed saves finished renewals and gives up their claims. One whose
// credential was rotated by hand meanwhile is dropped.
func (t *txn) storeRenewed() {
	for key, value := range t.g.renewals.unsaved.Range {
		name, r := key.(string), value.(renewal)
		detail := ""
		if held, ok := credentials.Get(t.State, name); ok && held.Secret == r.old && r.next != r.old {
			held.Secret, detail = r.next, "the refresh token was rotated"
			credentials.Put(t.tx, name, held)
		} else if !renewing.Has(t.State, name) {
			t.then(func() { t.g.renewals.unsaved.CompareAndDelete(name, r) })
			continue
		}
		renewing.Delete(t.tx, name)
		t.note("vault.token_request_ended", name, detail)
		t.then(func() { t.g.renewals.unsaved.CompareAndDelete(name, r) })
	}
}
