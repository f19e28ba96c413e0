package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// maxCachedPostings bounds the segments whose postings an index keeps in memory.
const maxCachedPostings = 32

// An index finds records by the fields of an audit.Filter. Each full segment of
// the log has one sealed row, so the database learns nothing from it and cannot
// forge it. The newest segment is indexed in memory. A segment with no row, or a
// spoilt one, is read whole until it is indexed again. It is safe for concurrent use.
type index struct {
	key     *vault.Key
	history history

	mu       sync.Mutex
	segments []*summary // in order
	cached   map[uint64]postings
	unsaved  []database.Segment
	// open has the records of the newest segment, up to through.
	open    *segmentBuilder
	through uint64
}

// A history tells apart logs that may hold other records at the same indexes.
type history struct {
	adoptions uint64
	restored  int64
}

func historyOf(h audit.Head) history { return history{h.Adoptions, h.Restored} }

func (x *index) purpose(part string, number uint64) string {
	return fmt.Sprint("index ", part, " ", number, " ", x.history.adoptions, " ", x.history.restored)
}

// loadIndex reads the summaries of the segments that end before signed does.
func loadIndex(ctx context.Context, q database.Querier, key *vault.Key, signed audit.Head) (*index, error) {
	x := &index{key: key, history: historyOf(signed), cached: map[uint64]postings{}}
	err := database.Summaries(ctx, q, audit.SegmentOf(signed.Size), func(number uint64, sealed []byte) {
		s := new(summary)
		if plain, err := key.Open(x.purpose("summary", number), sealed); err == nil && json.Unmarshal(plain, s) == nil {
			x.segments = append(x.segments, s)
		}
	})
	return x, unavailable(err)
}

// place finds a segment in x.segments. The caller holds mu.
func (x *index) place(number uint64) (int, bool) {
	return slices.BinarySearchFunc(x.segments, number, func(s *summary, n uint64) int { return cmp.Compare(s.Number, n) })
}

func (x *index) has(number uint64) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	_, found := x.place(number)
	return found
}

