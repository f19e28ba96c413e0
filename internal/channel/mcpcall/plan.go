package mcpcall

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
)

const unconfinedNotice = "This server runs with no sandbox, so it has all of the gateway's rights, and an agent may be able to edit its code."

type planner map[string]channel.Bound

// Bind needs no index: a call names its server's credential.
func (*Channel) Bind(config channel.Config) channel.Planner { return planner(config.Credentials) }

// Plan finds the pinned tool that a call names. The agent chooses nothing but that
// tool and its arguments.
func (pl planner) Plan(r channel.Request) (p channel.Plan, err error) {
	a := r.Action
	p.Action = a
	b := pl[a.Target]
	if channel.Of(b.Credential.Kind) != action.MCP {
		return p, nil
	}
	p.Bound = b
	at := slices.IndexFunc(b.Credential.Tools, named(a.Operation))
	switch {
	case at < 0:
		return p, fmt.Errorf("%s has no such tool that a person has accepted: %s", a.Target, reviewAdvice(a.Target))
	case len(a.Header) > 0:
		return p, errors.New("a tool call has no headers")
	case a.Body.Size > maxMessage:
		return p, errLargeArguments
	case len(r.Body) > 0 && !isObject(r.Body):
		return p, errNoObject
	}
	tool := b.Credential.Tools[at]
	classify(&p, tool)
	p.Detail, p.NeedsBody = tool, true
	p.Covers = "use the read-only tools of the MCP server " + a.Target
	if b.Rules != nil || b.Credential.Writes == credential.WritesSession {
		p.Covers = "use the tools of the MCP server " + a.Target + " that need no card of their own"
	}
	return p, nil
}

func classify(p *channel.Plan, tool credential.Tool) {
	server := p.Credential.Name
	verdict := profile.VerdictOf(&profile.Action{Class: profile.Class(tool.Class)},
		profile.Scope{Key: "mcp " + tool.Name, Words: "any call of " + tool.Name + " on " + server})
	verdict.Sentence = "Call " + tool.Name + " on " + server
	p.Classify(service.Subject{Action: p.Action, Words: [][]string{{"mcp", tool.Name}}}, nil, verdict)
}

// Advertise groups a server's tools by their terms.
func (*Channel) Advertise(b channel.Bound) (rules []service.Rule, otherwise action.Rule) {
	for _, tool := range b.Credential.Tools {
		p := channel.Plan{Bound: b, Action: action.Action{Channel: action.MCP, Target: b.Credential.Name, Operation: tool.Name}}
		classify(&p, tool)
		p.Terms.Name = cmp.Or(p.Terms.Name, string(p.Terms.Risk))
		at := slices.IndexFunc(rules, func(r service.Rule) bool { return r.Terms == p.Terms })
		if at < 0 {
			at, rules = len(rules), append(rules, service.Rule{Terms: p.Terms})
		}
		rules[at].Match = append(rules[at].Match, "mcp "+tool.Name)
	}
	return rules, action.Prohibited
}

// Describe shows the tool, all of its arguments, and what its server said it does.
func (*Channel) Describe(p channel.Plan, agent string) card.Action {
	a, tool := p.Action, p.Detail.(credential.Tool)
	blocks := []card.Block{
		card.Exact(card.Line{card.Aside.Of("mcp " + a.Target + " "), card.Strong.Of(a.Operation)}, ""),
		card.Body("Arguments", a.Body, card.ShowStart),
		card.Quote("Description", action.Clip(cmp.Or(tool.Description, tool.Title), 300)),
		card.Fact("Server", p.Credential.Target),
	}
	if p.Credential.Options[SandboxOption] == "off" {
		blocks = append(blocks, card.Notice(unconfinedNotice))
	}
	return card.Action{Title: "Let " + agent + " use this tool?", Blocks: blocks, Gist: cmp.Or(p.Terms.Name, a.Operation) + " on " + a.Target}
}
