package admin

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"example.com/yett/internal/identity"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// GeneratePassphrase proposes a passphrase. It stores nothing.
func (*Admin) GeneratePassphrase(context.Context, state.Caller, wire.None) (string, error) {
	return approver.GeneratePassphrase(), nil
}

// sharesPassphrase reports whether s is known to open with p's own passphrase.
// Version 1 did not mark such slots, but the one made with the vault is one.
func sharesPassphrase(p state.Person, s vault.Slot) bool {
	return s.Kind == vault.Passphrase && s.Holder == p.Name && (s.SignIn || s.Name == "passphrase" && s.Created.Equal(p.Added))
}

// ChangePassphrase replaces the caller's passphrase, in their sign-in and in the
// slots that they open with it. It ends their other sign-ins.
func (adm *Admin) ChangePassphrase(ctx context.Context, c state.Caller, in wire.PassphraseChange) (wire.PassphraseSet, error) {
	snap := adm.View()
	me, old := snap.PersonNamed(c.Approver), approver.CleanPassphrase(in.Proof.Passphrase)
	if in.Proof.Assertion == nil {
		if err := adm.people.CheckPassphrase(ctx, c, me, old); err != nil {
			return wire.PassphraseSet{}, err
		}
		if approver.CleanPassphrase(in.Passphrase) == old {
			return wire.PassphraseSet{}, wire.Errorf(wire.Invalid, "that is the passphrase that you have now: choose another")
		}
	}
	verifier, err := approver.NewVerifier(in.Passphrase)
	if err != nil {
		return wire.PassphraseSet{}, state.Invalid(err)
	}
	var shared []string
	for name, s := range store.Slots.All(snap.State) {
		if sharesPassphrase(me, s) || s.Kind == vault.Passphrase && s.Holder == me.Name && opensWith(ctx, s, old) {
			shared = append(shared, name)
		}
	}
	var slot vault.Slot
	if len(shared) > 0 {
		if slot, _, err = adm.wrap(wire.NewSlot{Kind: vault.Passphrase, Passphrase: in.Passphrase}); err != nil {
			return wire.PassphraseSet{}, err
		}
	}
	return adm.replacePassphrase(c, func(t *state.Txn) (wire.PassphraseSet, error) {
		if in.Proof.Assertion != nil {
			if _, err := identity.VerifyAssertion(t, in.Proof.Assertion, wire.ForEnrolment, ""); err != nil {
				return wire.PassphraseSet{}, err
			}
		}
		if err := ctx.Err(); err != nil {
			return wire.PassphraseSet{}, err // Some slot may not have been tried.
		}
		if !slices.EqualFunc(snap.Slots(), t.Slots(), func(a, b vault.Slot) bool { return bytes.Equal(a.Wrapped, b.Wrapped) }) {
			return wire.PassphraseSet{}, wire.Errorf(wire.Conflict, "the vault's slots changed meanwhile: try again")
		}
		t.Note("config.passphrase_changed", t.By.Name, "from "+c.Source)
		identity.EndSignIns(t, t.By, c.SignInKey)
		return setPassphrase(t, verifier, slot, shared)
	})
}

