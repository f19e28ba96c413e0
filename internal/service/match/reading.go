package match

import (
	"net"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"example.com/yett/internal/spelling"
)

const maxReadings = 128

// A reading is one way of dividing a path into decoded segments.
type reading struct {
	segments []string
	folded   []string
	slash    bool // the path ends in one
	// If the path is indexed, routed is folded without its index.php.
	routed  []string
	indexed bool
}

func readPath(escaped string) reading {
	p := reading{segments: strings.Split(strings.TrimPrefix(escaped, "/"), "/")}
	if last := len(p.segments) - 1; p.segments[last] == "" {
		p.segments, p.slash = p.segments[:last], true
	}
	for i, s := range p.segments {
		p.segments[i] = spelling.Unescape(s)
	}
	return p
}

// rereadings are the things that a server, or a proxy before it, may do to a
// path that move the boundaries of its segments. They combine in any order.
var rereadings = []func([]string) []string{
	eachSegment(func(s string) []string { return strings.Split(s, "/") }),
	eachSegment(func(s string) []string { return strings.Split(s, `\`) }),
	eachSegment(func(s string) []string { return []string{spelling.Unescape(s)} }),
	eachSegment(func(s string) []string { return []string{norm.NFKC.String(s)} }),
	eachSegment(func(s string) []string { return strings.SplitN(s, ";", 2)[:1] }),
	endAt(";"),
	endAt("?#\x00"),
	tidy,
}

// readings returns the path as spelt, then its other readings; or nil if there
// are too many. It is irregular if a segment may vanish or climb, so that the
// pattern which it seems to fit says nothing of where it leads.
func readings(escaped string) (all []reading, irregular bool) {
	all = []reading{readPath(escaped)}
	if segments, differs := spelling.Undecoded(escaped); differs {
		all = append(all, reading{segments: segments, slash: all[0].slash})
	}
	for i := 0; i < len(all); i++ {
		p := &all[i]
		p.folded = make([]string, len(p.segments))
		for j, s := range p.segments {
			p.folded[j] = foldSegment(s)
			irregular = irregular || climbs(s) || i == 0 && strings.Trim(p.folded[j], `/\`) == ""
		}
		p.routed, p.indexed = spelling.WithoutIndex(p.folded)
		segments, slash := p.segments, p.slash
		if !slices.ContainsFunc(segments, unusual) {
			continue
		}
		for _, reread := range rereadings {
			next := reread(segments)
			if !slices.ContainsFunc(all, func(seen reading) bool { return slices.Equal(seen.segments, next) }) {
				all = append(all, reading{segments: next, slash: slash})
			}
		}
		if len(all) > maxReadings {
			return nil, true
		}
	}
	return all, irregular
}

// unusual reports whether any of the rereadings could change a segment.
func unusual(s string) bool {
	return foldSegment(s) == "" || strings.ContainsAny(s, "/\\%;?#\x00") || !norm.NFKC.IsNormalString(s)
}

func eachSegment(split func(string) []string) func([]string) []string {
	return func(segments []string) (out []string) {
		for _, s := range segments {
			out = append(out, split(s)...)
		}
		return out
	}
}

func endAt(chars string) func([]string) []string {
	return func(segments []string) []string {
		for i, s := range segments {
			if at := strings.IndexAny(s, chars); at >= 0 {
				return append(slices.Clone(segments[:i]), s[:at])
			}
		}
		return segments
	}
}

// tidy drops empty segments and resolves dot segments.
func tidy(segments []string) (out []string) {
	for _, s := range segments {
		if climbs(s) {
			out = out[:max(len(out)-1, 0)]
		} else if foldSegment(s) != "" {
			out = append(out, s)
		}
	}
	return out
}

func climbs(s string) bool { return strings.TrimFunc(s, blank) == ".." }

func blank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// foldSegment drops what lenient servers overlook in a segment: letter case,
// parameters, surrounding blanks and final dots.
func foldSegment(s string) string {
	s, _, _ = strings.Cut(spelling.Fold(s), ";")
	return strings.TrimLeftFunc(strings.TrimRightFunc(s, func(r rune) bool { return r == '.' || blank(r) }), blank)
}

func foldHost(host string) string {
	host = strings.TrimSpace(host)
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.TrimSuffix(strings.ToLower(strings.Trim(host, "[]")), ".")
}

// stem is a segment without its format suffix: "keys" for "keys.json". The end
// of a version, as in "v1.2", is no suffix.
func stem(s string) string {
	if at := strings.LastIndexByte(s, '.'); at > 0 && strings.Trim(s[at+1:], "0123456789") != "" {
		return s[:at]
	}
	return s
}
