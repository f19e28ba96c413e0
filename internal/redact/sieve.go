package redact

import (
	"encoding/binary"
	"slices"
)

// maxWindow bounds how much of each pattern the sieve learns. More of it allows
// longer skips, but fills the sieve.
const maxWindow = 24

// A sieve rules out nearly every offset in a text while reading few of its
// bytes. It knows which pairs of bytes can be neighbours in the first window
// bytes of a match. No match starts in the window that ends with any other pair.
type sieve struct {
	window  int
	inside  pairSet
	opening pairSet // the pairs with which a match can start
	first   [256]bool
}

type pairSet [1 << 16 / 64]uint64

func (s *pairSet) has(text []byte, at int) bool {
	pair := binary.LittleEndian.Uint16(text[at:])
	return s[pair/64]&(1<<(pair%64)) != 0
}

// add records each of left followed by each of right.
func (s *pairSet) add(left, right []byte) {
	for _, a := range left {
		for _, b := range right {
			pair := uint16(a) | uint16(b)<<8
			s[pair/64] |= 1 << (pair % 64)
		}
	}
}

func (s *sieve) learn(p pattern) {
	gapFirst, gapLast := s.inside.addWithin(gap)
	var before []byte
	for i, c := range p[:min(len(p), maxWindow)] {
		first, last := s.inside.addWithin(c)
		s.inside.add(before, gapFirst)
		s.inside.add(before, first)
		s.inside.add(gapLast, first)
		switch i {
		case 0:
			s.opening.addWithin(c)
			s.opening.add(last, gapFirst)
			for _, b := range first {
				s.first[b] = true
			}
		case 1:
			s.opening.add(before, first)
		}
		before = last
	}
}

// addWithin records the pairs inside c's spellings, and returns the bytes with
// which they can start and end.
func (s *pairSet) addWithin(c *char) (first, last []byte) {
	for n, text := range slices.Concat(c.literals, c.escapes) {
		cases := func(i int) [2]byte {
			if n < len(c.literals) {
				return [2]byte{text[i], text[i]}
			}
			return [2]byte{text[i], upper(text[i])}
		}
		previous := cases(0)
		first = append(first, previous[:]...)
		for i := 1; i < len(text); i++ {
			current := cases(i)
			s.add(previous[:], current[:])
			previous = current
		}
		last = append(last, previous[:]...)
	}
	slices.Sort(first)
	slices.Sort(last)
	return slices.Compact(first), slices.Compact(last)
}

// next returns the first offset from at on where a match may start, even one
// that the end of text cuts short, or len(text) if there is none.
func (s *sieve) next(text []byte, at int) int {
	for stride := s.window - 1; at+stride < len(text); {
		pair := at + stride - 1
		if !s.inside.has(text, pair) {
			at += stride
			continue
		}
		for pair >= at && s.inside.has(text, pair) {
			pair--
		}
		if pair >= at {
			at = pair + 1
			continue
		}
		for end := at + stride; at < end; at++ {
			if s.first[text[at]] && s.opening.has(text, at) {
				return at
			}
		}
	}
	for ; at < len(text); at++ {
		if s.first[text[at]] && (at+1 == len(text) || s.opening.has(text, at)) {
			break
		}
	}
	return at
}
