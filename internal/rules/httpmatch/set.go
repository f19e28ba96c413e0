// Package httpmatch finds every pattern that some server might take an HTTP
// request for. Services and the guard both use it.
//
// Servers disagree on letter case, slashes, encodings, suffixes and overrides.
// So a request is read in each way, and the caller applies the strictest of the
// rules that it finds. The package does no I/O, and holds no secret.
package httpmatch

import (
	"cmp"
	"iter"
	"net/http"
	"slices"

	"example.com/yett/internal/rules/httpnorm"
)

// A Set holds patterns, each with a value. The zero Set is empty.
type Set[T any] struct {
	entries []entry[T]
	mux     http.ServeMux // finds conflicts
}

type entry[T any] struct {
	*Pattern
	value T
}

// Add adds a pattern. A request for which two patterns tie matches both.
func (s *Set[T]) Add(p *Pattern, value T) { s.entries = append(s.entries, entry[T]{p, value}) }

// AddUnique adds a pattern, unless one that it added before matches some of the
// same requests and neither is more specific. It then returns that one.
func (s *Set[T]) AddUnique(p *Pattern, value T) (conflict *Pattern) {
	if register(&s.mux, p.Text) != nil {
		for _, e := range s.entries {
			if register(http.NewServeMux(), e.Text, p.Text) != nil {
				return e.Pattern
			}
		}
	}
	s.Add(p, value)
	return nil
}

// A Match is where one reading of a request leads.
type Match[T any] struct {
	// Pattern is nil, and Value zero, if no pattern names the reading.
	Pattern *Pattern
	Value   T
	// Segments is the decoded path in this reading. Pattern.Wildcard indexes it.
	Segments []string
	// AsSpelt marks the match that ServeMux would make: that of the first method
	// and the request's own path.
	AsSpelt bool
	// Unlikely marks a match against which the patterns themselves speak: the path
	// as spelt is named, and this is an unnamed reading that no wildcard let in,
	// the same path without a suffix that is spelt out, or the most general
	// pattern for the path without its index.php.
	Unlikely bool
	// OtherSuffix marks a pattern whose format suffix the path lacks, as /report
	// and /report.csv lack that of /report.pdf.
	OtherSuffix bool
}

// Match returns where each reading of r leads, with each of methods. The first
// Match is AsSpelt.
func (s *Set[T]) Match(r *Request, methods []string) []Match[T] {
	found := make([]Match[T], 0, 2)
	for i, all := range r.readings {
		for j, host := range r.hosts {
			for k, method := range s.Expand(methods) {
				found = s.matchPath(found, method, host, all, i+j+k == 0)
			}
		}
	}
	return found
}

// Expand returns methods and, if httpnorm.AnyMethod is among them, those of all patterns.
func (s *Set[T]) Expand(methods []string) []string {
	if !slices.Contains(methods, httpnorm.AnyMethod) {
		return methods
	}
	all := slices.Clone(methods)
	for _, e := range s.entries {
		if method := cmp.Or(e.Method, all[0]); !slices.Contains(all, method) {
			all = append(all, method)
		}
	}
	return all
}

// matchPath appends the matches of every reading of one path.
func (s *Set[T]) matchPath(found []Match[T], method, host string, all []reading, own bool) []Match[T] {
	var spelt *Pattern
	for i := range all {
		r, start := &all[i], len(found)
		found = s.appendNamed(found, method, host, r)
		named := found[start].Pattern
		if i == 0 {
			spelt = named
			for n := start; n < len(found); n++ {
				found[n].AsSpelt = own
			}
		} else if named == nil {
			found[start].Unlikely = spelt == nil || !spelt.wildcardLeaks(&all[0])
		}
		found = s.appendAlike(found, method, host, r, named)
		if r.withoutIndex != nil && (spelt == nil || !spelt.namesScript()) {
			start = len(found)
			found = s.appendNamed(found, method, host, r.withoutIndex)
			for n := start; n < len(found); n++ {
				found[n].Unlikely = true
			}
		}
	}
	return found
}

// appendNamed appends the most specific patterns that name r, or else a Match with none.
func (s *Set[T]) appendNamed(found []Match[T], method, host string, r *reading) []Match[T] {
	start := len(found)
	for _, e := range s.entries {
		if !e.takes(method, host) || !e.names(r) || slices.ContainsFunc(found[start:], func(m Match[T]) bool { return m.Pattern.outranks(e.Pattern) }) {
			continue
		}
		kept := slices.DeleteFunc(found[start:], func(m Match[T]) bool { return e.outranks(m.Pattern) })
		found = append(found[:start+len(kept)], Match[T]{Pattern: e.Pattern, Value: e.value, Segments: r.values})
	}
	if len(found) == start {
		found = append(found, Match[T]{Segments: r.values})
	}
	return found
}

// appendAlike appends the patterns that a lenient server might prefer to named, which may be nil.
func (s *Set[T]) appendAlike(found []Match[T], method, host string, r *reading, named *Pattern) []Match[T] {
	for _, e := range s.entries {
		if !e.takes(method, host) {
			continue
		}
		as, like := r, e.likeness(r)
		if like == unlike && r.withoutIndex != nil {
			as, like = r.withoutIndex, e.likeness(r.withoutIndex)
		}
		if like == unlike || e.names(r) {
			continue
		}
		m := Match[T]{Pattern: e.Pattern, Value: e.value, Segments: as.values, OtherSuffix: like == otherSuffix}
		if named != nil && named.within(e.Pattern) && (e.Host == "" || named.Host != "") {
			// Named is as specific, or more. Only a server that cannot tell the two apart may still choose e.
			if m.Unlikely = like == addedSuffix; !m.Unlikely && (like == otherSuffix || !e.within(named)) {
				continue
			}
		}
		found = append(found, m)
	}
	return found
}

// AtPath yields the patterns that r's path may lead to, with whatever method.
func (s *Set[T]) AtPath(r *Request) iter.Seq2[*Pattern, T] {
	return func(yield func(*Pattern, T) bool) {
		for _, e := range s.entries {
			if r.isLike(e.Pattern) && !yield(e.Pattern, e.value) {
				return
			}
		}
	}
}

func (r *Request) isLike(p *Pattern) bool {
	for _, all := range r.readings {
		for i := range all {
			if one := &all[i]; p.likeness(one) != unlike || one.withoutIndex != nil && p.likeness(one.withoutIndex) != unlike {
				return true
			}
		}
	}
	return false
}
