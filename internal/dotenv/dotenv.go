// Package dotenv reads .env files for `yett credential import`: it proposes
// credentials for well-known variables, and takes their values out of the file.
package dotenv

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// MaxSize is the size of the largest file that Parse reads.
const MaxSize = 1 << 20

// A File is a parsed .env file. It holds secrets, and prints as a mask.
type File struct {
	text        string
	encoding    encoding.Encoding
	assignments []assignment
	// values holds the last value of each variable, as a shell would.
	values map[string]string
}

func (File) String() string { return "[.env file]" }

// GoString hides the file from the %#v verb.
func (f File) GoString() string { return f.String() }

// An assignment's value lies at text[start:end], inside any quotes.
type assignment struct {
	name, value string
	start, end  int
}

// blanks include the no-break space of text copied from a web page.
const blanks = " \t\u00a0"

var (
	// filler is blank lines and comments. Files that were joined may have a
	// byte order mark on any line.
	filler  = regexp.MustCompile(`^(?:[\s\x{feff}\x{a0}]+|#[^\r\n]*)*`)
	head    = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(=?)`)
	lineEnd = regexp.MustCompile(`^[ \t]*;?[ \t]*(?:#[^\r\n]*)?(?:[\r\n]|$)`)
	comment = regexp.MustCompile(`[ \t\x{a0}]#`)

	unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, "$", "\\`", "`", `\n`, "\n", `\r`, "\r", `\t`, "\t")
)

// Parse reads NAME=VALUE lines. A value may be quoted, and may then span lines.
// Nothing is expanded: $ is an ordinary character. Errors quote no value.
func Parse(data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the file is larger than %d MiB: check that it is a .env file", MaxSize>>20)
	}
	f := &File{encoding: encoding.Nop, values: map[string]string{}}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) { // as PowerShell writes it
		f.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	f.text, _ = f.encoding.NewDecoder().String(string(data)) // neither decoder fails
	for at := 0; ; {
		if at += len(filler.FindString(f.text[at:])); at == len(f.text) {
			return f, nil
		}
		next, err := f.assignment(at)
		if err != nil {
			before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(f.text[:at])
			return nil, fmt.Errorf("line %d: %w", strings.Count(before, "\n")+1, err)
		}
		at = next
	}
}

// assignment reads the one that starts at text[at], and returns where it ends.
func (f *File) assignment(at int) (next int, err error) {
	parts := head.FindStringSubmatch(f.text[at:])
	if parts == nil || parts[2] == "" && !lineEnd.MatchString(f.text[at+len(parts[0]):]) {
		return 0, errors.New("expected NAME=VALUE; put a value that spans lines in quotes")
	}
	name, at := parts[1], at+len(parts[0])
	if parts[2] == "" { // exports a variable that is set elsewhere
		return at + len(lineEnd.FindString(f.text[at:])), nil
	}
	start := len(f.text) - len(strings.TrimLeft(f.text[at:], blanks))
	if start < len(f.text) && strings.IndexByte("\"'`", f.text[start]) >= 0 {
		return f.quoted(name, start)
	}
	line := f.text[at:]
	if end := strings.IndexAny(line, "\r\n"); end >= 0 {
		line = line[:end]
	}
	next = at + len(line)
	if found := comment.FindStringIndex(line); found != nil {
		line = line[:found[0]]
	}
	value := strings.TrimRight(strings.TrimLeft(line, blanks), blanks+";") // as a shell script may end it
	f.add(name, value, start, start+len(value))
	return next, nil
}

func (f *File) quoted(name string, open int) (next int, err error) {
	quote, end := f.text[open], open+1
	for ; end < len(f.text) && f.text[end] != quote; end++ {
		if quote == '"' && f.text[end] == '\\' {
			end++
		}
	}
	if end >= len(f.text) {
		return 0, errors.New("a quote is opened and never closed")
	}
	rest := lineEnd.FindStringIndex(f.text[end+1:])
	if rest == nil {
		return 0, errors.New("text follows the value's closing quote; check for a quote that is missing or needs a backslash")
	}
	value := strings.ReplaceAll(f.text[open+1:end], "\r\n", "\n")
	if quote == '"' {
		value = unescape.Replace(value)
	}
	f.add(name, value, open+1, end)
	return end + 1 + rest[1], nil
}

func (f *File) add(name, value string, start, end int) {
	f.assignments, f.values[name] = append(f.assignments, assignment{name, value, start, end}), value
}

// Replace returns the file with a Placeholder for the value of each of vars. All
// other bytes are as they were, and so is an earlier value that nobody has stored.
// Lingering names those of vars that have such a value, or a copy elsewhere.
func (f *File) Replace(vars []string) (content []byte, lingering []string) {
	done, overridden := 0, map[string]bool{}
	for _, a := range f.assignments {
		switch {
		case a.end == a.start || !slices.Contains(vars, a.name):
		case a.value != f.values[a.name] && IsSecret(a.value):
			overridden[a.name] = true
		default:
			content = append(append(content, f.text[done:a.start]...), Placeholder(a.name)...)
			done = a.end
		}
	}
	content = append(content, f.text[done:]...)
	for _, name := range vars {
		if value := f.values[name]; overridden[name] || IsSecret(value) && bytes.Contains(content, []byte(value)) {
			lingering = append(lingering, name)
		}
	}
	content, _ = f.encoding.NewEncoder().Bytes(content) // it came from the decoder
	return content, lingering
}
