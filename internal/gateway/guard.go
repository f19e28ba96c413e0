package gateway

import (
	"context"

	"example.com/yett/internal/audit"
	"example.com/yett/internal/wire"
)

const maxGuardRecord = 8 << 10

// RecordGuard adds a guard's account of an action, with who gave it.
func (g *Gateway) RecordGuard(_ context.Context, c Caller, in wire.GuardRecord) (wire.None, error) {
	if len(in.Data) > maxGuardRecord {
		return wire.None{}, wire.Errorf(wire.Invalid, "a guard's record is limited to 8 KiB")
	}
	// Any local process can claim to be a guard, so these count against the disk.
	const overhead = 300
	if !g.limits.guardBytes.AllowN(g.now(), overhead+len(in.Data)+min(len(in.Action), 1000)) {
		return wire.None{}, wire.Errorf(wire.TooMany, "guards may add 4 KiB of records a second")
	}
	return wire.None{}, g.update(func(t *txn) error {
		if !t.open() {
			return errLocked
		}
		d, _ := devices.Get(t.State, c.deviceKey)
		t.tx.Record(audit.Entry{
			Event: "guard.action", Service: clip(in.Service, 100), Action: clip(in.Action, 1000), Data: in.Data,
			Requester: d.Requester, Detail: "as declared by a guard at " + c.Source,
		})
		return nil
	})
}
