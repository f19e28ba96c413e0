// Package identity settles who is calling: people, their passphrases, passkeys and
// sign-ins, and enrolled machines. It may touch their rows and
// the issuer of single sign-on, and no credential.
package identity

import (
	"sync"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/state"
)

// A Directory is one node's view of the people and devices. Its methods that take a
// Caller are routes, which package wire documents and whose Access has been checked.
type Directory struct {
	*state.Node
	guesses *approver.Throttle

	membersDue      chan struct{}
	checkingMembers sync.Mutex
}

// New returns the Directory of n, and starts its checks with the issuer of single sign-on.
func New(n *state.Node) *Directory {
	dir := &Directory{Node: n, guesses: approver.NewThrottle(), membersDue: make(chan struct{}, 1)}
	n.Background.Go(dir.watchMembers)
	return dir
}
