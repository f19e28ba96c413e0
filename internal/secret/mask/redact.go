// Package mask replaces secrets with masks of the same length.
//
// A secret is recognised as itself and as base64, standard or URL-safe, at any
// alignment. In each form, any character may be percent-encoded (once or
// twice), JSON-escaped (likewise) or an HTML entity, lines may be wrapped and
// indented, and the text may be Latin-1 or UTF-16. The base64 character at either
// edge, which a secret shares with its neighbours, is left: it holds at most four
// of the secret's bits.
//
// What a stream holds back, and how much work a text takes, depend on a secret's
// opening and not on the rest of it.
package mask

import (
	"errors"
	"slices"
)

// Mask is the byte that stands in for each byte of a secret.
const Mask = '*'

// A Masker masks a fixed set of secrets. It is safe for concurrent use, and
// costs far more to build than to use.
type Masker struct {
	patterns []pattern
	// shortest and longest bound the length of a match.
	shortest, longest int
	sieve             sieve
}

// New returns a Masker for secrets. One of a single character is ignored.
func New(secrets ...string) *Masker {
	return (&Masker{shortest: 1 << 30, sieve: newSieve()}).With(secrets...)
}

// With returns a Masker for m's secrets and some more.
func (m *Masker) With(secrets ...string) *Masker {
	out := *m
	out.patterns = slices.Clip(out.patterns)
	for _, secret := range secrets {
		for _, p := range forms(secret) {
			longest := len(p.chars) * gap.longest()
			for _, c := range p.chars {
				longest += c.longest()
			}
			out.shortest, out.longest = min(out.shortest, len(p.chars)), max(out.longest, longest)
			out.patterns = append(out.patterns, p)
			out.sieve.learn("", p.chars[:p.opening], len(out.patterns)%groups)
		}
	}
	return &out
}

// Reach is a bound on the length of any spelling of a secret. A byte can be
// masked correctly only with that much of the text on either side of it.
func (m *Masker) Reach() int { return m.longest }

// String returns s with its secrets masked.
func (m *Masker) String(s string) string {
	if len(s) < m.shortest {
		return s
	}
	text := []byte(s)
	m.mask(text, 0, true)
	if string(text) == s {
		return s
	}
	return string(text)
}

// Name is String for a short text whose letter case may have been changed on
// the way, such as a header's name.
func (m *Masker) Name(s string) string {
	if len(s) < m.shortest {
		return s
	}
	text, out := []byte(s), []byte(s)
	for at := range len(text) - m.shortest + 1 {
		n := (&matcher{text: text[at:], anyCase: true}).longest(m.patterns)
		fill(out[at : at+n])
	}
	return string(out)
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

// mask masks text in place and returns how much of it is settled. Unless text is
// final, the rest could begin a match: it is left as it was, to be offered again
// with what follows. Matches may overlap, so the first owed bytes of text, and
// the first stillOwed bytes of the rest, belong to a match already found.
func (m *Masker) mask(text []byte, owed int, final bool) (settled, stillOwed int, found bool) {
	from, to := 0, owed // found, but not filled while later matches may need to read it
	at := m.sieve.next(text, 0)
	for ; at < len(text); at = m.sieve.next(text, at+1) {
		try := matcher{text: text[at:]}
		n := try.longest(m.patterns)
		if try.starved && !final {
			break
		}
		if n == 0 {
			continue
		}
		if at > to {
			fill(text[from:to])
			from = at
		}
		to = max(to, at+n)
	}
	fill(text[from:min(to, at)])
	return at, max(to-at, 0), to > 0
}

func fill(text []byte) {
	for i := range text {
		text[i] = Mask
	}
}
