package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
)

// A State is every row, and where the log stands. The one from View never
// changes; the one in a Tx is good only until its function returns.
type State struct {
	open        bool
	epoch, size uint64
	stamp       uint64
	sets        [classes]set
	// working marks the state of a batch, which changes in place.
	working bool
}

// Open reports whether the vault is open on this node.
func (s *State) Open() bool { return s.open }

// Epoch counts the times that every node was told to lock.
func (s *State) Epoch() uint64 { return s.epoch }

// Size is the index of the log's last record.
func (s *State) Size() uint64 { return s.size }

// ConfigStamp is a cache key: two states in this process with the same stamp
// have the same Config rows, and are both open or both locked.
func (s *State) ConfigStamp() uint64 { return s.stamp }

var stamps atomic.Uint64

// A set is one class's tables, sorted by name. A draft set or table belongs to
// the running batch; any other is shared, and is copied before it is changed.
type set struct {
	tables []*table
	digest audit.Hash
	draft  bool
}

type table struct {
	name string
	rows []*row // sorted by name
	// digest covers the stored rows, and is zero if there are none. It is stale
	// once one of them has changed.
	digest       audit.Hash
	draft, stale bool
}

type row struct {
	name  string
	value any // nil while locked, and in a table that nobody registered
	hint  []byte
	plain []byte     // the value's JSON, from Put until it is sealed
	sum   audit.Hash // of the row as stored
	// implied is set for a row that is not stored. See running.
	implied bool
}

func (r *row) stored() bool { return r != nil && !r.implied }

func (s *set) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s.tables, name, func(t *table, name string) int { return strings.Compare(t.name, name) })
}

func (t *table) search(name string) (int, bool) {
	return slices.BinarySearchFunc(t.rows, name, func(r *row, name string) int { return strings.Compare(r.name, name) })
}

func (s *set) rows(table string) []*row {
	if i, ok := s.search(table); ok {
		return s.tables[i].rows
	}
	return nil
}

func (s *set) find(table, name string) *row {
	if i, ok := s.search(table); ok {
		if j, ok := s.tables[i].search(name); ok {
			return s.tables[i].rows[j]
		}
	}
	return nil
}

// put stores r under name, or deletes that row if r is nil.
func (s *set) put(tableName, name string, r *row) {
	if !s.draft {
		s.tables, s.draft = slices.Clone(s.tables), true
	}
	i, ok := s.search(tableName)
	if !ok {
		s.tables = slices.Insert(s.tables, i, &table{name: tableName, draft: true})
	} else if shared := s.tables[i]; !shared.draft {
		s.tables[i] = &table{name: tableName, rows: append(make([]*row, 0, len(shared.rows)+1), shared.rows...), digest: shared.digest, draft: true}
	}
	t := s.tables[i]
	j, found := t.search(name)
	t.stale = t.stale || r.stored() || found && t.rows[j].stored()
	switch {
	case found && r == nil:
		t.rows = slices.Delete(t.rows, j, j+1)
	case found:
		t.rows[j] = r
	case r != nil:
		t.rows = slices.Insert(t.rows, j, r)
	}
}

// finish computes the digests of what was changed, and makes it shareable.
func (s *set) finish() {
	if !s.draft {
		return
	}
	all := sha256.New()
	for _, t := range s.tables {
		if t.stale {
			t.rehash()
		}
		if t.draft { // Others may be reading one that is not.
			t.draft, t.stale = false, false
		}
		if t.digest != (audit.Hash{}) {
			all.Write(t.digest[:])
		}
	}
	all.Sum(s.digest[:0])
	s.draft = false
}

func (t *table) rehash() {
	h, empty := sha256.New(), true
	for _, r := range t.rows {
		if r.stored() {
			h.Write(r.sum[:])
			empty = false
		}
	}
	if t.digest = (audit.Hash{}); !empty {
		h.Sum(t.digest[:0])
	}
}

// purpose binds a sealed value to everything else in its row. No part that the
// store writes has a NUL in it.
func purpose(r database.Row) string {
	return "row " + strconv.Itoa(r.Class) + "\x00" + r.Table + "\x00" + r.Name + "\x00" + strconv.FormatUint(r.Version, 10) + "\x00" + string(r.Hint)
}

func rowSum(r database.Row) audit.Hash {
	p := purpose(r)
	b := binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(p)+len(r.Sealed)), uint64(len(p)))
	return sha256.Sum256(append(append(b, p...), r.Sealed...))
}

// newSet builds a set from stored rows. With a key it decodes them, except those
// that known already has, and leaves out and returns those that do not unseal.
func newSet(stored []database.Row, key *vault.Key, known set) (s set, broken []database.Row, err error) {
	slices.SortFunc(stored, func(a, b database.Row) int {
		return cmp.Or(strings.Compare(a.Table, b.Table), strings.Compare(a.Name, b.Name))
	})
	s.draft = true
	for _, sr := range stored {
		r := &row{name: sr.Name, hint: sr.Hint, sum: rowSum(sr)}
		if old := known.find(sr.Table, sr.Name); old != nil && old.sum == r.sum {
			r = old
		} else if key != nil {
			plain, err := key.Open(purpose(sr), sr.Sealed)
			if err != nil {
				broken = append(broken, sr)
				continue
			}
			if r.value, err = decode(sr.Table, plain); err != nil {
				return s, nil, fmt.Errorf("row %q of %s is not in a form that this Yett can read: upgrade Yett", sr.Name, sr.Table)
			}
		}
		s.put(sr.Table, sr.Name, r)
	}
	s.finish()
	return s, broken, nil
}

// locked returns s with nothing left but names and hints.
func (s *State) locked() *State {
	out := &State{epoch: s.epoch, size: s.size, stamp: stamps.Add(1)}
	for class, from := range s.sets {
		to := &out.sets[class]
		to.draft = true
		for _, t := range from.tables {
			for _, r := range t.rows {
				if r.stored() {
					to.put(t.name, r.name, &row{name: r.name, hint: r.hint, sum: r.sum})
				}
			}
		}
		to.finish()
	}
	return out
}

// signedDigest returns what h says the digest of a class is.
func signedDigest(h audit.Head, class Class) audit.Hash {
	if class == Config {
		return h.Config
	}
	return h.Live
}
