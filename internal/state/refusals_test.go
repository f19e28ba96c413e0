package state

import (
	"testing"
	"time"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
)

// idleNode is locked, and does nothing in the background.
func idleNode(t *testing.T, options store.Options) *Node {
	t.Helper()
	at := storetest.Location(t)
	create := func(tx *store.Tx) error { tx.Record(audit.Entry{Event: "vault.created"}); return nil }
	if err := store.Create(t.Context(), at, vault.NewKey(), create); err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(t.Context(), at, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return &Node{Store: s, Refusals: newRefusalLimiter(), Config: Config{Now: time.Now}, Hooks: Hooks{Begin: func(*Txn) {}}}
}

// Written unsigned, such a record would read as a forgery.
func TestAWrongSignInThatALockOvertakesIsCountedNotRecorded(t *testing.T) {
	n := idleNode(t, store.Options{})
	before := n.Store.View().Size()
	n.RecordRefusal(audit.Entry{Event: "approver.proof_refused"})
	n.RecordRefusal(audit.Entry{Event: "unlock.refused"})
	if written, counted := n.Store.View().Size()-before, n.Refusals.unrecorded.Load(); written != 1 || counted != 1 {
		t.Errorf("%d were written and %d counted", written, counted)
	}
}

func TestDroppedRefusalsAreReportedExactlyOnce(t *testing.T) {
	var faults storetest.Faults
	n := idleNode(t, faults.Options())
	before := n.Store.View().Size()
	// A lock's report can come before a tick has heard that its own is durable.
	tickThenLock := func(t *Txn) error {
		t.RecordRefusalCount(time.Minute)
		t.RecordRefusalCount(0)
		return nil
	}
	n.Refusals.unrecorded.Store(7)
	faults.LoseNext()
	if err := n.Update(tickThenLock); err == nil || n.Refusals.unrecorded.Load() != 7 {
		t.Fatalf("a lost commit gave %v, and left %d to report", err, n.Refusals.unrecorded.Load())
	}
	err := n.Update(tickThenLock)
	if reports, left := n.Store.View().Size()-before, n.Refusals.unrecorded.Load(); err != nil || reports != 1 || left != 0 {
		t.Errorf("%d reports were written and %d refusals are left: %v", reports, left, err)
	}
}
