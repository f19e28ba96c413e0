package gateway

import (
	"context"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const lockGrace = 5 * time.Second

// Lock locks every node. It returns once this one has dropped its keys.
func (g *Gateway) Lock(_ context.Context, c Caller, _ wire.None) (wire.None, error) {
	return wire.None{}, g.lock(closing{reason: action.ByLock, everywhere: true, by: c.Approver, detail: c.unsigned()})
}

// LockHere locks this node alone, for a reason such as sleep.
func (g *Gateway) LockHere(why string) error {
	return g.lock(closing{reason: action.ByLock, detail: why})
}

func (g *Gateway) lock(how closing) error {
	ctx, cancel := context.WithTimeout(context.Background(), g.grace)
	defer cancel()
	return g.closeVault(ctx, how)
}

// lockIfDue locks this node if its time is up, another was locked, or the store
// turned out to be damaged.
func (g *Gateway) lockIfDue(damaged bool) {
	w := g.view()
	how := closing{reason: action.ByLock, only: w.term}
	switch {
	case w.term == nil:
		return
	case damaged:
		how.detail = "the log or the configuration is damaged"
	case w.term.Epoch != w.Epoch():
		how.detail = "locked on another node"
	case !w.term.LocksAt.IsZero() && !w.now.Before(w.term.LocksAt):
		how.detail = "its time was up"
	default:
		return
	}
	if err := g.lock(how); err != nil {
		g.cfg.Log.Error("the lock could not be recorded", "error", err)
	}
}

// closing says why and how a node stops being open.
type closing struct {
	reason     action.Reason
	by, detail string
	everywhere bool
	// only, if set, is the term to end; a later one is left alone.
	only *term
	// noWayBack denies the open cards, since nobody can unlock for now.
	noWayBack bool
}

// closeVault refuses new actions at once, gives running ones until ctx ends,
// cuts the rest, signs their records, and only then drops the keys. The keys go
// even if the store cannot record any of it.
func (g *Gateway) closeVault(ctx context.Context, how closing) (err error) {
	if !g.turning.TryLock() {
		// A stop may hold it for long, and no node may go on meanwhile. If this
		// fails it is tried again below.
		_ = g.lockOthers(how)
		g.turning.Lock()
	}
	defer g.turning.Unlock()
	if how.everywhere {
		defer func() { g.lockOwed.Store(err != nil) }()
	}
	ending := g.term.Load()
	if how.only != nil && (ending == nil || ending.ID != how.only.ID) {
		return nil
	}
	g.term.Store(nil)
	if ending == nil {
		return g.lockOthers(how)
	}
	// If this is lost, endTerm makes up for it.
	_ = g.update(func(t *txn) error {
		if how.everywhere {
			t.tx.RaiseEpoch()
		}
		t.tx.Record(audit.Entry{Event: "vault.locking", Reason: how.reason, Approver: how.by, Detail: how.detail, Executor: g.executor()})
		for _, r := range requests.All(t.State) {
			switch {
			case r.State.Phase == approval.Running || r.Term != ending.ID && !how.everywhere:
			case how.noWayBack:
				t.deny(r, action.VaultAuthUnavailable, action.Resubmit, how.detail)
			default:
				t.interrupt(r, how.reason, "")
			}
		}
		return nil
	})
	g.herald.remember(g.view())
	g.drain(ctx, ending, how.reason)

	g.renewals.busy.Lock()
	defer g.renewals.busy.Unlock()
	var t *txn
	err = g.store.Lock(func(tx *store.Tx) error {
		t = g.begin(tx)
		t.endTerm(ending, how)
		return nil
	})
	if err == nil {
		t.committed()
	} else {
		t.failed()
	}
	g.dropSecrets()
	g.cfg.Log.Info("vault locked", "reason", how.reason, "detail", how.detail)
	if how.reason == action.ByLock {
		g.herald.locked()
	}
	if err != nil {
		return wire.Errorf(wire.Unavailable, "this gateway is locked, but %v", g.explain(err))
	}
	return nil
}

// passOnLock tries again with a lock that did not reach the other nodes. The
// caller holds turning.
func (g *Gateway) passOnLock() (err error) {
	if g.lockOwed.Load() {
		err = g.lockOthers(closing{everywhere: true})
		g.lockOwed.Store(err != nil)
	}
	return err
}

// lockOthers lets a node that is itself locked lock the rest.
func (g *Gateway) lockOthers(how closing) error {
	if !how.everywhere {
		return nil
	}
	err := g.update(func(t *txn) error {
		for _, epoch := range store.Hints[uint64](terms, t.State) {
			if epoch == t.Epoch() {
				t.tx.RaiseEpoch()
				t.tx.Record(audit.Entry{Event: "unlock.withdrawn", Executor: g.executor(), Detail: "a locked node was asked to lock the others"})
				break
			}
		}
		return nil
	})
	if wire.Is(err, wire.Damaged) {
		return nil // No node acts on a damaged store.
	}
	return err
}

// drain waits for the term's calls to end. It cuts them when ctx ends, or when a
// lock that came meanwhile has given them their time.
func (g *Gateway) drain(ctx context.Context, ending *term, reason action.Reason) {
	busy := func(cut bool) (found bool) {
		state := g.store.View()
		g.mu.Lock()
		defer g.mu.Unlock()
		for id, c := range g.calls {
			if r, _ := requests.Get(state, id); r.Term == ending.ID && c.unrecorded.Load() == nil {
				if found = true; cut {
					c.cut(reason)
				}
			}
		}
		return found
	}
	for unlocked := time.Now(); busy(false) && ctx.Err() == nil && time.Since(unlocked) < g.grace; {
		if g.store.View().Epoch() == ending.Epoch {
			unlocked = time.Now()
		}
		time.Sleep(5 * time.Millisecond)
	}
	// A cut call ends at once unless its agent has stopped reading. Then
	// endTerm writes its record for it.
	for deadline := time.Now().Add(time.Second); busy(true) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func (t *txn) endTerm(ending *term, how closing) {
	if how.everywhere && t.Epoch() == ending.Epoch {
		t.tx.RaiseEpoch()
	}
	t.recordBacklog()
	t.recordDropped(0)
	for _, r := range requests.All(t.State) {
		if r.Term == ending.ID {
			t.interrupt(r, how.reason, "")
		}
	}
	terms.Delete(t.tx, ending.ID)
	why := "the vault was locked"
	if how.reason == action.ByShutdown {
		why = "its gateway stopped"
	}
	for _, s := range sessions.All(t.State) {
		t.reconcileSession(s, why)
	}
	t.tx.Record(audit.Entry{Event: "vault.locked", Reason: how.reason, Approver: how.by, Detail: how.detail, Executor: t.g.executor()})
}

func (g *Gateway) dropSecrets() {
	g.signer.Store(nil)
	g.catalog.Store(nil)
	g.http.Reset()
	g.ssh.Reset()
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, c := range g.calls {
		if c.unrecorded.Load() != nil {
			delete(g.calls, id) // The next unlock closes its row.
		}
	}
}
