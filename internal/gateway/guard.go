package gateway

import (
	"context"
	"encoding/json"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const maxGuardRecord = 8 << 10

// RecordGuard adds a guard's account of an action, with who gave it.
func (g *Gateway) RecordGuard(_ context.Context, c state.Caller, in wire.GuardRecord) (wire.None, error) {
	if len(in.Data) > maxGuardRecord {
		return wire.None{}, wire.Errorf(wire.Invalid, "a guard's record is limited to 8 KiB")
	}
	// Any local process can claim to be a guard, so these count against the disk.
	const overhead = 300
	budget, now := g.limits.guardBytes, g.Now()
	reserved := budget.TokensAt(now) < float64(budget.Burst()/2) && !admits(in.Data)
	if reserved || !budget.AllowN(now, overhead+len(in.Data)+min(len(in.Action), 1000)) {
		return wire.None{}, wire.Errorf(wire.TooMany, "guards may add 4 KiB of records a second")
	}
	return wire.None{}, g.Update(func(t *state.Txn) error {
		if !t.Unlocked() {
			return state.ErrLocked
		}
		d, _ := state.Devices.Get(t.State, c.DeviceKey)
		t.Tx.Record(audit.Entry{
			Event: "guard.action", Service: action.Clip(in.Service, 100), Action: action.Clip(in.Action, 1000), Data: in.Data,
			Requester: d.Requester, Detail: "as declared by a guard at " + c.Source,
		})
		return nil
	})
}

// admits reports whether a request waits for this record. Half the budget is kept
// for those, or one user's flood of refused requests would stop everyone's.
func admits(record []byte) bool {
	var r struct {
		Outcome  string
		Enforced bool
	}
	return json.Unmarshal(record, &r) == nil && r.Outcome == "allowed" && r.Enforced
}
