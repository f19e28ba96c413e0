package httpmatch

import (
	"cmp"
	"net/url"
	"strings"
)

// CatchAll reports whether p names no particular path.
func (p *Pattern) CatchAll() bool { return p.subtree && len(p.segments) == 0 }

// Reaches reports whether p could match some request under a URL prefix, whose
// host may start with "*".
func (p *Pattern) Reaches(prefix *url.URL) bool {
	host := foldHost(prefix.Host)
	suffix, wild := strings.CutPrefix(host, "*")
	if p.Host != "" && p.Host != host && (!wild || !strings.HasSuffix(p.Host, suffix)) {
		return false
	}
	for i, part := range asSpelt(prefix.EscapedPath()).segments {
		if i == len(p.segments) {
			return p.subtree
		}
		if s := p.segments[i]; !s.wild() && s.folded != foldSegment(part) {
			return false
		}
	}
	return true
}

// Eclipses reports whether p wins requests from other only because it names a
// host and other does not.
func (p *Pattern) Eclipses(other *Pattern) bool {
	if p.Host == "" || other.Host != "" {
		return false
	}
	if !p.takes(cmp.Or(other.Method, p.Method), p.Host) && !other.takes(p.Method, "") {
		return false
	}
	short, long := p, other
	if len(short.segments) > len(long.segments) {
		short, long = long, short
	}
	for i, s := range short.segments {
		if t := long.segments[i]; !s.wild() && !t.wild() && s.folded != t.folded {
			return false
		}
	}
	return short.subtree || len(short.segments) == len(long.segments)
}

// ExamplePath returns a path that p matches and narrower patterns do not, with
// filler wherever p takes any value.
func (p *Pattern) ExamplePath(filler string) (path string) {
	for _, s := range p.segments {
		path += "/" + url.PathEscape(cmp.Or(s.text, filler))
	}
	if p.subtree {
		path += strings.Repeat("/"+filler, 16)
	} else if p.slash {
		path += "/"
	}
	return path
}
