package state

import (
	"errors"
	"slices"

	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// ErrStopping refuses what a node that is shutting down cannot do.
var ErrStopping = wire.Errorf(wire.Unavailable, "the gateway is stopping")

// RunID names this run of this node.
func (n *Node) RunID() string { return n.Store.Run() }

// NodeAlive reports whether the named node may still be running.
func (n *Node) NodeAlive(node string) bool { return n.Store.Alive(node) }

// Serving reports why an unlock would not make this node ready, or nil if it would.
func (n *Node) Serving() error {
	if n.Stopping.Load() {
		return ErrStopping
	}
	return n.StoreError(n.Store.Healthy())
}

// OtherIsReady reports whether this node cannot act while another seems able
// to. It is a hint for routing, and grants nothing.
func (n *Node) OtherIsReady() bool {
	if n.Ready() == nil || len(n.Store.Peers()) == 0 {
		return false
	}
	state := n.Store.View()
	for id, epoch := range store.Hints[uint64](UnlockPeriods, state) {
		if other, _ := UnlockPeriods.Get(state, id); epoch == state.Epoch() && other.Run != n.Store.Run() {
			return true
		}
	}
	return false
}

// MustLock reports whether another node is changing the vault's key, or has done so.
func (snap Snapshot) MustLock() bool {
	if snap.Period == nil {
		return false
	}
	own, _ := UnlockPeriods.Get(snap.State, snap.Period.ID)
	return own.MustLock || errors.Is(snap.Node.Store.Healthy(), store.ErrRekeyed)
}

// LockedNodes counts the other nodes that are locked. Only an open node can tell,
// and in its first seconds it may wait to.
func (n *Node) LockedNodes() int {
	snap, peers := n.View(), n.Store.Peers()
	if !snap.Unlocked() {
		return 0
	}
	for _, other := range UnlockPeriods.All(snap.State) {
		peers = slices.DeleteFunc(peers, func(run string) bool { return run == other.Run && other.Epoch == snap.Epoch() })
	}
	return len(slices.DeleteFunc(peers, func(run string) bool { return !n.Store.Beating(run) }))
}
