package mask

import "slices"

// An agent that can have a target return its own text can watch where a stream
// pauses, and how long masking takes. Were a match given up at the first wrong
// character, it could read a secret one guess at a time. So only a pattern's
// opening is matched in that way. The rest is read to the end of a block whatever
// it says, and compared by arithmetic.
const (
	maxOpening = 4
	block      = 64
)

// A matcher tries patterns at the start of text, which is not empty.
type matcher struct {
	text []byte
	// anyCase makes letters match in either case, as escapes always do.
	anyCase bool
	// starved is set once a reading has run into the end of text.
	starved bool
}

// A reading takes text[:end] for some characters of a pattern.
type reading struct {
	end int
	// wrong is zero if they are the pattern's own.
	wrong rune
}

func isWrong(r reading) bool { return r.wrong != 0 }

// longest returns the length of the longest spelling of any pattern, or zero.
func (m *matcher) longest(patterns []pattern) (n int) {
	first := upper(m.text[0])
	for i := range patterns {
		if p := &patterns[i]; p.chars[0].starts[first] {
			n = max(n, m.match(p))
		}
	}
	return n
}

// match follows every reading at once, since spellings are ambiguous (% may be
// itself or begin %25) and backtracking through them could take for ever.
func (m *matcher) match(p *pattern) int {
	var a, b, c [8]reading
	readings, next := a[:1], b[:0]
	for i, want := range p.chars {
		for _, r := range readings {
			from := append(c[:0], r)
			if i > 0 {
				from = m.step(from, gap, r)
			}
			for _, r := range from {
				if i < p.opening {
					next = m.step(next, want, r)
				} else {
					next = m.stepBlindly(next, p, want, r)
				}
			}
		}
		if (i+1)%block == 0 || i+1 == len(p.chars) {
			next = slices.DeleteFunc(next, isWrong)
		}
		if len(next) == 0 {
			return 0
		}
		readings, next = next, readings[:0]
	}
	return readings[len(readings)-1].end
}

// step adds to readings r followed by each spelling of c.
func (m *matcher) step(readings []reading, c *char, r reading) []reading {
	if r.end < len(m.text) && !c.starts[upper(m.text[r.end])] {
		return readings
	}
	for _, s := range c.spellings {
		if m.has(r.end, s) {
			readings = add(readings, reading{r.end + len(s.text), r.wrong})
		}
	}
	return readings
}

// stepBlindly adds to readings r followed by any character that p could have.
func (m *matcher) stepBlindly(readings []reading, p *pattern, want *char, r reading) []reading {
	if r.end == len(m.text) {
		m.starved = true
		return readings
	}
	for _, list := range [][]spelling{shared().startingWith[m.text[r.end]], p.wide} {
		for _, s := range list {
			if s.of < rune(len(p.lacks)) && p.lacks[s.of] || !m.has(r.end, s) {
				continue
			}
			alias := want.alias
			if m.anyCase {
				alias = want.otherCase
			}
			readings = add(readings, reading{r.end + len(s.text), r.wrong | min(s.of^want.id, s.of^want.alias, s.of^alias)})
		}
	}
	return readings
}

// add keeps readings in order, with the best one for each end.
func add(readings []reading, r reading) []reading {
	i := len(readings)
	for i > 0 && readings[i-1].end >= r.end {
		i--
	}
	switch {
	case i == len(readings):
		return append(readings, r)
	case readings[i].end == r.end:
		readings[i].wrong = min(readings[i].wrong, r.wrong)
		return readings
	default:
		return slices.Insert(readings, i, r)
	}
}

func (m *matcher) has(at int, s spelling) bool {
	for i := range len(s.text) {
		if at+i == len(m.text) {
			m.starved = true
			return false
		}
		if b := m.text[at+i]; b != s.text[i] && (!s.escape && !m.anyCase || upper(b) != upper(s.text[i])) {
			return false
		}
	}
	return true
}

func upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}
