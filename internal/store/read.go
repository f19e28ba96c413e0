package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// A Query picks records. Its zero value picks all, oldest first.
type Query struct {
	audit.Filter
	// Range limits the indexes. An end that is 0 is open.
	Range     audit.Range
	Backwards bool
	// summed, if set, gets the summary of each full segment in place of its records.
	summed func(*summary)
}

// A read fetches a few records first, for a caller that wants one page, then more.
const (
	firstChunk    = 64
	maxChunk      = 1024
	maxChunkBytes = 4 << 20
	// maxPicks is the most records of a segment that are fetched one by one.
	maxPicks = audit.SegmentSize / 8
)

// Read passes each entry that q picks to each, until that returns false. A record
// that the index lists and that cannot be read is passed as a stand-in, whatever
// the filter. No database transaction is open while each runs.
func (l *Log) Read(ctx context.Context, q Query, each func(audit.Entry) bool) error {
	if l.key == nil {
		return ErrLocked
	}
	keys := audit.NewKeys(l.key)
	r := newReader(ctx, keys, q)
	var within audit.Range
	err := l.snapshot(ctx, func(s snapshot) (err error) {
		// A damaged head hides no records, but another vault's key would open none.
		signed, err := audit.Checkpoint{Key: keys.Verifier(), Head: s.head.Head}.Open()
		if _, other := s.head.Open(); err != nil && other == nil || errors.Is(keys.CheckCurrent(signed), audit.ErrNewerKey) {
			return errors.New("the log is not under this vault's key, or the vault was just locked")
		}
		if q.Filter != (audit.Filter{}) {
			if r.index, err = l.index(ctx, s, signed); err != nil {
				return err
			}
		}
		within, err = s.extent(ctx, signed, q.Range)
		return err
	})
	if err != nil {
		return err
	}
	steps := r.index.plan(within, r.want)
	if q.Backwards {
		slices.Reverse(steps)
	}
	for len(steps) > 0 {
		if s := steps[0]; q.summed != nil && s.summary != nil && s.Range == audit.Segment(s.summary.Number) {
			q.summed(s.summary)
			steps = steps[1:]
			continue
		}
		var entries []audit.Entry
		err := l.db.Snapshot(ctx, func(db database.Querier) (err error) {
			entries, err = r.next(db, &steps[0])
			return err
		})
		if err != nil {
			return cmp.Or(ctx.Err(), unavailable(err))
		}
		for _, e := range entries {
			if (q.Range.Last == 0 || e.Index <= q.Range.Last) && !each(e) {
				return nil
			}
		}
		if steps[0].done() {
			steps = steps[1:]
		}
	}
	return nil
}

// Read is Log.Read, checked for a lock or a rekey meanwhile. After ErrLocked, what each was given
// is void.
func (s *Store) Read(ctx context.Context, q Query, each func(audit.Entry) bool) error {
	log := s.Log()
	err := log.Read(ctx, q, each)
	if log.KeyIsGone() {
		return ErrLocked
	}
	return err
}

// index returns the running store's index, or else reads the stored part of it.
func (l *Log) index(ctx context.Context, s snapshot, signed audit.Head) (*index, error) {
	x := l.loaded.Load()
	if l.store != nil {
		x = cmp.Or(l.store.now.Load().index, x)
	}
	if x != nil && x.history == historyOf(signed) {
		return x, nil
	}
	x, err := loadIndex(ctx, s, l.key, signed)
	if err == nil {
		l.loaded.Store(x)
	}
	return x, err
}

// extent narrows r to the records that the log has, and ends it with a block.
func (s snapshot) extent(ctx context.Context, signed audit.Head, r audit.Range) (audit.Range, error) {
	var last audit.Block
	var err error
	if r.Last != 0 {
		last, err = database.BlockAt(ctx, s, r.Last)
	}
	if err == nil && last.Index == 0 {
		last, err = database.EdgeBlock(ctx, s, after(0), true)
	}
	return audit.Range{First: max(r.First, signed.Archived.Size+1), Last: last.Index}, err
}

func (s *step) done() bool { return s.First > s.Last || s.how == picked && len(s.picks) == 0 }

// A reader takes the steps of one query, a chunk at a time.
type reader struct {
	ctx    context.Context
	query  Query
	want   search
	index  *index
	opener *audit.Opener
	limit  int

	db  database.Querier // for the current chunk
	err error
}

func newReader(ctx context.Context, keys *audit.Keys, q Query) *reader {
	r := &reader{ctx: ctx, query: q, want: searchFor(q.Filter), limit: firstChunk}
	r.opener = keys.NewOpener(func(index uint64) audit.Block {
		b, err := database.BlockAt(ctx, r.db, index)
		r.err = cmp.Or(r.err, err)
		return b
	})
	return r
}

// next returns the next of s's entries that the query picks, and takes them off s.
func (r *reader) next(db database.Querier, s *step) (entries []audit.Entry, err error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	r.db = db
	if s.how == listed {
		if err := r.index.resolve(r.ctx, db, s, r.want); err != nil {
			return nil, err
		}
	}
	if len(s.picks) > maxPicks {
		s.how, s.picks = whole, nil
	}
	if s.how == picked {
		entries = r.pick(s)
	} else {
		entries = r.scan(s)
	}
	if r.query.Backwards {
		slices.Reverse(entries)
	}
	return entries, r.err
}

func (r *reader) pick(s *step) (entries []audit.Entry) {
	n := min(len(s.picks), firstChunk)
	now := s.picks[:n]
	if r.query.Backwards {
		s.picks, now = s.picks[:len(s.picks)-n], s.picks[len(s.picks)-n:]
	} else {
		s.picks = s.picks[n:]
	}
	for _, index := range now {
		if e := r.opener.At(index); e.Event == audit.Unreadable || r.query.Picks(&e) {
			entries = append(entries, e)
		}
	}
	return entries
}

func (r *reader) scan(s *step) (entries []audit.Entry) {
	var blocks []audit.Block
	var count uint64
	size, within := 0, s.Range
	r.err = database.Blocks(r.ctx, r.db, within, r.query.Backwards, r.limit, func(b audit.Block) bool {
		blocks, size, count = append(blocks, b), size+len(b.Sealed), count+b.Index-b.First()+1
		return size < maxChunkBytes && count < uint64(r.limit)
	})
	r.limit = min(4*r.limit, maxChunk)
	switch {
	case len(blocks) == 0:
		s.First = s.Last + 1
	case r.query.Backwards:
		slices.Reverse(blocks)
		s.Last = blocks[0].Index - 1
	default:
		s.First = blocks[len(blocks)-1].Index + 1
	}
	for _, b := range blocks {
		r.opener.Open(b, func(e audit.Entry) {
			if within.Has(e.Index) && r.query.Picks(&e) {
				entries = append(entries, e)
			}
		})
	}
	return entries
}

// readStep passes all of s's entries to each, from the transaction that db has open.
func (r *reader) readStep(db database.Querier, s step, each func(*audit.Entry)) error {
	for !s.done() {
		entries, err := r.next(db, &s)
		if err != nil {
			return unavailable(err)
		}
		for i := range entries {
			each(&entries[i])
		}
	}
	return nil
}
