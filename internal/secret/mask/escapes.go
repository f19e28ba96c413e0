package mask

import (
	"bytes"
	"encoding/binary"
)

// An escapeFinder finds the escapes and breaks in a text that could be part of a
// secret, by what they stand for and what stands beside them.
type escapeFinder struct {
	text     []byte
	alphabet *[256]bool
	// ahead holds the next offset of each introducer, once it has been sought.
	ahead [len(introducers)]int
}

func newEscapeFinder(text []byte, alphabet *[256]bool) escapeFinder {
	return escapeFinder{text, alphabet, [...]int{-1, -1, -1, -1, -1, -1}}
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
		if rest[0] == 'n' || rest[0] == '\n' {
			return f.joins(at, rest[1:])
		}
		return f.alphabet[rest[0]]
	case '&':
		return bytes.IndexByte(rest[:min(len(rest), longestEscape)], ';') > 0
	case '=':
		return isQuoted(rest, f.alphabet)
	case 0:
		return at > 0 && f.alphabet[f.text[at-1]] && rest[0] != 0
	default:
		return f.joins(at, rest)
	}
}

// joins reports whether there is a word on both sides of the line break at an offset.
func (f *escapeFinder) joins(at int, nextLine []byte) bool {
	if at == 0 || !f.alphabet[f.text[at-1]] {
		return false
	}
	for _, b := range nextLine {
		if b != ' ' && b != '\t' {
			return f.alphabet[b] || b == 0
		}
	}
	return false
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
