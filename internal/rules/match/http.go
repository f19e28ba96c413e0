package match

import (
	"net/http"
	"net/url"
	"slices"

	"example.com/yett/internal/rules/httpmatch"
)

// HTTP matches a request whose body asks for the methods in asked. A request with
// more readings than can be followed falls under every HTTP pattern.
func (s *Set) HTTP(method string, u *url.URL, header http.Header, asked []string) Result {
	r, err := httpmatch.ReadOutbound(method, u, header)
	r.AddMethods(asked...)
	methods := s.routes.Expand(r.Methods)
	if err != nil || len(methods)*r.Variants() > httpmatch.MaxVariants {
		return Result{Patterns: slices.Clone(s.byKind[HTTP]), Unnamed: true}
	}
	found := Result{Unnamed: r.Irregular}
	for _, m := range s.routes.Match(r, methods) {
		if !m.Unlikely {
			found.add(m.Value)
		}
	}
	if slices.Contains(methods, http.MethodHead) { // servers answer it by running the GET
		for _, m := range s.routes.Match(r, []string{http.MethodGet}) {
			if !m.Unlikely && m.Value != nil {
				found.add(m.Value)
			}
		}
	}
	return found
}

// Reaches reports whether p could match some call under a credential's URL
// prefix. It is false for a pattern that is not of kind HTTP.
func (p *Pattern) Reaches(prefix *url.URL) bool { return p.Kind == HTTP && p.route.Reaches(prefix) }

// Eclipses reports whether p wins calls from the other pattern only because it
// names a host and the other does not.
func (p *Pattern) Eclipses(other string) bool {
	if p.Kind != HTTP || p.route.Host == "" {
		return false
	}
	q, err := Parse(other)
	return err == nil && q.Kind == HTTP && p.route.Eclipses(q.route)
}
