package redact

import "slices"

// A matcher tries patterns at the start of text, which is not empty.
type matcher struct {
	text []byte
	// anyCase makes literals match in either case, as escapes always do.
	anyCase bool
	// starved is set once more text could have changed an answer.
	starved bool
}

// longest returns the length of the longest spelling of any pattern, or zero.
func (m *matcher) longest(patterns []pattern) (n int) {
	for _, p := range patterns {
		if p[0].starts[upper(m.text[0])] {
			n = max(n, m.match(p))
		}
	}
	return n
}

// match follows every reading at once, since spellings are ambiguous (% may be
// itself or begin %25) and backtracking through them could take for ever.
func (m *matcher) match(p pattern) int {
	var a, b [8]int
	ends, next := a[:1], b[:0]
	for i, c := range p {
		if i > 0 {
			for _, at := range ends {
				ends = m.step(ends, gap, at)
			}
		}
		for _, at := range ends {
			next = m.step(next, c, at)
		}
		if len(next) == 0 {
			return 0
		}
		ends, next = next, ends[:0]
	}
	return slices.Max(ends)
}

// step adds to ends the end of each spelling of c that starts at offset at.
func (m *matcher) step(ends []int, c *char, at int) []int {
	if at < len(m.text) && !c.starts[upper(m.text[at])] {
		return ends
	}
	for _, s := range c.literals {
		if m.has(at, s, m.anyCase) && !slices.Contains(ends, at+len(s)) {
			ends = append(ends, at+len(s))
		}
	}
	for _, s := range c.escapes {
		if m.has(at, s, true) && !slices.Contains(ends, at+len(s)) {
			ends = append(ends, at+len(s))
		}
	}
	return ends
}

func (m *matcher) has(at int, s string, anyCase bool) bool {
	for i := range len(s) {
		if at+i == len(m.text) {
			m.starved = true
			return false
		}
		if b := m.text[at+i]; b != s[i] && (!anyCase || upper(b) != upper(s[i])) {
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