// replacePassphrase runs fn, and then replaces the key that the old passphrase could reach.
func (adm *Admin) replacePassphrase(c state.Caller, fn func(*state.Txn) (wire.PassphraseSet, error)) (wire.PassphraseSet, error) {
	set, err := state.ChangeTo(adm.Node, c, fn)
	set.KeyChange, err = adm.thenRekey(err)
	return set, err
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
func (adm *Admin) Recover(ctx context.Context, c state.Caller, in wire.Recovery) (wire.PassphraseSet, error) {
	var none wire.PassphraseSet
	key, opened, err := adm.unwrapRecovery(ctx, c, in.RecoveryKey)
	if err != nil {
		return none, err
	}
	defer key.Wipe()
	verifier, err := approver.NewVerifier(in.Passphrase)
	if err != nil {
		return none, state.Invalid(err)
	}
	if err := adm.openVault(key, opened); err != nil {
		return none, err
	}
	adm.convertSlot(opened, vault.Proof{Passphrase: in.RecoveryKey})
	slot, _, err := adm.wrap(wire.NewSlot{Kind: vault.Passphrase, Passphrase: in.Passphrase})
	if err != nil {
		return none, err
	}
	return adm.replacePassphrase(state.Caller{}, func(t *state.Txn) (wire.PassphraseSet, error) {
		// Only the sealed row is believed about who holds the key.
		used, _ := store.Slots.Get(t.State, opened.Name)
		if t.By, err = t.FindPerson(used.Holder); err != nil || used.Kind != vault.Recovery || !opensWith(ctx, used, in.RecoveryKey) {
			return none, errNoRecoveryKey
		}
		return adm.recoverPerson(t, verifier, slot, "with the slot "+used.Name+", from "+c.Source, in.Brief)
	})
}

var errNoRecoveryKey = wire.Errorf(wire.WrongProof, "that is not one of this vault's recovery keys")

func (adm *Admin) unwrapRecovery(ctx context.Context, c state.Caller, typed string) (*vault.Key, vault.Slot, error) {
	slots := slices.DeleteFunc(adm.View().Slots(), func(s vault.Slot) bool { return s.Kind != vault.Recovery })
	key, opened, err := adm.trySlots(ctx, c, slots, vault.Proof{Passphrase: typed})
	if wire.Is(err, wire.WrongProof) {
		err = errNoRecoveryKey
	}
	return key, opened, err
}

func (adm *Admin) recoverPerson(t *state.Txn, verifier approver.Verifier, slot vault.Slot, how string, brief bool) (wire.PassphraseSet, error) {
	t.Note("config.approver_recovered", t.By.Name, how)
	oweRekey(t, t.By.Name+" used their recovery key")
	var shared []string
	for name, s := range store.Slots.All(t.State) {
		if sharesPassphrase(t.By, s) {
			shared = append(shared, name)
		}
	}
	lost := t.By.Passkeys
	for _, k := range lost {
		t.Note("config.passkey_removed", t.By.Name, k.Label)
	}
	if err := removeSlots(t, func(s vault.Slot) bool {
		return s.Kind == vault.Passkey && slices.ContainsFunc(lost, func(k approver.Passkey) bool { return bytes.Equal(k.ID, s.PasskeyID) })
	}); err != nil {
		return wire.PassphraseSet{}, err
	}
	t.By.Passkeys, t.By.Recovered = nil, t.Now
	t.Tell(append([]string{t.By.Name}, t.Catalog().Admins...), "config.approver_recovered", "A recovery key was used",
		t.By.Name+" has a new passphrase, set with their recovery key. If that was not them, remove "+t.By.Name+" now.", t.Node.Config.URL+"/#/people")
	identity.EndSignIns(t, t.By, "")
	set, err := setPassphrase(t, verifier, slot, shared)
	set.PasskeysRemoved, set.Token = len(lost), adm.people.IssueSignIn(t, t.By, brief).Token
	return set, err
}

// setPassphrase gives the transaction's approver a new passphrase. Slot, unless
// it is the zero Slot, takes the place of the slots named in old.
func setPassphrase(t *state.Txn, verifier approver.Verifier, slot vault.Slot, old []string) (set wire.PassphraseSet, err error) {
	t.By.Verifier, set.Approver = verifier, t.By.Name
	state.People.Put(t.Tx, t.By.Name, t.By)
	if slot.Kind != "" {
		for _, name := range old {
			dropSlot(t, name)
			slot.Name = cmp.Or(slot.Name, name)
		}
		slot.Holder, slot.SignIn = t.By.Name, true
		if slot, err = addSlot(t, slot); err != nil {
			return set, err
		}
		set.Slot = slot.Name
	}
	for name, s := range store.Slots.All(t.State) {
		if s.Kind == vault.Passphrase && s.Holder == t.By.Name && name != set.Slot {
			set.OtherSlots = append(set.OtherSlots, name)
		}
	}
	return set, nil
}
