package gateway

import (
	"context"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
)

// A Proposal is a change that anyone may ask for, and an admin confirms on a card.
type Proposal struct {
	// Title and details are the card. They hold all of the change but its secret.
	Title, Details string
	Make           func(context.Context, state.Caller) error
}

// prepareChange turns a call on the Change channel into what its card shows. The
// input itself, which may hold a secret, stays in c.proposal and is never stored.
func (g *Gateway) prepareChange(c *call) error {
	p, err := g.Proposer(c.ask.Action.Target, c.content)
	c.proposal, c.content = p.Make, []byte(p.Details)
	c.ask.Action = action.Action{Channel: action.Change, Target: action.Clip(c.ask.Action.Target, 64), Operation: p.Title, Body: action.BodyOf(c.content)}
	return err
}
