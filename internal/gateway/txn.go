package gateway

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

var errLocked = wire.Errorf(wire.Locked, "the vault is locked: run `yett unlock`")

// A world is the store's state at one moment.
type world struct {
	*store.State
	g   *Gateway
	now time.Time
	// term is this node's, and nil unless it was open for new actions.
	term *term
}

func (g *Gateway) view() world { return world{g.store.View(), g, g.now(), g.term.Load()} }

// open reports whether this node may start anything. A lock on any node raises
// the epoch, so it holds here from the very next transaction.
func (w world) open() bool {
	return w.term != nil && w.Open() && w.term.Epoch == w.Epoch() && (w.term.LocksAt.IsZero() || w.now.Before(w.term.LocksAt))
}

// A txn changes the world. Its function runs on the store's committer, so it
// must not wait for anything; what should follow the commit goes in after.
type txn struct {
	world
	tx *store.Tx
	// by is the approver who is making the change, if one is.
	by    person
	after []func()
	// undo gives back what the transaction took from memory, if it fails.
	undo []func()
	// verdict is returned to the caller although the transaction commits, as
	// for a refusal that belongs on the record.
	verdict error
}

func (g *Gateway) begin(tx *store.Tx) *txn {
	t := &txn{world: world{tx.State, g, tx.Now().Round(0).UTC(), g.term.Load()}, tx: tx}
	g.clock.read(t.now, t.open())
	t.recordWithdrawals()
	return t
}

// update runs fn as a transaction, which is durable when update returns nil.
func (g *Gateway) update(fn func(*txn) error) error {
	var t *txn
	if err := g.store.Update(func(tx *store.Tx) error {
		t = g.begin(tx)
		return fn(t)
	}); err != nil {
		t.failed()
		return g.explain(err)
	}
	t.committed()
	return t.verdict
}

func (t *txn) committed() {
	for _, fn := range t.after {
		fn()
	}
}

// failed takes a nil t for a transaction that never began.
func (t *txn) failed() {
	if t != nil {
		for _, fn := range t.undo {
			fn()
		}
	}
}

func (t *txn) then(fn func()) { t.after = append(t.after, fn) }

// change runs fn for a caller, on an open vault. It sees the world brought up
// to date, and whatever it undermines has ended when it commits.
func (g *Gateway) change(c Caller, fn func(*txn) error) error {
	return g.update(func(t *txn) error {
		if !t.open() {
			return errLocked
		}
		if c.Approver != "" {
			var ok bool
			if t.by, ok = t.personOf(c); !ok {
				return errSignedOut
			}
		}
		t.reconcile()
		config := t.ConfigStamp()
		if err := fn(t); err != nil {
			return err
		}
		if t.ConfigStamp() != config {
			t.recheckCards()
		}
		t.reconcile()
		return nil
	})
}

// changeTo is change for a function that gives a result.
func changeTo[Out any](g *Gateway, c Caller, fn func(*txn) (Out, error)) (out Out, err error) {
	err = g.change(c, func(t *txn) (err error) {
		out, err = fn(t)
		return err
	})
	return out, err
}

// note records a change to the named thing, by the transaction's approver.
func (t *txn) note(event audit.Event, name, detail string) {
	t.tx.Record(audit.Entry{Event: event, Name: name, Detail: detail, Approver: t.by.Name})
}

// explain turns an error of the store's into one for a person.
func (g *Gateway) explain(err error) error {
	if _, refusal := errors.AsType[*wire.Error](err); refusal || err == nil {
		return err
	}
	if damage, ok := errors.AsType[*store.Damage](err); ok {
		return wire.Errorf(wire.Damaged, "%v. `yett audit verify` says more; restore a backup, or have an admin run `yett audit adopt`", damage)
	}
	if errors.Is(err, store.ErrLocked) {
		return errLocked
	}
	return wire.Errorf(wire.Unavailable, "the change could not be recorded: %v", err)
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return wire.Errorf(wire.Invalid, "%v", err)
}

func newID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:12]) }

// fingerprint stands in the store for a random key, invite or token.
func fingerprint(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

// clip shortens s to about limit bytes, and marks the cut.
func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}
