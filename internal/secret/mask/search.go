package mask

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// A match is a place in a text that holds a secret.
type match struct {
	start, end int
	// standIn, if set, takes the place of the usual mask.
	standIn string
}

// cover writes the mask over the match.
func (m match) cover(text []byte) {
	if m.standIn != "" {
		copy(text[m.start:m.end], m.standIn)
	} else {
		stamp(text[m.start:m.end])
	}
}

// merge sorts matches, and joins those that overlap.
func merge(found []match) []match {
	slices.SortFunc(found, func(a, b match) int {
		return cmp.Or(a.start-b.start, b.end-a.end, cmp.Compare(a.standIn, b.standIn))
	})
	merged := found[:0]
	for _, m := range found {
		switch last := len(merged) - 1; {
		case last < 0 || m.start >= merged[last].end:
			merged = append(merged, m)
		case m.end > merged[last].end:
			merged[last] = match{start: merged[last].start, end: m.end}
		}
	}
	return merged
}

// find appends to found each place in text that holds one of x's secrets.
func (x *Index) find(found []match, text []byte) []match {
	if len(text) < x.shortest {
		return found
	}
	found = x.findLiteral(found, text)
	for start, end := x.nextPlain(text, 0); start < end; start, end = x.nextPlain(text, end) {
		found = x.findEscaped(found, text[:end], start)
	}
	return found
}

// findLiteral finds the forms that stand in text as they are.
func (x *Index) findLiteral(found []match, text []byte) []match {
	for at := x.filter.next(text, 0, x.stride); at >= 0; at = x.filter.next(text, at+x.stride, x.stride) {
		for i := x.grams[gramAt(text[at:])]; i > 0; i = x.places[i-1].next {
			p := x.places[i-1]
			m, ok := x.forms[p.form].matchAt(text, at, int(p.offset))
			if ok && (len(found) == 0 || found[len(found)-1] != m) {
				found = append(found, m)
			}
		}
	}
	return found
}

// matchAt lays f over text so that offset falls on at, and returns as much as
// agrees around there, if that is enough.
func (f *form) matchAt(text []byte, at, offset int) (match, bool) {
	shift, from, to := at-offset, offset, offset
	for from > 0 && shift+from > 0 && lower(text[shift+from-1]) == lower(f.text[from-1]) {
		from--
	}
	for to < len(f.text) && shift+to < len(text) && lower(text[shift+to]) == lower(f.text[to]) {
		to++
	}
	m := match{start: shift + from, end: shift + to}
	if to-from == len(f.text) {
		m.standIn = f.standIn
	}
	return m, to-max(from, f.random) >= f.run
}

// nextPlain returns the next stretch of text that could hold an escaped secret.
// Binary data has next to none, which spares it the search for escapes.
func (x *Index) nextPlain(text []byte, from int) (start, end int) {
	if x.wide {
		return from, len(text)
	}
	ascii := func(at int) bool { return binary.LittleEndian.Uint64(text[at:at+8])&0x8080808080808080 == 0 }
	for at := from; at <= len(text)-8; at += x.stride {
		if !ascii(at) {
			continue
		}
		for start = at; start > from && text[start-1] < utf8.RuneSelf; {
			start--
		}
		for end = at; end <= len(text)-8 && ascii(end); {
			end += 8
		}
		for end < len(text) && text[end] < utf8.RuneSelf {
			end++
		}
		if end-start > x.shortest {
			return start, end
		}
	}
	return 0, 0
}

// findEscaped finds the forms in text[from:] that have an escape or a line break
// in them. It unescapes only the words around those.
func (x *Index) findEscaped(found []match, text []byte, from int) []match {
	var u *unescaper
	escapes := newEscapeFinder(text)
	for at := escapes.next(from); at < len(text); at = escapes.next(from) {
		start := at
		for start > from && x.alphabet[text[start-1]] {
			start--
		}
		if from = at + 1; start == at && (text[at] == '\n' || text[at] == 0) {
			continue // Nothing stands before the break.
		}
		if u == nil {
			u = unescapers.Get().(*unescaper)
			defer unescapers.Put(u)
		}
		end := u.unescape(text, start, &x.alphabet, false)
		found = x.findUnescaped(found, text, u)
		if u.sawQuotedPrintable {
			u.unescape(text[:end], start, &x.alphabet, true)
			found = x.findUnescaped(found, text, u)
		}
		from = max(from, end)
	}
	return found
}

// findUnescaped searches what u has made of text.
func (x *Index) findUnescaped(found []match, text []byte, u *unescaper) []match {
	if len(u.text) < x.shortest {
		return found
	}
	for _, m := range x.findLiteral(nil, u.text) {
		sources := u.sources[m.start:m.end]
		raw := match{start: sources[0].start, end: sources[len(sources)-1].end}
		if m.standIn != "" && !slices.ContainsFunc(sources, source.escaped) {
			// Only line breaks came between the characters, and they stay.
			standIn := bytes.Clone(text[raw.start:raw.end])
			for i, s := range sources {
				standIn[s.start-raw.start] = m.standIn[i]
			}
			raw.standIn = string(standIn)
		}
		found = append(found, raw)
	}
	return found
}

func lower(b byte) byte {
	if b-'A' <= 'Z'-'A' {
		return b + 'a' - 'A'
	}
	return b
}
