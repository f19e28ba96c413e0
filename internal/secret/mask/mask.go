// Package mask replaces secrets with masks of the same length. It reads the
// text of secrets, and gives none of it back.
//
// An Index holds every form of every secret: as it is, in hex, in base64, and in
// base64 twice. A text is searched as it stands, and again with its escapes and
// line breaks undone. Letter case is ignored. A long enough run from a key's
// random part counts as the key.
//
// A search costs the same however many secrets there are. What a stream holds
// back depends on a secret's first four characters, and not on the rest.
package mask

import (
	"errors"
	"slices"
	"sync/atomic"
)

// A Masker masks what one call returns, and counts the masks. It is cheap to
// make, and safe for concurrent use.
type Masker struct {
	indexes []func() *Index
	count   *atomic.Int64
}

// New returns a Masker for a few keys.
func New(keys ...string) *Masker { return NewIndex(Keys(keys...)).Masker() }

// Masker returns a Masker for x's secrets.
func (x *Index) Masker() *Masker { return Following(func() *Index { return x }) }

// Following returns a Masker for the secrets of whichever Index is current, so
// that a long stream also masks a secret that was stored after it began.
func Following(current func() *Index) *Masker {
	return &Masker{indexes: []func() *Index{current}, count: new(atomic.Int64)}
}

// With returns a Masker for m's secrets and x's. The two share one count.
func (m *Masker) With(x *Index) *Masker {
	return &Masker{indexes: append(slices.Clip(m.indexes), func() *Index { return x }), count: m.count}
}

// Uncounted returns a Masker for m's secrets, whose masks do not add to m's count.
func (m *Masker) Uncounted() *Masker { return &Masker{indexes: m.indexes, count: new(atomic.Int64)} }

// Count is how many secrets m has masked or withheld so far.
func (m *Masker) Count() int { return int(m.count.Load()) }

// Reach is how much text must stand on either side of a byte for it to be
// masked correctly.
func (m *Masker) Reach() (reach int) {
	for _, index := range m.indexes {
		reach = max(reach, index().reach)
	}
	return reach
}

// find returns the places in text that hold secrets, in order and without overlap.
func (m *Masker) find(text []byte) (found []match) {
	for _, index := range m.indexes {
		found = index().find(found, text)
	}
	return merge(found)
}

// String returns s with its secrets masked.
func (m *Masker) String(s string) string {
	if len(s) < gramSize {
		return s
	}
	text := []byte(s)
	found := m.find(text)
	if len(found) == 0 {
		return s
	}
	for _, at := range found {
		at.cover(text)
	}
	m.count.Add(int64(len(found)))
	return string(text)
}

// Error returns err with its text masked, or nil for nil. The result answers
// errors.Is as err does, but cannot be unwrapped to the original text.
func (m *Masker) Error(err error) error {
	if err == nil {
		return nil
	}
	return &maskedError{m.String(err.Error()), func(target error) bool { return errors.Is(err, target) }}
}

type maskedError struct {
	text string
	is   func(error) bool
}

func (e *maskedError) Error() string        { return e.text }
func (e *maskedError) Is(target error) bool { return e.is(target) }
