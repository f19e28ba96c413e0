package mask

import (
	"bytes"
	"html"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// introducers are the bytes with which an escape or a break begins. UTF-16 puts a
// zero byte between the characters of ASCII.
const introducers = "%\\&=\n\x00"

// longestEscape is the length of a surrogate pair, as JSON writes it.
const longestEscape = len(`\ud83d\ude00`)

// An escapeFinder finds where in a text an escape or a break may begin.
type escapeFinder struct {
	text []byte
	// ahead holds the next offset of each introducer, once it has been sought.
	ahead [len(introducers)]int
}

func newEscapeFinder(text []byte) escapeFinder {
	return escapeFinder{text, [...]int{-1, -1, -1, -1, -1, -1}}
}

// next returns the first such offset from at on, or the text's length.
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
	for {
		n := bytes.IndexByte(f.text[at:], introducer)
		if n < 0 {
			return len(f.text)
		}
		if at += n; beginsEscape(f.text[at:]) {
			return at
		}
		for at < len(f.text) && f.text[at] == introducer && !beginsEscape(f.text[at:]) {
			at++
		}
	}
}

// beginsEscape rules out most introducers that are only themselves.
func beginsEscape(text []byte) bool {
	if len(text) < 2 {
		return false
	}
	switch text[0] {
	case '%':
		return hexDigits[text[1]] >= 0
	case '&':
		return bytes.IndexByte(text[:min(len(text), longestEscape)], ';') > 0
	case '=':
		if len(text) < 3 {
			return false
		}
		// Encoders leave letters and digits alone, unless they escape every byte.
		b := hexValue(text[1:3])
		return b >= ' ' && (!isAlphanumeric(byte(b)) || len(text) > 3 && text[3] == '=')
	case 0:
		return text[1] != 0
	}
	return true
}

// An unescaper undoes the escapes of URLs, JSON, HTML and shells, however they are
// nested, and joins lines that were wrapped. It adds one byte at a time to its text,
// and whenever that then ends in an escape, puts what it stands for in its place.
type unescaper struct {
	text    []byte
	sources []source // of each byte of text
	// Quoted-printable is undone only on request, since KEY=AB12 looks like it.
	quotedPrintable, sawQuotedPrintable bool
	// breakAt and zeroAt are where in text a line break and a zero were last left out.
	breakAt, zeroAt int
}

// A source is the part of the original text that a byte came from.
type source struct{ start, end int }

func (s source) escaped() bool { return s.end-s.start > 1 }

var unescapers = sync.Pool{New: func() any { return new(unescaper) }}

func unescapeAll(text string) string {
	if !strings.ContainsAny(text, introducers) {
		return text
	}
	var u unescaper
	u.unescape([]byte(text), 0, nil, false)
	return string(u.text)
}

// unescape reads text from start, and returns where it stopped: at the end, or
// after a byte that stays and is not in alphabet. A nil alphabet has every byte.
func (u *unescaper) unescape(text []byte, start int, alphabet *[256]bool, quotedPrintable bool) (end int) {
	*u = unescaper{text: u.text[:0], sources: u.sources[:0], quotedPrintable: quotedPrintable, breakAt: -1, zeroAt: -1}
	for at := start; at < len(text); at++ {
		before := len(u.text)
		u.add(text[at], source{at, at + 1})
		if alphabet != nil && !alphabet[text[at]] && len(u.text) > before {
			return at + 1
		}
	}
	return len(text)
}

func (u *unescaper) add(b byte, from source) {
	if u.leavesOut(b) {
		return
	}
	u.text, u.sources = append(u.text, b), append(u.sources, from)
	size, meant := u.lastEscape()
	if size == 0 {
		return
	}
	keep := len(u.text) - size
	from.start = u.sources[keep].start
	u.text, u.sources = u.text[:keep], u.sources[:keep]
	if u.breakAt > keep {
		u.breakAt = -1
	}
	if u.zeroAt > keep {
		u.zeroAt = -1
	}
	for _, b := range []byte(meant) {
		u.add(b, from)
	}
}

