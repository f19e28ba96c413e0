package admin

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

var slotName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)

func slotView(s vault.Slot) wire.Slot {
	return wire.Slot{
		Name: s.Name, Kind: s.Kind, Holder: s.Holder, Biometric: s.Biometric, Recipient: s.Recipient, Created: s.Created,
		Unconverted: s.VaultKey == nil,
	}
}

// Slots lists all that can open the vault.
func (adm *Admin) Slots(context.Context, state.Caller, wire.None) ([]wire.Slot, error) {
	views := []wire.Slot{}
	for _, slot := range adm.View().Slots() {
		views = append(views, slotView(slot))
	}
	return views, nil
}

// AddSlot wraps the vault's key once more.
func (adm *Admin) AddSlot(ctx context.Context, c state.Caller, in wire.NewSlot) (added wire.AddedSlot, err error) {
	snap := adm.View()
	holder, err := slotHolder(snap, snap.PersonNamed(c.Approver), in)
	if err != nil {
		return added, err
	}
	slot, recovery, err := adm.wrap(in)
	if err != nil {
		return added, err
	}
	slot.Name, slot.Holder, slot.Biometric = in.Name, holder.Name, in.Biometric
	slot.SignIn = in.Kind == vault.Passphrase && holder.Verifier.Matches(in.Passphrase)
	add := func(t *state.Txn) error {
		if err := ctx.Err(); err != nil {
			return err // The person gave up while scrypt ran.
		}
		if _, err := slotHolder(t.Snapshot, t.By, in); err != nil {
			return err
		}
		if in.Kind == vault.Passkey {
			if err := checkPasskeySlot(t, in.Assertion, slot); err != nil {
				return err
			}
		}
		slot, err := addSlot(t, slot)
		added = wire.AddedSlot{Slot: slotView(slot), RecoveryKey: recovery}
		return err
	}
	// A recovery key drops its holder's passkeys, so a passphrase must not make
	// one for those who have any. An admin could get round them anyway.
	if in.Kind == vault.Recovery && !c.Admin {
		err = adm.people.WithFreshProof(ctx, c, in.Proof, add)
	} else {
		err = adm.Change(c, add)
	}
	return added, err
}

// slotHolder gives the person who would hold a new slot, if by may add it.
func slotHolder(snap state.Snapshot, by state.Person, in wire.NewSlot) (state.Person, error) {
	switch own := in.Holder == "" || state.TypedName(in.Holder) == by.Name; {
	case !by.MayAddSlots():
		return by, wire.Errorf(wire.Forbidden, "a slot opens every secret, so an admin must allow it: `yett approver edit %s --keyholder`", by.Name)
	case own:
		return by, nil
	case !by.Admin:
		return by, wire.Errorf(wire.Forbidden, "only an admin can add a slot for someone else")
	case in.Kind == vault.Recovery || in.Kind == vault.Passkey:
		return by, wire.Errorf(wire.Invalid, "a %s slot stands for its holder, so they add it themselves, once `yett approver edit NAME --keyholder` allows it", in.Kind)
	default:
		return snap.FindPerson(in.Holder)
	}
}

func checkPasskeySlot(t *state.Txn, a *wire.Assertion, slot vault.Slot) error {
	if _, err := identity.VerifyAssertion(t, a, wire.ForSlot, ""); err != nil {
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
func addSlot(t *state.Txn, slot vault.Slot) (vault.Slot, error) {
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
	slot.Created = t.Now
	t.Note("vault.slot_added", slot.Name, string(slot.Kind)+", held by "+slot.Holder)
	t.Tx.PutSlot(slot)
	return slot, nil
}

// convertSlot gives a key pair to the slot that proof has just opened, if it has
// none. A failure leaves the slot as it was, to be tried at its next use.
func (adm *Admin) convertSlot(opened vault.Slot, proof vault.Proof) {
	unconverted := func(snap state.Snapshot) (vault.Slot, bool) {
		slot, ok := store.Slots.Get(snap.State, opened.Name)
		return slot, ok && !slot.CanRewrap() && bytes.Equal(slot.Wrapped, opened.Wrapped)
	}
	slot, ok := unconverted(adm.View())
	if !ok {
		return
	}
	slot, err := slot.Convert(vault.NewKey(), proof, adm.Config.WorkFactor)
	if err == nil {
		err = adm.Change(state.Caller{}, func(t *state.Txn) error {
			if _, ok := unconverted(t.Snapshot); !ok {
				return nil
			}
			t.Note("vault.slot_converted", slot.Name, string(slot.Kind))
			t.Tx.PutSlot(slot)
			return nil
		})
	}
	if err != nil {
		adm.Config.Log.Warn("a slot could not be converted", "slot", opened.Name, "error", err)
	}
}

// wrap makes a slot round a key of no use. Tx.PutSlot then gives it the vault's.
func (adm *Admin) wrap(in wire.NewSlot) (slot vault.Slot, recovery string, err error) {
	key := vault.NewKey()
	switch {
	case in.Biometric && in.Kind != vault.Age:
		return slot, "", wire.Errorf(wire.Invalid, "only an age slot can be declared biometric: nothing else can show that a finger opened it")
	case in.PluginIdentity != "" && !in.Biometric:
		return slot, "", wire.Errorf(wire.Invalid, "a plugin's identity is kept, readable, only with a biometric slot: any other could be used by whoever reads it. Keep the file, and name it when you unlock")
	}
	switch in.Kind {
	case vault.Passphrase:
		passphrase := approver.CleanPassphrase(in.Passphrase)
		if err = approver.CheckNewPassphrase(passphrase); err == nil {
			slot, err = vault.WrapPassphrase(key, passphrase, adm.Config.WorkFactor)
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
	return slot, recovery, state.Invalid(err)
}

// RemoveSlot removes any slot but the last. Only an admin removes another's.
func (adm *Admin) RemoveSlot(_ context.Context, c state.Caller, in wire.Named) (wire.KeyChange, error) {
	return adm.changeSlots(c, func(t *state.Txn) error { return removeSlot(t, in.Name) })
}

func removeSlot(t *state.Txn, name string) error {
	slot, ok := store.Slots.Get(t.State, name)
	if !ok {
		return wire.Errorf(wire.NotFound, "there is no slot named %s: `yett vault slot list` shows them", action.Visible(name))
	}
	if !t.By.Admin && slot.Holder != t.By.Name {
		return wire.Errorf(wire.Forbidden, "only an admin can remove another person's slot")
	}
	return removeSlots(t, func(s vault.Slot) bool { return s.Name == name })
}

func removeSlots(t *state.Txn, match func(vault.Slot) bool) error {
	for name, slot := range store.Slots.All(t.State) {
		if !match(slot) {
			continue
		}
		if store.Slots.Len(t.State) == 1 {
			return wire.Errorf(wire.Conflict, "%s is the last slot, and without it nothing could open the vault: add another first", name)
		}
		dropSlot(t, name)
	}
	return nil
}

func dropSlot(t *state.Txn, name string) {
	slot, _ := store.Slots.Get(t.State, name)
	store.Slots.Delete(t.Tx, name)
	t.Note("vault.slot_removed", name, string(slot.Kind))
	oweRekey(t, "the slot "+name+" was removed or replaced")
}
