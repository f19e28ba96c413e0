package guard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpmatch"
	"example.com/yett/internal/rules/httpnorm"
)

const (
	maxPathBytes    = 16 << 10
	maxPathVariants = 5 // the path, and those that headers ask to put in its place
)

var (
	errAmbiguousPath  = errors.New("the path has a dot segment, is over 16 KiB or encoded more than three times, or is not one plain path")
	errAmbiguousRoute = errors.New("the request can be read as two sensitive routes that need different things; send its own method and plain path")
)

var httpMethods = strings.Fields(`GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY
	PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT SEARCH PURGE`)

// A match is a rule that some server might apply to a request.
type match = httpmatch.Match[*rule]

// parsePattern reads a pattern without a host. Its method may be in any letter case.
func parsePattern(text string) (*httpmatch.Pattern, error) {
	method, words := "", strings.Fields(text)
	if len(words) == 2 {
		method, words = strings.ToUpper(words[0]), words[1:]
	}
	if len(words) != 1 || !strings.HasPrefix(words[0], "/") {
		return nil, errors.New("a route is a method and a path, such as DELETE /projects/{id}, or an MCP tool, such as tool delete_project")
	}
	if method != "" && !slices.Contains(httpMethods, method) {
		return nil, fmt.Errorf("%q is not an HTTP method: leave it out to match every method", method)
	}
	return httpmatch.Parse(strings.TrimSpace(method + " " + words[0]))
}

// readTarget refuses a path whose meaning depends on who resolves it.
func readTarget(r *http.Request) (*httpmatch.Request, error) {
	// "x:http://host/path" is opaque: it has no path here, and has one when passed on.
	if r.URL.Opaque != "" || len(r.URL.Path) > maxPathBytes {
		return nil, errAmbiguousPath
	}
	if thrice := httpnorm.Unescape(httpnorm.Unescape(r.URL.Path)); httpnorm.Unescape(thrice) != thrice {
		return nil, errAmbiguousPath
	}
	target, err := httpmatch.Read(r.Method, r.URL, r.Header)
	if err != nil || target.DotSegment || target.Variants() > maxPathVariants {
		return nil, errAmbiguousPath
	}
	return target, nil
}

// withMethods adds to methods those of names that a server could act on.
func withMethods(methods []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(methods, name) && (name == httpnorm.AnyMethod || slices.Contains(httpMethods, name)) {
			methods = append(methods, name)
		}
	}
	return methods
}

// matchHead notes each rule that some server might apply to the request, by its
// method, URL and headers, and takes the strictest as its own.
func (v *visit) matchHead() {
	var err error
	if v.target, err = readTarget(v.r); err != nil {
		v.rule, v.ambiguous = v.unlisted, err
		return
	}
	v.methods = withMethods(v.target.Methods[:1:1], v.target.Methods[1:]...)
	v.setMatches(v.matchesOf(v.methods))
}

// matchBody adds the rules that the body leads to. It reads only where that could matter.
func (v *visit) matchBody() {
	if v.matches == nil {
		return
	}
	if v.bodyMayOverride() {
		if asked := v.bodyMethods(); len(asked) > 0 {
			v.methods = withMethods(v.methods, asked...)
			v.setMatches(v.matchesOf(v.methods))
		}
	}
	if v.mayCallTool() {
		var tools []match
		tools, v.ambiguous = v.matchTools()
		v.setMatches(append(tools, v.matches...)) // first, so that a tool's rule wins a tie
	}
	for _, m := range v.matches {
		if m.Value.sensitive() && !m.Value.asksAs(v.rule) {
			v.ambiguous = errAmbiguousRoute
		}
	}
}

func (v *visit) setMatches(matches []match) {
	v.matches = matches
	v.rule = slices.MaxFunc(matches, func(a, b match) int { return a.Value.strictness() - b.Value.strictness() }).Value
}

func (v *visit) matchesOf(methods []string) []match {
	matches := slices.DeleteFunc(v.routes.Match(v.target, methods), func(m match) bool { return m.OtherSuffix })
	for i := range matches {
		matches[i].Value = cmp.Or(matches[i].Value, v.unlisted)
	}
	return matches
}

// methodsTo returns the methods that lead from the request's path to the rules
// that count. For a rule that takes any, those are the ones that overrides are for.
func (v *visit) methodsTo(counts func(*rule) bool) (methods []string) {
	for pattern, r := range v.routes.AtPath(v.target) {
		switch {
		case !counts(r):
		case pattern.Method == "":
			methods = withMethods(methods, http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete)
		default:
			methods = withMethods(methods, pattern.Method)
		}
	}
	return methods
}

// rerouted reports whether an override, which no signature need cover, leads to a
// sensitive rule that the request would not otherwise reach.
func (v *visit) rerouted() bool {
	byPath := func(m match) bool { return m.Pattern != nil && m.Value.sensitive() }
	if !slices.ContainsFunc(v.matches, func(m match) bool { return byPath(m) && !m.AsSpelt }) {
		return false
	}
	plain, err := httpmatch.Read(v.r.Method, v.r.URL, nil)
	if err != nil {
		return true
	}
	own := v.routes.Match(plain, []string{strings.ToUpper(v.r.Method)})
	return slices.ContainsFunc(v.matches, func(m match) bool { return byPath(m) && !leadsTo(own, m.Value) })
}

func leadsTo(matches []match, r *rule) bool {
	return slices.ContainsFunc(matches, func(m match) bool { return m.Value == r })
}
