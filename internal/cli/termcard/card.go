package termcard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

// A folded body shows this much of its start.
const (
	foldLines = 12
	foldBytes = 1000
)

// purposeColumns keeps the agent's own words from pushing its action off the screen.
const purposeColumns = 300

// A View is a card as it is to be drawn.
type View struct {
	wire.Card
	Now   time.Time
	Width int
	// HowToUnfold says how to see all of a body that is folded.
	HowToUnfold string
}

// Title says how much the card covers.
func Title(c wire.Card) string {
	switch {
	case c.Scope == wire.SessionScope:
		return "Session"
	case c.Channel == action.Change:
		return "One change to Yett"
	case c.Channel == action.Provide:
		return "Request for a credential"
	default:
		return "One call"
	}
}

// Heading is the card's first line.
func (v View) Heading() string {
	return fmt.Sprintf("%s · %s · %s · %s left", Title(v.Card), v.Service, v.RequestID, Countdown(v.ExpiresAt, v.Now))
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
	s := &Sheet{Width: v.Width}
	if v.Grant != nil {
		v.session(s)
	} else {
		v.call(s)
	}
	v.people(s)
	s.Rows("Note", v.Notices)
	if v.Purpose != "" {
		s.Row("Purpose", "in the agent's own words, which decide nothing:")
		s.Quote("", clip(v.Purpose, purposeColumns))
	}
	return s.Lines
}

func (v View) session(s *Sheet) {
	g := v.Grant
	Process(s, v.Process)
	covers := "every call by this process"
	switch v.Door {
	case wire.MCP:
		covers += ", whichever conversation it serves"
	case wire.Run:
		covers += " and by those it starts"
	case wire.OneCall:
		covers = "one call by this process"
	}
	s.Row("Covers", covers)
	channels := make([]string, len(g.Channels))
	for i, channel := range g.Channels {
		channels[i] = string(channel)
	}
	s.Row("Service", g.Service+", over "+strings.Join(channels, " and "))
	s.Row("Credentials", strings.Join(slices.Concat(g.Credentials, g.ListingOnly), ", "))
	s.Rows("Targets", g.Targets)
	s.Row("Until", Clock(g.Until, v.Now)+", or the end of the process")
	if v.Door != wire.OneCall {
		s.Row("If denied", "this process cannot ask again")
	}
	s.Rows("Waiting", v.Waiting)
	if v.Terms.Risk != action.Routine {
		v.risk(s)
	}
}

func (v View) call(s *Sheet) {
	v.operation(s)
	s.Row("Credential", v.Credential)
	v.risk(s)
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(v.Headers)) {
		for _, value := range v.Headers[name] {
			headers = append(headers, name+": "+value)
		}
	}
	s.Quote("Headers", strings.Join(headers, "\n"))
	v.body(s)
	Process(s, v.Process)
}

// operation shows all of it: a card's own line is cut short, and for a push is a summary.
func (v View) operation(s *Sheet) {
	exact := action.Action{Channel: v.Channel, Operation: v.Operation, Target: v.Target}.Line()
	switch {
	case v.Target == "":
		s.Row("Action", v.Action)
	case v.Git != nil:
		s.Row("Action", v.Action)
		s.Row("Repository", v.Git.Repository)
		s.Rows("Refs", Refs(v.Git))
		if exact != v.Action {
			s.Rows("Exactly", []string{exact})
		}
	case strings.Contains(v.Operation, "\n"):
		s.Row("Action", "ssh "+v.Target)
		s.Quote("", v.Operation)
	default:
		s.Row("Action", exact)
	}
}

// Reminder is one line that says what the card is for, to go beside a question
// when its top has scrolled away.
func (v View) Reminder() string {
	if v.Grant != nil {
		return clip("A session with "+strings.Join(v.Grant.Credentials, ", "), v.Width)
	}
	return clip(action.Visible(v.Action), v.Width)
}

