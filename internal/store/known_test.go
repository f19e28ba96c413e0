package store_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
)

// refusedUntilAdopted checks a closed store that has lost its newest commits.
func (f *fixture) refusedUntilAdopted() {
	t := f.t
	t.Helper()
	log, err := store.OpenLog(t.Context(), f.loc)
	must(t, err)
	report, err := log.Verify(t.Context(), nil)
	must(t, err)
	equal(t, "verifies", report.OK(), false)
	wantDamage(t, log.Backup(t.Context(), new(bytes.Buffer)))
	must(t, log.Close())

	f.open(store.Options{})
	f.reopen() // A restart must not make it forget.
	equal(t, "rows in doubt", wantDamage(t, f.unlock()).Rows, true)
	_, err = f.adopt()
	must(t, err)
	f.reopen()
	must(t, f.unlock())
	f.sound()
}

func TestRollbackIsRefusedAcrossARestart(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := history(t, loc, store.Options{})
		must(t, f.Close())
		f.rollBack()
		f.refusedUntilAdopted()
		equal(t, "adopted", f.sound().Adopted[0], audit.Range{First: 3, Last: 14})
	})
}

// copyOf returns a fixture, not yet open, on a new home with some of f's files.
func (f *fixture) copyOf(names ...string) *fixture {
	other := &fixture{t: f.t, loc: storetest.SQLite(f.t), key: f.key}
	for _, name := range names {
		if content, err := os.ReadFile(filepath.Join(f.loc.Home, name)); err == nil {
			must(f.t, os.WriteFile(filepath.Join(other.loc.Home, name), content, 0o600))
		}
	}
	return other
}

func TestALostWALIsNoticed(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.SQLite(t), store.Options{})
	f.update(put("api", "the-second-secret"))
	// Copies made now are what a crash would leave.
	alone, withHead, whole := f.copyOf("yett.db"), f.copyOf("yett.db", "yett.head"), f.copyOf("yett.db", "yett.db-wal", "yett.head")
	alone.refusedUntilAdopted()
	withHead.refusedUntilAdopted()
	must(t, f.Close())
	for _, good := range []*fixture{whole, f.copyOf("yett.db")} {
		good.open(store.Options{})
		must(t, good.unlock())
		got, _ := secrets.Get(good.View(), "api")
		equal(t, "secret", got.Value, "the-second-secret")
	}
}

// Deleting the head file, as after a restore, would bring the old slots back unrecorded.
func TestALossFromBeforeARekeyIsCalledALoss(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.SQLite(t), store.Options{})
	older := f.copyOf("yett.db", "yett.db-wal")
	f.rekey()
	head, err := os.ReadFile(filepath.Join(f.loc.Home, "yett.head"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(older.loc.Home, "yett.head"), head, 0o600))
	older.open(store.Options{})
	if problem := wantDamage(t, older.unlock()).Problem; !strings.Contains(problem, "rolled back") || strings.Contains(problem, "delete") {
		t.Errorf("the problem is %q", problem)
	}
	must(t, older.Close())
	older.refusedUntilAdopted()
}

func TestARestoreNeedsNoAdoptionOnAnyNode(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.Postgres(t), store.Options{})
	var backup bytes.Buffer
	must(t, f.Log().Backup(t.Context(), &backup))
	f.fill(10)
	peer := f.peer(store.Options{})
	must(t, peer.Close())
	must(t, f.Close())
	f.loc.DatabaseURL = storetest.Postgres(t).DatabaseURL
	peer.loc.DatabaseURL = f.loc.DatabaseURL
	must(t, store.Restore(t.Context(), f.loc, &backup, func([]vault.Slot) (*vault.Key, error) { return f.key, nil },
		func(tx *store.Tx, _ uint64) error { return record("vault.restored")(tx) }))
	for _, node := range []*fixture{peer, f} {
		node.open(store.Options{})
		must(t, node.unlock())
	}
}
