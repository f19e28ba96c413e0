package match

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"example.com/yett/internal/spelling"
)

// A route is an HTTP pattern. ServeMux checks its syntax and its conflicts, but
// can only match exactly, so routes are matched here.
type route struct {
	muxText      string
	method, host string
	segments     []segment
	subtree      bool // ends in "/" or "{name...}"
	slash        bool // ends in "/{$}"
}

type segment struct {
	text, folded string
	wild         bool
}

func parseRoute(text string) (route, error) {
	var r route
	rest := text
	if method, after, ok := strings.Cut(text, " "); ok {
		r.method, rest = method, strings.TrimSpace(after)
	}
	at := strings.IndexByte(rest, '/')
	switch {
	case at < 0:
		return r, errors.New(`a pattern is "METHOD /path", "ssh COMMAND", "git push REF" or "git fetch"`)
	case r.method != strings.ToUpper(r.method):
		return r, errors.New("write the method in capitals")
	case r.method == "ANY" || r.method == "ALL" || strings.ContainsAny(r.method, "*|"):
		return r, errors.New("give one method, or leave it out to match every method")
	case strings.ContainsAny(rest[:at], ":*@") && !isIPv6(rest[:at]):
		return r, errors.New("give the host alone, without a scheme, port or wildcard")
	case strings.ContainsAny(rest, "?# "):
		return r, errors.New("a pattern matches the path only: it has no query, fragment or space")
	}
	r.host = foldHost(rest[:at])
	r.muxText = strings.TrimSpace(r.method + " " + r.host + rest[at:])
	if err := register(http.NewServeMux(), r.muxText); err != nil {
		return r, err
	}
	return r, r.parsePath(rest[at:])
}

func isIPv6(host string) bool { return strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") }

func (r *route) parsePath(text string) error {
	if text != "/" && path.Clean(text) != strings.TrimSuffix(text, "/") || text == "//" {
		return errors.New("the path has an empty or dot segment")
	}
	for part := range strings.SplitSeq(text[1:], "/") {
		switch {
		case part == "" || strings.HasSuffix(part, "...}"):
			r.subtree = true
		case part == "{$}":
			r.slash = true
		case part[0] == '{':
			r.segments = append(r.segments, segment{wild: true})
		case part[0] == ':' || part[0] == '<' || strings.Contains(part, "*"):
			return errors.New("write {name} for any one segment, and end with / for everything below a path")
		default:
			literal := spelling.Unescape(part)
			r.segments = append(r.segments, segment{text: literal, folded: foldSegment(literal)})
		}
	}
	return nil
}

// register turns the panic with which ServeMux refuses a pattern into an error.
func register(mux *http.ServeMux, patterns ...string) (err error) {
	defer func() {
		if refusal := recover(); refusal != nil {
			err = fmt.Errorf("%v", refusal)
			if cause, ok := refusal.(error); ok && errors.Unwrap(cause) != nil {
				err = errors.Unwrap(cause)
			}
		}
	}()
	for _, p := range patterns {
		mux.Handle(p, http.NotFoundHandler())
	}
	return nil
}

func (r *route) takes(method, host string) bool {
	return (r.host == "" || r.host == host) &&
		(r.method == "" || r.method == method || r.method == http.MethodGet && method == http.MethodHead)
}

// names reports whether ServeMux would match r to p.
func (r *route) names(p reading) bool {
	switch n := len(r.segments); {
	case r.subtree && (len(p.segments) < n || len(p.segments) == n && !p.slash):
		return false
	case !r.subtree && (len(p.segments) != n || p.slash != r.slash):
		return false
	}
	for i, s := range r.segments {
		if !s.wild && s.text != p.segments[i] {
			return false
		}
	}
	return true
}

// escapedBy reports whether a wildcard of r, which names p, took a segment that a
// server may divide or end the path at. WSGI servers, for one, decode %2F first.
func (r *route) escapedBy(p reading) bool {
	for i, s := range r.segments {
		if s.wild && strings.ContainsAny(spelling.Fold(p.segments[i]), "/\\%;?#\x00") {
			return true
		}
	}
	return false
}

// resembles reports whether a lenient server might match r to p, and whether
// that takes a server which ignores format suffixes.
func (r *route) resembles(p reading) (ok, bySuffix bool) {
	if ok, bySuffix = r.fits(p.folded); ok || !p.indexed {
		return ok, bySuffix
	}
	return r.fits(p.routed)
}

func (r *route) fits(folded []string) (ok, bySuffix bool) {
	if n := len(r.segments); len(folded) < n || len(folded) > n && !r.subtree && (n == 0 || !spelling.IsScript(r.segments[n-1].folded)) {
		return false, false
	}
	for i, s := range r.segments {
		switch got := folded[i]; {
		case s.wild || s.folded == got:
		case i == len(folded)-1 && (strings.HasPrefix(got, s.folded+".") || stem(got) == stem(s.folded)):
			bySuffix = true
		default:
			return false, false
		}
	}
	return true, bySuffix
}

// within reports whether r is at least as specific as other in its method and
// in each segment. Both must resemble one request.
func (r *route) within(other *route) bool {
	if other.method != "" && r.method != other.method && r.method != http.MethodHead {
		return false
	}
	if len(r.segments) < len(other.segments) || r.subtree && !other.subtree {
		return false
	}
	for i, s := range other.segments {
		if r.segments[i].wild && !s.wild {
			return false
		}
	}
	return true
}

// outranks is ServeMux's precedence between routes that both name a request.
func (r *route) outranks(other *route) bool {
	if r.host != other.host {
		return r.host != ""
	}
	return r.within(other)
}

// routes returns the pattern that names a request, or nil, and the others that
// a server might prefer to it.
func (s *Set) routes(method, host string, p reading) (named *Pattern, others []*Pattern) {
	var alike []*Pattern
	for _, q := range s.byKind[HTTP] {
		if !q.route.takes(method, host) {
			continue
		}
		if q.route.names(p) {
			if named == nil || q.route.outranks(&named.route) {
				named = q
			}
		} else if ok, _ := q.route.resembles(p); ok {
			alike = append(alike, q)
		}
	}
	return named, slices.DeleteFunc(alike, func(q *Pattern) bool {
		if named == nil || !named.route.within(&q.route) || q.route.host != "" && named.route.host == "" {
			return false
		}
		_, bySuffix := q.route.resembles(p)
		return bySuffix || !q.route.within(&named.route)
	})
}

// Reaches reports whether p could match some call under a credential's URL
// prefix. It is false for a pattern that is not of kind HTTP.
func (p *Pattern) Reaches(prefix *url.URL) bool {
	r, under := &p.route, readPath(prefix.EscapedPath())
	host := foldHost(prefix.Host)
	suffix, wild := strings.CutPrefix(host, "*")
	if p.Kind != HTTP || r.host != "" && r.host != host && (!wild || !strings.HasSuffix(r.host, suffix)) {
		return false
	}
	for i, part := range under.segments {
		if i == len(r.segments) {
			return r.subtree
		}
		if s := r.segments[i]; !s.wild && s.folded != foldSegment(part) {
			return false
		}
	}
	return true
}
