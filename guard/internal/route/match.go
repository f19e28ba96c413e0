package route

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"example.com/yett/internal/spelling"
)

// ErrAmbiguous refuses a path whose meaning depends on who resolves it.
var ErrAmbiguous = errors.New("the path has a dot segment, is over 16 KiB or encoded more than three times, or is not one plain path")

// These keep the readings of one request few, and short.
const (
	maxOverrides = 4
	maxPath      = 16 << 10
)

// A Match is one way to read a request. Value is zero if no pattern matched.
type Match[T any] struct {
	Value T
	Path  []string // the segments, as read
}

// A Path holds the ways in which servers read a request's path.
type Path []reading

type reading struct {
	segments []string
	values   []string // what wildcards hold, if that is not the segments
	loose    bool
	slash    bool // a loose reading has lost a final one
	bare     bool // it has lost a format suffix, such as ".json", or what follows a script
	scripted bool // it takes a segment for a script
}

// ReadPath reads r's path, and any that a header asks to put in its place.
func ReadPath(r *http.Request) (Path, error) {
	overrides := otherTargets(r)
	path, err := make(Path, 0, 2).readURL(r.URL)
	for _, override := range overrides {
		u, parseErr := url.Parse(override)
		if err != nil || parseErr != nil || len(overrides) > maxOverrides {
			return nil, ErrAmbiguous
		}
		if path, err = path.readURL(u); err == nil && strings.HasPrefix(override, "//") {
			written, _, _ := strings.Cut(override, "?")
			path, err = path.read(written) // what looks like a host may be a segment
		}
	}
	return path, err
}

func (p Path) readURL(u *url.URL) (Path, error) {
	if len(u.Path) > maxPath {
		return nil, ErrAmbiguous
	}
	if u.Opaque != "" {
		return nil, ErrAmbiguous // "x:http://host/path" has no path here, and has one when passed on
	}
	escaped := u.EscapedPath()
	p, err := p.read(escaped)
	// One character such as "|" makes net/url spell the path anew, with "/" for "%2F".
	if err == nil && u.RawPath != "" && u.RawPath != escaped {
		return p.read(u.RawPath)
	}
	return p, err
}

// otherTargets leaves out X-Original-URI and its like, which only proxies act on,
// and in which one before the guard may well give the path as it was before a rewrite.
func otherTargets(r *http.Request) []string {
	return spelling.Header(r.Header, "X-Original-Url", "X-Rewrite-Url")
}

func (p Path) read(escaped string) (Path, error) {
	exact := strings.Split(strings.TrimPrefix(escaped, "/"), "/")
	if !strings.ContainsAny(escaped, "%;.") && !slices.Contains(exact, "") {
		return append(p, reading{segments: exact}, reading{segments: exact, loose: true}), nil
	}
	// A server may split before it decodes or after, and may drop a ";"
	// parameter before that split or after it.
	var whole, split, cutThenSplit []string
	for i, raw := range exact {
		exact[i] = unescape(raw)
		plain := decode(decode(decode(raw)))
		if decode(plain) != plain {
			return nil, ErrAmbiguous
		}
		for _, piece := range pieces(plain) {
			if name := strings.TrimSpace(withoutParameter(piece)); name == "." || name == ".." {
				return nil, ErrAmbiguous
			}
		}
		whole = appendTidied(whole, plain)
		split = appendTidied(split, pieces(plain)...)
		cutThenSplit = appendTidied(cutThenSplit, pieces(withoutParameter(plain))...)
	}
	p = append(p, reading{segments: exact})
	last := exact[len(exact)-1]
	slash := strings.HasSuffix(last, "/") || len(appendTidied(nil, last)) == 0
	if segments, differs := spelling.Undecoded(escaped); differs {
		p = append(p, reading{segments: segments, values: exact, loose: true, slash: slash})
	}
	merged := strings.FieldsFunc(strings.Join(exact, "/"), func(r rune) bool { return r == '/' })
	for _, segments := range [][]string{merged, whole, split, cutThenSplit, untilDelimiter(exact)} {
		p = p.withLoose(reading{segments: segments, loose: true, slash: slash})
		if routed, ok := spelling.WithoutIndex(segments); ok {
			p = p.withLoose(reading{segments: routed, loose: true, slash: slash || spelling.IsScript(segments[len(segments)-1]), scripted: true})
		}
		if at := slices.IndexFunc(segments, spelling.IsScript); at >= 0 {
			p = append(p, reading{segments: segments[:at+1], loose: true, bare: true, scripted: true})
		}
	}
	return p, nil
}

