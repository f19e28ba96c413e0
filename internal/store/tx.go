package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"example.com/yett/internal/store/audit"
)

var errNoRecord = errors.New("store: a transaction changed rows without a record")

// A Tx is one function's turn on the state. It sees what the functions before it
// in the same commit did.
type Tx struct {
	*State
	batch *batch
	now   time.Time
	err   error
}

// Now is the time of the transaction, and of its records.
func (tx *Tx) Now() time.Time {
	if tx.now.IsZero() {
		tx.now = tx.batch.node.now()
	}
	return tx.now
}

// Record appends e to the log, with the transaction's time, and returns its index.
// Nothing that e points to may be changed afterwards.
func (tx *Tx) Record(e audit.Entry) uint64 {
	b := tx.batch
	tx.size++
	e.Time, e.Index, e.Unsigned = tx.Now().Round(0).UTC(), tx.size, !tx.open
	encoded, err := b.node.encoder.Encode(e)
	if err != nil {
		tx.fail(err)
	}
	var last *audit.Entry
	if len(b.entries) > 0 {
		last = b.entries[len(b.entries)-1]
	}
	b.entries, b.encoded = append(b.entries, &e), append(b.encoded, encoded)
	if r, changes := implies(&tx.sets[Live], last, &e); changes {
		tx.put(rowKey{Live, running.table, e.RequestID}, r)
	}
	return tx.size
}

// RaiseEpoch adds one to the epoch. It works while locked too.
func (tx *Tx) RaiseEpoch() { tx.epoch++ }

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

func (tx *Tx) put(key rowKey, r *row) {
	if !tx.open {
		tx.fail(ErrLocked)
		return
	}
	set := &tx.sets[key.class]
	old := set.find(key.table, key.name)
	if old == nil && r == nil {
		return
	}
	set.put(key.table, key.name, r)
	tx.batch.changes = append(tx.batch.changes, change{key, old})
	if key.class == Config {
		tx.stamp = stamps.Add(1)
	}
}

// putValue stores a pointer to a value of the table's type.
func (tx *Tx) putValue(key rowKey, value any) {
	r := &row{name: key.name, value: value}
	var err error
	if r.plain, err = json.Marshal(value); err == nil {
		if h, ok := value.(hinter); ok {
			r.hint, err = json.Marshal(h.Hint())
		} else if h, ok := reflect.ValueOf(value).Elem().Interface().(hinter); ok { // The type is itself a pointer.
			r.hint, err = json.Marshal(h.Hint())
		}
	}
	switch {
	case err != nil:
		tx.fail(fmt.Errorf("cannot store a row of %s: %w", key.table, err))
	case !storable(key.name):
		tx.fail(errName)
	default:
		tx.put(key, r)
	}
}

type hinter interface{ Hint() any }
