package question

import (
	"context"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/wire"
)

// Change is a change to Yett's configuration, proposed without a proof. Its target is
// a route's name, and its body that route's input.
var Change = channel.Definition{
	Name: action.Change,
	New:  func(host channel.Host) channel.Channel { return change{host.Propose} },
}

type change struct {
	propose func(route string, input []byte) (channel.Proposal, error)
}

// Rewrite puts the words of the card in place of the input, which may hold a secret.
func (c change) Rewrite(asked action.Action, input []byte) (action.Action, []byte, any, error) {
	p, err := c.propose(asked.Target, input)
	return action.Action{Channel: action.Change, Target: action.Clip(asked.Target, 64), Operation: p.Title}, []byte(p.Details), p, err
}

func (change) Bind(channel.Config) channel.Planner { return planner(plan) }

func (change) Describe(p channel.Plan, _ string) card.Action {
	return card.Action{
		Kind: "Change to Yett", Title: action.Capital(p.Action.Operation) + "?", Gist: "a change to Yett's configuration",
		Blocks: []card.Block{card.Body("The change", p.Action.Body, card.ShowAll)},
	}
}

func (change) Perform(ctx context.Context, call *channel.Call) error {
	err := call.Private.(channel.Proposal).Make(ctx, call.Approver)
	if err == nil {
		return nil
	}
	call.Recovery = "The change was approved, but could not be made: " + err.Error() + "."
	if wire.Is(err, wire.Unavailable) {
		return err // The store may yet turn out to have taken it.
	}
	return channel.Unsent(err)
}
