package termcard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
)

// Draw gives the screen's lines, at most height of them. The caller must show them.
func (b *Board) Draw(width, height int, now time.Time) []string {
	head := &Sheet{Width: width}
	head.Text(b.status(now))
	head.Text("")
	if b.shown == nil {
		return b.drawEmpty(head, height)
	}
	v := View{Card: *b.shown, Now: now, Width: width, Detailed: b.detailed, HowToUnfold: "b opens them"}
	head.Text(v.Heading())
	lines := v.Lines()
	if b.page != nil {
		body := &Sheet{Width: width}
		body.Row("Body", fmt.Sprintf("bytes %d to %d of %d", b.offset+1, cmp.Or(b.page.NextOffset, b.page.Size), b.page.Size))
		body.Quote("", b.page.Text)
		lines = body.Lines
	}
	const footer = 4
	if b.room = height - len(head.Lines) - footer; b.room < 1 {
		b.unsettle(time.Time{})
		return []string{"Too small"}
	}
	b.top = max(min(b.top, len(lines)-b.room), 0)
	end := min(b.top+b.room, len(lines))
	if b.read = b.read || b.page == nil && end == len(lines); b.stirred.IsZero() {
		b.stirred = now
	}
	foot := &Sheet{Width: width}
	if end < len(lines) {
		foot.Text(fmt.Sprintf("  … %d more lines: Space or ↓", len(lines)-end))
	} else {
		foot.Text("")
	}
	foot.Text(b.prompt())
	foot.Text(b.message)
	return slices.Concat(head.Lines, lines[b.top:end], foot.Lines[:min(len(foot.Lines), height-len(head.Lines)-(end-b.top))])
}

func (b *Board) status(now time.Time) string {
	status := "Watching as " + b.overview.Me.Name
	if at := b.overview.LocksAt; !at.IsZero() {
		status += " · locks at " + Clock(at, now)
	}
	if count := len(b.overview.Cards); b.shown != nil && count > 1 {
		status += fmt.Sprintf(" · card %d of %d (Tab)", b.find(b.shown.RequestID)+1, count)
	}
	return status + " · q quits"
}

func (b *Board) drawEmpty(s *Sheet, height int) []string {
	if b.message != "" {
		s.Text(b.message)
	}
	if count := len(b.overview.Cards); count > 0 {
		s.Text(fmt.Sprintf("Cards waiting: %d. Enter shows the next.", count))
	} else {
		s.Text("No card is open.")
	}
	return s.Lines[:min(len(s.Lines), height)]
}

// prompt says what keys do now.
func (b *Board) prompt() string {
	switch {
	case b.busy == Scan:
		return "Touch the fingerprint sensor. Esc cancels."
	case b.busy != "":
		return "…"
	case b.chosen != "":
		return string(b.chosen) + "? Enter confirms, and any other key does not."
	case b.page != nil && b.page.NextOffset != 0:
		return "[b] the next part   [Esc] back to the card"
	case b.page != nil:
		return "[Esc] back to the card"
	case !b.settled:
		return "…"
	}
	var keys []string
	offered := b.offered()
	for _, key := range []Key{"y", "s", "f", "n", "p"} {
		if verb := offered[key]; verb != "" {
			keys = append(keys, fmt.Sprintf("[%s] %s", key, strings.ToLower(string(verb))))
		}
	}
	keys = append(keys, "[d] details")
	if offered["y"] == "" {
		keys = append(keys, b.whyNot())
	}
	return strings.Join(keys, "   ")
}

// whyNot says why the shown card cannot be approved from here.
func (b *Board) whyNot() string {
	switch c := b.shown; {
	case !c.CanDecide:
		return "You cannot approve this card now."
	case c.Document.Elsewhere != nil:
		return "`" + c.Document.Elsewhere.Command + "` answers this card."
	case c.Terms.Confirm == action.Passkey:
		return "Approve it in the console, with a passkey."
	case !b.read:
		return "Scroll to the end to approve."
	default:
		return "The fingerprint sensor cannot be used now."
	}
}
