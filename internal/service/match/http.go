package match

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/spelling"
)

// maxOverrides bounds the combinations of method, host and path in a request.
const maxOverrides = 16

// HTTP matches a request whose body asks for the methods in asked. A request with
// more readings than can be followed falls under every HTTP pattern.
func (s *Set) HTTP(method string, u *url.URL, header http.Header, asked []string) Result {
	c := claims{methods: []string{method}, hosts: []string{foldHost(u.Host)}, paths: []string{escapedPath(u)}}
	c.method(strings.ToUpper(method))
	c.readHeader(header)
	c.method(spelling.FormMethods(u.RawQuery)...)
	c.method(asked...)
	if slices.Contains(c.methods, spelling.AnyMethod) {
		for _, p := range s.byKind[HTTP] {
			c.method(cmp.Or(p.route.method, method))
		}
	}
	var found Result
	everything := Result{Patterns: slices.Clone(s.byKind[HTTP]), Unnamed: true}
	if len(c.methods)*len(c.hosts)*len(c.paths) > maxOverrides {
		return everything
	}
	for _, path := range c.paths {
		all, irregular := readings(path)
		if all == nil {
			return everything
		}
		found.Unnamed = found.Unnamed || irregular
		for _, host := range c.hosts {
			for _, method := range c.methods {
				s.request(method, host, all, &found)
			}
		}
	}
	return found
}

// request matches every reading of one path. The first, the path as spelt, has
// to be named. So have the others if a wildcard took a segment that may lead elsewhere.
func (s *Set) request(method, host string, all []reading, found *Result) {
	mustBeNamed := true
	for i, p := range all {
		named, others := s.routes(method, host, p)
		if named != nil || mustBeNamed {
			found.add(named)
		}
		if i == 0 {
			mustBeNamed = len(all) > 1 && named != nil && named.route.escapedBy(p)
		}
		found.Patterns = append(found.Patterns, others...)
		if method == http.MethodHead { // servers answer it by running the GET
			if named, others = s.routes(http.MethodGet, host, p); named != nil {
				found.add(named)
			}
			found.Patterns = append(found.Patterns, others...)
		}
	}
}

// escapedPath is the path as it was typed. URL.EscapedPath re-encodes the
// decoded path, losing each %2F, if any other character was left unescaped.
func escapedPath(u *url.URL) string {
	if u.RawPath != "" && spelling.Unescape(u.RawPath) == u.Path {
		return u.RawPath
	}
	return u.EscapedPath()
}

// claims are the methods, hosts and paths that a request asks to be read as.
type claims struct{ methods, hosts, paths []string }

func note(list *[]string, value string) {
	if len(*list) <= maxOverrides && !slices.Contains(*list, value) {
		*list = append(*list, value)
	}
}

func (c *claims) method(methods ...string) {
	for _, method := range methods {
		note(&c.methods, method)
	}
}

func (c *claims) readHeader(h http.Header) {
	c.method(spelling.HeaderMethods(h)...)
	for _, value := range spelling.Header(h, "X-Original-Url", "X-Original-Uri", "X-Rewrite-Url", "X-Forwarded-Uri", "X-Forwarded-Path", "X-Envoy-Original-Path") {
		c.target(strings.TrimSpace(value))
	}
	for _, value := range spelling.Header(h, "Host", "X-Host", "X-Forwarded-Host", "X-Original-Host", "X-Http-Host-Override") {
		for host := range strings.SplitSeq(value, ",") {
			note(&c.hosts, foldHost(host))
		}
	}
	for _, value := range spelling.Header(h, "Forwarded") {
		for _, pair := range strings.FieldsFunc(strings.ToLower(value), oneOf(";, ")) {
			if host, ok := strings.CutPrefix(pair, "host="); ok {
				note(&c.hosts, foldHost(strings.Trim(host, `"`)))
			}
		}
	}
}

func (c *claims) target(value string) {
	path, query, _ := strings.Cut(value, "?")
	note(&c.paths, path)
	c.method(spelling.FormMethods(query)...)
	if u, err := url.Parse(path); err == nil && u.Host != "" {
		note(&c.hosts, foldHost(u.Host))
		note(&c.paths, escapedPath(u))
	}
}

func oneOf(chars string) func(rune) bool {
	return func(r rune) bool { return strings.ContainsRune(chars, r) }
}
