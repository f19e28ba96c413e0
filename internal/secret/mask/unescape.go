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

// An unescaper undoes the escapes of URLs, JSON, HTML and shells, however they are
// nested, and joins lines that were wrapped. It adds one byte at a time to its text,
// and whenever that then ends in an escape, puts what it stands for in its place.
type unescaper struct {
	text []byte
	// sources holds where each byte of text came from, if tracing.
	sources []source
	tracing bool
	// Quoted-printable is undone only on request, since KEY=AB12 looks like it.
	quotedPrintable, sawQuotedPrintable bool
	// These are offsets in text: where a line break and a zero were last left out,
	// where an escape last stood for =, and from where none is under way.
	breakAt, zeroAt, equalsAt, quietAt int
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
	u.trace([]byte(text), 0, false)
	return string(u.text)
}

func (u *unescaper) reset(tracing, quotedPrintable bool) {
	u.text, u.sources = u.text[:0], u.sources[:0]
	u.tracing, u.quotedPrintable, u.sawQuotedPrintable = tracing, quotedPrintable, false
	u.breakAt, u.zeroAt, u.equalsAt, u.quietAt = -1, -1, -1, 0
}

// trace unescapes all of text[start:], and notes where each byte came from.
func (u *unescaper) trace(text []byte, start int, quotedPrintable bool) {
	u.reset(true, quotedPrintable)
	for at := start; at < len(text); at++ {
		u.add(text[at], source{at, at + 1})
	}
}

// word unescapes text from start, and returns where it stopped: at the end, or
// after a character, from through on, that is not in x's alphabet. It is much
// quicker than trace.
func (u *unescaper) word(text []byte, start, through int, x *Index, quotedPrintable bool) (end int) {
	u.reset(false, quotedPrintable)
	for at := start; at < len(text); at++ {
		if len(u.text) >= u.quietAt {
			from := at
			for at < len(text)-1 && x.plain[text[at]] && text[at] != ' ' {
				at++
			}
			u.text = append(u.text, text[from:at]...)
		}
		if text[at] == '=' && isQuoted(text[at+1:], &x.alphabet) {
			u.sawQuotedPrintable = true
		}
		u.add(text[at], source{})
		if n := len(u.text); n > 0 && at >= through && !x.alphabet[u.text[n-1]] {
			return at + 1
		}
	}
	return len(text)
}

func (u *unescaper) add(b byte, from source) {
	if b <= ' ' && u.leavesOut(b) {
		return
	}
	u.text = append(u.text, b)
	if u.tracing {
		u.sources = append(u.sources, from)
	}
	if b == '%' || b == '\\' || b == '=' && u.quotedPrintable {
		u.quietAt = len(u.text) + len("u0000")
	}
	if len(u.text) > u.quietAt && b != ';' {
		return
	}
	size, meant := u.lastEscape()
	if size == 0 {
		return
	}
	keep := len(u.text) - size
	if u.tracing {
		from.start = u.sources[keep].start
	}
	u.truncate(keep)
	if meant == "=" {
		u.equalsAt = keep
	}
	for i := range len(meant) {
		u.add(meant[i], from)
	}
}

func (u *unescaper) truncate(size int) {
	u.text, u.sources = u.text[:size], u.sources[:min(size, len(u.sources))]
	if u.breakAt > size {
		u.breakAt = -1
	}
	if u.zeroAt > size {
		u.zeroAt = -1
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
	last := len(u.text) - 1
	if last < 0 {
		return
	}
	u.sawQuotedPrintable = u.sawQuotedPrintable || u.text[last] == '='
	if u.text[last] == '\\' || u.quotes(last) {
		u.truncate(last)
	}
}

// quotes reports whether there is an = at an offset that is quoted-printable's.
func (u *unescaper) quotes(at int) bool {
	return u.quotedPrintable && u.text[at] == '=' && at != u.equalsAt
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
			return 2, oneByte(int(last))
		}
	case last == ';':
		return lastEntity(text)
	case n < 3 || hexDigits[last]|hexDigits[text[n-2]] < 0:
	case text[n-3] == '%', u.quotes(n - 3):
		return 3, oneByte(hexByte(text[n-2:]))
	case n >= 4 && string(text[n-4:n-2]) == `\x`:
		return 4, oneByte(hexByte(text[n-2:]))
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
		return rune(hexByte(text[n-4:])<<8 | hexByte(text[n-2:]))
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

// oneByte returns b as a string, which the runtime does without allocating.
func oneByte(b int) string { return string([]byte{byte(b)}) }

func isAlphanumeric(b byte) bool { return b-'0' <= 9 || lower(b)-'a' <= 'z'-'a' }