// leavesOut reports whether b is part of a break: one line's end with the next
// one's indent, or a single zero. A blank line stays, and so parts two words.
func (u *unescaper) leavesOut(b byte) bool {
	switch {
	case b == 0 && u.zeroAt != len(u.text):
		u.zeroAt = len(u.text)
	case b == '\n' && !u.afterBreak():
		u.dropContinuation()
		u.breakAt, u.zeroAt = len(u.text), -1
	case b == '\r', u.afterBreak() && (b == ' ' || b == '\t'):
		u.zeroAt = -1
	default:
		return false
	}
	return true
}

func (u *unescaper) afterBreak() bool { return u.breakAt == len(u.text) }

// dropContinuation removes the sign that says that a line goes on.
func (u *unescaper) dropContinuation() {
	if last := len(u.text) - 1; last >= 0 && (u.text[last] == '\\' || u.text[last] == '=' && u.quotes(last)) {
		u.text, u.sources = u.text[:last], u.sources[:last]
	}
}

// quotes reports whether the = at an offset is to be read as quoted-printable's.
func (u *unescaper) quotes(at int) bool {
	u.sawQuotedPrintable = true
	return u.quotedPrintable && !u.sources[at].escaped()
}

// lastEscape returns the size and the meaning of the escape that ends u's text.
// The size is zero if none does.
func (u *unescaper) lastEscape() (size int, meant string) {
	text, n := u.text, len(u.text)
	last := text[n-1]
	switch {
	case n >= 2 && text[n-2] == '\\':
		if i := strings.IndexByte("nrtbf", last); i >= 0 {
			return 2, "\n\r\t\b\f"[i : i+1]
		}
		if last != 'u' && last != 'x' {
			return 2, string(text[n-1:])
		}
	case last == ';':
		return lastEntity(text)
	case n < 3 || hexDigits[last]|hexDigits[text[n-2]] < 0:
	case text[n-3] == '%', text[n-3] == '=' && u.quotes(n-3):
		return 3, string([]byte{byte(hexValue(text[n-2:]))})
	case n >= 4 && string(text[n-4:n-2]) == `\x`:
		return 4, string([]byte{byte(hexValue(text[n-2:]))})
	case n >= 6 && text[n-6] == '\\':
		r := lastCodeUnit(text)
		if r >= 0 && !utf16.IsSurrogate(r) {
			return 6, string(r)
		}
		if r = utf16.DecodeRune(lastCodeUnit(text[:n-6]), r); r != utf8.RuneError {
			return 12, string(r)
		}
	}
	return 0, ""
}

// lastCodeUnit returns the value of the \uXXXX that ends text, or -1.
func lastCodeUnit(text []byte) rune {
	if n := len(text); n >= 6 && string(text[n-6:n-4]) == `\u` {
		return hexValue(text[n-4:])
	}
	return -1
}

func lastEntity(text []byte) (size int, meant string) {
	text = text[max(len(text)-longestEscape, 0):]
	if at := bytes.LastIndexByte(text, '&'); at >= 0 {
		if meant = html.UnescapeString(string(text[at:])); utf8.RuneCountInString(meant) == 1 {
			return len(text) - at, meant
		}
	}
	return 0, ""
}

// hexDigits holds each digit's value, and -1 for any other byte.
var hexDigits = func() (values [256]int8) {
	for b := range values {
		values[b] = int8(slices.Index([]byte("0123456789abcdef"), lower(byte(b))))
	}
	return values
}()

// hexValue returns the number that digits spell, or a negative one.
func hexValue(digits []byte) (value rune) {
	for _, b := range digits {
		value = value<<4 | rune(hexDigits[b])
	}
	return value
}

func isAlphanumeric(b byte) bool { return b-'0' <= 9 || lower(b)-'a' <= 'z'-'a' }