func (v View) risk(s *Sheet) {
	t := v.Terms
	risk := strings.ReplaceAll(string(t.Risk), "_", " ")
	if t.Name != "" {
		risk += " (" + t.Name + ")"
	}
	s.Row("Risk", risk)
	if t.Risk == action.HighImpact {
		t.Impact, t.Rollback = cmp.Or(t.Impact, "none is stated"), cmp.Or(t.Rollback, "none is stated")
	}
	s.Row("Impact", t.Impact)
	s.Row("Rollback", t.Rollback)
}

// Refs gives a line for each ref that a push would move.
func Refs(git *action.Git) (lines []string) {
	for _, ref := range git.Refs {
		line := ref.Name + "  "
		switch {
		case ref.New == "":
			line += "DELETED, from " + ref.Old
		case ref.Old == "":
			line += "created, at " + ref.New
		case ref.PossiblyForced:
			line += "POSSIBLY FORCED  " + ref.Old + " → " + ref.New
		default:
			line += ref.Old + " → " + ref.New
		}
		lines = append(lines, line)
	}
	return lines
}

// Folds reports whether a card's body is too long to show at once.
func Folds(c wire.Card) bool {
	return c.Body != nil && (c.Body.NextOffset != 0 || fold(c) != c.Body.Text)
}

// fold gives the start of a body. A push's is a pack, of which Refs say more.
func fold(c wire.Card) string {
	if c.Git != nil {
		return ""
	}
	text, lines := c.Body.Text, 0
	for i, r := range text {
		if lines == foldLines || i >= foldBytes {
			return text[:i]
		}
		if r == '\n' {
			lines++
		}
	}
	return text
}

func (v View) body(s *Sheet) {
	label := "Body"
	if v.Channel == action.SSH {
		label = "Input"
	}
	switch {
	case v.Body == nil:
	case v.Body.Streamed:
		s.Row(label, "sent after the decision, so this card does not cover it")
	case !Folds(v.Card):
		s.Quote(label, v.Body.Text)
	default:
		s.Row(label, fmt.Sprintf("FOLDED: %d bytes in all; %s", v.Body.Size, v.HowToUnfold))
		s.Quote("", fold(v.Card))
	}
}

// Process describes a process, starting with who vouches for its code.
func Process(s *Sheet, p action.Process) {
	if p.Basis == action.Declared {
		s.Row("Declared", "Yett could not read all of this process for itself, so this is not verified")
	}
	s.Row("Supplier", cmp.Or(p.Supplier, "none: no package or signature vouches for it"))
	program := cmp.Or(p.Program(), "unknown")
	if p.Script != "" && !strings.HasPrefix(p.Script, p.Executable+" (") {
		program += ", run by " + p.Executable
	}
	s.Row("Program", program)
	s.Row("SHA-256", p.SHA256)
	process := fmt.Sprintf("pid %d", p.PID)
	if p.User != "" {
		process += " of " + p.User
	}
	s.Row("Process", strings.Join(append([]string{process}, p.Chain...), " ← "))
}

func (v View) people(s *Sheet) {
	requester, owner := v.Requester, cmp.Or(v.Owner, "nobody")
	if v.Device != "" {
		requester += " on " + v.Device
	}
	if v.RequesterIsOwner {
		requester, owner = requester+", who is also the owner", owner+", who also asked"
	}
	s.Row("Requester", requester)
	s.Row("Owner", owner)
	s.Row("", v.Routing)
	s.Row("Executor", v.Executor)
	s.Row("Incident", v.Incident)
	var deciders []string
	for _, d := range slices.Concat(v.Deciders, v.Later) {
		decider := d.Name + " as " + d.Role
		if !d.From.IsZero() {
			decider += ", in " + Countdown(d.From, v.Now)
		}
		deciders = append(deciders, decider)
	}
	s.Rows("May decide", deciders)
	s.Row("Needs", map[action.Confirm]string{action.Passkey: "a passkey, at " + v.URL, action.Biometric: "a fingerprint"}[v.Terms.Confirm])
}
