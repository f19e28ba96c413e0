package gateway

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// AdoptLog lets a damaged log go on, with the damage and its adoption on the record.
func (g *Gateway) AdoptLog(ctx context.Context, c Caller, in wire.LogAdoption) (out wire.Adopted, err error) {
	key, opened, err := g.unwrap(ctx, c, in.Slot)
	if err != nil {
		return out, err
	}
	defer key.Wipe()
	g.turning.Lock()
	defer g.turning.Unlock()
	if g.term.Load() != nil {
		return out, wire.Errorf(wire.Conflict, "the vault is open, and has found no damage: if `yett audit verify` has, lock it first")
	}
	err = g.store.Adopt(key, func(tx *store.Tx, damage store.Damage) (string, error) {
		t := g.begin(tx)
		if len(t.catalog().admins) == 0 {
			return "", wire.Errorf(wire.Damaged, "the rows of all the admins are damaged, so nobody can adopt this: restore a backup")
		}
		t.by = t.named(in.Approver)
		if !t.by.Admin || !t.by.Verifier.Matches(approver.CleanPassphrase(in.Passphrase)) {
			return "", wire.Errorf(wire.WrongProof, "that is not an admin's passphrase")
		}
		if out.Problem = damage.Problem; !damage.Rows {
			return t.by.Name, nil
		}
		if !in.Configuration {
			return "", wire.Errorf(wire.Damaged, "the damage (%s) may have brought back an old rule or approver. Restore a backup, or add --configuration to keep what can be read, with every credential made per-call", damage.Problem)
		}
		out.Advice = "Every credential is now per-call, and devices, invites and exceptions are gone. Check `yett approver list` and `yett vault slot list`, apply your service files again, then edit the credentials."
		t.distrustRows()
		t.keepSlot(opened)
		return t.by.Name, nil
	})
	g.catalog.Store(nil)
	if _, refusal := errors.AsType[*wire.Error](err); err != nil && !refusal {
		err = wire.Errorf(wire.Conflict, "%v", err)
	}
	return out, err
}

// keepSlot stores the slot that has just opened the vault, if its row was dropped
// as damaged. It may be the only one.
func (t *txn) keepSlot(opened vault.Slot) {
	if slices.ContainsFunc(t.slots(), func(s vault.Slot) bool { return bytes.Equal(s.Wrapped, opened.Wrapped) }) {
		return
	}
	opened.Name, opened.Holder, opened.SignIn = newID("adopted"), t.by.Name, false
	store.Slots.Put(t.tx, opened.Name, opened)
	t.note("vault.slot_added", opened.Name, string(opened.Kind)+", in place of a damaged one")
}

// distrustRows takes away all that a replayed or missing row could have given.
func (t *txn) distrustRows() {
	for name, held := range credentials.All(t.State) {
		held.PerCall, held.Binding = true, newID("bnd")
		held.Version++
		credentials.Put(t.tx, name, held)
	}
	for name, p := range people.All(t.State) {
		if !p.joined() {
			people.Delete(t.tx, name)
		}
	}
	for id, r := range requests.All(t.State) {
		if _, ended := t.tx.Outcome(id); ended {
			requests.Delete(t.tx, id)
		} else {
			r.State.Phase = approval.Running // Its row may be older than its start.
			t.interrupt(r, action.BySystem, "the store was damaged")
		}
	}
	t.endLiveSessions("the store was damaged")
	empty(t, devices)
	empty(t, runnerKeys)
	empty(t, exceptions)
	empty(t, incidents)
	empty(t, shifts)
	empty(t, terms)
	empty(t, signIns)
	empty(t, enrolments)
	t.note("config.distrusted", "", "every credential is now per-call")
}

func empty[T any](t *txn, table store.Table[T]) {
	for name := range table.All(t.State) {
		table.Delete(t.tx, name)
	}
}
