package mask

import (
	"math"
	"math/bits"
)

// The sieve looks at the pairs of neighbours in the first window bytes of a match,
// and tells so many groups of patterns apart.
const window, groups = 4, 8

// A sieve rules out nearly every offset in a text. Bit groups*i+g of a pair's entry
// is set if no match of group g has that pair at offset i. It learns only each
// pattern's opening, since its speed shows what it knows.
type sieve [1 << 12]uint32

// pair is the entry for two neighbours, whatever their letter case.
func pair(a, b byte) uint { return uint(a&0x5f)<<5 ^ uint(b&0x5f) }

func newSieve() (s sieve) {
	for i := range s {
		s[i] = 1<<(groups*(window-1)) - 1
	}
	return s
}

// learn admits start followed by every spelling of chars.
func (s *sieve) learn(start string, chars []*char, group int) {
	if len(start) >= window || len(chars) == 0 {
		s.admit(start, group)
		return
	}
	for _, spelled := range chars[0].spellings {
		longer := start + spelled.text
		s.learn(longer, chars[1:], group)
		if chars[0] != gap && len(longer) < window {
			s.learn(longer, append([]*char{gap}, chars[1:]...), group)
		}
	}
}

// admit lets through start, whatever follows it.
func (s *sieve) admit(start string, group int) {
	for at := range window - 1 {
		bit := uint32(1) << (groups*at + group)
		switch {
		case at+1 < len(start):
			s[pair(start[at], start[at+1])] &^= bit
		case at < len(start):
			for b := range 256 {
				s[pair(start[at], byte(b))] &^= bit
			}
		default:
			for i := range s {
				s[i] &^= bit
			}
		}
	}
}

// next returns an offset from at on before which no match starts, not even one
// that the end of text cuts short.
func (s *sieve) next(text []byte, at int) int {
	// This is shift-or, four pairs at a time. Each byte of ruledOut gathers the
	// verdicts on one offset, and is complete once it has moved up lag places.
	const lag = window - 2
	ruledOut, rest := uint64(math.MaxUint32), text[at:]
	for ; len(rest) > 4; rest = rest[4:] {
		ruledOut = ruledOut<<32 | (uint64(s[pair(rest[0], rest[1])])<<24 | uint64(s[pair(rest[1], rest[2])])<<16 |
			uint64(s[pair(rest[2], rest[3])])<<8 | uint64(s[pair(rest[3], rest[4])]))
		if possible := ^uint32(ruledOut >> (groups * lag)); possible != 0 {
			return len(text) - len(rest) - lag + bits.LeadingZeros32(possible)/groups
		}
	}
	return max(at, len(text)-len(rest)-lag)
}
