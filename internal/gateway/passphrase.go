package gateway

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// GeneratePassphrase proposes a passphrase. It stores nothing.
func (*Gateway) GeneratePassphrase(context.Context, Caller, wire.None) (string, error) {
	return approver.GeneratePassphrase(), nil
}

// sharesPassphrase reports whether s is known to open with p's own passphrase.
// Version 1 did not mark such slots, but the one made with the vault is one.
func (p person) sharesPassphrase(s vault.Slot) bool {
	return s.Kind == vault.Passphrase && s.Holder == p.Name && (s.SignIn || s.Name == "passphrase" && s.Created.Equal(p.Added))
}

// ChangePassphrase replaces the caller's passphrase, in their sign-in and in the
// slots that they open with it. It ends their other sign-ins.
func (g *Gateway) ChangePassphrase(ctx context.Context, c Caller, in wire.PassphraseChange) (wire.PassphraseSet, error) {
	w := g.view()
	me, old := w.named(c.Approver), approver.CleanPassphrase(in.Proof.Passphrase)
	if in.Proof.Assertion == nil {
		if err := g.checkPassphrase(ctx, c, me, old); err != nil {
			return wire.PassphraseSet{}, err
		}
		if approver.CleanPassphrase(in.Passphrase) == old {
			return wire.PassphraseSet{}, wire.Errorf(wire.Invalid, "that is the passphrase that you have now: choose another")
		}
	}
	verifier, err := approver.NewVerifier(in.Passphrase)
	if err != nil {
		return wire.PassphraseSet{}, invalid(err)
	}
	var shared []string
	for name, s := range store.Slots.All(w.State) {
		if me.sharesPassphrase(s) || s.Kind == vault.Passphrase && s.Holder == me.Name && opensWith(ctx, s, old) {
			shared = append(shared, name)
		}
	}
	var slot vault.Slot
	if len(shared) > 0 {
		if slot, _, err = g.wrap(wire.NewSlot{Kind: vault.Passphrase, Passphrase: in.Passphrase}); err != nil {
			return wire.PassphraseSet{}, err
		}
	}
	return changeTo(g, c, func(t *txn) (wire.PassphraseSet, error) {
		if in.Proof.Assertion != nil {
			if _, err := t.assert(in.Proof.Assertion, wire.ForEnrolment, ""); err != nil {
				return wire.PassphraseSet{}, err
			}
		}
		if err := ctx.Err(); err != nil {
			return wire.PassphraseSet{}, err // Some slot may not have been tried.
		}
		if !slices.EqualFunc(w.slots(), t.slots(), func(a, b vault.Slot) bool { return bytes.Equal(a.Wrapped, b.Wrapped) }) {
			return wire.PassphraseSet{}, wire.Errorf(wire.Conflict, "the vault's slots changed meanwhile: try again")
		}
		t.note("config.passphrase_changed", t.by.Name, "from "+c.Source)
		t.endSignIns(t.by, c.signIn)
		return t.setPassphrase(verifier, slot, shared)
	})
}

func opensWith(ctx context.Context, s vault.Slot, passphrase string) bool {
	key, err := s.Unwrap(ctx, vault.Proof{Passphrase: passphrase})
	if err == nil {
		key.Wipe()
	}
	return err == nil
}

// Recover gives a recovery key's holder a new passphrase, and drops their
// passkeys. It unlocks the vault if need be.
func (g *Gateway) Recover(ctx context.Context, c Caller, in wire.Recovery) (wire.PassphraseSet, error) {
	var none wire.PassphraseSet
	key, opened, err := g.unwrapRecovery(ctx, c, in.RecoveryKey)
	if err != nil {
		return none, err
	}
	defer key.Wipe()
	verifier, err := approver.NewVerifier(in.Passphrase)
	if err != nil {
		return none, invalid(err)
	}
	if err := g.openVault(key, opened); err != nil {
		return none, err
	}
	g.convertSlot(opened, vault.Proof{Passphrase: in.RecoveryKey})
	slot, _, err := g.wrap(wire.NewSlot{Kind: vault.Passphrase, Passphrase: in.Passphrase})
	if err != nil {
		return none, err
	}
	return changeTo(g, Caller{}, func(t *txn) (wire.PassphraseSet, error) {
		// Only the sealed row is believed about who holds the key.
		used, _ := store.Slots.Get(t.State, opened.Name)
		if t.by, err = t.approver(used.Holder); err != nil || used.Kind != vault.Recovery || !opensWith(ctx, used, in.RecoveryKey) {
			return none, errNoRecoveryKey
		}
		return t.recoverPerson(verifier, slot, "with the slot "+used.Name+", from "+c.Source, in.Brief)
	})
}

var errNoRecoveryKey = wire.Errorf(wire.WrongProof, "that is not one of this vault's recovery keys")

func (g *Gateway) unwrapRecovery(ctx context.Context, c Caller, typed string) (*vault.Key, vault.Slot, error) {
	slots := slices.DeleteFunc(g.view().slots(), func(s vault.Slot) bool { return s.Kind != vault.Recovery })
	key, opened, err := g.trySlots(ctx, c, slots, vault.Proof{Passphrase: typed})
	if wire.Is(err, wire.WrongProof) {
		err = errNoRecoveryKey
	}
	return key, opened, err
}

func (t *txn) recoverPerson(verifier approver.Verifier, slot vault.Slot, how string, brief bool) (wire.PassphraseSet, error) {
	t.note("config.approver_recovered", t.by.Name, how)
	var shared []string
	for name, s := range store.Slots.All(t.State) {
		if t.by.sharesPassphrase(s) {
			shared = append(shared, name)
		}
	}
	lost := t.by.Passkeys
	for _, k := range lost {
		t.note("config.passkey_removed", t.by.Name, k.Label)
	}
	if err := t.removeSlots(func(s vault.Slot) bool {
		return s.Kind == vault.Passkey && slices.ContainsFunc(lost, func(k approver.Passkey) bool { return bytes.Equal(k.ID, s.PasskeyID) })
	}); err != nil {
		return wire.PassphraseSet{}, err
	}
	t.by.Passkeys, t.by.Recovered = nil, t.now
	t.tell(append([]string{t.by.Name}, t.catalog().admins...), "config.approver_recovered", "A recovery key was used",
		t.by.Name+" has a new passphrase, set with their recovery key. If that was not them, remove "+t.by.Name+" now.", t.g.cfg.URL+"/#/people")
	t.endSignIns(t.by, "")
	set, err := t.setPassphrase(verifier, slot, shared)
	set.PasskeysRemoved, set.Token = len(lost), t.signIn(t.by, brief).Token
	return set, err
}

// setPassphrase gives the transaction's approver a new passphrase. Slot, unless
// it is the zero Slot, takes the place of the slots named in old.
func (t *txn) setPassphrase(verifier approver.Verifier, slot vault.Slot, old []string) (set wire.PassphraseSet, err error) {
	t.by.Verifier, set.Approver = verifier, t.by.Name
	people.Put(t.tx, t.by.Name, t.by)
	if slot.Kind != "" {
		for _, name := range old {
			t.dropSlot(name)
			slot.Name = cmp.Or(slot.Name, name)
		}
		slot.Holder, slot.SignIn = t.by.Name, true
		if slot, err = t.addSlot(slot); err != nil {
			return set, err
		}
		set.Slot = slot.Name
	}
	for name, s := range store.Slots.All(t.State) {
		if s.Kind == vault.Passphrase && s.Holder == t.by.Name && name != set.Slot {
			set.OtherSlots = append(set.OtherSlots, name)
		}
	}
	return set, nil
}
