package store

import (
	"encoding/json"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"example.com/yett/internal/secret/vault"
)

// A Class says how often a table changes. Each has its own digest in the signed
// head, so that a busy node never makes another reread the configuration.
type Class int

// The classes.
const (
	Config Class = iota
	Live
	classes
)

// maxName is the longest name of a row, in bytes.
const maxName = 1024

// Slots are the ways to open the vault.
var Slots = NewTable[vault.Slot]("slots", Config)

// A Table holds values of one type by name. Values are stored as JSON and shared
// between states, so nothing that is put or got may be changed afterwards. If T
// has a method Hint() any, its result is stored in the clear.
type Table[T any] struct {
	name  string
	class Class
}

var tableTypes sync.Map // table name → reflect.Type

// NewTable declares a table. Call it before a store is unlocked: rows of tables
// that nobody declared are kept, but not decoded.
func NewTable[T any](name string, class Class) Table[T] {
	if other, _ := tableTypes.LoadOrStore(name, reflect.TypeFor[T]()); other != reflect.TypeFor[T]() {
		panic("store: two types for the table " + name)
	}
	return Table[T]{name, class}
}

// decode returns a pointer to the value, or nil if the table is unknown.
func decode(table string, plain []byte) (any, error) {
	typ, ok := tableTypes.Load(table)
	if !ok {
		return nil, nil
	}
	value := reflect.New(typ.(reflect.Type)).Interface()
	return value, json.Unmarshal(plain, value)
}

// Get returns a row's value. While locked there are none.
func (t Table[T]) Get(s *State, name string) (value T, ok bool) {
	if r := s.sets[t.class].find(t.name, name); r != nil && r.value != nil {
		return *r.value.(*T), true
	}
	return value, false
}

// Has reports whether a row exists. While locked, nothing vouches for that.
func (t Table[T]) Has(s *State, name string) bool { return s.sets[t.class].find(t.name, name) != nil }

// Len is the number of rows that All yields.
func (t Table[T]) Len(s *State) int {
	if !s.open {
		return 0
	}
	return len(s.sets[t.class].rows(t.name))
}

// All yields the rows in order of name. In a transaction, a row that is changed
// or deleted meanwhile is seen as it then is, and one that is added is not seen.
func (t Table[T]) All(s *State) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for r := range t.rows(s) {
			if r.value != nil && !yield(r.name, *r.value.(*T)) {
				return
			}
		}
	}
}

// Hints yields the rows' hints in order of name, passing over any that is not an
// H. While locked, nothing vouches for them.
func Hints[H, T any](t Table[T], s *State) iter.Seq2[string, H] {
	return func(yield func(string, H) bool) {
		for r := range t.rows(s) {
			var hint H
			if json.Unmarshal(r.hint, &hint) == nil && !yield(r.name, hint) {
				return
			}
		}
	}
}

func (t Table[T]) rows(s *State) iter.Seq[*row] {
	set := &s.sets[t.class]
	if !s.working {
		return slices.Values(set.rows(t.name))
	}
	return func(yield func(*row) bool) {
		for _, r := range slices.Clone(set.rows(t.name)) {
			if r = set.find(t.name, r.name); r != nil && !yield(r) {
				return
			}
		}
	}
}

// Put adds or replaces a row. If it cannot, the transaction fails.
func (t Table[T]) Put(tx *Tx, name string, value T) {
	tx.putValue(rowKey{t.class, t.name, name}, &value)
}

// Delete removes a row, if it exists.
func (t Table[T]) Delete(tx *Tx, name string) { tx.put(rowKey{t.class, t.name, name}, nil) }

var errName = fmt.Errorf("a name must be text of at most %d bytes", maxName)

// storable reports whether both databases can hold name as a key.
func storable(name string) bool {
	return len(name) <= maxName && utf8.ValidString(name) && !strings.Contains(name, "\x00")
}
