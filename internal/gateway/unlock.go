package gateway

import (
	"context"
	"errors"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/secret/vault"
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
		people.Put(tx, admin.Name, person{Approver: admin, Added: tx.Now().UTC(), FirstRecord: 1, Account: f.Account})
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
func (g *Gateway) Status(context.Context, Caller, wire.None) (wire.VaultStatus, error) {
	w := g.view()
	if w.open() {
		status := wire.VaultStatus{Vault: wire.VaultOpen, Console: g.cfg.URL, LockedNodes: g.LockedNodes()}
		for _, p := range people.All(w.State) {
			status.Passkeys = status.Passkeys || len(g.party.Usable(p.Approver)) > 0
		}
		return status, nil
	}
	ways := new(wire.UnlockWays)
	for _, slot := range w.slots() {
		switch slot.Kind {
		case vault.Passphrase, vault.Recovery:
			ways.Passphrase = true
		case vault.Passkey:
			ways.Passkeys = append(ways.Passkeys, wire.PasskeySlot{ID: slot.PasskeyID, Salt: slot.Salt})
		default:
			ways.Plugin = ways.Plugin || slot.Identity != "" && g.cfg.Sensor != nil
		}
	}
	if w.noWayToUnlock() {
		ways.Advice = "The vault is locked and nothing has started. " + g.finger.status().Advice
	}
	return wire.VaultStatus{Vault: wire.VaultLocked, Console: g.cfg.URL, Ways: ways}, nil
}

// Unlock opens this node. Nothing that was refused meanwhile comes back.
func (g *Gateway) Unlock(ctx context.Context, c Caller, proof wire.UnlockProof) (wire.None, error) {
	if g.view().open() {
		return wire.None{}, nil
	}
	key, slot, err := g.unwrap(ctx, c, proof)
	if err != nil {
		return wire.None{}, err
	}
	defer key.Wipe()
	if err := g.openVault(key, slot); err != nil {
		return wire.None{}, err
	}
	g.convertSlot(slot, slotProof(proof))
	return wire.None{}, nil
}

// openVault opens this node with the key that slot gave, unless it is open.
func (g *Gateway) openVault(key *vault.Key, slot vault.Slot) error {
	g.lockIfDue(false)
	g.turning.Lock()
	defer g.turning.Unlock()
	if g.stopping.Load() {
		return errStopping
	}
	if g.term.Load() != nil {
		return nil
	}
	if err := g.passOnLock(); err != nil {
		return err
	}
	var t *txn
	err := g.store.Unlock(key, func(tx *store.Tx, unsigned audit.Range) error {
		t = g.begin(tx)
		t.term = &term{ID: newID("trm"), Run: g.store.Run(), Epoch: tx.Epoch()}
		if g.cfg.AutoLock > 0 {
			t.term.LocksAt = t.now.Add(g.cfg.AutoLock)
		}
		terms.Put(tx, t.term.ID, *t.term)
		tx.Record(audit.Entry{Event: "vault.unlocked", Name: slot.Name, Executor: g.executor(), Stretch: unsigned, ExpiresAt: t.term.LocksAt})
		t.reconcile()
		return nil
	})
	if err != nil {
		return g.explain(err)
	}
	g.signer.Store(g.newSigner())
	if slot.Biometric {
		g.finger.restore() // First, or lockIfShutOut could end the new term.
	}
	g.term.Store(t.term)
	t.committed()
	g.cfg.Log.Info("vault unlocked", "slot", slot.Name)
	g.background.Go(g.verifyOldRecords)
	g.refreshFeedsSoon()
	return nil
}

func slotProof(in wire.UnlockProof) vault.Proof {
	return vault.Proof{Passphrase: approver.CleanPassphrase(in.Passphrase), PasskeyID: in.PasskeyID, PRF: in.PRF, Identity: in.Identity, Plugin: in.Plugin}
}

// unwrap finds the slot that proof opens.
func (g *Gateway) unwrap(ctx context.Context, c Caller, in wire.UnlockProof) (key *vault.Key, opened vault.Slot, err error) {
	if !c.Local && (in.Identity != "" || in.Plugin && g.cfg.Sensor == nil) {
		return nil, opened, wire.Errorf(wire.Forbidden, "an age identity or plugin can only be used on the gateway's own machine")
	}
	return g.trySlots(ctx, c, g.view().slots(), slotProof(in))
}

// trySlots tries proof on each of slots, at the pace allowed to guesses.
func (g *Gateway) trySlots(ctx context.Context, c Caller, slots []vault.Slot, proof vault.Proof) (key *vault.Key, opened vault.Slot, err error) {
	var trouble error
	err = g.guess(ctx, c, audit.Entry{Event: "unlock.refused"}, func() bool {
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
func (g *Gateway) verifyOldRecords() {
	damage, ok := errors.AsType[*store.Damage](g.store.VerifyAll(g.life))
	if !ok {
		return
	}
	g.cfg.Log.Error("the audit log is damaged", "problem", damage.Problem)
	if err := g.store.MarkDamaged(*damage); err != nil {
		g.cfg.Log.Error("the damage could not be recorded", "error", err)
	}
	g.lockIfDue(true)
}
