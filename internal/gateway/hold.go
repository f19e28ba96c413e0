package gateway

import (
	"errors"
	"fmt"
	"io"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gitwire"
	"example.com/yett/internal/spool"
	"example.com/yett/internal/wire"
)

// maxSpooled is the largest body that can be held for a card.
const maxSpooled = 2 << 30

// holdBody spools a streamed body, so that what runs is what was shown.
func (g *Gateway) holdBody(c *call) {
	if c.ask.Length > maxSpooled {
		c.problem = errTooLarge
		return
	}
	if c.session.spools.Add(1) > maxOpenCards {
		c.session.spools.Add(-1)
		c.problem = fmt.Errorf("this session already has %d bodies waiting for a decision", maxOpenCards)
		return
	}
	body, err := spool.Fill(g.cfg.Home, c.port.Body(), maxSpooled)
	if err != nil {
		c.session.spools.Add(-1)
		if c.problem = fmt.Errorf("the body could not be held for its card: %w", err); errors.Is(err, spool.ErrTooLarge) {
			c.problem = errTooLarge
		}
		return
	}
	c.spooled.Store(body)
	c.ask.Action.Body, c.content = body.Describe(), body.Head(wire.MaxInline)
	c.replan(g.view())
	g.readPush(c, body.Open())
}

var errTooLarge = errors.New("a push, or a body that needs a per-call approval, is limited to 2 GiB")

func (c *call) dropSpool() {
	if body := c.spooled.Swap(nil); body != nil {
		_ = body.Close()
		c.session.spools.Add(-1)
	}
}

// readPush plans a push anew, knowing its refs. One that names none only lists.
func (g *Gateway) readPush(c *call, body io.Reader) {
	git := gitwire.Recognise(c.plan.action)
	if git == nil || git.Step != action.GitPush {
		return
	}
	if git.Refs, c.problem = gitwire.ReadPush(body, c.plan.action.Header); c.problem != nil {
		return
	}
	if len(git.Refs) == 0 && gitwire.Plain(c.plan.action) {
		git.Step = action.GitListing
	}
	c.git = git
	c.replan(g.view())
}
