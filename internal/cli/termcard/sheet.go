// Package termcard draws cards for a terminal, and runs the screen of
// `yett watch`.
package termcard

import (
	"fmt"
	"strings"
	"time"

	"golang.org/x/text/width"

	"example.com/yett/internal/action"
)

const (
	labelWidth = 12
	// quoted marks every line of text that an agent chose.
	quoted = "│ "
)

// A Sheet is a column of labelled values. It wraps them itself, so that no value
// can reach the margin and pass for a label.
type Sheet struct {
	// Width is the terminal's. Zero leaves lines whole.
	Width int
	Lines []string
}

// Text adds a sentence that starts at the margin.
func (s *Sheet) Text(text string) { s.add("", "", action.Visible(text)) }

// Row adds a value, unless it is empty. Rows with no label continue the last.
func (s *Sheet) Row(label, value string) { s.block(label, "", value) }

// Rows adds one value a line, under one label.
func (s *Sheet) Rows(label string, values []string) {
	for _, value := range values {
		s.Row(label, action.Visible(value))
		label = ""
	}
}

// Quote is Row for text that is set off as somebody else's.
func (s *Sheet) Quote(label, text string) { s.block(label, quoted, text) }

// Marked is Row for one line that follows a mark, and wraps clear of it.
func (s *Sheet) Marked(label, mark, text string) {
	lead := labelled(label) + mark
	s.add(lead, strings.Repeat(" ", columns(lead)), action.Visible(text))
}

func (s *Sheet) block(label, mark, text string) {
	for line := range strings.Lines(action.VisibleLines(text)) {
		line = strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", `\t`)
		s.add(labelled(label)+mark, strings.Repeat(" ", 2+labelWidth)+mark, line)
		label = ""
	}
}

// labelled starts a line. A space follows even a label that fills its column.
func labelled(label string) string { return fmt.Sprintf("  %-*s ", labelWidth-1, label) }

func (s *Sheet) add(lead, hanging, text string) {
	for {
		line, rest := text, ""
		if s.Width > 0 {
			line, rest = split(text, max(s.Width-columns(lead), 2))
		}
		if s.Lines = append(s.Lines, lead+line); rest == "" {
			return
		}
		lead, text = hanging, rest
	}
}

// split takes what fits in room, up to a space if one is near. It drops nothing.
func split(text string, room int) (line, rest string) {
	used, afterSpace := 0, 0
	for i, r := range text {
		if used += runeColumns(r); used > room {
			if afterSpace > 0 {
				i = afterSpace
			}
			return text[:i], text[i:]
		}
		if r == ' ' && used > room/2 {
			afterSpace = i + 1
		}
	}
	return text, ""
}

// clip cuts text to fit room, and marks the cut.
func clip(text string, room int) string {
	if columns(text) <= room {
		return text
	}
	line, _ := split(text, room-1)
	return line + "…"
}

func columns(text string) (n int) {
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

// runeColumns errs on the wide side: a combining mark counts as one.
func runeColumns(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// String gives the lines, each one ended.
func (s *Sheet) String() string {
	if len(s.Lines) == 0 {
		return ""
	}
	return strings.Join(s.Lines, "\n") + "\n"
}

// Countdown is the time left until t, as minutes and seconds.
func Countdown(t, now time.Time) string {
	left := max(int(t.Sub(now).Seconds()), 0)
	return fmt.Sprintf("%d:%02d", left/60, left%60)
}

// Clock is t in local time, with its date unless that is today's.
func Clock(t, now time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return t.Format("15:04 MST")
	}
	return t.Format("2006-01-02 15:04 MST")
}
