package gateway

import (
	"testing"
	"time"

	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
)

// idleGateway is locked, and does nothing in the background.
func idleGateway(t *testing.T, options store.Options) *Gateway {
	t.Helper()
	at := storetest.Location(t)
	if err := Init(t.Context(), at, Founder{Name: "admin", Passphrase: "correct horse battery"}, 10); err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(t.Context(), at, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return &Gateway{store: s, limits: newLimits(), cfg: Config{Now: time.Now}}
}

// Written unsigned, such a record would read as a forgery.
func TestAWrongSignInThatALockOvertakesIsCountedNotRecorded(t *testing.T) {
	g := idleGateway(t, store.Options{})
	before := g.store.View().Size()
	g.recordRefusal(audit.Entry{Event: "approver.proof_refused"})
	g.recordRefusal(audit.Entry{Event: "unlock.refused"})
	if written, counted := g.store.View().Size()-before, g.limits.dropped.Load(); written != 1 || counted != 1 {
		t.Errorf("%d were written and %d counted", written, counted)
	}
}

func TestDroppedRefusalsAreReportedExactlyOnce(t *testing.T) {
	var faults storetest.Faults
	g := idleGateway(t, faults.Options())
	before := g.store.View().Size()
	// A lock's report can come before a tick has heard that its own is durable.
	tickThenLock := func(t *txn) error {
		t.recordDropped(time.Minute)
		t.recordDropped(0)
		return nil
	}
	g.limits.dropped.Store(7)
	faults.LoseNext()
	if err := g.update(tickThenLock); err == nil || g.limits.dropped.Load() != 7 {
		t.Fatalf("a lost commit gave %v, and left %d to report", err, g.limits.dropped.Load())
	}
	err := g.update(tickThenLock)
	if reports, left := g.store.View().Size()-before, g.limits.dropped.Load(); err != nil || reports != 1 || left != 0 {
		t.Errorf("%d reports were written and %d refusals are left: %v", reports, left, err)
	}
}
