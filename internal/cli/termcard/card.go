package termcard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/wire"
)

// A folded body shows this much of its start.
const (
	foldLines = 12
	foldBytes = 1000
)

// purposeColumns keeps the agent's own words from pushing its action off the screen.
const purposeColumns = 300

// A View is a card's document as it is to be drawn.
type View struct {
	wire.Card
	Now   time.Time
	Width int
	// Detailed adds the document's details.
	Detailed bool
	// HowToUnfold says how to see all of a body that is folded.
	HowToUnfold string
}

// Heading is the card's first line.
func (v View) Heading() string {
	parts := []string{v.Document.Kind}
	for _, tag := range v.Document.Tags {
		parts = append(parts, tag.Text)
	}
	return strings.Join(append(parts, v.RequestID, Countdown(v.ExpiresAt, v.Now)+" left"), " · ")
}

// String is the whole card.
func (v View) String() string {
	s := &Sheet{Width: v.Width}
	s.Text(v.Heading())
	s.Lines = append(s.Lines, v.Lines()...)
	return s.String()
}

// Lines is the card below its heading.
func (v View) Lines() []string {
	d, s := v.Document, &Sheet{Width: v.Width}
	s.add("", "  ", action.Visible(d.Title))
	blocks := slices.Concat(d.Subject, d.Context)
	if v.Detailed {
		blocks = append(blocks, d.Details...)
	}
	for _, b := range blocks {
		if b.Form == card.BodyForm {
			v.body(s, b)
		} else {
			s.Blocks(v.Now, b)
		}
	}
	s.Row("Needs", map[action.Confirm]string{action.Passkey: "a passkey, at " + v.URL, action.Biometric: "a fingerprint"}[v.Terms.Confirm])
	return s.Lines
}

// Reminder is one line that says what the card is for, to go beside a question
// when its top has scrolled away.
func (v View) Reminder() string {
	if v.Grant != nil {
		return clip(action.Visible(v.Document.Title), v.Width)
	}
	return clip(action.Visible(v.Action), v.Width)
}

// Blocks adds parts of a document, other than its body.
func (s *Sheet) Blocks(now time.Time, blocks ...card.Block) {
	for _, b := range blocks {
		lines := make([]string, len(b.Lines))
		for i, line := range b.Lines {
			lines[i] = text(line, now)
		}
		switch {
		case b.IsEmpty():
		case b.Form == card.ExactForm:
			s.Row(b.Label, lines[0])
			s.quoteLines("", lines[1:])
		case b.Form == card.QuoteForm:
			s.quoteLines(b.Label, lines)
		case b.Form == card.PurposeForm:
			s.Row("Purpose", b.Label+":")
			s.Quote("", clip(strings.Join(lines, " "), purposeColumns))
		default:
			s.Rows(b.Label, lines)
		}
	}
}

func (s *Sheet) quoteLines(label string, lines []string) {
	if len(lines) > 0 {
		s.Quote(label, strings.Join(lines, "\n")+"\n")
	}
}

// text is a line without its styles. What a page would show in red is in capitals.
func text(line card.Line, now time.Time) string {
	var out strings.Builder
	for _, span := range line {
		switch {
		case !span.At.IsZero():
			out.WriteString(Clock(span.At, now))
		case span.Style == card.Tag:
			out.WriteString("(" + span.Text + ")")
		case span.Style == card.Bad:
			out.WriteString(strings.ToUpper(span.Text))
		default:
			out.WriteString(span.Text)
		}
	}
	return out.String()
}

// Folds reports whether a card's body is too long to show at once.
func Folds(c wire.Card) bool {
	at := slices.IndexFunc(c.Document.Subject, func(b card.Block) bool { return b.Form == card.BodyForm })
	return at >= 0 && c.Body != nil && (c.Body.NextOffset != 0 || fold(c.Body.Text, c.Document.Subject[at].Shown) != c.Body.Text)
}

// fold gives as much of a body as shows at first.
func fold(body string, shown card.Shown) string {
	switch shown {
	case card.ShowNone:
		return ""
	case card.ShowAll:
		return body
	}
	lines := 0
	for i, r := range body {
		if lines == foldLines || i >= foldBytes {
			return body[:i]
		}
		if r == '\n' {
			lines++
		}
	}
	return body
}

func (v View) body(s *Sheet, b card.Block) {
	switch {
	case v.Body == nil:
	case !Folds(v.Card):
		s.Quote(b.Label, v.Body.Text)
	default:
		s.Row(b.Label, fmt.Sprintf("FOLDED: %d bytes in all; %s", v.Body.Size, v.HowToUnfold))
		s.Quote("", fold(v.Body.Text, b.Shown))
	}
}

// Process describes a process, as a card does.
func Process(s *Sheet, p action.Process) {
	s.Blocks(time.Time{}, card.Unverified(p))
	s.Blocks(time.Time{}, card.Process(p)...)
	s.Row("SHA-256", p.SHA256)
}
