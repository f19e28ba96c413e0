package action

import (
	"cmp"
	"strings"
	"unicode/utf8"
)

// OrList names the people of whom any one will do.
func OrList(names []string) string { return cmp.Or(JoinList(names, "or"), "nobody") }

// JoinList joins names with commas, and the last with a conjunction.
func JoinList(names []string, conjunction string) string {
	last := len(names) - 1
	if last < 1 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}

// Clip shortens s to about limit bytes, and marks the cut.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}
