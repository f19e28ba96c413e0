package database

import (
	"context"
	"math"

	"example.com/yett/internal/store/audit"
)

// Values are one result row. A value of an unexpected type reads as zero, which
// the store then finds to be damage.
type Values []any

func (v Values) uint(i int) uint64 { n, _ := v[i].(int64); return uint64(max(n, 0)) }

func (v Values) text(i int) string { s, _ := v[i].(string); return s }

func (v Values) bytes(i int) []byte { b, _ := v[i].([]byte); return b }

func (v Values) hash(i int) (h audit.Hash) {
	if b := v.bytes(i); len(b) == len(h) {
		return audit.Hash(b)
	}
	return h
}

// number is n as SQL holds it.
func number(n uint64) int64 { return int64(min(n, math.MaxInt64)) }

// Head is the one row of yett_log_head. It is zero if that row is missing.
type Head struct {
	// Position and Epoch run ahead of the signed head while a locked node writes.
	audit.Position
	Epoch uint64 `json:"epoch"`
	audit.Checkpoint
}

const selectHead = `SELECT size, chain, epoch, verifier, note FROM yett_log_head WHERE id = 1`

func (h *Head) scan(v Values) bool {
	*h = Head{audit.Position{Size: v.uint(0), Chain: v.hash(1)}, v.uint(2), audit.Checkpoint{Key: v.text(3), Head: v.text(4)}}
	return false
}

// ReadHead reads the head without locking it.
func ReadHead(ctx context.Context, q Querier) (h Head, err error) {
	err = q.Query(ctx, stmt(selectHead), h.scan)
	return h, err
}

// PutHead replaces the head.
func PutHead(h Head) Statement {
	return stmt(`INSERT INTO yett_log_head VALUES (1, $1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE SET size = excluded.size,
		chain = excluded.chain, epoch = excluded.epoch, verifier = excluded.verifier, note = excluded.note`,
		number(h.Size), h.Chain[:], number(h.Epoch), h.Key, h.Head)
}

// AddBlock appends a block.
func AddBlock(r audit.Block) Statement {
	return stmt(`INSERT INTO yett_records VALUES ($1, $2, $3)`, number(r.Index), r.Chain[:], r.Sealed)
}

// DeleteBlocks deletes the records up to and including through.
func DeleteBlocks(through uint64) Statement {
	return stmt(`DELETE FROM yett_records WHERE idx <= $1`, number(through))
}

// Blocks passes at most limit blocks that end in r to each, until that returns false.
func Blocks(ctx context.Context, q Querier, r audit.Range, backwards bool, limit int, each func(audit.Block) bool) error {
	sql := `SELECT idx, chain, sealed FROM yett_records WHERE idx BETWEEN $1 AND $2 ORDER BY idx LIMIT $3`
	if backwards {
		sql = `SELECT idx, chain, sealed FROM yett_records WHERE idx BETWEEN $1 AND $2 ORDER BY idx DESC LIMIT $3`
	}
	return q.Query(ctx, stmt(sql, number(r.First), number(r.Last), int64(limit)), func(v Values) bool {
		return each(audit.Block{Index: v.uint(0), Chain: v.hash(1), Sealed: v.bytes(2)})
	})
}

// End is past the index of every record.
const End = math.MaxInt64

// page is how many rows one query of a long scan reads, so that each is quick.
const page = 4096

