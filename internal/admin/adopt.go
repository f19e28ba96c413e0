package admin

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// AdoptLog lets a damaged log go on, with the damage and its adoption on the record.
func (adm *Admin) AdoptLog(ctx context.Context, c state.Caller, in wire.LogAdoption) (out wire.Adopted, err error) {
	key, opened, err := adm.unwrap(ctx, c, in.Slot)
	if err != nil {
		return out, err
	}
	defer key.Wipe()
	adm.transition.Lock()
	defer adm.transition.Unlock()
	if adm.Period.Load() != nil {
		return out, wire.Errorf(wire.Conflict, "the vault is open, and has found no damage: if `yett audit verify` has, lock it first")
	}
	err = adm.Store.Adopt(key, func(tx *store.Tx, damage store.Damage) (string, error) {
		t := adm.Begin(tx)
		if len(t.Catalog().Admins) == 0 {
			return "", wire.Errorf(wire.Damaged, "the rows of all the admins are damaged, so nobody can adopt this: restore a backup")
		}
		t.By = t.PersonNamed(in.Approver)
		if !t.By.Admin || !t.By.Verifier.Matches(approver.CleanPassphrase(in.Passphrase)) {
			return "", wire.Errorf(wire.WrongProof, "that is not an admin's passphrase")
		}
		if out.Problem = damage.Problem; !damage.Rows {
			return t.By.Name, nil
		}
		if !in.Configuration {
			return "", wire.Errorf(wire.Damaged, "the damage (%s) may have brought back an old rule or approver. Restore a backup, or add --configuration to keep what can be read, with every credential made per-call", damage.Problem)
		}
		out.Advice = "Every credential is now per-call, and devices, invites and exceptions are gone. Check `yett approver list` and `yett vault slot list`, apply your service files again, then edit the credentials."
		distrustRows(t)
		keepSlot(t, opened)
		return t.By.Name, nil
	})
	adm.DropCatalog()
	if _, refusal := errors.AsType[*wire.Error](err); err != nil && !refusal {
		err = wire.Errorf(wire.Conflict, "%v", err)
	}
	return out, err
}

// keepSlot stores the slot that has just opened the vault, if its row was dropped
// as damaged. It may be the only one.
func keepSlot(t *state.Txn, opened vault.Slot) {
	if slices.ContainsFunc(t.Slots(), func(s vault.Slot) bool { return bytes.Equal(s.Wrapped, opened.Wrapped) }) {
		return
	}
	opened.Name, opened.Holder, opened.SignIn = state.NewID("adopted"), t.By.Name, false
	store.Slots.Put(t.Tx, opened.Name, opened)
	t.Note("vault.slot_added", opened.Name, string(opened.Kind)+", in place of a damaged one")
}

// distrustRows takes away all that a replayed or missing row could have given.
func distrustRows(t *state.Txn) {
	for name, held := range state.Credentials.All(t.State) {
		held.PerCall, held.Binding = true, state.NewID("bnd")
		held.Version++
		state.Credentials.Put(t.Tx, name, held)
	}
	for name, p := range state.People.All(t.State) {
		if !p.Joined() {
			state.People.Delete(t.Tx, name)
		}
	}
	for id, r := range state.Requests.All(t.State) {
		if _, ended := t.Tx.Outcome(id); ended {
			state.Requests.Delete(t.Tx, id)
		} else {
			r.State.Phase = approval.Running // Its row may be older than its start.
			t.Interrupt(r, action.BySystem, "the store was damaged")
		}
	}
	gateway.EndLiveSessions(t, "the store was damaged")
	empty(t, state.Devices)
	empty(t, state.RunnerTokens)
	empty(t, state.Exceptions)
	empty(t, state.Incidents)
	empty(t, state.Shifts)
	empty(t, state.UnlockPeriods)
	empty(t, state.SignIns)
	empty(t, state.Enrolments)
	t.Note("config.distrusted", "", "every credential is now per-call")
}

func empty[T any](t *state.Txn, table store.Table[T]) {
	for name := range table.All(t.State) {
		table.Delete(t.Tx, name)
	}
}
