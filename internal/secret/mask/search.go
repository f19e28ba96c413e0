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
	found = x.other.find(found, text, 0)
	for start, end := x.nextText(text, 0); start < end; start, end = x.nextText(text, end) {
		found = x.ascii.find(found, text[:end], start)
		found = x.findEscaped(found, text[:end], start)
	}
	return found
}

const highBits = 0x8080808080808080

// nextText returns the next stretch of ASCII that is long enough for a secret.
// Binary data has next to none, which spares it most of the search.
func (x *Index) nextText(text []byte, from int) (start, end int) {
	if x.wide {
		return from, len(text)
	}
	stride := min(x.shortest-gramSize+1, 4*gramSize)
	for at := from; at <= len(text)-8; at += stride {
		if binary.LittleEndian.Uint64(text[at:at+8:at+8])&highBits != 0 {
			continue
		}
		for start = at; start > from && text[start-1] < utf8.RuneSelf; {
			start--
		}
		if end = asciiEnd(text, at); end-start >= x.shortest {
			return start, end
		}
	}
	return 0, 0
}

// asciiEnd returns the offset of the first byte from at on that is not ASCII.
func asciiEnd(text []byte, at int) int {
	rest, word := text[at:], binary.LittleEndian
	for len(rest) >= 32 && (word.Uint64(rest)|word.Uint64(rest[8:])|word.Uint64(rest[16:])|word.Uint64(rest[24:]))&highBits == 0 {
		rest = rest[32:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}

// findEscaped finds the forms in text[from:] that have an escape or a line break
// in them. It unescapes only the words around those.
func (x *Index) findEscaped(found []match, text []byte, from int) []match {
	escapes := newEscapeFinder(text, x)
	at := escapes.next(from)
	if at == len(text) {
		return found
	}
	u := unescapers.Get().(*unescaper)
	defer unescapers.Put(u)
	for ; at < len(text); at = escapes.next(from) {
		start := at
		for start > from && x.alphabet[text[start-1]] {
			start--
		}
		from = u.word(text, start, at, x, false)
		found = x.findUnescaped(found, text[:from], start, u)
		if u.sawQuotedPrintable {
			u.word(text[:from], start, from, x, true)
			found = x.findUnescaped(found, text[:from], start, u)
		}
	}
	return found
}

// findUnescaped searches what u has made of text[start:].
func (x *Index) findUnescaped(found []match, text []byte, start int, u *unescaper) []match {
	if len(u.text) < x.shortest {
		return found
	}
	inner := x.other.find(x.ascii.find(nil, u.text, 0), u.text, 0)
	if len(inner) > 0 {
		u.trace(text, start, u.quotedPrintable)
	}
	for _, m := range inner {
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
