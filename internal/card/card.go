// Package card is the one document that a person decides on. The gateway and a channel
// write it; the terminal and the console only draw it. It touches nothing.
package card

import (
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
)

// A Document is everything that a card says.
type Document struct {
	// Kind says how much the card covers, such as "One call". Title is its question.
	Kind  string `json:"kind"`
	Title string `json:"title"`
	Tags  Line   `json:"tags,omitempty"`
	// Subject is what is approved. It never changes, and must be seen before a decision.
	Subject []Block `json:"subject,omitempty"`
	// Context is who asks and who answers, which may change while the card is open.
	Context []Block `json:"context,omitempty"`
	// Details are what is much the same on every card. They start folded.
	Details []Block `json:"details,omitempty"`
	// Elsewhere is set on a card that is answered by doing something, and not by approving.
	Elsewhere *Elsewhere `json:"elsewhere,omitempty"`
}

// Elsewhere says where a card is answered.
type Elsewhere struct {
	Label string `json:"label"`
	// Page is in the console, and takes the request's id. Command is for a terminal.
	Page    string `json:"page"`
	Command string `json:"command"`
}

// An Action is a channel's part of a card.
type Action struct {
	// Kind is empty for a call. Title stands in where the call has no sentence and no rule's name.
	Kind  string `json:"kind,omitempty"`
	Title string `json:"title"`
	// Blocks show all that the action's digest covers.
	Blocks []Block `json:"blocks,omitempty"`
	// Gist follows "asks for" in a notification. It leaves Yett, so it names where the
	// action goes, and no path, command or body.
	Gist      string     `json:"gist"`
	Elsewhere *Elsewhere `json:"elsewhere,omitempty"`
}

// A Form says how a block is drawn.
type Form string

// The forms.
const (
	// ExactForm is the call itself, character for character.
	ExactForm Form = "exact"
	// FactForm is a label and its value.
	FactForm Form = "fact"
	// ListForm is a fact with many lines, of which the first few show.
	ListForm Form = "list"
	// QuoteForm is text that Yett did not write, and PurposeForm the agent's reason.
	QuoteForm   Form = "quote"
	PurposeForm Form = "purpose"
	// BodyForm stands for the action's body, which comes beside the document, in pages.
	BodyForm   Form = "body"
	NoticeForm Form = "notice"
)

// A Block is one part of a card.
type Block struct {
	Form  Form   `json:"form"`
	Label string `json:"label,omitempty"`
	Lines []Line `json:"lines,omitempty"`
	// Shown is how much of a body shows before it is unfolded.
	Shown Shown `json:"shown,omitempty"`
}

// Shown is how much of a body a card starts with.
type Shown string

// The amounts. The zero Shown is a body's first lines.
const (
	ShowStart Shown = ""
	ShowNone  Shown = "none"
	ShowAll   Shown = "all"
)

// A Line is text in one or more styles.
type Line []Span

// A Span is text in one style, or a time, which each renderer gives in its reader's zone.
type Span struct {
	Text  string    `json:"text,omitempty"`
	Style Style     `json:"style,omitempty"`
	At    time.Time `json:"at,omitzero"`
}

// A Style is a hint. The text says the same without it.
type Style string

// The styles. Tag, Good, Warn and Bad are short labels.
const (
	Plain  Style = ""
	Strong Style = "strong"
	Code   Style = "code"
	Aside  Style = "aside"
	Tag    Style = "tag"
	Good   Style = "good"
	Warn   Style = "warn"
	Bad    Style = "bad"
)

// Of returns text in the style s.
func (s Style) Of(text string) Span { return Span{Text: text, Style: s} }

// Visible returns d with every character in it made visible, as action.Visible does.
// A quotation keeps its tabs.
func (d Document) Visible() Document {
	d.Kind, d.Title, d.Tags = action.Visible(d.Kind), action.Visible(d.Title), d.Tags.visible(action.Visible)
	for _, blocks := range []*[]Block{&d.Subject, &d.Context, &d.Details} {
		*blocks = slices.DeleteFunc(slices.Clone(*blocks), Block.IsEmpty)
		for i, b := range *blocks {
			(*blocks)[i] = b.visible()
		}
	}
	return d
}

// IsEmpty reports whether b has nothing to show, and is to be left out.
func (b Block) IsEmpty() bool { return len(b.Lines) == 0 && b.Form != BodyForm }

func (b Block) visible() Block {
	show := action.Visible
	if b.Form == QuoteForm || b.Form == ExactForm {
		show = func(s string) string { return strings.ReplaceAll(action.VisibleLines(s), "\n", `\n`) }
	}
	b.Label, b.Lines = action.Visible(b.Label), slices.Clone(b.Lines)
	for i, line := range b.Lines {
		b.Lines[i] = line.visible(show)
	}
	return b
}

func (l Line) visible(show func(string) string) Line {
	out := make(Line, 0, len(l))
	for _, span := range l {
		if span.Text = show(span.Text); span.Text != "" || !span.At.IsZero() {
			out = append(out, span)
		}
	}
	return out
}
