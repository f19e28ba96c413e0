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

// Head is the one row of yett_head. It is zero if that row is missing.
type Head struct {
	// Position and Epoch run ahead of the signed head while a locked node writes.
	audit.Position
	Epoch uint64 `json:"epoch"`
	audit.Checkpoint
}

const selectHead = `SELECT size, chain, epoch, verifier, note FROM yett_head WHERE id = 1`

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
	return stmt(`INSERT INTO yett_head VALUES (1, $1, $2, $3, $4, $5) ON CONFLICT (id) DO UPDATE SET size = excluded.size,
		chain = excluded.chain, epoch = excluded.epoch, verifier = excluded.verifier, note = excluded.note`,
		number(h.Size), h.Chain[:], number(h.Epoch), h.Key, h.Head)
}

// AddRecord appends a record.
func AddRecord(r audit.Record) Statement {
	return stmt(`INSERT INTO yett_records VALUES ($1, $2, $3)`, number(r.Index), r.Chain[:], r.Sealed)
}

// DeleteRecords deletes the records up to and including through.
func DeleteRecords(through uint64) Statement {
	return stmt(`DELETE FROM yett_records WHERE idx <= $1`, number(through))
}

// Records passes at most limit records in r to each, until that returns false.
func Records(ctx context.Context, q Querier, r audit.Range, backwards bool, limit int, each func(audit.Record) bool) error {
	sql := `SELECT idx, chain, sealed FROM yett_records WHERE idx BETWEEN $1 AND $2 ORDER BY idx LIMIT $3`
	if backwards {
		sql = `SELECT idx, chain, sealed FROM yett_records WHERE idx BETWEEN $1 AND $2 ORDER BY idx DESC LIMIT $3`
	}
	return q.Query(ctx, stmt(sql, number(r.First), number(r.Last), int64(limit)), func(v Values) bool {
		return each(audit.Record{Index: v.uint(0), Chain: v.hash(1), Sealed: v.bytes(2)})
	})
}

// End is past the index of every record.
const End = math.MaxInt64

// page is how many rows one query of a long scan reads, so that each is quick.
const page = 4096

// ScanRecords passes every record in r to add, in order.
func ScanRecords(ctx context.Context, q Querier, r audit.Range, add func(audit.Record)) error {
	for n := page; n == page && r.First <= r.Last; {
		if err := ctx.Err(); err != nil {
			return err
		}
		n = 0
		err := Records(ctx, q, r, false, page, func(rec audit.Record) bool {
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

// EdgeRecord returns the first or last record in r, or a zero Record.
func EdgeRecord(ctx context.Context, q Querier, r audit.Range, last bool) (found audit.Record, err error) {
	err = Records(ctx, q, r, last, 1, func(rec audit.Record) bool { found = rec; return false })
	return found, err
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

// An Outcome is how a request ended. Recovery is sealed.
type Outcome struct {
	ID       string      `json:"id"`
	Session  string      `json:"session,omitempty"`
	Status   string      `json:"status"`
	Reason   string      `json:"reason,omitempty"`
	Next     string      `json:"next,omitempty"`
	Recovery []byte      `json:"recovery,omitempty"`
	Started  bool        `json:"started,omitempty"`
	Records  audit.Range `json:"records"`
}

const selectOutcomes = `SELECT id, session, status, reason, next, recovery, started, first_record, last_record FROM yett_outcomes `

func (v Values) outcome() Outcome {
	return Outcome{v.text(0), v.text(1), v.text(2), v.text(3), v.text(4), v.bytes(5), v.uint(6) != 0, audit.Range{First: v.uint(7), Last: v.uint(8)}}
}

// ReadOutcome looks up one outcome.
func ReadOutcome(ctx context.Context, q Querier, id string) (o Outcome, found bool, err error) {
	err = q.Query(ctx, stmt(selectOutcomes+`WHERE id = $1`, id), func(v Values) bool {
		o, found = v.outcome(), true
		return false
	})
	return o, found, err
}

// Outcomes returns the next few outcomes after an id, and none at the end.
func Outcomes(ctx context.Context, q Querier, after string) (outcomes []Outcome, err error) {
	err = q.Query(ctx, stmt(selectOutcomes+`WHERE id > $1 ORDER BY id LIMIT $2`, after, int64(page)), func(v Values) bool {
		outcomes = append(outcomes, v.outcome())
		return true
	})
	return outcomes, err
}

// PutOutcome adds or replaces an outcome.
func PutOutcome(o Outcome) Statement {
	var started int64
	if o.Started {
		started = 1
	}
	return stmt(`INSERT INTO yett_outcomes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO UPDATE SET
		session = excluded.session, status = excluded.status, reason = excluded.reason, next = excluded.next,
		recovery = excluded.recovery, started = excluded.started,
		first_record = excluded.first_record, last_record = excluded.last_record`,
		o.ID, o.Session, o.Status, o.Reason, o.Next, o.Recovery, started, number(o.Records.First), number(o.Records.Last))
}

// DeleteOutcomes deletes, among the ids from first to last, the outcomes whose
// last record is at or before through.
func DeleteOutcomes(first, last string, through uint64) Statement {
	return stmt(`DELETE FROM yett_outcomes WHERE id BETWEEN $1 AND $2 AND last_record BETWEEN 1 AND $3`, first, last, number(through))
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
