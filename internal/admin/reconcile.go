package admin

import (
	"time"

	"example.com/yett/internal/gateway"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// reconcileLoop keeps the rows in step with time, processes and the other nodes.
func (adm *Admin) reconcileLoop() {
	ticker := time.NewTicker(gateway.Tick)
	defer ticker.Stop()
	for {
		select {
		case <-adm.Life.Done():
			return
		case <-ticker.C:
		case <-adm.Wake:
		}
		err := adm.Update(func(t *state.Txn) error { adm.reconcileOnce(t); return nil })
		adm.gateway.Enforce()
		adm.lockIfDue(wire.Is(err, wire.Damaged))
		adm.lockIfShutOut()
		if err == nil && adm.lockOwed.Load() && adm.transition.TryLock() {
			_ = adm.passOnLock() // It stays owed.
			adm.transition.Unlock()
		}
	}
}

func (adm *Admin) reconcileOnce(t *state.Txn) {
	t.RecordRefusalCount(time.Minute)
	if t.Unlocked() {
		adm.correctForClockSteps(t)
		adm.gateway.Reconcile(t)
	}
}
