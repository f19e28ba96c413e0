package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/store/storetest"
)

func TestCreateAndOpen(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		ctx := t.Context()
		wantErr(t, store.Create(ctx, loc, vault.NewKey(), func(*store.Tx) error { return errRefused }), errRefused)
		_, err := store.Open(ctx, loc, store.Options{})
		wantErr(t, err, store.ErrNoVault)
		_, err = store.OpenLog(ctx, loc)
		wantErr(t, err, store.ErrNoVault)

		f := start(t, loc, store.Options{})
		wantErr(t, store.Create(ctx, loc, vault.NewKey(), put("a", "b")), store.ErrExists)
		_, err = store.Open(ctx, loc, store.Options{})
		wantErr(t, err, store.ErrInUse)
		equal(t, "own run alive", f.Alive(f.Run()), true)

		must(t, f.Close())
		wantErr(t, f.Update(nothing), store.ErrUnavailable)
		f.sql(`UPDATE yett_format SET version = 99`)
		_, err = store.Open(ctx, loc, store.Options{})
		wantErr(t, err, database.ErrNewer)
	})
}

func TestFilesArePrivateAndHoldNoPlainText(t *testing.T) {
	t.Parallel()
	loc := store.Location{Home: filepath.Join(t.TempDir(), "a home?#%20")}
	f := start(t, loc, store.Options{})
	f.update(func(tx *store.Tx) error {
		tx.Record(audit.Entry{Event: audit.RequestCreated, RequestID: "the-id-secret", SessionID: "the-session-secret", Purpose: "the-purpose-secret"})
		return nil
	})
	f.fill(audit.SegmentSize)
	f.update(increment)
	home, err := os.Stat(loc.Home)
	must(t, err)
	equal(t, "home's mode", home.Mode().Perm(), 0o700)
	files, err := os.ReadDir(loc.Home)
	must(t, err)
	equal(t, "files", len(files), 4)
	for _, file := range files {
		info, err := file.Info()
		must(t, err)
		equal(t, file.Name(), info.Mode().Perm(), 0o600)
		data, err := os.ReadFile(filepath.Join(loc.Home, file.Name()))
		must(t, err)
		equal(t, "plain text in "+file.Name(), bytes.Contains(data, []byte("-secret")), false)
	}
}

func TestLockedStore(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := start(t, loc, store.Options{})
		held, stamp := f.Key(), f.View().ConfigStamp()
		must(t, f.Lock(record("vault.locked")))
		equal(t, "stamp changed", f.View().ConfigStamp() != stamp, true)
		_, err := held.Open("p", f.key.Seal("p", nil))
		equal(t, "the store's key is wiped", err != nil, true)
		for range 2 {
			v := f.View()
			_, readable := secrets.Get(v, "api")
			equal(t, "open, keyed or readable", v.Open() || f.Key() != nil || readable, false)
			equal(t, "has", secrets.Has(v, "api"), true)
			equal(t, "hint", maps.Collect(store.Hints[string](secrets, v))["api"], "https://api")
			wantErr(t, f.Update(put("x", "y")), store.ErrLocked)
			f.reopen()
		}
		f.update(record(audit.RequestDenied), record(audit.ApprovalGranted), func(tx *store.Tx) error { tx.RaiseEpoch(); return nil })
		equal(t, "signed", f.sound().Signed, 3)

		wantErr(t, f.Unlock(f.key, func(*store.Tx, audit.Range) error { return errRefused }), errRefused)
		wantDamage(t, f.Unlock(vault.NewKey(), func(*store.Tx, audit.Range) error { return nil }))
		equal(t, "open after refused unlocks", f.View().Open(), false)
		must(t, f.unlock())
		held = f.Key()
		must(t, f.unlock())
		equal(t, "key after a second unlock", f.Key(), held)
		got, _ := secrets.Get(f.View(), "api")
		equal(t, "secret", got.Value, "the-first-secret")
		equal(t, "epoch", f.View().Epoch(), 1)
		log := f.read(store.Query{})
		equal(t, "refusal", log[3].Event == audit.RequestDenied && log[3].Unsigned && !log[2].Unsigned, true)
		equal(t, "unsigned grant", log[4].Event, audit.Untrusted)
		equal(t, "stretch", log[5].Stretch, audit.Range{First: 4, Last: 5})
	})
}

func TestFailedFunctionIsUndone(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := start(t, loc, store.Options{})
		before := f.View()
		f.UpdateSoon(increment, nil)
		wantErr(t, f.Update(func(tx *store.Tx) error {
			_ = increment(tx)
			_ = put("new", "v")(tx)
			secrets.Delete(tx, "api")
			tx.RaiseEpoch()
			tx.Record(audit.Entry{Event: audit.ActionFinished, RequestID: "r"})
			return errRefused
		}), errRefused)
		for name, misuse := range map[string]func(*store.Tx){
			"no record":     func(tx *store.Tx) { counters.Put(tx, "n", 9) },
			"NUL in a name": func(tx *store.Tx) { _ = put("a\x00b", "v")(tx) },
			"bad JSON":      func(tx *store.Tx) { tx.Record(audit.Entry{Data: []byte("{")}) },
		} {
			equal(t, name+" fails", f.Update(func(tx *store.Tx) error { misuse(tx); return nil }) != nil, true)
		}
		v := f.View()
		equal(t, "state", fmt.Sprint(f.count(), v.Size(), v.Epoch(), secrets.Len(v), secrets.Has(v, "api")), "1 3 0 1 true")
		equal(t, "stamp", v.ConfigStamp(), before.ConfigStamp())
		equal(t, "the old view's rows", counters.Len(before), 0)
		_, found := f.outcome("r")
		equal(t, "outcome", found, false)
		f.sound()
	})
}

