package gateway

import (
	"context"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// sandboxOf says how the gateway knows that a session is sandboxed, if it is. Any
// program can make namespaces, so they count only beneath Yett's own binary.
func sandboxOf(c state.Caller, hello wire.Hello) action.Basis {
	if hello.Door != wire.Run || !hello.Sandboxed {
		return ""
	}
	child, err := process.Find(hello.Child)
	if c.Local && err == nil && child.DescendsFrom(c.Process) && child.ConfinedBy(c.Process) && c.Process.IsYett() {
		return action.Verified
	}
	return action.Declared
}

// RecordHosts adds a sandbox's account of where its unbound traffic went.
func (g *Gateway) RecordHosts(_ context.Context, c state.Caller, in wire.HostUses) (wire.None, error) {
	if !g.View().Unlocked() {
		return wire.None{}, state.ErrLocked
	}
	if in.Hello.Door != wire.Run || len(in.Uses) > wire.MaxHostUses {
		return wire.None{}, wire.Errorf(wire.Invalid, "this takes up to %d hosts of a `yett run`", wire.MaxHostUses)
	}
	if !g.limits.hosts.AllowN(g.Now(), len(in.Uses)+1) {
		return wire.None{}, wire.Errorf(wire.TooMany, "sandboxes may record 10 hosts a second")
	}
	s, err := g.Attach(c, in.Hello)
	if err != nil {
		return wire.None{}, err
	}
	defer s.Detach()
	return wire.None{}, g.Update(func(t *state.Txn) error {
		if !t.Unlocked() {
			return state.ErrLocked
		}
		row := ensureSession(t, s, t.Period.ID)
		for _, use := range in.Uses {
			entry := row.Entry("session.host_reached", "with no credential")
			if use.Refused {
				entry = row.Entry("session.host_refused", "by the sandbox")
			}
			entry.Name = action.Clip(use.Host, 300)
			t.Tx.Record(entry)
		}
		return nil
	})
}
