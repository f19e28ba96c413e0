package httpnorm

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
)

// maxField is how much of a field is looked at: a part's headers, or a name with its value.
const maxField = 8 << 10

// IsEncoded reports whether a server may decompress a body before it reads it.
func IsEncoded(h http.Header) bool { return encodingOf(h) != "" }

func encodingOf(h http.Header) string {
	name := strings.ToLower(strings.TrimSpace(strings.Join(Header(h, "Content-Encoding"), ",")))
	if name == "identity" {
		return ""
	}
	return name
}

// BodyMethods returns the methods that a body asks for, read in every way that its
// types allow. Unless whole is set, start is only as much as is at hand, perhaps
// nothing. That body, and any that IsEncoded, must then pass through Watch.
func BodyMethods(h http.Header, start []byte, whole bool) []string {
	s := newScanner(h)
	if IsEncoded(h) {
		if HasFields(h) && decompressor(h) == nil {
			s.add(AnyMethod)
		}
		return s.found
	}
	if s.scan(start); whole {
		s.end()
	}
	return s.found
}

// A scanner finds the methods that a body asks for, in pieces of any size and in
// constant memory.
type scanner struct {
	formats []format
	object  *jsonFormat
	found   []string
}

// A format is one way to divide a body into fields.
type format interface {
	scan(p []byte)
	end()
	// unjudged is how many of the last bytes may yet turn out to ask for a method.
	unjudged() int
}

var (
	charset = regexp.MustCompile(`(?i)charset\W*([\w-]*)`)
	// likeASCII matches the character sets that spell a field's name as ASCII does.
	likeASCII = regexp.MustCompile(`(?i)^(utf-?8|(us-)?ascii|iso[-_]?8859[-_]\d+|(windows-|cp)125\d|latin-?1|koi8-\w|euc-\w+)$`)
	// doubleByte sets do so in a form. In JSON, half a character can pass for a backslash.
	doubleByte = regexp.MustCompile(`(?i)^(gbk|gb2312|gb18030|big5|shift[-_]jis|windows-31j)$`)
)

func newScanner(h http.Header) *scanner {
	s, types := new(scanner), Header(h, "Content-Type")
	s.object = &jsonFormat{add: s.add, declared: isJSON(types)}
	s.formats = []format{s.object}
	if isURLEncoded(types) {
		s.formats = append(s.formats, &formFormat{add: s.add})
	}
	for _, contentType := range types {
		for _, stated := range charset.FindAllStringSubmatch(contentType, -1) {
			if HasFields(h) && !likeASCII.MatchString(stated[1]) && (isJSON(types) || !doubleByte.MatchString(stated[1])) {
				s.add(AnyMethod)
			}
		}
		if !mentions([]string{contentType}, "multipart/") {
			continue
		}
		if delimiter, ok := delimiterOf(contentType); ok && len(types) == 1 {
			s.formats = append(s.formats, &partsFormat{add: s.add, delimiter: delimiter})
		} else {
			s.add(AnyMethod)
		}
	}
	return s
}

func (s *scanner) add(method string) { s.found = withMethods(s.found, method) }

func (s *scanner) scan(p []byte) {
	for _, f := range s.formats {
		f.scan(p)
	}
}

func (s *scanner) end() {
	for _, f := range s.formats {
		f.end()
	}
}

func (s *scanner) unjudged() (n int) {
	for _, f := range s.formats {
		n = max(n, f.unjudged())
	}
	return n
}

// A field is the start of one field. It is judged once: when it ends, or is full.
type field struct {
	text []byte
	full bool
}

func (f *field) write(p []byte, judge func()) {
	if f.full {
		return
	}
	if f.text = append(f.text, p[:min(len(p), maxField-len(f.text))]...); len(f.text) == maxField {
		f.full = true
		judge()
	}
}

func (f *field) close(judge func()) {
	if !f.full {
		judge()
	}
	f.text, f.full = f.text[:0], false
}

func (f *field) unjudged() int {
	if f.full {
		return 0
	}
	return len(f.text)
}

type formFormat struct {
	add  func(method string)
	pair field
}

func (f *formFormat) scan(p []byte) {
	for {
		end := bytes.IndexAny(p, "&;")
		if end < 0 {
			f.pair.write(p, f.judge)
			return
		}
		f.pair.write(p[:end], f.judge)
		f.end()
		p = p[end+1:]
	}
}

func (f *formFormat) unjudged() int { return f.pair.unjudged() }

func (f *formFormat) end() { f.pair.close(f.judge) }

func (f *formFormat) judge() {
	const longestName = 32
	pair := string(f.pair.text)
	switch value, named := methodField(pair); {
	case f.pair.full && (named || len(strings.TrimLeft(Unescape(pair), padding+"+")) < longestName):
		f.add(AnyMethod)
	case named:
		f.add(value)
	}
}

// beforeJSON holds the bytes of blanks, and of byte order marks in any encoding.
const beforeJSON = " \t\r\n\xef\xbb\xbf\xfe\xff\x00"

// jsonFormat reads the members of the object that a body starts with.
type jsonFormat struct {
	add                   func(method string)
	declared              bool // or it may be any data that happens to start with a brace
	member                field
	depth                 int
	quoted, escaped, done bool
}

func (f *jsonFormat) scan(p []byte) {
	start := 0
	for i := 0; i < len(p) && !f.done; i++ {
		switch c := p[i]; {
		case f.depth == 0 && c == '{':
			f.depth, start = 1, i+1
		case f.depth == 0:
			f.done = strings.IndexByte(beforeJSON, c) < 0
		case f.escaped:
			f.escaped = false
		case f.quoted:
			f.escaped, f.quoted = c == '\\', c != '"'
		case c == '"':
			f.quoted = true
		case c == '{' || c == '[':
			f.depth++
		case f.depth > 1 && (c == '}' || c == ']'):
			f.depth--
		case f.depth == 1 && (c == ',' || c == '}'):
			f.write(p[start:i])
			f.end()
			start, f.done = i+1, c == '}'
		case c == 0 && f.declared: // UTF-16 or UTF-32, which some parsers detect
			f.add(AnyMethod)
		}
	}
	if f.depth > 0 && !f.done {
		f.write(p[start:])
	}
}

func (f *jsonFormat) write(p []byte) {
	if len(f.member.text) == 0 {
		p = bytes.TrimLeft(p, " \t\r\n")
	}
	f.member.write(p, f.judge)
}

func (f *jsonFormat) unjudged() int { return f.member.unjudged() }

func (f *jsonFormat) end() { f.member.close(f.judge) }

func (f *jsonFormat) judge() {
	var name, method string
	key, value, _ := bytes.Cut(f.member.text, []byte(":"))
	if json.Unmarshal(key, &name) != nil || !namesMethod(name) {
		return
	}
	if json.Unmarshal(value, &method) != nil {
		method = AnyMethod
	}
	f.add(method)
}
