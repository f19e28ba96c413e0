package httpmatch

import (
	"net"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"example.com/yett/internal/rules/httpnorm"
)

// These bound the work that one path can cause.
const (
	maxReadings  = 128
	maxReadBytes = 128 << 10 // in all its readings
)

// delimiters are what a server may decode a segment by, divide it at, or end it at.
const delimiters = "/\\%;?#\x00"

// A reading is one way of dividing a path into segments.
type reading struct {
	segments []string // as a router compares them
	values   []string // as a wildcard receives them
	folded   []string // as a lenient router compares them
	slash    bool     // the path ends in one
	// withoutIndex is the path as PHP's frameworks route it, if it has an index.php.
	withoutIndex *reading
}

func asSpelt(escaped string) reading {
	p := reading{segments: strings.Split(strings.TrimPrefix(escaped, "/"), "/")}
	if last := len(p.segments) - 1; p.segments[last] == "" {
		p.segments, p.slash = p.segments[:last], true
	}
	for i, s := range p.segments {
		p.segments[i] = httpnorm.Unescape(s)
	}
	return p
}

// rereadings are the things that a server, or a proxy before it, may do to a
// path that move the boundaries of its segments. They combine in any order.
var rereadings = []func([]string) []string{
	eachSegment(func(s string) []string { return strings.Split(s, "/") }),
	eachSegment(func(s string) []string { return strings.Split(s, `\`) }),
	eachSegment(func(s string) []string { return []string{httpnorm.Unescape(s)} }),
	eachSegment(func(s string) []string { return []string{norm.NFKC.String(s)} }),
	eachSegment(func(s string) []string { return strings.SplitN(s, ";", 2)[:1] }),
	eachSegment(func(s string) []string { return endAt(";?#\x00")([]string{s}) }),
	eachSegment(func(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == '/' }) }),
	endAt(";"),
	endAt("?#\x00"),
	tidy,
}

// readings returns the path as spelt, then its other readings; or nil if there
// are too many.
func readings(escaped string) []reading {
	all := []reading{asSpelt(escaped)}
	if segments, differs := httpnorm.Undecoded(escaped); differs {
		all = append(all, reading{segments: segments, values: all[0].segments, slash: all[0].slash})
	}
	for i := 0; i < len(all); i++ {
		all[i].fold()
		segments, slash := all[i].segments, all[i].slash
		if !slices.ContainsFunc(segments, unusual) {
			continue
		}
		slash = slash || all[i].folded[len(segments)-1] == "" // a last segment that vanishes leaves one
		for _, reread := range rereadings {
			next := reread(segments)
			if !slices.ContainsFunc(all, func(seen reading) bool { return slices.Equal(seen.segments, next) }) {
				all = append(all, reading{segments: next, slash: slash})
			}
		}
		if len(all) > maxReadings || len(all)*len(escaped) > maxReadBytes {
			return nil
		}
	}
	return all
}

// fold fills in what follows from r's segments.
func (r *reading) fold() {
	if r.values == nil {
		r.values = r.segments
	}
	r.folded = make([]string, len(r.segments))
	for i, s := range r.segments {
		r.folded[i] = foldSegment(s)
	}
	if at := slices.Index(r.folded, "index.php"); at >= 0 {
		without := func(s []string) []string { return slices.Concat(s[:at], s[at+1:]) }
		r.withoutIndex = &reading{
			segments: without(r.segments), values: without(r.values), folded: without(r.folded), slash: r.slash || at == len(r.folded)-1,
		}
	}
}

// unusual reports whether any of the rereadings could change a segment.
func unusual(s string) bool {
	return foldSegment(s) == "" || strings.ContainsAny(s, delimiters) || !norm.NFKC.IsNormalString(s)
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

func isDots(s string) bool { return climbs(s) || strings.TrimFunc(s, blank) == "." }

func climbs(s string) bool { return strings.TrimFunc(s, blank) == ".." }

func blank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// foldSegment drops what lenient servers overlook in a segment: letter case,
// parameters, surrounding blanks and final dots.
func foldSegment(s string) string {
	s, _, _ = strings.Cut(httpnorm.Fold(s), ";")
	return strings.TrimLeftFunc(strings.TrimRightFunc(s, func(r rune) bool { return r == '.' || blank(r) }), blank)
}

func foldHost(host string) string {
	host = strings.TrimSpace(host)
	if strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			host = name
		}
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
