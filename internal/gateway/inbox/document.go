package inbox

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
)

// namedCredentials is how many credentials a session card's title names.
const namedCredentials = 3

// document writes all that a card says, from its view and its channel's part. What is at
// stake comes first, and what is the same on every card is folded into its details.
func document(v wire.Card, described card.Action) card.Document {
	d := card.Document{Kind: cmp.Or(described.Kind, "One call"), Title: described.Title, Elsewhere: described.Elsewhere}
	if v.Credential != "" {
		d.Tags = card.Line{riskTag(v.Terms.Risk)}
	}
	if v.Terms.TwoPeople {
		d.Tags = append(d.Tags, card.Warn.Of("Two people"))
	}
	if v.Incident != "" {
		d.Tags = append(d.Tags, card.Bad.Of("Incident "+v.Incident))
	}
	if v.Grant != nil {
		describeSession(&d, v)
	} else {
		describeCall(&d, v, described.Blocks)
	}
	describePeople(&d, v)
	if v.FirstApprover != "" {
		d.Context = append(d.Context, card.Notice(v.FirstApprover+" has approved. It runs when a second person does."))
	}
	for _, notice := range append([]string{v.Routing}, v.Notices...) {
		d.Context = append(d.Context, card.Notice(notice))
	}
	if v.Purpose != "" {
		purpose := card.Quote("The agent's own words, which nobody has checked", v.Purpose)
		purpose.Form = card.PurposeForm
		d.Context = append(d.Context, purpose)
	}
	d.Details = append(d.Details, card.Fact("Executor", v.Executor), card.Digest("Request", v.RequestID), card.Digest("Session", v.SessionID))
	if v.Body != nil {
		d.Details = append(d.Details, card.Digest("Body hash", v.Body.SHA256))
	}
	d.Details = append(d.Details, card.Digest("Digest", v.Digest))
	return d.Visible()
}

func riskTag(risk action.Risk) card.Span {
	style := map[action.Risk]card.Style{action.Routine: card.Tag, action.Bounded: card.Warn, action.HighImpact: card.Bad}[risk]
	return style.Of(action.Capital(action.Words(risk)))
}

func describeCall(d *card.Document, v wire.Card, blocks []card.Block) {
	d.Subject = append([]card.Block{card.Fact("Impact", v.Terms.Impact), card.Fact("Rollback", v.Terms.Rollback)}, blocks...)
	agent := card.Line{card.Plain.Of(v.Process.Name())}
	if v.Process.Supplier != "" {
		agent = append(agent, card.Aside.Of(", from "+v.Process.Supplier))
	}
	if v.Process.Basis == action.Declared {
		agent = append(agent, card.Plain.Of(" "), card.Warn.Of("declared"))
	}
	asker := "Agent"
	if v.Door == wire.Guard {
		asker = "Guard"
	}
	d.Context = append(d.Context, card.Styled(asker, agent...), card.Fact("Credential", v.Credential), card.Fact("Similar", v.Similar))
	d.Details = slices.Concat([]card.Block{card.Fact("Rule", v.Terms.Name), card.Unverified(v.Process)}, card.Process(v.Process), []card.Block{card.Digest("SHA-256", v.Process.SHA256), sandbox(v.Asker)})
}

func describeSession(d *card.Document, v wire.Card) {
	g := v.Grant
	names := slices.Concat(g.Credentials, g.ListingOnly)
	what := action.JoinList(names, "and")
	if len(names) > namedCredentials {
		what = fmt.Sprintf("%d credentials", len(names))
	}
	d.Kind, d.Title = "Session", "Let "+v.Process.Name()+" use "+what+"?"
	d.Subject = []card.Block{
		card.Fact("Allows", g.Words+"."), card.Fact("Impact", v.Terms.Impact), card.List("Targets", card.Code, g.Targets),
		card.Fact("Covers", reach[v.Door]), card.Styled("Until", card.Span{At: g.Until}, card.Aside.Of(", or the end of the process")),
		card.Unverified(v.Process),
	}
	d.Subject = append(append(d.Subject, card.Process(v.Process)...), sandbox(v.Asker))
	d.Details = []card.Block{card.Digest("SHA-256", v.Process.SHA256)}
	if v.Door != wire.OneCall {
		d.Context = append(d.Context, card.Fact("If denied", "this process cannot ask again"))
	}
	d.Context = append(d.Context, card.List("Waiting", card.Code, v.Waiting))
}

// reach says how far a grant to a session of each front door goes.
var reach = map[wire.Door]string{
	wire.MCP:     "this process, in all of its conversations",
	wire.Run:     "this process, and every process that it starts",
	wire.OneCall: "one call by this process",
	wire.Guard:   "this guard",
}

func sandbox(a wire.Asker) card.Block {
	switch {
	case a.Sandboxed == action.Verified:
		return card.Fact("Sandbox", "yes, seen by the gateway")
	case a.Sandboxed == action.Declared:
		return card.Fact("Sandbox", "declared by the agent's machine")
	case a.Door == wire.Guard:
		return card.Block{}
	case runtime.GOOS == "darwin" && a.Device == "":
		return card.Fact("Sandbox", "none, since Yett has none for macOS yet: it can read all that its user can")
	}
	return card.Fact("Sandbox", "none: it can read all that its user can")
}

// describePeople says who asks and who answers. For someone who works alone, that is a detail.
func describePeople(d *card.Document, v wire.Card) {
	requester, owner := v.Requester, cmp.Or(v.Owner, "nobody")
	if v.Device != "" {
		requester += " on " + v.Device
	}
	if v.RequesterIsOwner {
		owner += ", who also asked"
	}
	deciders := card.Block{Form: card.FactForm, Label: "May decide"}
	for _, next := range slices.Concat(v.Deciders, v.Later) {
		line := card.Line{card.Plain.Of(next.Name), card.Aside.Of(" as " + next.Role)}
		if !next.From.IsZero() {
			line = append(line, card.Aside.Of(", from "), card.Span{At: next.From, Style: card.Aside})
		}
		deciders.Lines = append(deciders.Lines, line)
	}
	asks := card.Fact("Requester", requester)
	answers := []card.Block{card.Fact("Service", v.Service), card.Fact("Owner", owner), deciders}
	alone := v.Service == service.Personal && len(deciders.Lines) == 1
	if alone && v.RequesterIsOwner && v.Device == "" {
		d.Details = append(d.Details, asks)
	} else {
		d.Context = append(d.Context, asks)
	}
	if alone {
		d.Details = append(d.Details, answers...)
	} else {
		d.Context = append(d.Context, answers...)
	}
}

// similarSentence says what a grant for similar calls would allow.
func similarSentence(words string, lasts time.Duration) string {
	if lasts > 0 {
		return "Allow " + words + " for " + action.Duration(lasts)
	}
	return "Allow " + words + " for the rest of this session"
}
