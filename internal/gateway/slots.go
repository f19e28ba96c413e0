package gateway

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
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
func (g *Gateway) AddSlot(ctx context.Context, c Caller, in wire.NewSlot) (added wire.AddedSlot, err error) {
	w := g.view()
	holder, err := w.slotHolder(w.named(c.Approver), in)
	if err != nil {
		return added, err
	}
	slot, recovery, err := g.wrap(in)
	if err != nil {
		return added, err
	}
	slot.Name, slot.Holder, slot.Biometric = in.Name, holder.Name, in.Biometric
	slot.SignIn = in.Kind == vault.Passphrase && holder.Verifier.Matches(in.Passphrase)
	add := func(t *txn) error {
		if err := ctx.Err(); err != nil {
			return err // The person gave up while scrypt ran.
		}
		if _, err := t.slotHolder(t.by, in); err != nil {
			return err
		}
		if in.Kind == vault.Passkey {
			if err := t.checkPasskeySlot(in.Assertion, slot); err != nil {
				return err
			}
		}
		slot, err := t.addSlot(slot)
		added = wire.AddedSlot{Slot: slotView(slot), RecoveryKey: recovery}
		return err
	}
	// A recovery key drops its holder's passkeys, so a passphrase must not make
	// one for those who have any. An admin could get round them anyway.
	if in.Kind == vault.Recovery && !c.admin {
		err = g.withFreshProof(ctx, c, in.Proof, add)
	} else {
		err = g.change(c, add)
	}
	return added, err
}

// slotHolder gives the person who would hold a new slot, if by may add it.
func (w world) slotHolder(by person, in wire.NewSlot) (person, error) {
	switch own := in.Holder == "" || typedName(in.Holder) == by.Name; {
	case !by.mayAddSlots():
		return by, wire.Errorf(wire.Forbidden, "a slot opens every secret, so an admin must allow it: `yett approver edit %s --keyholder`", by.Name)
	case own:
		return by, nil
	case !by.Admin:
		return by, wire.Errorf(wire.Forbidden, "only an admin can add a slot for someone else")
	case in.Kind == vault.Recovery || in.Kind == vault.Passkey:
		return by, wire.Errorf(wire.Invalid, "a %s slot stands for its holder, so they add it themselves, once `yett approver edit NAME --keyholder` allows it", in.Kind)
	default:
		return w.approver(in.Holder)
	}
}

func (t *txn) checkPasskeySlot(a *wire.Assertion, slot vault.Slot) error {
	if _, err := t.assert(a, wire.ForSlot, ""); err != nil {
		return err
	}
	for name, other := range store.Slots.All(t.State) {
		if slices.Equal(other.PasskeyID, slot.PasskeyID) {
			return wire.Errorf(wire.Conflict, "that passkey already opens the vault, as the slot %s", name)
		}
	}
	return nil
}

// addSlot stores a new slot, and names it after its kind if it has no name.
func (t *txn) addSlot(slot vault.Slot) (vault.Slot, error) {
	if slot.Name == "" {
		slot.Name = string(slot.Kind)
		for n := 2; store.Slots.Has(t.State, slot.Name); n++ {
			slot.Name = fmt.Sprintf("%s-%d", slot.Kind, n)
		}
	}
	if !slotName.MatchString(slot.Name) {
		return slot, wire.Errorf(wire.Invalid, "a slot's name is made of lower-case letters, digits, dots and dashes")
	}
	if store.Slots.Has(t.State, slot.Name) {
		return slot, wire.Errorf(wire.Conflict, "there is already a slot named %s", slot.Name)
	}
	slot.Created = t.now
	t.note("vault.slot_added", slot.Name, string(slot.Kind)+", held by "+slot.Holder)
	return slot, t.putSlot(slot)
}

// putSlot stores slot with the vault's key as it is now, which may have changed
// since the slot was made.
func (t *txn) putSlot(slot vault.Slot) error {
	slot, err := slot.Rewrap(t.tx.Key())
	if err == nil {
		store.Slots.Put(t.tx, slot.Name, slot)
	}
	return err
}

// convertSlot gives a key pair to the slot that proof has just opened, if it has
// none. A failure leaves the slot as it was, to be tried at its next use.
func (g *Gateway) convertSlot(opened vault.Slot, proof vault.Proof) {
	unconverted := func(w world) (vault.Slot, bool) {
		slot, ok := store.Slots.Get(w.State, opened.Name)
		return slot, ok && !slot.CanRewrap() && bytes.Equal(slot.Wrapped, opened.Wrapped)
	}
	slot, ok := unconverted(g.view())
	key := g.store.Key()
	if !ok || key == nil {
		return
	}
	slot, err := slot.Convert(key, proof, g.cfg.WorkFactor)
	if err == nil {
		err = g.change(Caller{}, func(t *txn) error {
			if _, ok := unconverted(t.world); !ok {
				return nil
			}
			t.note("vault.slot_converted", slot.Name, string(slot.Kind))
			return t.putSlot(slot)
		})
	}
	if err != nil {
		g.cfg.Log.Warn("a slot could not be converted", "slot", opened.Name, "error", err)
	}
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
		if err = approver.CheckNewPassphrase(passphrase); err == nil {
			slot, err = vault.WrapPassphrase(key, passphrase, g.cfg.WorkFactor)
		}
	case vault.Recovery:
		recovery = vault.NewRecoveryKey()
		slot, err = vault.WrapRecovery(key, recovery)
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

// RemoveSlot removes any slot but the last. Only an admin removes another's.
func (g *Gateway) RemoveSlot(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		slot, ok := store.Slots.Get(t.State, in.Name)
		if !ok {
			return wire.Errorf(wire.NotFound, "there is no slot named %s: `yett vault slot list` shows them", action.Visible(in.Name))
		}
		if !t.by.Admin && slot.Holder != t.by.Name {
			return wire.Errorf(wire.Forbidden, "only an admin can remove another person's slot")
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
		t.dropSlot(name)
	}
	return nil
}

func (t *txn) dropSlot(name string) {
	slot, _ := store.Slots.Get(t.State, name)
	store.Slots.Delete(t.tx, name)
	t.note("vault.slot_removed", name, string(slot.Kind))
}
