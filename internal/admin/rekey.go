package admin

import (
	"context"
	"fmt"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// dueRekeys has one row, named dueRow, from the end of a slot until the vault has
// a key that the slot never held. It outlasts a crash, and a wait for other slots.
var dueRekeys = store.NewTable[dueRekey]("rekey", store.Config)

const dueRow = "due"

type dueRekey struct {
	By  string `json:"by,omitempty"`
	Why string `json:"why"`
}

// oweRekey marks the vault's key as one to replace. Call rekeyIfDue once t has committed.
func oweRekey(t *state.Txn, why string) {
	if !rekeyIsDue(t.Snapshot) {
		dueRekeys.Put(t.Tx, dueRow, dueRekey{By: t.By.Name, Why: why})
	}
}

func rekeyIsDue(snap state.Snapshot) bool { return dueRekeys.Has(snap.State, dueRow) }

// changeSlots is Change for a function that may end a slot.
func (adm *Admin) changeSlots(c state.Caller, fn func(*state.Txn) error) (wire.KeyChange, error) {
	return adm.thenRekey(adm.Change(c, fn))
}

// thenRekey takes the result of a change that may have ended a slot.
func (adm *Admin) thenRekey(err error) (wire.KeyChange, error) {
	if err != nil {
		return wire.KeyChange{}, err
	}
	return adm.rekeyIfDue(), nil
}

// Rekey ends the named slots, and moves the vault to a new key.
func (adm *Admin) Rekey(_ context.Context, c state.Caller, in wire.Rekeying) (wire.KeyChange, error) {
	return adm.changeSlots(c, func(t *state.Txn) error {
		t.Note("vault.rekey_requested", "", "")
		oweRekey(t, "an admin asked for it")
		for _, name := range in.EndSlots {
			if err := removeSlot(t, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// unconvertedSlots names the slots that cannot take a new key until they are next used.
func unconvertedSlots(snap state.Snapshot) (names []string) {
	for name, slot := range store.Slots.All(snap.State) {
		if !slot.CanRewrap() {
			names = append(names, name)
		}
	}
	return names
}

const keyUnchanged = "The vault's key has not changed yet, so a slot that has ended can still read new records, given an old backup."

// rekeyAdvice says what keeps a rekey that is due from being done.
func rekeyAdvice(snap state.Snapshot) string {
	slots := unconvertedSlots(snap)
	if len(slots) == 0 {
		return keyUnchanged + " Run `yett vault rekey`."
	}
	return fmt.Sprintf("%s The change waits for slots that an older Yett made: %s. Use each once with `yett unlock`, or give it up with `yett vault rekey --end-slot NAME`.",
		keyUnchanged, action.JoinList(slots, "and"))
}

// rekeyIfDue replaces the vault's key if that is owed, and says how it went.
func (adm *Admin) rekeyIfDue() wire.KeyChange {
	adm.rekeying.Lock()
	defer adm.rekeying.Unlock()
	snap := adm.View()
	if !rekeyIsDue(snap) {
		return wire.KeyChange{}
	}
	if slots := unconvertedSlots(snap); len(slots) > 0 {
		// A slot that has ended still holds the key in use, so no copy of it may stay behind.
		if err := adm.Store.Scrub(); err != nil {
			adm.Config.Log.Warn("ended slots could not be wiped from the database's files", "error", err)
		}
		return wire.KeyChange{WaitsFor: slots, Message: rekeyAdvice(snap)}
	}
	locked, err := adm.lockOtherNodes()
	if err == nil {
		err = adm.replaceKey()
	}
	switch {
	case err != nil:
		adm.Config.Log.Error("the vault's key could not be changed", "error", err)
		return wire.KeyChange{Message: fmt.Sprintf("%s The last try failed: %v.", rekeyAdvice(snap), err)}
	case locked > 0:
		return wire.KeyChange{Rekeyed: true, LockedNodes: locked, Message: "The vault has a new key. The other nodes have locked: run `yett unlock`."}
	default:
		return wire.KeyChange{Rekeyed: true, Message: "The vault has a new key."}
	}
}

var errOtherNodeRekeys = wire.Errorf(wire.Conflict, "another node is changing the key")

// lockOtherNodes has every other open node lock, and gives them time to record
// how their actions ended, which they cannot do once the key has changed.
func (adm *Admin) lockOtherNodes() (count int, err error) {
	err = adm.Change(state.Caller{}, func(t *state.Txn) error {
		if t.MustLock() {
			return errOtherNodeRekeys
		}
		for id, other := range state.UnlockPeriods.All(t.State) {
			if id != t.Period.ID {
				other.MustLock = true
				state.UnlockPeriods.Put(t.Tx, id, other)
				t.Note("vault.node_told_to_lock", other.Run, "the vault's key is about to change")
				count++
			}
		}
		return nil
	})
	ctx, cancel := context.WithTimeout(adm.Life, adm.Config.LockGrace+3*time.Second)
	defer cancel()
	for err == nil {
		changed := adm.Store.Changed()
		if state.UnlockPeriods.Len(adm.Store.View()) <= 1 || !state.WaitForChange(ctx, changed) {
			break
		}
	}
	return count, err
}

// replaceKey leaves this node open, with its grants and cards as they were.
func (adm *Admin) replaceKey() error {
	adm.transition.Lock()
	defer adm.transition.Unlock()
	var t *state.Txn
	err := adm.Store.Rekey(func(tx *store.Tx) error {
		if t = adm.Begin(tx); !t.Unlocked() {
			return state.ErrLocked
		} else if t.MustLock() {
			return errOtherNodeRekeys
		}
		due, _ := dueRekeys.Get(t.State, dueRow)
		dueRekeys.Delete(tx, dueRow)
		tx.Record(audit.Entry{Event: "vault.rekeyed", Approver: due.By, Detail: due.Why, Executor: adm.Executor()})
		for id, other := range state.UnlockPeriods.All(t.State) {
			if id != t.Period.ID {
				t.Note("vault.node_lost", other.Run, "a gateway had not locked when the key changed")
				state.UnlockPeriods.Delete(tx, id)
			}
		}
		adm.gateway.Reconcile(t)
		return nil
	})
	if err != nil {
		t.Failed()
		return adm.StoreError(err)
	}
	t.Committed()
	adm.Config.Log.Info("the vault has a new key")
	adm.Background.Go(adm.verifyOldRecords)
	return nil
}
