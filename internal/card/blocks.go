package card

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/action"
)

// Exact shows a call: its first line, and then any text of several lines that belongs to it.
func Exact(first Line, rest string) Block {
	return Block{Form: ExactForm, Label: "Action", Lines: append([]Line{first}, linesOf(rest)...)}
}

// Fact is a labelled text. An empty one is left out of the card.
func Fact(label, text string) Block { return Block{Form: FactForm, Label: label, Lines: linesOf(text)} }

// Styled is Fact for one line of spans.
func Styled(label string, spans ...Span) Block {
	return Block{Form: FactForm, Label: label, Lines: []Line{spans}}
}

// List has a line for each item.
func List(label string, style Style, items []string) Block {
	b := Block{Form: ListForm, Label: label}
	for _, item := range items {
		b.Lines = append(b.Lines, Line{style.Of(item)})
	}
	return b
}

// Quote sets off text that an agent or an app chose.
func Quote(label, text string) Block {
	return Block{Form: QuoteForm, Label: label, Lines: linesOf(text)}
}

// Notice is a sentence that must not be missed. Backticks in it mark a command.
func Notice(text string) Block { return Block{Form: NoticeForm, Label: "Note", Lines: linesOf(text)} }

// Body shows an action's body, if it has one.
func Body(label string, body action.Body, shown Shown) Block {
	switch {
	case body.Streamed:
		return Fact(label, "sent after the decision, so this card does not cover it")
	case body.Size == 0:
		return Block{}
	}
	return Block{Form: BodyForm, Label: label, Shown: shown}
}

// Headers quotes a request's headers, in order of name.
func Headers(header http.Header) Block {
	b := Block{Form: QuoteForm, Label: "Headers"}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			b.Lines = append(b.Lines, Line{Plain.Of(name + ": " + value)})
		}
	}
	return b
}

var urlParts = regexp.MustCompile(`(?s)^(https?://)([^/?]*)(.*)$`)

// Address is a method and a URL, with the host set off, since a look-alike would hide there.
func Address(method, url string) Line {
	line := Line{Strong.Of(method), Plain.Of(" ")}
	if method == "" {
		line = nil
	}
	if parts := urlParts.FindStringSubmatch(url); parts != nil {
		return append(line, Aside.Of(parts[1]), Strong.Of(parts[2]), Plain.Of(parts[3]))
	}
	return append(line, Plain.Of(url))
}

// Process describes a process, starting with who vouches for its code.
func Process(p action.Process) []Block {
	program := Line{Code.Of(cmp.Or(p.Program(), "unknown"))}
	if p.Script != "" && !strings.HasPrefix(p.Script, p.Executable+" (") {
		program = append(program, Plain.Of(", run by "), Code.Of(p.Executable))
	}
	if p.Basis == action.Verified { // It says which program this is, and not that it is good.
		program = append(program, Plain.Of(" "), Tag.Of("verified"))
	}
	process := fmt.Sprintf("pid %d", p.PID)
	if p.User != "" {
		process += " of " + p.User
	}
	return []Block{
		Styled("Supplier", Plain.Of(cmp.Or(p.Supplier, "none: no package or signature vouches for it"))),
		Styled("Program", program...),
		Styled("Process", Plain.Of(strings.Join(append([]string{process}, p.Chain...), " ← "))),
	}
}

// Unverified warns of a process that the gateway knows only by its own word.
func Unverified(p action.Process) Block {
	if p.Basis != action.Declared {
		return Block{}
	}
	return Fact("Declared", "Yett could not read all of this process for itself, so this is not verified")
}

// Digest is Fact for a hash or an id.
func Digest(label, text string) Block {
	if text == "" {
		return Block{}
	}
	return Styled(label, Code.Of(text))
}

func linesOf(text string) (lines []Line) {
	for line := range strings.Lines(text) {
		lines = append(lines, Line{Plain.Of(strings.TrimSuffix(line, "\n"))})
	}
	return lines
}

// Refs has a line for each ref that a push would move.
func Refs(refs []action.RefUpdate) Block {
	b := Block{Form: FactForm, Label: "Refs"}
	commit := func(id string) Span { return Code.Of(fmt.Sprintf("%.12s", id)) }
	for _, ref := range refs {
		line := Line{Strong.Of(ref.Name), Plain.Of("  ")}
		switch {
		case ref.New == "":
			line = append(line, Bad.Of("deleted"), Plain.Of(" from "), commit(cmp.Or(ref.Old, "nothing")))
		case ref.Old == "":
			line = append(line, Good.Of("created"), Plain.Of(" at "), commit(ref.New))
		case ref.PossiblyForced:
			line = append(line, Bad.Of("possibly forced"), Plain.Of(" "), commit(ref.Old), Plain.Of(" → "), commit(ref.New))
		default:
			line = append(line, commit(ref.Old), Plain.Of(" → "), commit(ref.New))
		}
		b.Lines = append(b.Lines, line)
	}
	return b
}
