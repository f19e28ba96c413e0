package gateway

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/approver"
	"example.com/yett/internal/store"
	"example.com/yett/internal/vault"
	"example.com/yett/internal/wire"
)

var slotName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

// slots can be read while the vault is locked.
func (w world) slots() (slots []vault.Slot) {
	for _, slot := range store.Hints[vault.Slot](store.Slots, w.State) {
		slots = append(slots, slot)
	}
	return slots
}

func (w world) onlyBiometricSlots() bool {
	slots := w.slots()
	return len(slots) > 0 && !slices.ContainsFunc(slots, func(s vault.Slot) bool { return !s.Biometric })
}

func (w world) noWayToUnlock() bool { return w.g.finger.status().LockedOut && w.onlyBiometricSlots() }

func slotView(s vault.Slot) wire.Slot {
	return wire.Slot{Name: s.Name, Kind: s.Kind, Holder: s.Holder, Biometric: s.Biometric, Recipient: s.Recipient, Created: s.Created}
}

// Slots lists all that can open the vault.
func (g *Gateway) Slots(context.Context, Caller, wire.None) ([]wire.Slot, error) {
	views := []wire.Slot{}
	for _, slot := range g.view().slots() {
		views = append(views, slotView(slot))
	}
	return views, nil
}

// AddSlot wraps the vault's key once more.
func (g *Gateway) AddSlot(_ context.Context, c Caller, in wire.NewSlot) (wire.AddedSlot, error) {
	slot, recovery, err := g.wrap(in)
	if err != nil {
		return wire.AddedSlot{}, err
	}
	return changeTo(g, c, func(t *txn) (wire.AddedSlot, error) {
		if in.Kind == vault.Passkey {
			if _, err := t.assert(in.Assertion, wire.ForSlot, ""); err != nil {
				return wire.AddedSlot{}, err
			}
			for name, other := range store.Slots.All(t.State) {
				if slices.Equal(other.PasskeyID, slot.PasskeyID) {
					return wire.AddedSlot{}, wire.Errorf(wire.Conflict, "that passkey already opens the vault, as the slot %s", name)
				}
			}
		}
		slot.Name = cmp.Or(in.Name, string(in.Kind))
		for n := 2; in.Name == "" && store.Slots.Has(t.State, slot.Name); n++ {
			slot.Name = fmt.Sprintf("%s-%d", in.Kind, n)
		}
		if !slotName.MatchString(slot.Name) {
			return wire.AddedSlot{}, wire.Errorf(wire.Invalid, "a slot's name is made of lower-case letters, digits, dots and dashes")
		}
		if store.Slots.Has(t.State, slot.Name) {
			return wire.AddedSlot{}, wire.Errorf(wire.Conflict, "there is already a slot named %s", slot.Name)
		}
		slot.Holder, slot.Biometric, slot.Created = t.by.Name, in.Biometric, t.now
		store.Slots.Put(t.tx, slot.Name, slot)
		t.note("vault.slot_added", slot.Name, string(slot.Kind))
		return wire.AddedSlot{Slot: slotView(slot), RecoveryKey: recovery}, nil
	})
}

func (g *Gateway) wrap(in wire.NewSlot) (slot vault.Slot, recovery string, err error) {
	key := g.store.Key()
	switch {
	case key == nil:
		return slot, "", errLocked
	case in.Biometric && in.Kind != vault.Age:
		return slot, "", wire.Errorf(wire.Invalid, "only an age slot can be declared biometric: nothing else can show that a finger opened it")
	case in.PluginIdentity != "" && !in.Biometric:
		return slot, "", wire.Errorf(wire.Invalid, "a plugin's identity is kept, readable, only with a biometric slot: any other could be used by whoever reads it. Keep the file, and name it when you unlock")
	}
	switch in.Kind {
	case vault.Passphrase:
		passphrase := approver.CleanPassphrase(in.Passphrase)
		if _, err = approver.NewVerifier(passphrase); err == nil {
			slot, err = vault.WrapPassphrase(key, passphrase, g.cfg.WorkFactor)
		}
	case vault.Recovery:
		slot, recovery, err = vault.WrapRecovery(key)
	case vault.Age:
		slot, err = vault.WrapAge(key, in.Recipient, in.PluginIdentity)
	case vault.Passkey:
		if in.Assertion == nil || len(in.PRF) == 0 {
			return slot, "", wire.Errorf(wire.Invalid, "this passkey gave no PRF output, so it cannot open the vault; it can still sign in and approve")
		}
		var id []byte
		if id, err = approver.PasskeyID(in.Assertion.Response); err == nil {
			slot, err = vault.WrapPasskey(key, id, in.Salt, in.PRF)
		}
	default:
		return slot, "", wire.Errorf(wire.Invalid, "a slot is a passphrase, a passkey, an age recipient or a recovery key")
	}
	return slot, recovery, invalid(err)
}

// RemoveSlot removes any slot but the last.
func (g *Gateway) RemoveSlot(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		if !store.Slots.Has(t.State, in.Name) {
			return wire.Errorf(wire.NotFound, "there is no slot named %s: `yett vault slot list` shows them", action.Visible(in.Name))
		}
		return t.removeSlots(func(s vault.Slot) bool { return s.Name == in.Name })
	})
}

func (t *txn) removeSlots(match func(vault.Slot) bool) error {
	for name, slot := range store.Slots.All(t.State) {
		if !match(slot) {
			continue
		}
		if store.Slots.Len(t.State) == 1 {
			return wire.Errorf(wire.Conflict, "%s is the last slot, and without it nothing could open the vault: add another first", name)
		}
		store.Slots.Delete(t.tx, name)
		t.note("vault.slot_removed", name, string(slot.Kind))
	}
	return nil
}
