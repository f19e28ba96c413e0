package store

import (
	"context"

	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// A batch is one SQL transaction, and the functions that share it. Until it has
// committed, it changes nothing outside itself.
type batch struct {
	ctx   context.Context
	node  *node
	state *State
	// signed is the next signed head, but for what commit fills in.
	signed audit.Head

	changes    []change // the undo log, oldest first
	entries    []*audit.Entry
	encoded    []audit.Encoded
	statements []database.Statement
	err        error // fails the whole batch
}

type rowKey struct {
	class       Class
	table, name string
}

type change struct {
	rowKey
	old *row
}

// newBatch starts a batch in the transaction that n has open.
func (n *node) newBatch(ctx context.Context) *batch {
	state := *n.state
	state.working = true
	return &batch{ctx: ctx, node: n, state: &state, signed: n.signed}
}

// run gives fn its turn, and undoes what it did if it fails.
func (b *batch) run(fn func(*Tx) error) error {
	before, state := *b, *b.state
	tx := &Tx{State: b.state, batch: b}
	err := fn(tx)
	if err == nil {
		err = tx.err
	}
	if err == nil && len(b.changes) > len(before.changes) && b.state.size == state.size {
		err = errNoRecord
	}
	if err == nil {
		return nil
	}
	for i := len(b.changes) - 1; i >= len(before.changes); i-- {
		c := b.changes[i]
		b.state.sets[c.class].put(c.table, c.name, c.old)
	}
	if len(b.entries) > len(before.entries) {
		b.node.encoder.Reset()
	}
	b.state.size, b.state.epoch, b.state.stamp = state.size, state.epoch, state.stamp
	before.err = b.err
	*b = before
	return err
}

// recordUnsigned names the stretch that locked nodes wrote, which this batch is
// about to sign.
func (b *batch) recordUnsigned(stretch audit.Range) {
	if stretch != (audit.Range{}) {
		b.err = b.run(func(tx *Tx) error {
			tx.Record(audit.Entry{Event: audit.VaultUnsigned, Stretch: stretch})
			return nil
		})
	}
}

// commit ends the transaction. On nil, the batch is durable and the node has its state.
func (b *batch) commit() error {
	n := b.node
	if b.err == nil && len(b.entries) == 0 && b.state.epoch == n.head.Epoch {
		n.db.Rollback()
		return nil
	}
	head, err := b.seal()
	if err != nil {
		n.db.Rollback()
	} else if err = unavailable(n.db.Commit(b.ctx, append(b.statements, database.PutHead(head))...)); err != nil {
		if n.recheck = true; b.applied(head) {
			err = nil
		}
	}
	if err != nil {
		n.encoder.Reset()
		return err
	}
	state := *b.state
	state.working = false
	n.state, n.head, n.signed = &state, head, b.signed
	if n.index != nil {
		n.index.saved()
	}
	for _, e := range b.entries {
		if n.index != nil {
			n.index.add(e)
		} else if n.key == nil {
			n.recent.add(e)
		}
	}
	return nil
}

// seal adds the statements that store the batch, and returns the head after them.
func (b *batch) seal() (head database.Head, err error) {
	n := b.node
	if b.err != nil {
		return head, b.err
	}
	if audit.SegmentOf(b.state.size) != audit.SegmentOf(n.signed.Size) || b.signed.Archived != n.signed.Archived {
		if err := b.storeImplied(); err != nil {
			return head, err
		}
	}
	head = n.head
	head.Epoch = b.state.epoch
	if len(b.entries) > 0 {
		sealer, err := n.currentSealer()
		if err != nil {
			return head, err
		}
		for _, block := range sealer.Seal(head.Position, b.encoded) {
			b.statements, head.Position = append(b.statements, database.AddBlock(block)), block.Position()
		}
	}
	b.sealRows()
	if n.index != nil {
		b.statements = append(b.statements, n.index.saving()...)
	}
	if n.keys != nil {
		b.signed.Position, b.signed.Epoch = head.Position, head.Epoch
		b.signed.Config, b.signed.Live = b.state.sets[Config].digest, b.state.sets[Live].digest
		head.Checkpoint = audit.Checkpoint{Key: n.keys.Verifier(), Head: n.keys.SignHead(&b.signed)}
	}
	return head, nil
}

// sealRows writes each changed row once, as the batch left it.
func (b *batch) sealRows() {
	done := make(map[rowKey]bool, len(b.changes))
	for _, c := range b.changes {
		if done[c.rowKey] {
			continue
		}
		done[c.rowKey] = true
		if r := b.state.sets[c.class].find(c.table, c.name); r.stored() {
			stored := database.Row{Class: int(c.class), Table: c.table, Name: c.name, Version: b.state.size, Hint: r.hint}
			stored.Sealed = b.node.key.Seal(purpose(stored), r.plain)
			clear(r.plain)
			r.sum, r.plain = rowSum(stored), nil
			b.statements = append(b.statements, database.PutRow(stored))
		} else if c.old.stored() {
			b.statements = append(b.statements, database.DeleteRow(int(c.class), c.table, c.name))
		}
	}
	for class := range b.state.sets {
		b.state.sets[class].finish()
	}
}

// applied reads back a commit that was reported as failed. Taking the head's
// lock first means that the commit is no longer under way.
func (b *batch) applied(want database.Head) bool {
	db := b.node.db
	head, _, err := db.Begin(b.ctx)
	if err != nil {
		return false
	}
	defer db.Rollback()
	if len(b.entries) > 0 {
		last, err := database.EdgeBlock(b.ctx, db, audit.Range{First: want.Size, Last: want.Size}, true)
		return err == nil && last.Position() == want.Position
	}
	return head.Epoch >= want.Epoch
}
