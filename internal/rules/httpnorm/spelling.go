// Package httpnorm knows what lenient servers make of a request: which escapes
// they decode, which letters they confuse, and what can stand in for its method.
// It depends on nothing else in Yett, so that the guard can use it too.
package httpnorm

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Unescape undoes one layer of escapes, IIS's %uXXXX included, and leaves broken
// ones as they are.
func Unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] != '%' {
			out = append(out, s[i])
		} else if b, ok := hexAt(s, i+1, 2); ok {
			out, i = append(out, byte(b)), i+2
		} else if r, ok := hexAt(s, i+2, 4); ok && (s[i+1] == 'u' || s[i+1] == 'U') {
			out, i = append(out, string(r)...), i+5
		} else {
			out = append(out, '%')
		}
	}
	return string(out)
}

func hexAt(s string, at, digits int) (rune, bool) {
	if at+digits > len(s) {
		return 0, false
	}
	n, err := strconv.ParseUint(s[at:at+digits], 16, 16)
	return rune(n), err == nil
}

// Fold drops letter case and Unicode's compatibility forms. It goes through upper
// case, as Java and .NET do, so that the dotless i meets its ASCII letter.
func Fold(s string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, norm.NFKC.String(s))
}

// needlessEscape matches that of a letter, a digit, "-", "." or "_".
var needlessEscape = regexp.MustCompile(`(?i)%(2[de]|3\d|[46][1-9a-f]|[57][\da]|5f)`)

// Undecoded returns the segments of a path as Express and Rails route them: they
// compare before they decode, so /%6De is no /me, and goes to /{id}. It reports
// whether that differs from decoding first.
func Undecoded(escaped string) (segments []string, differs bool) {
	if !strings.Contains(escaped, "%") || !needlessEscape.MatchString(escaped) {
		return nil, false
	}
	for segment := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(escaped, "/"), "/"), "/") {
		if !needlessEscape.MatchString(segment) {
			segment = Unescape(segment)
		}
		segments = append(segments, segment)
	}
	return segments, true
}

// IsScript reports whether a server may run a path's segment as a program,
// whatever follows it.
func IsScript(segment string) bool {
	return strings.EqualFold(segment[max(len(segment)-len(".php"), 0):], ".php")
}
