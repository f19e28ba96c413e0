package redact

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"
)

// A char is every way of writing one character of a secret.
type char struct {
	literals []string // matched exactly
	escapes  []string // in lower case, and matched in either
	// starts holds the first byte of each, in upper case.
	starts [256]bool
}

func newChar(literals, escapes []string) *char {
	c := &char{literals: literals, escapes: escapes}
	for _, s := range slices.Concat(literals, escapes) {
		c.starts[upper(s[0])] = true
	}
	return c
}

// A pattern is one form of a secret. Each of its characters may be spelled in
// any way, whatever the spelling of its neighbours.
type pattern []*char

// gap is what may come between two characters: a line break, itself perhaps
// escaped, or the zero byte that UTF-16 puts between ASCII characters.
var gap = newChar([]string{"\n", "\r\n", "\x00", `\n`, `\r\n`}, []string{"%0a", "%0d%0a"})

// shortEscapes are the named escapes of URLs, JSON and HTML, with JSON's also
// as they appear when one JSON text is a string inside another.
var shortEscapes = map[string][]string{
	" ": {"+"}, "\t": {`\t`}, "\r": {`\r`}, "\n": {`\n`, "\r\n"},
	"/":  {`\/`, `\\/`, `\\\/`, "&sol;"},
	`\`:  {`\\`, `\\\\`},
	`"`:  {`\"`, `\\\"`, "&quot;"},
	"'":  {`\'`, "&apos;"},
	"&":  {"&amp;"},
	"<":  {"&lt;"},
	">":  {"&gt;"},
	"+":  {" ", "&plus;"}, // a form decoder turns a plus into a space
	"\b": {`\b`}, "\f": {`\f`},
}

// spell lists the spellings of text, which is one rune or one stray byte.
func spell(text string) *char {
	literals, escapes := []string{text}, slices.Clone(shortEscapes[text])
	each := func(format string) (out string) {
		for _, b := range []byte(text) {
			out += fmt.Sprintf(format, b)
		}
		return out
	}
	escapes = append(escapes, each("%%%02x"), each("%%25%02x"), each(`\x%02x`), each(`\u%04x`))
	r, size := utf8.DecodeRuneInString(text)
	if r == utf8.RuneError && size == 1 {
		return newChar(literals, escapes)
	}
	for _, format := range []string{"&#%d;", "&#%03d;", "&#x%x;"} {
		if entity := fmt.Sprintf(format, r); !slices.Contains(escapes, entity) {
			escapes = append(escapes, entity)
		}
	}
	if size > 1 {
		var json string
		var little, big []byte
		for _, unit := range utf16.AppendRune(nil, r) {
			json += fmt.Sprintf(`\u%04x`, unit)
			little, big = binary.LittleEndian.AppendUint16(little, unit), binary.BigEndian.AppendUint16(big, unit)
		}
		// Servers commonly read a header's bytes as Latin-1.
		literals = append(literals, each("%c"), string(little), string(big))
		escapes = append(escapes, json)
	}
	return newChar(literals, escapes)
}

// An alphabet holds the chars of single bytes, which all patterns share.
type alphabet struct {
	plain, base64 [256]*char
}

var shared = sync.OnceValue(func() *alphabet {
	a := new(alphabet)
	for b := range a.plain {
		a.plain[b] = spell(string([]byte{byte(b)}))
	}
	a.base64 = a.plain
	for standard, urlSafe := range map[byte]byte{'+': '-', '/': '_'} {
		s, u := a.plain[standard], a.plain[urlSafe]
		a.base64[standard] = newChar(slices.Concat(s.literals, u.literals), slices.Concat(s.escapes, u.escapes))
	}
	return a
})

// forms returns secret as itself, and as base64 at each of the three offsets at
// which it can lie in what was encoded. A base64 form has only the characters
// that the secret alone decides.
func forms(secret string) []pattern {
	a := shared()
	var plain pattern
	for text := range strings.SplitSeq(secret, "") {
		if len(text) == 1 {
			plain = append(plain, a.plain[text[0]])
		} else {
			plain = append(plain, spell(text))
		}
	}
	all := []pattern{plain}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		var p pattern
		for _, b := range []byte(encoded[(offset*8+5)/6 : (offset+len(secret))*8/6]) {
			p = append(p, a.base64[b])
		}
		all = append(all, p)
	}
	return slices.DeleteFunc(all, func(p pattern) bool { return len(p) < 2 })
}

// lengths returns the sizes of c's shortest and longest spellings.
func (c *char) lengths() (shortest, longest int) {
	shortest = len(c.literals[0])
	for _, list := range [][]string{c.literals, c.escapes} {
		for _, s := range list {
			shortest, longest = min(shortest, len(s)), max(longest, len(s))
		}
	}
	return shortest, longest
}