func (p Path) withLoose(r reading) Path {
	if slices.ContainsFunc(p, func(seen reading) bool {
		return seen.loose && !seen.bare && seen.slash == r.slash && seen.scripted == r.scripted && slices.Equal(seen.segments, r.segments)
	}) {
		return p
	}
	p = append(p, r)
	if last := len(r.segments) - 1; last >= 0 {
		// Both ends: "keys.json" for "keys.json.gz", and "keys" for "keys.en.json".
		name := r.segments[last]
		for _, dot := range slices.Compact([]int{strings.IndexByte(name, '.'), strings.LastIndexByte(name, '.')}) {
			if dot > 0 {
				p = append(p, reading{segments: append(r.segments[:last:last], name[:dot]), loose: true, bare: true, scripted: r.scripted})
			}
		}
	}
	return p
}

// decode undoes one layer of escapes and of Unicode's compatibility forms.
func decode(s string) string { return norm.NFKC.String(spelling.Unescape(s)) }

func pieces(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return r == '/' || r == '\\' })
}

const delimiters = ";?#\x00"

func withoutParameter(s string) string {
	if i := strings.IndexAny(s, delimiters); i >= 0 {
		return s[:i]
	}
	return s
}

// untilDelimiter reads as a server that ends the whole path at the first one.
func untilDelimiter(segments []string) []string {
	return appendTidied(nil, pieces(withoutParameter(decode(decode(strings.Join(segments, "/")))))...)
}

func appendTidied(to []string, segments ...string) []string {
	for _, s := range segments {
		if s = strings.TrimSpace(strings.TrimRight(withoutParameter(s), ". \t\r\n")); s != "" {
			to = append(to, s)
		}
	}
	return to
}

// Match returns the routes of each method and reading of path. The first is that
// of the first method and the path as spelt.
func (t *Table[T]) Match(methods []string, path Path) []Match[T] {
	matches := make([]Match[T], 0, len(methods)*len(path))
	for _, method := range methods {
		var spelt *Pattern
		for _, r := range path {
			switch {
			case !r.loose:
				e := t.first(method, r)
				spelt, matches = e.Pattern, append(matches, Match[T]{e.value, r.segments})
			case r.scripted && spelt != nil && spelt.namesScript(): // its author knows of the script
			case r.bare:
				if e := t.first(method, r); e.Pattern != nil && e.endsInLiteral() {
					matches = append(matches, Match[T]{e.value, r.segments})
				}
			default:
				matches = t.appendAlike(matches, method, r)
			}
		}
	}
	return matches
}

func (t *Table[T]) first(method string, r reading) entry[T] {
	for _, e := range t.entries {
		if e.matches(method, r.segments, r.loose) {
			return e
		}
	}
	return entry[T]{}
}

// appendAlike adds the route that a strict server takes r for, and each one, as
// specific or more, that a server which is lenient in some way may prefer.
func (t *Table[T]) appendAlike(matches []Match[T], method string, r reading) []Match[T] {
	strict, values, named := r.segments, r.segments, ""
	if r.values != nil {
		values = r.values
	}
	if r.slash {
		strict = append(slices.Clip(strict), "")
	}
	for _, e := range t.entries {
		if named != "" && e.order != named {
			break
		}
		if e.matches(method, r.segments, true) {
			if matches = append(matches, Match[T]{e.value, values}); e.matches(method, strict, false) {
				named = e.order
			}
		}
	}
	if named == "" {
		matches = append(matches, Match[T]{Path: values})
	}
	return matches
}

func (p *Pattern) namesScript() bool {
	return slices.ContainsFunc(p.segments, func(s segment) bool { return !s.wild && spelling.IsScript(s.text) })
}

func (p *Pattern) endsInLiteral() bool {
	return !p.subtree && len(p.segments) > 0 && !p.segments[len(p.segments)-1].wild
}

// Methods returns the methods that lead to the routes at path whose value counts.
// For a route that takes any, those are the ones that overrides are for.
func (t *Table[T]) Methods(path Path, counts func(T) bool) []string {
	var found []string
	for _, e := range t.entries {
		if counts(e.value) && slices.ContainsFunc(path, func(r reading) bool { return e.matches(e.Method, r.segments, r.loose) }) {
			if found = WithMethods(found, e.Method); e.Method == "" {
				found = WithMethods(found, http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete)
			}
		}
	}
	return found
}
