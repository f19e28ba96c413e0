package action

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"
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

// Words spells out a name such as high_impact.
func Words[S ~string](name S) string { return strings.ReplaceAll(string(name), "_", " ") }

// Capital starts text with a capital letter.
func Capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if first == utf8.RuneError {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// Duration spells out d in its largest whole unit, such as "15 minutes".
func Duration(d time.Duration) string {
	count, unit := int64(d/time.Second), "second"
	if d%time.Hour == 0 {
		count, unit = int64(d/time.Hour), "hour"
	} else if d%time.Minute == 0 {
		count, unit = int64(d/time.Minute), "minute"
	}
	if count != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%d %s", count, unit)
}
