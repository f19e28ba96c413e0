package question

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// Provide asks a person to add a credential for a URL. Adding one answers the card.
var Provide = channel.Definition{
	Name: action.Provide,
	New:  func(channel.Host) channel.Channel { return provide{} },
	Tools: []wire.Tool{{
		Name: "credential_request", Title: "Ask for a credential",
		Description: `Ask a person to add a credential for a URL that has none. They type the secret into Yett; you learn only that it is there.`,
		Properties:  `"url": {"type": "string", "description": "The API's base URL."}`,
		Required:    []string{"url", "purpose"}, Harmless: true,
		Call: func(arguments json.RawMessage) (wire.ToolCall, error) {
			var in struct{ URL string }
			err := json.Unmarshal(arguments, &in)
			return wire.ToolCall{Action: action.Action{Channel: action.Provide, Target: in.URL}}, err
		},
	}},
}

type provide struct{}

func (provide) Bind(config channel.Config) channel.Planner {
	bound := config.URLs()
	return planner(func(r channel.Request) (channel.Plan, error) {
		p, err := plan(r)
		if err != nil {
			return p, err
		}
		if r.Action.Body.Size > 0 {
			return p, errors.New("a request for a credential takes no body")
		}
		u, err := credential.ParseURL(r.Action.Target)
		if err != nil {
			return p, err
		}
		p.Action.Target, p.Action.Operation = u.String(), ""
		p.Terms.NeedsPurpose = strings.TrimSpace(r.Purpose) == "" // Any reason will do, however short.
		_, p.Answered = bound.Match(u)
		return p, nil
	})
}

func (provide) Describe(p channel.Plan, agent string) card.Action {
	return card.Action{
		Kind: "Credential wanted", Title: agent + " asks for a credential", Gist: "a credential for " + hostOf(p.Action.Target),
		Blocks:    []card.Block{card.Exact(append(card.Line{card.Aside.Of("add a credential for ")}, card.Address("", p.Action.Target)...), "")},
		Elsewhere: &card.Elsewhere{Label: "Add the credential", Page: "credentials", Command: "yett credential add"},
	}
}

func (provide) Perform(_ context.Context, call *channel.Call) error {
	call.Recovery = "A credential is bound to that URL. Make your call."
	return nil
}
