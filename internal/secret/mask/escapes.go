package mask

import (
	"bytes"
	"encoding/binary"
)

// An escapeFinder finds the escapes and breaks in a text that could be part of a
// secret, by what they stand for and what stands beside them.
type escapeFinder struct {
	*Index
	text []byte
	// ahead holds the next offset of each introducer, once it has been sought.
	ahead [len(introducers)]int
}

func newEscapeFinder(text []byte, x *Index) escapeFinder {
	return escapeFinder{x, text, [...]int{-1, -1, -1, -1, -1, -1}}
}

// next returns the offset of the first one from at on, or the text's length.
func (f *escapeFinder) next(at int) int {
	first := len(f.text)
	for i := range f.ahead {
		if f.ahead[i] < at {
			f.ahead[i] = f.seek(introducers[i], at)
		}
		first = min(first, f.ahead[i])
	}
	return first
}

func (f *escapeFinder) seek(introducer byte, at int) int {
	for text := f.text; at < len(text)-1; at++ {
		n := bytes.IndexByte(text[at:len(text)-1], introducer)
		if n < 0 {
			break
		}
		if at += n; f.begins(at) {
			return at
		}
		for introducer == '\\' && !f.alphabet['\t'] && at+3 < len(text) && string(text[at+2:at+4]) == `\t` {
			at += 2
		}
		for introducer == 0 && at+9 < len(text) && binary.LittleEndian.Uint64(text[at+1:]) == 0 {
			at += 8
		}
	}
	return len(f.text)
}

// begins judges the introducer at an offset, which is not the text's last.
func (f *escapeFinder) begins(at int) bool {
	rest := f.text[at+1:]
	switch f.text[at] {
	case '%':
		b := hexByte(rest)
		return b >= 0 && (b < ' ' || f.alphabet[b])
	case '\\':
		switch rest[0] {
		case 'n', '\n':
			return f.joins(at, rest[1:])
		case 't':
			return f.alphabet['\t']
		}
		return f.alphabet[rest[0]]
	case '&':
		return bytes.IndexByte(rest[:min(len(rest), longestEscape)], ';') > 0
	case '=':
		return isQuoted(rest, &f.alphabet)
	case 0:
		return at > 0 && f.alphabet[f.text[at-1]] && rest[0] != 0
	default:
		return f.joins(at, rest)
	}
}

// joins reports whether the line break at an offset could lie within a secret: there
// is a word on both sides, and the two are long enough or lead on to another escape.
func (f *escapeFinder) joins(at int, nextLine []byte) bool {
	if at == 0 || !f.alphabet[f.text[at-1]] {
		return false
	}
	for len(nextLine) > 1 && (nextLine[0] == ' ' || nextLine[0] == '\t' || string(nextLine[:2]) == `\t`) {
		if nextLine[0] == '\\' {
			nextLine = nextLine[1:]
		}
		nextLine = nextLine[1:]
	}
	size := 0
	for size < min(len(nextLine), f.shortest) && f.plain[nextLine[size]] {
		size++
	}
	if size < len(nextLine) {
		if next := nextLine[size]; f.alphabet[next] || next == 0 || next == '\n' && size > 0 {
			return true
		}
	}
	for before := at - 1; size > 0 && size < f.shortest && before >= 0 && f.alphabet[f.text[before]]; before-- {
		size++
	}
	return size >= f.shortest
}

// isQuoted reports whether an = before rest is likely to be quoted-printable's.
// Encoders leave letters and digits alone, unless they escape every byte.
func isQuoted(rest []byte, alphabet *[256]bool) bool {
	b := hexByte(rest)
	return b >= 0 && alphabet[b] && (!isAlphanumeric(byte(b)) || len(rest) > 2 && rest[2] == '=')
}

// hexByte returns the value of the two hex digits that begin text, or a negative one.
func hexByte(text []byte) int {
	if len(text) < 2 {
		return -1
	}
	return int(hexDigits[text[0]])<<4 | int(hexDigits[text[1]])
}