// add takes the log's next record.
func (x *index) add(e *audit.Entry) {
	number := audit.SegmentOf(e.Index)
	if x.open != nil && x.open.Number != number {
		x.insert(x.open)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.open == nil || x.open.Number != number {
		x.open = newSegmentBuilder(number)
	}
	x.open.add(e)
	x.through = e.Index
}

// insert takes a full segment, which the next commit saves. Only the committer
// calls it, or add.
func (x *index) insert(b *segmentBuilder) {
	s, p := b.finish()
	plain, _ := json.Marshal(s) // A summary is plain data.
	row := database.Segment{
		Number: s.Number, Summary: x.key.Seal(x.purpose("summary", s.Number), plain), Postings: x.key.Seal(x.purpose("postings", s.Number), p),
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if i, found := x.place(s.Number); found {
		x.segments[i] = s
	} else {
		x.segments = slices.Insert(x.segments, i, s)
	}
	if x.open == b {
		x.open = nil
	}
	x.cache(s.Number, p)
	x.unsaved = append(x.unsaved, row)
}

// cache needs mu.
func (x *index) cache(number uint64, p postings) {
	if len(x.cached) >= maxCachedPostings {
		clear(x.cached)
	}
	x.cached[number] = p
}

// saving returns the statements that store the new segments. Call saved once
// they have been committed.
func (x *index) saving() (statements []database.Statement) {
	for _, row := range x.unsaved {
		statements = append(statements, database.PutSegment(row))
	}
	return statements
}

func (x *index) saved() { x.unsaved = nil }

// dropBefore forgets the segments before the given one.
func (x *index) dropBefore(number uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	i, _ := x.place(number)
	x.segments = slices.Delete(x.segments, 0, i)
}

// A step is a stretch of the log that may hold what a search wants.
type step struct {
	audit.Range
	how   stepKind
	picks []uint64
	// summary is set for a stretch within a full segment.
	summary *summary
}

type stepKind int

const (
	// unindexed and whole stretches are read from end to end.
	unindexed stepKind = iota
	whole
	// A listed stretch is one segment, whose postings say what to read.
	listed
	// A picked stretch needs only its picks.
	picked
)

// plan returns, in order, the steps that cover all that want may find in r.
// A nil index knows nothing.
func (x *index) plan(r audit.Range, want search) (steps []step) {
	// reach makes the next stretch start at segment, and returns the part of it in r.
	reach := func(segment audit.Range) (audit.Range, bool) {
		if gap := (audit.Range{First: r.First, Last: min(r.Last, segment.First-1)}); gap.First <= gap.Last {
			steps = append(steps, step{Range: gap})
		}
		part := audit.Range{First: max(r.First, segment.First), Last: min(r.Last, segment.Last)}
		r.First = max(r.First, segment.Last+1)
		return part, part.First <= part.Last
	}
	if x != nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		how := listed
		if len(want.labels) == 0 {
			how = whole
		}
		for _, s := range x.segments {
			if part, ok := reach(audit.Segment(s.Number)); ok && s.mayHold(want) {
				steps = append(steps, step{Range: part, how: how, summary: s})
			}
		}
		if x.open != nil {
			part, ok := reach(audit.Range{First: audit.Segment(x.open.Number).First, Last: x.through})
			if ok && how == whole {
				steps = append(steps, step{Range: part, how: whole})
			} else if ok {
				steps = append(steps, step{Range: part, how: picked, picks: want.pick(part, x.open.find)})
			}
		}
	}
	if r.First <= r.Last {
		steps = append(steps, step{Range: r})
	}
	return steps
}

// resolve makes a listed step a picked one, or a whole one if its postings are spoilt.
func (x *index) resolve(ctx context.Context, q database.Querier, s *step, want search) error {
	number := audit.SegmentOf(s.First)
	x.mu.Lock()
	p := x.cached[number]
	x.mu.Unlock()
	if p == nil {
		sealed, err := database.Postings(ctx, q, number)
		if err != nil {
			return unavailable(err)
		}
		if p, _ = x.key.Open(x.purpose("postings", number), sealed); p == nil {
			s.how = whole
			return nil
		}
		x.mu.Lock()
		x.cache(number, p)
		x.mu.Unlock()
	}
	s.how, s.picks = picked, want.pick(s.Range, p.find)
	return nil
}

// indexOldRecords indexes the segments that have no row: those of format 1, and
// all of them after a restore, an adoption or a change of key. It lets commits in
// between, and gives up quietly if the vault is locked.
func (s *Store) indexOldRecords(ctx context.Context) error {
	now := s.now.Load()
	x := now.index
	if x == nil {
		return nil
	}
	var b *segmentBuilder
	var err error
	save := func() {
		if b != nil && err == nil {
			err = s.alone(func(ctx context.Context) error { return s.node.saveSegment(ctx, x, b) })
		}
	}
	closed := audit.Range{First: 1, Last: audit.Segment(audit.SegmentOf(now.state.size)).First - 1}
	for _, gap := range slices.Backward(x.plan(closed, searchFor(audit.Filter{}))) {
		if gap.how != unindexed {
			continue
		}
		readErr := s.Log().WithKey(x.key).Read(ctx, Query{Range: gap.Range}, func(e audit.Entry) bool {
			if number := audit.SegmentOf(e.Index); b == nil || b.Number != number {
				save()
				b = newSegmentBuilder(number)
			}
			b.add(&e)
			return err == nil
		})
		if err = cmp.Or(err, readErr); err != nil {
			break
		}
	}
	if save(); s.now.Load().index != x {
		return nil
	}
	return err
}

func (n *node) saveSegment(ctx context.Context, x *index, b *segmentBuilder) error {
	if n.index != x {
		return ErrLocked
	}
	x.insert(b)
	if err := n.db.Exec(ctx, x.saving()...); err != nil {
		return unavailable(err)
	}
	x.saved()
	return nil
}
