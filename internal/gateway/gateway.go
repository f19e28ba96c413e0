// Package gateway is the one door between agents and credentials: an action is planned,
// climbs the ladder, waits for its card, is recorded, and only then reaches its channel.
// Start at Gateway.Call. It may lease a secret to a channel, and never reads one.
package gateway

import (
	"sync"
	"sync/atomic"

	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/state"
)

// A Gateway takes one node's calls. What it keeps for itself (calls under way,
// processes that are present) can stop an action, and never allow one.
type Gateway struct {
	*state.Node
	// Proposer reads a proposed change of configuration.
	Proposer func(route string, input []byte) (Proposal, error)
	HTTP     *httpcall.Client
	ssh      *sshcall.Client
	signer   atomic.Pointer[botauth.Signer]

	mu       sync.Mutex
	calls    map[string]*call
	sessions map[string]*Session

	limits      limits
	renewals    renewals
	counts      counts
	Withdrawals Withdrawals
}

// New returns the Gateway of n. No transaction may run on n before this.
func New(n *state.Node) *Gateway {
	g := &Gateway{Node: n, ssh: sshcall.New(), calls: map[string]*call{}, sessions: map[string]*Session{}, limits: newLimits()}
	g.HTTP = httpcall.New(httpcall.Config{Keeper: keeper{g}, Sign: g.sign})
	n.Hooks = state.Hooks{Begin: g.recordWithdrawals, Reconcile: g.Reconcile, ConfigChanged: g.recheckCards, Enforce: g.Enforce}
	return g
}