func TestRangingWhileChanging(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.SQLite(t), store.Options{})
	f.update(put("d", ""), put("b", ""), put("c", ""))
	var seen []string
	f.update(func(tx *store.Tx) error {
		for name := range secrets.All(tx.State) {
			seen = append(seen, name)
			secrets.Delete(tx, "c")
			_ = put(name+"x", "")(tx)
		}
		return nil
	})
	equal(t, "seen", strings.Join(seen, " "), "api b d")
	f.reopen()
	must(t, f.unlock())
	equal(t, "rows", secrets.Len(f.View()), 6)
}

func TestGroupCommit(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		var faults storetest.Faults
		options := faults.Options()
		options.Heartbeat = time.Hour // One that fell among the jobs would part them.
		f := start(t, loc, options)
		commits, changed := faults.Commits(), f.Changed()
		f.update(nothing)
		select {
		case <-changed:
			t.Fatal("a poll changed the view")
		default:
			equal(t, "commits of a poll", faults.Commits(), commits)
		}
		var done sync.WaitGroup
		f.update(func(*store.Tx) error {
			for range 50 {
				done.Add(1)
				f.UpdateSoon(increment, func(err error) { defer done.Done(); must(t, f.Update(nothing)); must(t, err) })
			}
			return nil
		})
		done.Wait()
		<-changed
		equal(t, "commits", faults.Commits(), commits+1)
		f.UpdateSoon(increment, nil)
		must(t, f.Lock(nothing))
		must(t, f.unlock())
		f.UpdateSoon(increment, nil)
		f.reopen()
		must(t, f.unlock())
		equal(t, "count", f.count(), 52)
	})
}

func TestRead(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		now := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
		f := start(t, loc, store.Options{Now: func() time.Time { return now }})
		f.fill(400)
		f.update(func(tx *store.Tx) error { tx.Record(audit.Entry{Action: `GET /Ärger?a=1&b="2"`}); return nil })
		equal(t, "time", f.last().Time, now)
		for _, c := range []struct {
			q    store.Query
			want string // how many, the first and the last
		}{
			{store.Query{}, "403 1 403"},
			{store.Query{Backwards: true}, "403 403 1"},
			{store.Query{Range: audit.Range{First: 100}}, "304 100 403"},
			{store.Query{Range: audit.Range{First: 5, Last: 300}, Backwards: true}, "296 300 5"},
			{store.Query{Filter: audit.Filter{Request: "77"}}, "1 77 77"},
		} {
			got := f.read(c.q)
			equal(t, fmt.Sprint(c.q), fmt.Sprint(len(got), got[0].Index, got[len(got)-1].Index), c.want)
		}
		none := func(audit.Entry) bool { return false }
		wantErr(t, f.Log().WithKey(nil).Read(t.Context(), store.Query{}, none), store.ErrLocked)
		equal(t, "another key fails", f.Log().WithKey(vault.NewKey()).Read(t.Context(), store.Query{}, none) != nil, true)
	})
}

func TestLogWithoutGateway(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := start(t, loc, store.Options{})
		f.keep()
		f.fill(3)
		cp, err := f.Log().Checkpoint(t.Context())
		must(t, err)
		must(t, f.Close())
		log, err := store.OpenLog(t.Context(), loc)
		must(t, err)
		defer log.Close()
		slots, err := log.Slots(t.Context())
		must(t, err)
		_, err = slots[0].Unwrap(t.Context(), vault.Proof{Passphrase: f.recovery})
		must(t, err)
		check := func(cp *audit.Checkpoint, want bool) {
			t.Helper()
			report, err := log.Verify(t.Context(), cp)
			must(t, err)
			equal(t, "database verifies", report.OK(), want)
			var export bytes.Buffer
			must(t, log.Export(t.Context(), &export))
			report, err = audit.VerifyExport(&export, cp)
			must(t, err)
			equal(t, "export verifies", report.OK(), want)
		}
		check(&cp, true)
		f.rollBack()
		glance, err := log.Glance(t.Context())
		must(t, err)
		equal(t, "first lost record", glance.FirstBad, 3)
		heads, _ := filepath.Glob(filepath.Join(loc.Home, "*.head"))
		must(t, os.Remove(heads[0]))
		log, err = store.OpenLog(t.Context(), loc)
		must(t, err)
		defer log.Close()
		check(nil, true) // Without the head file, only a checkpoint shows it.
		check(&cp, false)
	})
}
