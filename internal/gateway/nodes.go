package gateway

import (
	"slices"

	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

var errStopping = wire.Errorf(wire.Unavailable, "the gateway is stopping")

// Node names this run of this node.
func (g *Gateway) Node() string { return g.store.Run() }

// NodeAlive reports whether the named node may still be running.
func (g *Gateway) NodeAlive(node string) bool { return g.store.Alive(node) }

// Serving reports why an unlock would not make this node ready, or nil if it would.
func (g *Gateway) Serving() error {
	if g.stopping.Load() {
		return errStopping
	}
	return g.explain(g.store.Healthy())
}

// OtherIsReady reports whether this node cannot act while another seems able
// to. It is a hint for routing, and grants nothing.
func (g *Gateway) OtherIsReady() bool {
	if g.Ready() == nil || len(g.store.Peers()) == 0 {
		return false
	}
	state := g.store.View()
	for id, epoch := range store.Hints[uint64](terms, state) {
		if other, _ := terms.Get(state, id); epoch == state.Epoch() && other.Run != g.store.Run() {
			return true
		}
	}
	return false
}

// LockedNodes counts the other nodes that are locked. Only an open node can tell,
// and in its first seconds it may wait to.
func (g *Gateway) LockedNodes() int {
	w, peers := g.view(), g.store.Peers()
	if !w.open() {
		return 0
	}
	for _, other := range terms.All(w.State) {
		peers = slices.DeleteFunc(peers, func(run string) bool { return run == other.Run && other.Epoch == w.Epoch() })
	}
	return len(slices.DeleteFunc(peers, func(run string) bool { return !g.store.Beating(run) }))
}
