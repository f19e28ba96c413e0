package state

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// ErrLocked refuses what needs an open vault.
var ErrLocked = wire.Errorf(wire.Locked, "the vault is locked: run `yett unlock`")

// A Snapshot is the store's state at one moment.
type Snapshot struct {
	*store.State
	Node *Node
	Now  time.Time
	// Period is this node's, and nil unless it was open for new actions.
	Period *UnlockPeriod
}

// View gives the last committed state.
func (n *Node) View() Snapshot { return Snapshot{n.Store.View(), n, n.Now(), n.Period.Load()} }

// Unlocked reports whether this node may start anything. A lock on any node raises
// the epoch, so it holds here from the very next transaction.
func (snap Snapshot) Unlocked() bool {
	return snap.Period != nil && snap.Open() && snap.Period.Epoch == snap.Epoch() && (snap.Period.LocksAt.IsZero() || snap.Now.Before(snap.Period.LocksAt))
}

// A Txn changes the rows. Its function runs on the store's committer, so it
// must not wait for anything; what should follow the commit goes in after.
type Txn struct {
	Snapshot
	Tx *store.Tx
	// By is the approver who is making the change, if one is.
	By    Person
	after []func()
	// undo gives back what the transaction took from memory, if it fails.
	undo []func()
	// Refusal is returned to the caller although the transaction commits, as
	// for a refusal that belongs on the record.
	Refusal error
}

// Begin wraps a transaction that the caller has started on the store itself. The caller
// must then call Committed or Failed.
func (n *Node) Begin(tx *store.Tx) *Txn {
	t := &Txn{Snapshot: Snapshot{tx.State, n, tx.Now().Round(0).UTC(), n.Period.Load()}, Tx: tx}
	n.Clock.read(t.Now, t.Unlocked())
	n.Hooks.Begin(t)
	return t
}

// Update runs fn as a transaction, which is durable when Update returns nil.
func (n *Node) Update(fn func(*Txn) error) error {
	var t *Txn
	if err := n.Store.Update(func(tx *store.Tx) error {
		t = n.Begin(tx)
		return fn(t)
	}); err != nil {
		t.Failed()
		return n.StoreError(err)
	}
	t.Committed()
	return t.Refusal
}

// Committed runs what waited for the commit.
func (t *Txn) Committed() {
	for _, fn := range t.after {
		fn()
	}
}

// Failed takes a nil t for a transaction that never began.
func (t *Txn) Failed() {
	if t != nil {
		for _, fn := range t.undo {
			fn()
		}
	}
}

// AfterCommit runs fn once the transaction is durable, and never if it fails.
func (t *Txn) AfterCommit(fn func()) { t.after = append(t.after, fn) }

// Change runs fn for a caller, on an open vault. It sees the rows brought up
// to date, and whatever it undermines has ended when it commits.
func (n *Node) Change(c Caller, fn func(*Txn) error) error {
	return n.Update(func(t *Txn) error {
		if !t.Unlocked() {
			return ErrLocked
		}
		if c.Approver != "" {
			var ok bool
			if t.By, ok = t.PersonOf(c); !ok {
				return ErrSignedOut
			}
		}
		n.Hooks.Reconcile(t)
		config := t.ConfigStamp()
		if err := fn(t); err != nil {
			return err
		}
		if t.ConfigStamp() != config {
			n.Hooks.ConfigChanged(t)
		}
		n.Hooks.Reconcile(t)
		return nil
	})
}

// ChangeTo is Change for a function that gives a result.
func ChangeTo[Out any](n *Node, c Caller, fn func(*Txn) (Out, error)) (out Out, err error) {
	err = n.Change(c, func(t *Txn) (err error) {
		out, err = fn(t)
		return err
	})
	return out, err
}

// Note records a change to the named thing, by the transaction's approver.
func (t *Txn) Note(event audit.Event, name, detail string) {
	t.Tx.Record(audit.Entry{Event: event, Name: name, Detail: detail, Approver: t.By.Name})
}

// StoreError turns an error of the store's into one for a person.
func (n *Node) StoreError(err error) error {
	if _, refusal := errors.AsType[*wire.Error](err); refusal || err == nil {
		return err
	}
	if damage, ok := errors.AsType[*store.Damage](err); ok {
		return wire.Errorf(wire.Damaged, "%v. `yett audit verify` says more; restore a backup, or have an admin run `yett audit adopt`", damage)
	}
	if errors.Is(err, store.ErrLocked) {
		return ErrLocked
	}
	return wire.Errorf(wire.Unavailable, "the change could not be recorded: %v", err)
}

// Invalid marks err, if there is one, as the caller's mistake.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	return wire.Errorf(wire.Invalid, "%v", err)
}

// NewID makes a random id that starts with prefix.
func NewID(prefix string) string { return prefix + "_" + strings.ToLower(rand.Text()[:12]) }

// HashKey stands in the store for a random key, invite or token.
func HashKey(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}
