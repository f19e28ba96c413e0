package dotenv

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Skipped line is one that import leaves alone.
type Skipped struct {
	Line int `json:"line"`
	// Name is given only for a well-known variable. The start of any other odd
	// line may be a piece of a secret.
	Name string `json:"name,omitempty"`
	Why  string `json:"why"`
}

func (s Skipped) String() string {
	if s.Name == "" {
		return fmt.Sprintf("line %d: %s", s.Line, s.Why)
	}
	return fmt.Sprintf("line %d, %s: %s", s.Line, s.Name, s.Why)
}

// disputes lists what a shell, Docker Compose and the dotenv libraries of Node,
// Python and Go do not all read alike, with the quotes inside which they differ.
// A space stands for a value without quotes.
var disputes = []struct {
	quotes  string
	pattern *regexp.Regexp
	why     string
}{
	{"`", regexp.MustCompile(``), "a shell runs what stands in backquotes, and other loaders do not; use single quotes"},
	{` "'`, regexp.MustCompile(`\$\{`), "some loaders expand ${...} and some do not; write out the value"},
	{` "`, regexp.MustCompile("[$`]"), "some loaders expand what follows $ or ` and some do not; write out the value, in single quotes"},
	{` "'`, regexp.MustCompile(`\\`), "loaders differ on what a backslash means; store the value with `yett credential add`"},
	{` `, regexp.MustCompile(`#`), "some loaders start a comment at # and some do not; put a space before it, or the value in single quotes"},
	{` `, regexp.MustCompile(`[\s\x{a0}"'“”‘’;&|<>()]`), "loaders differ on where this value ends; put it in straight single quotes"},
}

// doubtAbout says why loaders would not agree on a value as it is written, if so.
func doubtAbout(written string, quote byte) string {
	for _, d := range disputes {
		if strings.IndexByte(d.quotes, quote) >= 0 && d.pattern.MatchString(written) {
			return d.why
		}
	}
	return ""
}

// concerns reports whether a variable holds p's secret, or says where it goes.
func (p *provider) concerns(name string) bool {
	return slices.Contains(slices.Concat(p.vars, p.SecondEnv), strings.ToUpper(name)) || p.companion(name)
}

// inDoubt reports whether loaders disagree on any variable that concerns p.
func (f *File) inDoubt(p *provider) bool {
	return slices.ContainsFunc(f.skipped, func(s Skipped) bool { return p.concerns(s.Name) })
}

// Skipped gives the lines that cannot be read, and those of well-known variables
// on whose value loaders disagree.
func (f *File) Skipped() []Skipped { return f.skipped }

// skip notes a line that import must leave alone. Doubt about the value of a
// variable that no provider knows is not worth a note.
func (f *File) skip(name, why string, unreadable bool) {
	if slices.ContainsFunc(providers(), func(p *provider) bool { return p.concerns(name) }) {
		f.skipped = append(f.skipped, Skipped{f.line, name, why})
	} else if unreadable {
		f.skipped = append(f.skipped, Skipped{f.line, "", why})
	}
}
