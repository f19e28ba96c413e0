// Package inbox is the person's side of the gateway: it shows cards and sessions, and
// takes decisions on them. It touches no secret, and performs nothing.
package inbox

import (
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/state"
)

// An Inbox serves one node's approvers. Its methods that take a Caller are routes,
// which package wire documents and whose Access has been checked.
type Inbox struct {
	*state.Node
	gateway *gateway.Gateway
	people  *identity.Directory
}

// New returns the Inbox of g, which watches the fingerprint sensor until the node stops.
func New(g *gateway.Gateway, people *identity.Directory) *Inbox {
	box := &Inbox{Node: g.Node, gateway: g, people: people}
	box.Background.Go(box.watchSensor)
	return box
}
