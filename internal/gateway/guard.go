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
	if !g.limits.guardRecords.Allow() {
		return wire.None{}, wire.Errorf(wire.TooMany, "guards may add 20 records a second")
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
