package mask

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A spelling is one way of writing a character.
type spelling struct {
	text string
	// escape is set if text is in lower case, and matches in either.
	escape bool
	of     rune
}

// A char is every way of writing one character of a secret.
type char struct {
	// id is a single byte's value, or else 256 more than the rune. The character
	// may also be written as alias, and in a header's name as otherCase.
	id, alias, otherCase rune
	spellings            []spelling
	// starts holds the first byte of each spelling, in upper case.
	starts [256]bool
}

func newChar(id rune, literals, escapes []string) *char {
	c := &char{id: id, alias: id, otherCase: id}
	if id < utf8.RuneSelf && unicode.IsLetter(id) {
		c.otherCase ^= 'a' - 'A'
	}
	for i, text := range slices.Concat(literals, escapes) {
		c.learn(spelling{text, i >= len(literals), id})
	}
	return c
}

func (c *char) learn(spellings ...spelling) {
	c.spellings = append(slices.Clip(c.spellings), spellings...)
	for _, s := range spellings {
		c.starts[upper(s.text[0])] = true
	}
}

// A pattern is one form of a secret. Each of its characters may be spelled in
// any way, whatever the spelling of its neighbours.
type pattern struct {
	chars []*char
	// The rest is what a watcher can learn, besides the length. opening counts the
	// characters that decide whether a text is read any further, lacks holds the
	// stops that are not in chars, and wide spells those of several bytes.
	opening int
	lacks   [utf8.RuneSelf]bool
	wide    []spelling
}

// stops end the reading of a pattern that does not have them: the bytes that close
// a word or a record, and those that could be read in more than one way.
const stops = " \"}\r\n\x00%&+\\"

func newPattern(chars []*char) pattern {
	p := pattern{chars: chars, opening: min(max(len(chars)/3, 2), maxOpening)}
	for _, b := range []byte(stops) {
		p.lacks[b] = true
	}
	for _, c := range chars[p.opening:] {
		if c.id < utf8.RuneSelf {
			p.lacks[c.id] = false
		} else if c.id > math.MaxUint8 && !slices.Contains(p.wide, c.spellings[0]) {
			p.wide = append(p.wide, c.spellings...)
		}
	}
	return p
}

// gap is what may come between two characters: the zero byte that UTF-16 puts
// there, or a line break. That may be escaped, or indented as YAML, LDIF and mail do.
var gap = newChar(0, []string{
	"\x00", "\n", "\r\n", `\n`, `\r\n`, `\\n`,
	"\n ", "\n  ", "\n    ", "\n      ", "\n        ", "\n\t", "\r\n ", "\r\n\t",
}, []string{"%0a", "%0d%0a", "&#10;", "&#xa;", "&#13;\n", "&#xd;\n"})

// shortEscapes are the named escapes of URLs, JSON and HTML, with JSON's also
// as they appear inside another JSON text, a URL or a page.
var shortEscapes = map[string][]string{
	" ": {"+"}, "\t": {`\t`}, "\r": {`\r`}, "\n": {`\n`, "\r\n"},
	"/":  {`\\/`, `\\\/`, "%5c%2f", "&sol;"},
	`\`:  {`\\\\`, "%5c%5c"},
	`"`:  {`\\\"`, "%5c%22", "&quot;", `\&quot;`},
	"'":  {"&apos;"},
	"&":  {"&amp;", `\u0026amp;`},
	"<":  {"&lt;"},
	">":  {"&gt;"},
	"+":  {" ", "%20", "&plus;"}, // a form decoder turns a plus into a space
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
		return newChar(rune(text[0]), literals, escapes)
	}
	for _, format := range []string{"&#%d;", "&#%03d;", "&#x%x;"} {
		if entity := fmt.Sprintf(format, r); !slices.Contains(escapes, entity) {
			escapes = append(escapes, entity)
		}
	}
	var json string
	var little, big []byte
	for _, unit := range utf16.AppendRune(nil, r) {
		json += fmt.Sprintf(`\u%04x`, unit)
		little, big = binary.LittleEndian.AppendUint16(little, unit), binary.BigEndian.AppendUint16(big, unit)
	}
	nested := []string{strings.ReplaceAll(json, `\`, `\\`), strings.ReplaceAll(json, `\`, "%5c")}
	switch {
	case size > 1:
		// Servers commonly read a header's bytes as Latin-1.
		literals = append(literals, each("%c"), string(little), string(big))
		escapes = slices.Concat(escapes, nested, namedEntities(text), []string{json})
		if r <= unicode.MaxLatin1 { // and some write in it
			literals = append(literals, string([]byte{byte(r)}))
			escapes = append(escapes, fmt.Sprintf("%%%02x", r), fmt.Sprintf(`\x%02x`, r))
		}
		return newChar(256+r, literals, escapes)
	case unicode.IsPunct(r) || unicode.IsSymbol(r) || r == ' ':
		// Shells, patterns and Markdown put a backslash before any of these.
		escapes = slices.Concat(escapes, nested, []string{`\` + text})
	}
	return newChar(r, literals, escapes)
}

func namedEntities(text string) (entities []string) {
	for name, meant := range xml.HTMLEntity {
		if meant == text {
			entities = append(entities, "&"+strings.ToLower(name)+";")
		}
	}
	return entities
}

// An alphabet holds the chars of single bytes, which all patterns share.
type alphabet struct {
	plain, base64 [256]*char
	startingWith  [256][]spelling
}

var shared = sync.OnceValue(func() *alphabet {
	a := new(alphabet)
	for b := range a.plain {
		a.plain[b] = spell(string([]byte{byte(b)}))
		for _, s := range a.plain[b].spellings {
			a.startingWith[s.text[0]] = append(a.startingWith[s.text[0]], s)
		}
	}
	a.base64 = a.plain
	for standard, urlSafe := range map[byte]byte{'+': '-', '/': '_'} {
		either := *a.plain[standard]
		either.alias = rune(urlSafe)
		either.learn(a.plain[urlSafe].spellings...)
		a.base64[standard] = &either
	}
	return a
})

// forms returns secret as itself, and as base64 at each of the three offsets at
// which it can lie in what was encoded. A base64 form has only the characters
// that the secret alone decides.
func forms(secret string) (patterns []pattern) {
	a := shared()
	var plain []*char
	for text := range strings.SplitSeq(secret, "") {
		if len(text) == 1 {
			plain = append(plain, a.plain[text[0]])
		} else {
			plain = append(plain, spell(text))
		}
	}
	all := [][]*char{plain}
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), secret...))
		var p []*char
		for _, b := range []byte(encoded[(offset*8+5)/6 : (offset+len(secret))*8/6]) {
			p = append(p, a.base64[b])
		}
		all = append(all, p)
	}
	for _, chars := range all {
		if len(chars) >= 2 {
			patterns = append(patterns, newPattern(chars))
		}
	}
	return patterns
}

// longest returns the size of c's longest spelling.
func (c *char) longest() (n int) {
	for _, s := range c.spellings {
		n = max(n, len(s.text))
	}
	return n
}
