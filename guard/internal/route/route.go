// Package route finds every route that some server might take a request for.
package route

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"example.com/yett/internal/spelling"
)

// A Pattern is a net/http.ServeMux pattern without a host.
type Pattern struct {
	Text     string
	Method   string
	segments []segment
	subtree  bool // it matches everything below its segments
	slash    bool // it ends in {$}
}

type segment struct {
	text string // a literal, or a wildcard's name
	wild bool
}

// Parse reads a pattern. Its method may be in any letter case.
func Parse(text string) (*Pattern, error) {
	p := new(Pattern)
	fields := strings.Fields(text)
	if len(fields) == 2 {
		p.Method, fields = strings.ToUpper(fields[0]), fields[1:]
	}
	if len(fields) != 1 || !strings.HasPrefix(fields[0], "/") || strings.ContainsAny(fields[0], "?#") {
		return nil, errors.New("a route is a method and a path, such as DELETE /projects/{id}")
	}
	if p.Method != "" && !slices.Contains(methods, p.Method) {
		return nil, fmt.Errorf("%q is not an HTTP method: leave it out to match every method", p.Method)
	}
	p.Text = strings.TrimSpace(p.Method + " " + fields[0])
	if !registers(http.NewServeMux(), p.Text) {
		return nil, errors.New("the path is not valid: a wildcard is a whole segment with a name of its own, such as {id}")
	}
	for part := range strings.SplitSeq(fields[0][1:], "/") {
		switch {
		case part == "{$}":
			p.slash = true
		case part == "" || strings.HasSuffix(part, "...}"):
			p.subtree = true
		case part[0] == '{':
			p.segments = append(p.segments, segment{part[1 : len(part)-1], true})
		case part[0] == ':' || part[0] == '<' || strings.Contains(part, "*"):
			return nil, fmt.Errorf("%q would match only itself: write {name} for one segment, or end with / for all below", part)
		default:
			p.segments = append(p.segments, segment{text: unescape(part)})
		}
	}
	return p, nil
}

var methods = strings.Fields(`GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY
	PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH PURGE`)

// registers reports whether mux takes the pattern; it panics if it does not.
func registers(mux *http.ServeMux, pattern string) (ok bool) {
	defer func() { ok = recover() == nil }()
	mux.Handle(pattern, http.NotFoundHandler())
	return true
}

func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

// Wildcard returns the position of the named one-segment wildcard, or -1.
func (p *Pattern) Wildcard(name string) int {
	return slices.Index(p.segments, segment{name, true})
}

// matches compares as ServeMux does or, if loose, as a server does that minds
// neither letter case nor a trailing slash.
func (p *Pattern) matches(method string, path []string, loose bool) bool {
	if p.Method != "" && p.Method != method && (p.Method != http.MethodGet || method != http.MethodHead) {
		return false
	}
	n := len(p.segments)
	switch {
	case len(path) < n,
		loose && !p.subtree && len(path) != n,
		!loose && p.subtree && len(path) == n,
		!loose && p.slash && (len(path) != n+1 || path[n] != ""),
		!loose && !p.subtree && !p.slash && len(path) != n:
		return false
	}
	for i, s := range p.segments {
		if s.wild && path[i] == "" || !s.wild && s.text != path[i] && (!loose || !alike(s.text, path[i])) {
			return false
		}
	}
	return true
}

// alike leaves the costly comparison to text that is not all ASCII.
func alike(literal, got string) bool {
	return strings.EqualFold(literal, got) ||
		utf8.RuneCountInString(literal)+utf8.RuneCountInString(got) < len(literal)+len(got) && spelling.Fold(literal) == spelling.Fold(got)
}

// generality sorts a pattern before every more general one that it overlaps.
func (p *Pattern) generality() string {
	var key []byte
	for _, s := range p.segments {
		key = append(key, map[bool]byte{false: '1', true: '2'}[s.wild])
	}
	key = append(key, map[bool]byte{false: '0', true: '3'}[p.subtree])
	return string(key) + cmp.Or(map[string]string{http.MethodHead: "0", "": "2"}[p.Method], "1")
}

// A Table holds patterns, each with a value. The zero Table is empty.
type Table[T any] struct {
	mux     http.ServeMux
	entries []entry[T] // the most specific first
}

type entry[T any] struct {
	*Pattern
	value T
	order string
}

// Add refuses a pattern that overlaps another with neither more specific.
func (t *Table[T]) Add(p *Pattern, value T) error {
	if !registers(&t.mux, p.Text) {
		for _, e := range t.entries {
			if pair := http.NewServeMux(); registers(pair, e.Text) && !registers(pair, p.Text) {
				return fmt.Errorf("it overlaps %s, and neither is more specific: change one of them", e.Text)
			}
		}
	}
	e := entry[T]{p, value, p.generality()}
	at, _ := slices.BinarySearchFunc(t.entries, e, func(a, b entry[T]) int { return strings.Compare(a.order, b.order) })
	t.entries = slices.Insert(t.entries, at, e)
	return nil
}
