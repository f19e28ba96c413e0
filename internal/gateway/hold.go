package gateway

import (
	"errors"
	"io"

	"example.com/yett/internal/secret/spool"
	"example.com/yett/internal/wire"
)

// limits on the bodies that are held for cards: on one, and on all of a node's.
// A session may hold as many as it may have cards.
const (
	maxSpooled    = 2 << 30
	maxHeldBytes  = 2 * maxSpooled
	maxHeldBodies = maxNewCards
)

var (
	errTooLarge = errors.New("a push, or a body that needs a per-call approval, is limited to 2 GiB")
	errNoRoom   = errors.New("too many bodies are waiting for a decision")
)

// A hold is one call's share of the room for bodies. It counts what is read.
type hold struct {
	from   io.Reader
	limits *limits
	bytes  int64
}

func (h *hold) Read(p []byte) (int, error) {
	n, err := h.from.Read(p)
	if h.bytes += int64(n); h.limits.heldBytes.Add(int64(n)) > maxHeldBytes {
		return 0, errNoRoom
	}
	return n, err
}

// holdBody spools a streamed body, so that what runs is what was shown.
func (g *Gateway) holdBody(c *call) {
	body, err := g.spool(c)
	switch {
	case err == nil:
		c.spooled.Store(body)
		c.ask.Action.Body, c.content, c.findings = body.Describe(), body.Head(wire.MaxInline), nil
	case errors.Is(err, spool.ErrTooLarge):
		c.problem = errTooLarge
	default:
		c.problem = err
	}
}

func (g *Gateway) spool(c *call) (*spool.Body, error) {
	if c.ask.Length > maxSpooled {
		return nil, errTooLarge
	}
	c.hold = &hold{limits: &g.limits}
	if theirs, all := c.session.spools.Add(1), g.limits.heldBodies.Add(1); theirs > maxOpenCards || all > maxHeldBodies {
		return nil, errNoRoom
	}
	c.hold.from = c.streamed()
	return spool.Fill(g.Config.Home, c.hold, maxSpooled)
}

func (c *call) dropSpool() {
	if body := c.spooled.Swap(nil); body != nil {
		_ = body.Close()
	}
	if h := c.hold; h != nil {
		c.session.spools.Add(-1)
		h.limits.heldBodies.Add(-1)
		h.limits.heldBytes.Add(-h.bytes)
	}
}

// HeldBody reads the body that this node holds for a card.
func (g *Gateway) HeldBody(id string) (io.Reader, error) {
	c := g.callOf(id)
	if c == nil {
		return nil, wire.Errorf(wire.Elsewhere, "the rest of this body is on another node: try again")
	}
	spooled := c.spooled.Load()
	if spooled == nil {
		return nil, wire.Errorf(wire.NotFound, "that card has just closed")
	}
	return spooled.Open(), nil
}
