package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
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

// Key returns the vault key, or nil while locked.
func (tx *Tx) Key() *vault.Key { return tx.batch.node.key }

// Record appends e to the log, with the transaction's time, and returns its index.
func (tx *Tx) Record(e audit.Entry) uint64 {
	e.Time, e.Index, e.Unsigned = tx.Now().UTC(), 0, false
	plain, err := json.Marshal(&e)
	if err != nil {
		tx.fail(fmt.Errorf("cannot record %s: %w", e.Event, err))
	} else if len(plain) > audit.MaxEntry {
		tx.fail(fmt.Errorf("cannot record %s: it is larger than %d MiB", e.Event, audit.MaxEntry>>20))
	}
	tx.batch.entries = append(tx.batch.entries, plain)
	tx.size++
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

// An Outcome is how a request ended, kept so that its id never runs again.
// Nothing vouches for it, so it must never confer authority.
type Outcome struct {
	Session string
	Status  action.Status
	Reason  action.Reason
	Next    action.Next
	// Recovery is sealed. It is neither stored nor read while locked.
	Recovery string
	Started  bool
	Records  audit.Range
}

// Outcome looks up a request's outcome. If the database cannot say, the whole
// commit fails.
func (tx *Tx) Outcome(id string) (Outcome, bool) {
	b := tx.batch
	for i := len(b.outcomes) - 1; i >= 0; i-- {
		if b.outcomes[i].ID == id {
			return openOutcome(b.outcomes[i], tx.Key()), true
		}
	}
	if b.err != nil || !storable(id) {
		return Outcome{}, false
	}
	stored, found, err := database.ReadOutcome(b.ctx, b.node.db, id)
	b.err = unavailable(err)
	return openOutcome(stored, tx.Key()), found
}

// SetOutcome stores a request's outcome.
func (tx *Tx) SetOutcome(id string, o Outcome) {
	if !storable(id) || !storable(o.Session) {
		tx.fail(errName)
		return
	}
	stored := database.Outcome{
		ID: id, Session: o.Session, Status: string(o.Status), Reason: string(o.Reason), Next: string(o.Next),
		Started: o.Started, Records: o.Records,
	}
	if o.Recovery != "" && tx.Key() != nil {
		stored.Recovery = tx.Key().Seal("outcome "+id, []byte(o.Recovery))
	}
	tx.batch.outcomes = append(tx.batch.outcomes, stored)
}

func openOutcome(stored database.Outcome, key *vault.Key) Outcome {
	o := Outcome{
		Session: stored.Session, Status: action.Status(stored.Status), Reason: action.Reason(stored.Reason),
		Next: action.Next(stored.Next), Started: stored.Started, Records: stored.Records,
	}
	if key != nil && len(stored.Recovery) > 0 {
		// A sentence that does not open is left out; the status still stands.
		recovery, _ := key.Open("outcome "+stored.ID, stored.Recovery)
		o.Recovery = string(recovery)
	}
	return o
}
