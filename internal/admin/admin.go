// Package admin changes the configuration, locks and unlocks the vault, and archives and
// restores the log. It passes the vault's key from a slot to the store, and seals the secrets that people give it.
package admin

import (
	"context"
	"sync"
	"sync/atomic"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/state"
)

// An Admin looks after one node. Its methods that take a Caller are routes, which
// package wire documents and whose Access has been checked.
type Admin struct {
	*state.Node
	gateway *gateway.Gateway
	people  *identity.Directory
	roster  *oncall.Roster

	// StreamProblems says what keeps the log from its streams. The server sets it.
	StreamProblems func() []string

	// archiving is held while an archive is written.
	archiving sync.Mutex
	// transition is held while the vault opens or closes.
	transition sync.Mutex
	// rekeying is held while the vault's key changes, and is taken before transition.
	rekeying sync.Mutex
	// lockOwed is set while a lock of every node has yet to reach the store.
	lockOwed atomic.Bool
}

// New returns the Admin of g's node, and starts the loop that keeps its rows up to date.
func New(g *gateway.Gateway, people *identity.Directory, roster *oncall.Roster) *Admin {
	adm := &Admin{Node: g.Node, gateway: g, people: people, roster: roster}
	adm.Background.Go(adm.reconcileLoop)
	return adm
}

// Close cancels this node's cards, gives running actions until ctx ends, and
// locks. Other nodes carry on.
func (adm *Admin) Close(ctx context.Context) error {
	adm.Stopping.Store(true)
	defer adm.Stop()
	return adm.closeVault(ctx, gateway.Closing{Reason: action.ByShutdown, Detail: "the gateway was stopped"})
}
