package credential

import (
	"maps"
	"net/url"
	"slices"
)

// An Index finds the credential that is bound to a URL, at a cost that depends
// on the URL alone. It never changes, so it is safe for concurrent use.
type Index struct {
	exact, lax forest
}

// A forest has a tree of path segments for each origin.
type forest map[origin]*node

type node struct {
	names    []string // the credentials whose prefix ends here, sorted
	children map[string]*node
}

// NewIndex indexes the URL prefixes of each named credential. A prefix that
// ParsePrefix refuses binds nothing.
func NewIndex(urlsByName map[string][]string) *Index {
	x := &Index{forest{}, forest{}}
	for _, name := range slices.Sorted(maps.Keys(urlsByName)) {
		for _, raw := range urlsByName[name] {
			if p, err := ParsePrefix(raw); err == nil {
				x.exact.add(p.origin, exactPath(p.path), name)
				x.lax.add(p.origin, laxPath(p.path), name)
			}
		}
	}
	return x
}

func (f forest) add(o origin, path []string, name string) {
	if f[o] == nil {
		f[o] = new(node)
	}
	n := f[o]
	for _, segment := range path {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[segment] == nil {
			n.children[segment] = new(node)
		}
		n = n.children[segment]
	}
	n.names = append(n.names, name)
}

// covering returns the names at each step from o's root along path.
func (f forest) covering(o origin, path []string) (byDepth [][]string) {
	for n := f[o]; n != nil; n, path = n.children[path[0]], path[1:] {
		byDepth = append(byDepth, n.names)
		if len(path) == 0 {
			break
		}
	}
	return byDepth
}

// Match names the credential with the most specific prefix of u, which comes
// from ParseURL. The closer host wins, then the longer path, then the first name.
func (x *Index) Match(u *url.URL) (name string, ok bool) {
	path := exactPath(u.EscapedPath())
	for _, o := range originsOf(u.Scheme, u.Host) {
		for _, names := range slices.Backward(x.exact.covering(o, path)) {
			if len(names) > 0 {
				return names[0], true
			}
		}
	}
	return "", false
}

// Lookalikes names the credentials, other than Match's and no less specific,
// whose prefix a lax server might read u as falling under. Without this check,
// /v1//ADMIN would reach /v1/admin on the terms of the credential for /v1.
func (x *Index) Lookalikes(u *url.URL) []string {
	matched, _ := x.Match(u)
	exact, lax := exactPath(u.EscapedPath()), laxPath(u.EscapedPath())
	var found []string
	for _, o := range originsOf(u.Scheme, u.Host) {
		// Only what lies at or below the matched prefix is more specific.
		floor, last := 0, false
		for depth, names := range x.exact.covering(o, exact) {
			if len(names) > 0 {
				floor, last = laxDepth(exact[:depth]), true
			}
		}
		byDepth := x.lax.covering(o, lax)
		found = append(found, slices.Concat(byDepth[min(floor, len(byDepth)):]...)...)
		if last {
			break
		}
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(name string) bool { return name == matched })
}

// laxDepth counts the segments that a lax server sees in an exact path.
func laxDepth(exact []string) (depth int) {
	for _, segment := range exact {
		lax, _ := laxSegments(segment)
		depth += len(lax)
	}
	return depth
}

// HasHost reports whether any prefix is on HOST[:PORT], however that is spelled.
func (x *Index) HasHost(scheme, hostport string) bool {
	host, err := canonicalAuthority(scheme, hostport)
	return err == nil && slices.ContainsFunc(originsOf(scheme, host), func(o origin) bool { return x.exact[o] != nil })
}
