package httpmatch

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpnorm"
)

// A Pattern is a net/http.ServeMux pattern: [METHOD ][HOST]/PATH. ServeMux checks
// its syntax, but can only match exactly, so the matching is done here.
type Pattern struct {
	Text         string // with single spaces, and the host in lower case
	Method, Host string // empty for any

	segments []segment
	subtree  bool // ends in "/" or "{name...}"
	slash    bool // ends in "/{$}"
}

// A segment is a literal, or else a wildcard with a name.
type segment struct {
	text, folded string
	wildcard     string
}

func (s segment) wild() bool { return s.wildcard != "" }

// Parse reads a pattern.
func Parse(text string) (*Pattern, error) {
	p, rest := new(Pattern), text
	if method, after, ok := strings.Cut(text, " "); ok {
		p.Method, rest = method, strings.TrimSpace(after)
	}
	at := strings.IndexByte(rest, '/')
	switch {
	case at < 0:
		return nil, errors.New("a pattern is a method and a path, such as DELETE /projects/{id}")
	case p.Method != strings.ToUpper(p.Method):
		return nil, errors.New("write the method in capitals")
	case p.Method == "ANY" || p.Method == "ALL" || strings.ContainsAny(p.Method, "*|"):
		return nil, errors.New("give one method, or leave it out to match every method")
	case strings.ContainsAny(rest[:at], ":*@") && !isIPv6(rest[:at]):
		return nil, errors.New("give the host alone, without a scheme, port or wildcard")
	case strings.ContainsAny(rest, "?# "):
		return nil, errors.New("a pattern matches the path only: it has no query, fragment or space")
	}
	p.Host = foldHost(rest[:at])
	p.Text = strings.TrimSpace(p.Method + " " + p.Host + rest[at:])
	if err := register(http.NewServeMux(), p.Text); err != nil {
		return nil, err
	}
	return p, p.parsePath(rest[at:])
}

func isIPv6(host string) bool { return strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") }

func (p *Pattern) parsePath(text string) error {
	if text != "/" && path.Clean(text) != strings.TrimSuffix(text, "/") || text == "//" {
		return errors.New("the path has an empty or dot segment")
	}
	for part := range strings.SplitSeq(text[1:], "/") {
		switch {
		case part == "" || strings.HasSuffix(part, "...}"):
			p.subtree = true
		case part == "{$}":
			p.slash = true
		case part[0] == '{':
			p.segments = append(p.segments, segment{wildcard: part[1 : len(part)-1]})
		case part[0] == ':' || part[0] == '<' || strings.Contains(part, "*"):
			return fmt.Errorf("%q would match only itself: write {name} for any one segment, and end with / for everything below a path", part)
		default:
			literal := httpnorm.Unescape(part)
			p.segments = append(p.segments, segment{text: literal, folded: foldSegment(literal)})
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

// Wildcard returns the position of the named one-segment wildcard, or -1.
func (p *Pattern) Wildcard(name string) int {
	return slices.IndexFunc(p.segments, func(s segment) bool { return s.wild() && s.wildcard == name })
}

func (p *Pattern) takes(method, host string) bool {
	return (p.Host == "" || p.Host == host) &&
		(p.Method == "" || p.Method == method || p.Method == http.MethodGet && method == http.MethodHead)
}

// names reports whether ServeMux would match p to r.
func (p *Pattern) names(r *reading) bool {
	switch n := len(p.segments); {
	case p.subtree && (len(r.segments) < n || len(r.segments) == n && !r.slash):
		return false
	case !p.subtree && (len(r.segments) != n || r.slash != p.slash):
		return false
	}
	for i, s := range p.segments {
		if s.wild() && r.segments[i] == "" || !s.wild() && s.text != r.segments[i] {
			return false
		}
	}
	return true
}

// wildcardLeaks reports whether a wildcard of p, which names r, took a segment that
// a server may divide or end the path at. WSGI servers, for one, decode %2F first.
func (p *Pattern) wildcardLeaks(r *reading) bool {
	for i, s := range p.segments {
		if s.wild() && strings.ContainsAny(httpnorm.Fold(r.segments[i]), delimiters) {
			return true
		}
	}
	return false
}

// A likeness says what a server must overlook to match a pattern to a path.
type likeness int

const (
	unlike      likeness = iota
	bySpelling           // letter case, a final slash, or what follows a script
	addedSuffix          // "keys.json" for "keys"
	otherSuffix          // "keys" or "keys.csv" for "keys.json"
)

func (p *Pattern) likeness(r *reading) likeness {
	n, last := len(p.segments), len(r.folded)-1
	if len(r.folded) < n || len(r.folded) > n && !p.subtree && (n == 0 || !httpnorm.IsScript(p.segments[n-1].folded)) {
		return unlike
	}
	for i, s := range p.segments {
		switch got := r.folded[i]; {
		case s.wild() || s.folded == got:
		case i == last && strings.HasPrefix(got, s.folded) && got[len(s.folded)] == '.':
			return addedSuffix
		case i == last && stem(got) == stem(s.folded):
			return otherSuffix
		default:
			return unlike
		}
	}
	return bySpelling
}

// within reports whether p is at least as specific as other in its method and
// in each segment. Both must be like one request.
func (p *Pattern) within(other *Pattern) bool {
	if other.Method != "" && p.Method != other.Method && p.Method != http.MethodHead {
		return false
	}
	if len(p.segments) < len(other.segments) || p.subtree && !other.subtree {
		return false
	}
	for i, s := range other.segments {
		if p.segments[i].wild() && !s.wild() {
			return false
		}
	}
	return true
}

// outranks is ServeMux's precedence between patterns that both name a request.
func (p *Pattern) outranks(other *Pattern) bool {
	if p.Host != other.Host {
		return p.Host != ""
	}
	return p.within(other) && !other.within(p)
}

func (p *Pattern) namesScript() bool {
	return slices.ContainsFunc(p.segments, func(s segment) bool { return httpnorm.IsScript(s.text) })
}
