// Package dotenv reads .env files for `yett credential import`: it proposes
// credentials for well-known variables, and takes their values out of the file.
package dotenv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"example.com/yett/internal/rules/profile"
)

// MaxSize is the size of the largest file that Parse reads.
const MaxSize = 1 << 20

// A File is a parsed .env file. It holds secrets, and prints as a mask.
type File struct {
	text        string
	encoding    encoding.Encoding
	assignments []assignment
	// values holds the last value of each variable, as a shell would.
	values  map[string]string
	skipped []Skipped
	// line is the one that Parse has reached.
	line int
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
	filler    = regexp.MustCompile(`^(?:[\s\x{feff}\x{a0}]+|#[^\r\n]*)*`)
	head      = regexp.MustCompile(`^(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(=?)`)
	lineEnd   = regexp.MustCompile(`^[ \t]*;?[ \t]*(?:#[^\r\n]*)?(?:[\r\n]|$)`)
	comment   = regexp.MustCompile(`[ \t\x{a0}]#`)
	lineBreak = regexp.MustCompile(`\r\n?|\n`)
	// oddHead finds the variable that a line of some other syntax may be setting.
	oddHead = regexp.MustCompile(`^(?i:(?:export|set|setenv|declare|env)[ \t]+(?:-\w+[ \t]+)?|\$env:|-[ \t]*)?"?(\w*)`)
)

// Parse reads NAME=VALUE lines. A value may be quoted, and may then span lines.
// Nothing is expanded. Lines that it cannot read are Skipped, unless there are no
// others. Errors quote no value.
func Parse(data []byte) (*File, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("the file is larger than %d MiB: check that it is a .env file", MaxSize>>20)
	}
	f := &File{encoding: encoding.Nop, values: map[string]string{}, line: 1}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) { // as PowerShell writes it
		f.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	f.text, _ = f.encoding.NewDecoder().String(string(data)) // neither decoder fails
	for at, counted := 0, 0; ; {
		if at += len(filler.FindString(f.text[at:])); at == len(f.text) {
			break
		}
		f.line += len(lineBreak.FindAllStringIndex(f.text[counted:at], -1))
		counted = at
		next, err := f.assignment(at)
		if err != nil {
			next = at + len(restOfLine(f.text[at:]))
			f.skip(oddHead.FindStringSubmatch(f.text[at:next])[1], err.Error(), true)
		}
		at = next
	}
	if len(f.assignments) == 0 && len(f.skipped) > 0 {
		return nil, errors.New(f.skipped[0].String())
	}
	return f, nil
}

func restOfLine(text string) string {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return text[:end]
	}
	return text
}

// assignment reads the one that starts at text[at], and returns where it ends.
func (f *File) assignment(at int) (next int, err error) {
	parts := head.FindStringSubmatch(f.text[at:])
	// A line of base64 may end in ==.
	if parts == nil || parts[2] == "" && !lineEnd.MatchString(f.text[at+len(parts[0]):]) || strings.HasPrefix(f.text[at+len(parts[0]):], "=") {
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
	line := restOfLine(f.text[at:])
	next = at + len(line)
	if found := comment.FindStringIndex(line); found != nil {
		line = line[:found[0]]
	}
	value := strings.Trim(line, blanks)
	if strings.HasPrefix(parts[0], "export") { // A shell script may end a command with a semicolon.
		value = strings.TrimRight(value, blanks+";")
	}
	f.add(name, start, start+len(value), ' ')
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
		return 0, errors.New("text follows the value's closing quote, and loaders differ on what that means")
	}
	f.add(name, open+1, end, quote)
	return end + 1 + rest[1], nil
}

// add takes the value at text[start:end] as it is written. One with an escape in
// it is in doubt, and so is never stored.
func (f *File) add(name string, start, end int, quote byte) {
	value := strings.ReplaceAll(f.text[start:end], "\r\n", "\n")
	f.assignments, f.values[name] = append(f.assignments, assignment{name, value, start, end}), value
	switch why := doubtAbout(value, quote); {
	case !IsSecret(value):
	case passwordIn(value) != "":
		f.noteDatabase(name, value, why)
	case why != "":
		f.skip(name, why, false)
	}
}

// Replace returns the file with a placeholder for the value of each of vars. All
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
			placeholder := profile.Placeholder(a.name)
			if passwordIn(a.value) != "" {
				placeholder = WithoutPassword(a.value)
			}
			content = append(append(content, f.text[done:a.start]...), placeholder...)
			done = a.end
		}
	}
	content = append(content, f.text[done:]...)
	for _, name := range vars {
		if value := cmp.Or(passwordIn(f.values[name]), f.values[name]); overridden[name] || IsSecret(value) && bytes.Contains(content, []byte(value)) {
			lingering = append(lingering, name)
		}
	}
	content, _ = f.encoding.NewEncoder().Bytes(content) // it came from the decoder
	return content, lingering
}
