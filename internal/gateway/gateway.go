// Package gateway is the one door between agents and credentials: an action is planned,
// climbs the ladder, waits for its card, is recorded, and only then reaches its channel.
// Start at Gateway.Call. It names no channel, and leases secrets to them.
package gateway

import (
	"sync"
	"sync/atomic"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/state"
)

// A Gateway takes one node's calls. What it keeps for itself (calls under way,
// processes that are present) can stop an action, and never allow one.
type Gateway struct {
	*state.Node
	channels map[action.Channel]channel.Channel
	planners atomic.Pointer[planners]
	masks    masks
	signer   atomic.Pointer[botauth.Signer]

	mu       sync.Mutex
	calls    map[string]*call
	sessions map[string]*Session

	limits      limits
	renewals    renewals
	counts      counts
	Withdrawals Withdrawals
}

// New returns the Gateway of n, with every registered channel. No transaction may run
// on n before this. Propose is lent to the channels, as channel.Host says.
func New(n *state.Node, propose func(route string, input []byte) (channel.Proposal, error)) *Gateway {
	g := &Gateway{
		Node: n, channels: map[action.Channel]channel.Channel{},
		calls: map[string]*call{}, sessions: map[string]*Session{}, limits: newLimits(),
	}
	host := channel.Host{Home: n.Config.Home, Console: n.Config.URL, Log: n.Config.Log, Keeper: keeper{g}, Sign: g.sign, Propose: propose}
	for _, d := range channel.Registered() {
		g.channels[d.Name] = d.New(host)
	}
	n.Hooks = state.Hooks{Begin: g.recordWithdrawals, Reconcile: g.Reconcile, ConfigChanged: g.recheckCards, Enforce: g.Enforce}
	return g
}

// Channel gives this node's channel of a name, or nil.
func (g *Gateway) Channel(name action.Channel) channel.Channel { return g.channels[name] }
