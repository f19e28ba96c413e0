package store

import (
	"context"
	"errors"
	"fmt"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// ErrRekeyed refuses every commit of a node whose key another node has replaced.
// It has to lock, and can then be unlocked with any slot.
var ErrRekeyed = fmt.Errorf("%w: %w", ErrLocked, audit.ErrNewerKey)

// keyError says what a failure of Keys.OpenHead or CheckCurrent means for a store.
func keyError(err error) error {
	if errors.Is(err, audit.ErrNewerKey) {
		return ErrRekeyed
	}
	return headDamage(err)
}

// PutSlot stores slot, holding the vault's key in place of the one that it was made with.
func (tx *Tx) PutSlot(slot vault.Slot) {
	if !tx.open {
		tx.fail(ErrLocked)
	} else if slot, err := slot.Rewrap(tx.batch.node.key); err != nil {
		tx.fail(err)
	} else {
		Slots.Put(tx, slot.Name, slot)
	}
}

// Rekey moves the vault to a new key, in one commit with fn, which must record
// that. Every row is sealed again and every slot is given the key, which is stored
// in no other way. It fails if a slot cannot take it. Old records stay as they
// are, and are searched slowly until VerifyAll has indexed them again.
func (s *Store) Rekey(fn func(*Tx) error) error {
	return s.alone(func(ctx context.Context) error {
		old := s.node.key
		if old == nil {
			return ErrLocked
		}
		s.node.recheck = true
		if err := s.node.rekey(ctx, fn); err != nil {
			s.node.recheck = true
			return err
		}
		// The index was sealed under the old key. Catching up starts another.
		s.node.index, s.node.recheck = nil, true
		s.publish(s.node.update(ctx, nil))
		old.Wipe()
		_ = s.db.Scrub(ctx) // The key has changed even so. What is left is as good as an old backup.
		return nil
	})
}

// Scrub removes ended slots and earlier rows from the database's files, as Rekey does.
func (s *Store) Scrub() error { return unavailable(s.alone(s.db.Scrub)) }

// rekey leaves n with the key that it had, unless it returns nil.
func (n *node) rekey(ctx context.Context, fn func(*Tx) error) error {
	if err := n.begin(ctx); err != nil {
		return err
	}
	defer n.db.Rollback()
	next := *n
	next.forget()
	next.setKey(n.key.Next())
	next.index = n.index
	b := next.newBatch(ctx)
	b.recordUnsigned(n.unsigned())
	err := b.commitOne(mustRecord(func(tx *Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		for name, slot := range Slots.All(tx.State) {
			slot.Name = name
			tx.PutSlot(slot)
		}
		return errors.Join(tx.rewriteRows(Config, n.key), tx.rewriteRows(Live, n.key))
	}))
	if err != nil {
		next.key.Wipe()
		return err
	}
	*n = next
	return nil
}

// rewriteRows puts again each row that the batch has not changed. It takes the
// stored plain text, which keeps the tables and fields that this Yett does not know.
func (tx *Tx) rewriteRows(class Class, old *vault.Key) error {
	rows, err := database.Rows(tx.batch.ctx, tx.batch.node.db, int(class))
	if err != nil {
		return unavailable(err)
	}
	for _, stored := range rows {
		r := tx.sets[class].find(stored.Table, stored.Name)
		if !r.stored() || r.plain != nil {
			continue
		}
		plain, err := old.Open(purpose(stored), stored.Sealed)
		if err != nil || rowSum(stored) != r.sum {
			return rowDamage(class)
		}
		tx.put(rowKey{class, stored.Table, stored.Name}, &row{name: r.name, value: r.value, hint: r.hint, plain: plain})
	}
	return nil
}
