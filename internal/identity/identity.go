// Package identity settles who is calling: people, their passphrases, passkeys and
// sign-ins, and enrolled machines. It may touch their rows, and no credential.
package identity

import (
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/state"
)

// A Directory is one node's view of the people and devices. Its methods that take a
// Caller are routes, which package wire documents and whose Access has been checked.
type Directory struct {
	*state.Node
	guesses *approver.Throttle
}

// New returns the Directory of n.
func New(n *state.Node) *Directory { return &Directory{Node: n, guesses: approver.NewThrottle()} }
