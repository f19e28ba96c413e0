package store_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
)

// slotKey opens the fixture's one slot as it is stored now.
func (f *fixture) slotKey() *vault.Key {
	f.t.Helper()
	slots, err := f.Log().Slots(f.t.Context())
	must(f.t, err)
	key, err := slots[0].Unwrap(f.t.Context(), vault.Proof{Passphrase: f.recovery})
	must(f.t, err)
	return key
}

// rekey returns the key that it has replaced.
func (f *fixture) rekey() (old *vault.Key) {
	f.t.Helper()
	must(f.t, f.Rekey(record("vault.rekeyed")))
	old, f.key = f.key, f.slotKey()
	return old
}

func (f *fixture) checkpoint() *audit.Checkpoint {
	f.t.Helper()
	cp, err := f.Log().Checkpoint(f.t.Context())
	must(f.t, err)
	return &cp
}

func TestARekeyKeepsAllAndShutsTheOldKeyOut(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := start(t, loc, store.Options{})
		f.update(increment)
		f.fill(2*audit.SegmentSize + 10)
		first, size := f.checkpoint(), f.View().Size()
		old := f.rekey()
		second := f.checkpoint()
		f.rekey()
		f.update(put("later", "a-later-secret"))
		must(t, f.Lock(record("vault.locked")))
		f.update(record("unlock.refused"))

		f.reopen()
		wantErr(t, f.Unlock(old, func(*store.Tx, audit.Range) error { return nil }), store.ErrRekeyed)
		wantErr(t, f.Adopt(old, func(*store.Tx, store.Damage) (string, error) { return "admin-one", nil }), audit.ErrNewerKey)
		must(t, f.unlock())
		must(t, f.VerifyAll(t.Context()))
		kept, _ := secrets.Get(f.View(), "api")
		equal(t, "rows", fmt.Sprint(kept.Value, f.count()), "the-first-secret1")
		equal(t, "records found by request", len(f.read(store.Query{Filter: audit.Filter{Request: "100"}})), 1)
		equal(t, "the first checkpoint", f.verify(first).Problem, "")
		equal(t, "the second checkpoint", f.verify(second).Problem, "")

		var export bytes.Buffer
		must(t, f.Log().Export(t.Context(), &export))
		for key, readable := range map[*vault.Key]uint64{old: size, f.key: f.View().Size()} {
			_, err := audit.NewKeys(key).ReadExport(bytes.NewReader(export.Bytes()), func(e audit.Entry) {
				equal(t, fmt.Sprint("generation ", key.Generation(), " reads record ", e.Index), e.Event != audit.Unreadable, e.Index <= readable)
			})
			must(t, err)
		}
	})
}

func TestAReplacedKeyCannotSignTheLog(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.SQLite(t), store.Options{})
	old := f.rekey()
	cp := f.checkpoint()
	head, err := cp.Open()
	must(t, err)
	head.Adoptions++
	must(t, f.Close())
	// The holder of the old key signs the log as it is, and then names a successor of their own.
	for _, key := range []*vault.Key{old, old.Next(), old.Next().Next()} {
		f.sql(`UPDATE yett_log_head SET note = '` + audit.NewKeys(key).SignHead(&head) + `'`)
		f.open(store.Options{})
		if problem := f.verify(cp).Problem; !strings.Contains(problem, "replaced") {
			t.Errorf("with a checkpoint, verify says %q", problem)
		}
		if problem := f.verify(nil).Problem; !strings.Contains(problem, "yett.head") {
			t.Errorf("with the head file, verify says %q", problem)
		}
		wantDamage(t, f.unlock())
		must(t, f.Close())
	}
}

func TestARekeyThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	faults := new(storetest.Faults)
	f := start(t, storetest.SQLite(t), faults.Options())
	wantErr(t, f.Rekey(func(*store.Tx) error { return errRefused }), errRefused)
	faults.LoseNext()
	wantErr(t, f.Rekey(record("vault.rekeyed")), store.ErrUnavailable)
	f.update(func(tx *store.Tx) error {
		store.Slots.Put(tx, "version-1", vault.Slot{Kind: vault.Recovery})
		return increment(tx)
	})
	if err := f.Rekey(record("vault.rekeyed")); err == nil {
		t.Fatal("a slot with no key pair was left behind")
	}
	f.update(increment)
	f.reopen()
	must(t, f.unlock())
	equal(t, "count", f.count(), 2)
	f.sound()
}

func TestAnotherNodeNeverLearnsTheNewKey(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.Postgres(t), store.Options{})
	peer := f.peer(store.Options{})
	must(t, peer.unlock())
	f.rekey()
	wantErr(t, peer.Update(increment), store.ErrRekeyed)
	wantErr(t, peer.Lock(nothing), store.ErrRekeyed)
	peer.update(record("unlock.refused"))
	peer.key = f.key
	must(t, peer.unlock())
	peer.update(increment)
	f.update(increment)
	equal(t, "count", f.count(), 2)
	f.sound()
}

// An old slot in a free page, or in the WAL, would open the old rows beside it.
func TestARekeyLeavesNoOldRowInTheFiles(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.SQLite(t), store.Options{})
	for i := range 40 { // A row's name is in the clear. The long ones overflow their pages.
		f.update(put(strings.Repeat(fmt.Sprint("ended-", i), 1+3*i), "a-secret"))
	}
	f.update(func(tx *store.Tx) error {
		for name := range secrets.All(tx.State) {
			secrets.Delete(tx, name)
		}
		return record("config.removed")(tx)
	})
	f.rekey()
	f.rekey()
	for _, name := range []string{"yett.db", "yett.db-wal"} {
		content, err := os.ReadFile(filepath.Join(f.loc.Home, name))
		must(t, err)
		equal(t, "old rows in "+name, bytes.Count(content, []byte("ended-")), 0)
	}
	f.update(increment)
	f.reopen()
	must(t, f.unlock())
	f.sound()
}
