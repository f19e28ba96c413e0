package gateway

import (
	"context"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
)

// Closing says why and how a node stops being open.
type Closing struct {
	Reason     action.Reason
	By, Detail string
	Everywhere bool
	// Only, if set, is the unlock period to end; a later one is left alone.
	Only *state.UnlockPeriod
	// NoWayBack denies the open cards, since nobody can unlock for now.
	NoWayBack bool
}

// Drain waits for the unlock period's calls to end. It cuts them when ctx ends, or when a
// lock that came meanwhile has given them their time.
func (g *Gateway) Drain(ctx context.Context, ending *state.UnlockPeriod, reason action.Reason) {
	busy := func(cut bool) (found bool) {
		st := g.Store.View()
		g.mu.Lock()
		defer g.mu.Unlock()
		for id, c := range g.calls {
			if r, _ := state.Requests.Get(st, id); r.Period == ending.ID && c.unrecorded.Load() == nil {
				if found = true; cut {
					c.cut(reason)
				}
			}
		}
		return found
	}
	for unlocked := time.Now(); busy(false) && ctx.Err() == nil && time.Since(unlocked) < g.Config.LockGrace; {
		if g.Store.View().Epoch() == ending.Epoch {
			unlocked = time.Now()
		}
		time.Sleep(5 * time.Millisecond)
	}
	// A cut call ends at once unless its agent has stopped reading. Then
	// EndPeriod writes its record for it.
	for deadline := time.Now().Add(time.Second); busy(true) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

func (g *Gateway) endPeriod(t *state.Txn, ending *state.UnlockPeriod, how Closing) {
	if how.Everywhere && t.Epoch() == ending.Epoch {
		t.Tx.RaiseEpoch()
	}
	g.recordBacklog(t)
	t.RecordRefusalCount(0)
	for _, r := range state.Requests.All(t.State) {
		if r.Period == ending.ID {
			t.Interrupt(r, how.Reason, "")
		}
	}
	state.UnlockPeriods.Delete(t.Tx, ending.ID)
	why := "the vault was locked"
	if how.Reason == action.ByShutdown {
		why = "its gateway stopped"
	}
	for _, s := range state.Sessions.All(t.State) {
		g.reconcileSession(t, s, why)
	}
	t.Tx.Record(audit.Entry{Event: "vault.locked", Reason: how.Reason, Approver: how.By, Detail: how.Detail, Executor: t.Node.Executor()})
}

func (g *Gateway) dropSecrets() {
	g.signer.Store(nil)
	g.DropCatalog()
	g.planners.Store(nil)
	g.masks.latest.Store(nil)
	for _, ch := range g.channels {
		if keeps, ok := ch.(channel.Resetter); ok {
			keeps.Reset()
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.sessions {
		s.memory.Forget()
	}
	for id, c := range g.calls {
		if c.unrecorded.Load() != nil {
			delete(g.calls, id) // The next unlock closes its row.
		}
	}
}

// CancelCards ends the requests that have not started: this node's, or everyone's.
func CancelCards(t *state.Txn, ending *state.UnlockPeriod, how Closing) {
	for _, r := range state.Requests.All(t.State) {
		switch {
		case r.State.Phase == approval.Running || r.Period != ending.ID && !how.Everywhere:
		case how.NoWayBack:
			t.Deny(r, action.VaultAuthUnavailable, action.Resubmit, how.Detail)
		default:
			t.Interrupt(r, how.Reason, "")
		}
	}
}

// FinishLock records the end of an unlock period, and drops the keys whether or not that works.
func (g *Gateway) FinishLock(ending *state.UnlockPeriod, how Closing) error {
	g.renewals.busy.Lock()
	defer g.renewals.busy.Unlock()
	var t *state.Txn
	err := g.Store.Lock(func(tx *store.Tx) error {
		t = g.Begin(tx)
		g.endPeriod(t, ending, how)
		return nil
	})
	if err == nil {
		t.Committed()
	} else {
		t.Failed()
	}
	g.dropSecrets()
	return err
}
