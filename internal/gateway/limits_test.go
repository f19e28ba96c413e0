package gateway

import (
	"testing"
	"time"

	"example.com/yett/internal/audit"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/storetest"
)

// Written unsigned, such a record would read as a forgery.
func TestAWrongSignInThatALockOvertakesIsCountedNotRecorded(t *testing.T) {
	at := storetest.Location(t)
	if err := Init(t.Context(), at, Founder{Name: "admin", Passphrase: "correct horse battery"}, 10); err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(t.Context(), at, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	g, before := &Gateway{store: s, limits: newLimits(), cfg: Config{Now: time.Now}}, s.View().Size()
	g.recordRefusal(audit.Entry{Event: "approver.proof_refused"})
	g.recordRefusal(audit.Entry{Event: "unlock.refused"})
	if written, counted := s.View().Size()-before, g.limits.dropped.Load(); written != 1 || counted != 1 {
		t.Errorf("%d were written and %d counted", written, counted)
	}
}