// ScanBlocks passes every block that ends in r to add, in order.
func ScanBlocks(ctx context.Context, q Querier, r audit.Range, add func(audit.Block)) error {
	for n := page; n == page && r.First <= r.Last; {
		if err := ctx.Err(); err != nil {
			return err
		}
		n = 0
		err := Blocks(ctx, q, r, false, page, func(rec audit.Block) bool {
			add(rec)
			n, r.First = n+1, rec.Index+1
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// EdgeBlock returns the first or last block that ends in r, or a zero Block.
func EdgeBlock(ctx context.Context, q Querier, r audit.Range, last bool) (found audit.Block, err error) {
	err = Blocks(ctx, q, r, last, 1, func(rec audit.Block) bool { found = rec; return false })
	return found, err
}

// BlockAt returns the block that should hold a record, or a zero Block.
func BlockAt(ctx context.Context, q Querier, index uint64) (audit.Block, error) {
	return EdgeBlock(ctx, q, audit.Range{First: index, Last: End}, false)
}

// A Row is a sealed value of one of the store's tables.
type Row struct {
	Class   int    `json:"class"`
	Table   string `json:"table"`
	Name    string `json:"name"`
	Version uint64 `json:"version"`
	Hint    []byte `json:"hint,omitempty"`
	Sealed  []byte `json:"sealed"`
}

// Rows returns every row of a class, in no order.
func Rows(ctx context.Context, q Querier, class int) (rows []Row, err error) {
	err = q.Query(ctx, stmt(`SELECT tbl, name, version, hint, sealed FROM yett_rows WHERE class = $1`, int64(class)), func(v Values) bool {
		rows = append(rows, Row{class, v.text(0), v.text(1), v.uint(2), v.bytes(3), v.bytes(4)})
		return true
	})
	return rows, err
}

// PutRow adds or replaces a row.
func PutRow(r Row) Statement {
	return stmt(`INSERT INTO yett_rows VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (class, tbl, name)
		DO UPDATE SET version = excluded.version, hint = excluded.hint, sealed = excluded.sealed`,
		int64(r.Class), r.Table, r.Name, number(r.Version), r.Hint, r.Sealed)
}

// DeleteRow deletes a row.
func DeleteRow(class int, table, name string) Statement {
	return stmt(`DELETE FROM yett_rows WHERE class = $1 AND tbl = $2 AND name = $3`, int64(class), table, name)
}

// A Segment is the sealed index of one segment of the log.
type Segment struct {
	Number            uint64
	Summary, Postings []byte
}

// PutSegment adds or replaces a segment's index.
func PutSegment(s Segment) Statement {
	return stmt(`INSERT INTO yett_index VALUES ($1, $2, $3) ON CONFLICT (segment)
		DO UPDATE SET summary = excluded.summary, postings = excluded.postings`, number(s.Number), s.Summary, s.Postings)
}

// DeleteSegments deletes the index of the segments before the given one.
func DeleteSegments(before uint64) Statement {
	return stmt(`DELETE FROM yett_index WHERE segment < $1`, number(before))
}

// Summaries passes the summaries of the segments before the given one to each, in order.
func Summaries(ctx context.Context, q Querier, before uint64, each func(number uint64, sealed []byte)) error {
	return q.Query(ctx, stmt(`SELECT segment, summary FROM yett_index WHERE segment BETWEEN 0 AND $1 ORDER BY segment`, number(before)-1), func(v Values) bool {
		each(v.uint(0), v.bytes(1))
		return true
	})
}

// Postings returns a segment's postings, or nil.
func Postings(ctx context.Context, q Querier, segment uint64) (sealed []byte, err error) {
	err = q.Query(ctx, stmt(`SELECT postings FROM yett_index WHERE segment = $1`, number(segment)), func(v Values) bool {
		sealed = v.bytes(0)
		return false
	})
	return sealed, err
}

// Goodbye is the beat of a run that has ended.
const Goodbye = 0

// PutBeat sets a run's heartbeat counter.
func PutBeat(run string, beat uint64) Statement {
	return stmt(`INSERT INTO yett_runs VALUES ($1, $2) ON CONFLICT (run) DO UPDATE SET beat = excluded.beat`, run, number(beat))
}

// DeleteRun forgets a run, unless it has beaten since.
func DeleteRun(run string, beat uint64) Statement {
	return stmt(`DELETE FROM yett_runs WHERE run = $1 AND beat = $2`, run, number(beat))
}

// Beats returns every run's counter.
func Beats(ctx context.Context, q Querier) (map[string]uint64, error) {
	beats := map[string]uint64{}
	err := q.Query(ctx, stmt(`SELECT run, beat FROM yett_runs`), func(v Values) bool {
		beats[v.text(0)] = v.uint(1)
		return true
	})
	return beats, err
}
