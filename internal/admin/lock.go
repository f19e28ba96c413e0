package admin

import (
	"context"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// lockIfShutOut locks a vault whose only gate is a sensor that is locked out.
func (adm *Admin) lockIfShutOut() {
	if snap := adm.View(); snap.Period != nil && snap.NoWayToUnlock() && adm.Sensor.Current() == "" {
		if err := adm.lock(gateway.Closing{Reason: action.ByLock, Only: snap.Period, NoWayBack: true, Detail: "the fingerprint sensor is locked out"}); err != nil {
			adm.Config.Log.Error("the lock could not be recorded", "error", err)
		}
	}
}

// Lock locks every node. It returns once this one has dropped its keys.
func (adm *Admin) Lock(_ context.Context, c state.Caller, _ wire.None) (wire.None, error) {
	return wire.None{}, adm.lock(gateway.Closing{Reason: action.ByLock, Everywhere: true, By: c.Approver, Detail: c.NoProofNote()})
}

// LockHere locks this node alone, for a reason such as sleep.
func (adm *Admin) LockHere(why string) error {
	return adm.lock(gateway.Closing{Reason: action.ByLock, Detail: why})
}

func (adm *Admin) lock(how gateway.Closing) error {
	ctx, cancel := context.WithTimeout(context.Background(), adm.Config.LockGrace)
	defer cancel()
	return adm.closeVault(ctx, how)
}

// lockIfDue locks this node if its time is up, another was locked or is changing
// the key, or the store turned out to be damaged.
func (adm *Admin) lockIfDue(damaged bool) {
	snap := adm.View()
	how := gateway.Closing{Reason: action.ByLock, Only: snap.Period}
	switch {
	case snap.Period == nil:
		return
	case damaged:
		how.Detail = "the log or the configuration is damaged"
	case snap.Period.Epoch != snap.Epoch():
		how.Detail = "locked on another node"
	case snap.MustLock():
		how.Detail = "another node is changing the vault's key"
	case !snap.Period.LocksAt.IsZero() && !snap.Now.Before(snap.Period.LocksAt):
		how.Detail = "its time was up"
	default:
		return
	}
	if err := adm.lock(how); err != nil {
		adm.Config.Log.Error("the lock could not be recorded", "error", err)
	}
}

// closeVault refuses new actions at once, gives running ones until ctx ends,
// cuts the rest, signs their records, and only then drops the keys. The keys go
// even if the store cannot record any of it.
func (adm *Admin) closeVault(ctx context.Context, how gateway.Closing) (err error) {
	if !adm.transition.TryLock() {
		// A stop may hold it for long, and no node may go on meanwhile. If this
		// fails it is tried again below.
		_ = adm.lockOthers(how)
		adm.transition.Lock()
	}
	defer adm.transition.Unlock()
	if how.Everywhere {
		defer func() { adm.lockOwed.Store(err != nil) }()
	}
	ending := adm.Period.Load()
	if how.Only != nil && (ending == nil || ending.ID != how.Only.ID) {
		return nil
	}
	adm.Period.Store(nil)
	if ending == nil {
		return adm.lockOthers(how)
	}
	// If this is lost, EndPeriod makes up for it.
	_ = adm.Update(func(t *state.Txn) error {
		if how.Everywhere {
			t.Tx.RaiseEpoch()
		}
		t.Tx.Record(audit.Entry{Event: "vault.locking", Reason: how.Reason, Approver: how.By, Detail: how.Detail, Executor: adm.Executor()})
		gateway.CancelCards(t, ending, how)
		return nil
	})
	adm.Notifier.Remember(adm.View())
	adm.gateway.Drain(ctx, ending, how.Reason)

	err = adm.gateway.FinishLock(ending, how)
	adm.Config.Log.Info("vault locked", "reason", how.Reason, "detail", how.Detail)
	if how.Reason == action.ByLock {
		adm.Notifier.Locked()
	}
	if err != nil {
		return wire.Errorf(wire.Unavailable, "this gateway is locked, but %v", adm.StoreError(err))
	}
	return nil
}

// passOnLock tries again with a lock that did not reach the other nodes. The
// caller holds transition.
func (adm *Admin) passOnLock() (err error) {
	if adm.lockOwed.Load() {
		err = adm.lockOthers(gateway.Closing{Everywhere: true})
		adm.lockOwed.Store(err != nil)
	}
	return err
}

// lockOthers lets a node that is itself locked lock the rest.
func (adm *Admin) lockOthers(how gateway.Closing) error {
	if !how.Everywhere {
		return nil
	}
	err := adm.Update(func(t *state.Txn) error {
		for _, epoch := range store.Hints[uint64](state.UnlockPeriods, t.State) {
			if epoch == t.Epoch() {
				t.Tx.RaiseEpoch()
				t.Tx.Record(audit.Entry{Event: "unlock.withdrawn", Executor: adm.Executor(), Detail: "a locked node was asked to lock the others"})
				break
			}
		}
		return nil
	})
	if wire.Is(err, wire.Damaged) {
		return nil // No node acts on a damaged store.
	}
	return err
}
