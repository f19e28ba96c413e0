package admin

import (
	"context"
	"errors"

	"example.com/yett/internal/identity"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// A Founder is the first admin. Account is their system user.
type Founder struct {
	Name, Email, Account, Passphrase string
	// RecoveryKey, if set, becomes a second slot.
	RecoveryKey string
}

// Init creates a vault. The founder's passphrase becomes two separate things:
// the first slot, and their proof as an approver. WorkFactor is as in Config.
func Init(ctx context.Context, at store.Location, f Founder, workFactor int) error {
	admin, err := approver.New(f.Name, f.Email, true)
	if err != nil {
		return err
	}
	if admin.Verifier, err = approver.NewVerifier(f.Passphrase); err != nil {
		return err
	}
	key := vault.NewKey()
	defer key.Wipe()
	slots, err := f.slots(key, workFactor)
	if err != nil {
		return err
	}
	return store.Create(ctx, at, key, func(tx *store.Tx) error {
		for _, slot := range slots {
			slot.Name, slot.Holder, slot.Created = string(slot.Kind), admin.Name, tx.Now().UTC()
			store.Slots.Put(tx, slot.Name, slot)
		}
		state.People.Put(tx, admin.Name, state.Person{Approver: admin, Added: tx.Now().UTC(), FirstRecord: 1, Account: f.Account})
		tx.Record(audit.Entry{Event: "vault.created", Approver: admin.Name})
		return nil
	})
}

func (f Founder) slots(key *vault.Key, workFactor int) ([]vault.Slot, error) {
	own, err := vault.WrapPassphrase(key, f.Passphrase, workFactor)
	own.SignIn = true
	if err != nil || f.RecoveryKey == "" {
		return []vault.Slot{own}, err
	}
	recovery, err := vault.WrapRecovery(key, f.RecoveryKey)
	return []vault.Slot{own, recovery}, err
}

// Status says whether this node is open, and if not, what can open it.
func (adm *Admin) Status(context.Context, state.Caller, wire.None) (wire.VaultStatus, error) {
	snap := adm.View()
	if snap.Unlocked() {
		status := wire.VaultStatus{Vault: wire.VaultOpen, Console: adm.Config.URL, LockedNodes: adm.LockedNodes(), SSO: identity.HasSSO(snap)}
		status.AllHavePasskeys, status.RekeyDue = true, rekeyIsDue(snap)
		for _, p := range state.People.All(snap.State) {
			has := len(adm.RelyingParty.Usable(p.Approver)) > 0
			status.Passkeys, status.AllHavePasskeys = status.Passkeys || has, status.AllHavePasskeys && (has || !p.Joined())
		}
		return status, nil
	}
	ways := new(wire.UnlockWays)
	for _, slot := range snap.Slots() {
		switch slot.Kind {
		case vault.Passphrase, vault.Recovery:
			ways.Passphrase = true
		case vault.Passkey:
			ways.Passkeys = append(ways.Passkeys, wire.PasskeySlot{ID: slot.PasskeyID, Salt: slot.Salt})
		default:
			ways.Plugin = ways.Plugin || slot.Identity != "" && adm.Config.Sensor != nil
		}
	}
	if snap.NoWayToUnlock() {
		ways.Advice = "The vault is locked and nothing has started. " + adm.Sensor.Status().Advice
	}
	return wire.VaultStatus{Vault: wire.VaultLocked, Console: adm.Config.URL, Ways: ways}, nil
}

// Unlock opens this node. Nothing that was refused meanwhile comes back. While a
// rekey is due it takes a proof even if the node is open, so as to convert its slot.
func (adm *Admin) Unlock(ctx context.Context, c state.Caller, proof wire.UnlockProof) (wire.None, error) {
	if snap := adm.View(); snap.Unlocked() && !rekeyIsDue(snap) {
		return wire.None{}, nil
	}
	key, slot, err := adm.unwrap(ctx, c, proof)
	if err != nil {
		return wire.None{}, err
	}
	defer key.Wipe()
	if err := adm.openVault(key, slot); err != nil {
		return wire.None{}, err
	}
	adm.convertSlot(slot, slotProof(proof))
	adm.rekeyIfDue()
	return wire.None{}, nil
}

// openVault opens this node with the key that slot gave, unless it is open.
func (adm *Admin) openVault(key *vault.Key, slot vault.Slot) error {
	adm.lockIfDue(false)
	adm.transition.Lock()
	defer adm.transition.Unlock()
	if adm.Stopping.Load() {
		return state.ErrStopping
	}
	if adm.Period.Load() != nil {
		return nil
	}
	if err := adm.passOnLock(); err != nil {
		return err
	}
	var t *state.Txn
	err := adm.Store.Unlock(key, func(tx *store.Tx, unsigned audit.Range) error {
		t = adm.Begin(tx)
		t.Period = &state.UnlockPeriod{ID: state.NewID("trm"), Run: adm.Store.Run(), Epoch: tx.Epoch()}
		if adm.Config.AutoLock > 0 {
			t.Period.LocksAt = t.Now.Add(adm.Config.AutoLock)
		}
		state.UnlockPeriods.Put(tx, t.Period.ID, *t.Period)
		tx.Record(audit.Entry{Event: "vault.unlocked", Name: slot.Name, Executor: adm.Executor(), Stretch: unsigned, ExpiresAt: t.Period.LocksAt})
		adm.gateway.Reconcile(t)
		return nil
	})
	if err != nil {
		return adm.StoreError(err)
	}
	adm.gateway.LoadSigner()
	if slot.Biometric {
		adm.Sensor.Restore() // First, or lockIfShutOut could end the new term.
	}
	adm.Period.Store(t.Period)
	t.Committed()
	adm.Config.Log.Info("vault unlocked", "slot", slot.Name)
	adm.Background.Go(adm.verifyOldRecords)
	adm.roster.RefreshFeedsSoon()
	adm.people.CheckMembersSoon()
	return nil
}

func slotProof(in wire.UnlockProof) vault.Proof {
	return vault.Proof{Passphrase: approver.CleanPassphrase(in.Passphrase), PasskeyID: in.PasskeyID, PRF: in.PRF, Identity: in.Identity, Plugin: in.Plugin}
}

// unwrap finds the slot that proof opens.
func (adm *Admin) unwrap(ctx context.Context, c state.Caller, in wire.UnlockProof) (key *vault.Key, opened vault.Slot, err error) {
	if !c.Local && (in.Identity != "" || in.Plugin && adm.Config.Sensor == nil) {
		return nil, opened, wire.Errorf(wire.Forbidden, "an age identity or plugin can only be used on the gateway's own machine")
	}
	return adm.trySlots(ctx, c, adm.View().Slots(), slotProof(in))
}

// trySlots tries proof on each of slots, at the pace allowed to guesses.
func (adm *Admin) trySlots(ctx context.Context, c state.Caller, slots []vault.Slot, proof vault.Proof) (key *vault.Key, opened vault.Slot, err error) {
	var trouble error
	err = adm.people.CheckGuess(ctx, c, audit.Entry{Event: "unlock.refused"}, func() bool {
		for _, slot := range slots {
			if !slot.Fits(proof) {
				continue
			}
			var err error
			if key, err = slot.Unwrap(ctx, proof); err == nil {
				opened = slot
				return true
			} else if !errors.Is(err, vault.ErrWrongProof) {
				trouble = err
			}
		}
		return false
	})
	switch {
	case wire.Is(err, wire.WrongProof) && trouble != nil:
		err = wire.Errorf(wire.WrongProof, "the vault did not open: %v", trouble)
	case wire.Is(err, wire.WrongProof) && proof.Passphrase == "":
		err = wire.Errorf(wire.WrongProof, "that opens none of the vault's slots")
	}
	return key, opened, err
}

// verifyOldRecords checks what an unlock has no time for.
func (adm *Admin) verifyOldRecords() {
	damage, ok := errors.AsType[*store.Damage](adm.Store.VerifyAll(adm.Life))
	if !ok {
		return
	}
	adm.Config.Log.Error("the audit log is damaged", "problem", damage.Problem)
	if err := adm.Store.MarkDamaged(*damage); err != nil {
		adm.Config.Log.Error("the damage could not be recorded", "error", err)
	}
	adm.lockIfDue(true)
}
