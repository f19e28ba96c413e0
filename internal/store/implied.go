package store

import (
	"context"
	"slices"

	"example.com/yett/internal/store/audit"
)

// A request that starts as soon as it is created, as one under a grant does, has
// an implied row: one that every node works out from those two records, and that
// its terminal record takes away. It is in the State like any other, but costs no
// write and is in no digest. Putting the row stores it.
//
// A commit that ends in a new segment stores every implied row. So after a crash,
// the newest segment alone says which requests were running.
var running struct {
	table string
	value func(created, started *audit.Entry) any
}

// NewRequestTable declares the one Live table of open requests, by id. implied
// gives the row of a request whose action.started directly follows its
// request.created.
func NewRequestTable[T any](name string, implied func(created, started *audit.Entry) T) Table[T] {
	running.table = name
	running.value = func(created, started *audit.Entry) any { return new(implied(created, started)) }
	return NewTable[T](name, Live)
}

// implies returns what e, which follows last, makes of its request's row. A nil
// row is to be deleted.
func implies(live *set, last, e *audit.Entry) (_ *row, changes bool) {
	if running.value == nil || e.RequestID == "" || e.Unsigned {
		return nil, false
	}
	old := live.find(running.table, e.RequestID)
	if e.Event.Terminal() {
		return nil, old != nil && old.implied
	}
	if old != nil || e.Event != audit.ActionStarted || last == nil || last.Event != audit.RequestCreated || last.RequestID != e.RequestID || last.Unsigned {
		return nil, false
	}
	return &row{name: e.RequestID, value: running.value(last, e), implied: true}, true
}

// storeImplied stores every implied row.
func (b *batch) storeImplied() error {
	tx := &Tx{State: b.state, batch: b}
	for _, r := range slices.Clone(b.state.sets[Live].rows(running.table)) {
		if r.implied {
			tx.putValue(rowKey{Live, running.table, r.name}, r.value)
		}
	}
	return tx.err
}

// keepImplied adds to s, which was read from the database, the implied rows of old.
func (s *set) keepImplied(old set) {
	for _, r := range old.rows(running.table) {
		if r.implied && s.find(running.table, r.name) == nil {
			s.put(running.table, r.name, r)
		}
	}
	s.finish()
}

// follow brings an open node's index, and the implied rows in live, up to the
// record at size. The log must have been checked against signed.
func (n *node) follow(ctx context.Context, live *set, signed audit.Head, size uint64) (err error) {
	defer func() {
		if live.finish(); err != nil {
			n.index = nil
		}
	}()
	x := n.index
	if x == nil || x.history != historyOf(signed) || x.through > size || x.through+2*audit.SegmentSize < signed.Size {
		if x, err = n.restartIndex(ctx, live, signed); err != nil {
			return err
		}
	}
	if x.through >= size {
		return nil
	}
	var last *audit.Entry
	return n.newReader(ctx, audit.Filter{}).readStep(n.db, step{Range: audit.Range{First: x.through + 1, Last: size}}, func(e *audit.Entry) {
		x.add(e)
		if r, changes := implies(live, last, e); changes {
			live.put(running.table, e.RequestID, r)
		}
		last = e
	})
}

// restartIndex drops what n had worked out from the log, and leaves it ready to
// read the newest segment again.
func (n *node) restartIndex(ctx context.Context, live *set, signed audit.Head) (*index, error) {
	x, err := loadIndex(ctx, n.db, n.key, signed)
	if err != nil {
		return nil, err
	}
	number := audit.SegmentOf(signed.Size)
	if number > 0 && !x.has(number-1) {
		number-- // Recent requests must be known at once; older ones can wait.
	}
	x.through = max(audit.Segment(number).First-1, signed.Archived.Size)
	for _, r := range slices.Clone(live.rows(running.table)) {
		if r.implied {
			live.put(running.table, r.name, nil)
		}
	}
	n.index = x
	n.encoder.Reset()
	return x, nil
}

// newReader returns a reader for the committer, which keeps its Opener's set-ups.
func (n *node) newReader(ctx context.Context, f audit.Filter) *reader {
	if n.reader == nil {
		n.reader = newReader(context.WithoutCancel(ctx), n.keys, Query{})
	}
	r := n.reader
	r.opener.Forget()
	r.query, r.want, r.index, r.err = Query{Filter: f}, searchFor(f), n.index, nil
	return r
}
