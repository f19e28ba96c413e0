package store_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
)

// An edit is made to a log of 14 signed records, of which keep saw 2.
type edit struct {
	sql []string
	// record is the first bad one, or 0 if any may be named.
	record uint64
	rows   bool
	// sound edits leave every record as it was, so none may be blamed.
	sound bool
	// deep edits are to old records, which a running store does not reread.
	deep bool
}

var edits = map[string]edit{
	"row edited":       {sql: []string{`UPDATE yett_rows SET sealed = hint WHERE name = 'api'`}, rows: true},
	"hint edited":      {sql: []string{`UPDATE yett_rows SET hint = NULL WHERE name = 'api'`}, rows: true},
	"row renamed":      {sql: []string{`UPDATE yett_rows SET name = 'other' WHERE name = 'api'`}, rows: true},
	"row reclassed":    {sql: []string{`UPDATE yett_rows SET class = 1 WHERE name = 'api'`}, rows: true},
	"row deleted":      {sql: []string{`DELETE FROM yett_rows WHERE name = 'api'`}, rows: true},
	"live row deleted": {sql: []string{`DELETE FROM yett_rows WHERE name = 'n'`}, rows: true},
	"row added":        {sql: []string{`INSERT INTO yett_rows SELECT 0, 'more', name, version, hint, sealed FROM old_rows`}, rows: true},
	"rows replayed":    {sql: oldRows, rows: true},

	"record edited":   {sql: []string{`UPDATE yett_records SET sealed = chain WHERE idx = 7`}, record: 7, deep: true},
	"link edited":     {sql: []string{`UPDATE yett_records SET chain = sealed WHERE idx = 7`}, record: 7, deep: true},
	"record deleted":  {sql: []string{`DELETE FROM yett_records WHERE idx = 7`}, record: 7, deep: true},
	"front cut":       {sql: []string{`DELETE FROM yett_records WHERE idx < 4`}, record: 1, deep: true},
	"tail cut":        {sql: []string{`DELETE FROM yett_records WHERE idx > 11`}, record: 12},
	"record appended": {sql: []string{`INSERT INTO yett_records SELECT 15, chain, sealed FROM yett_records WHERE idx = 3`}, record: 15, rows: true},
	"tail and count cut": {record: 12, sql: []string{
		`UPDATE yett_log_head SET size = 11, chain = (SELECT chain FROM yett_records WHERE idx = 11)`, `DELETE FROM yett_records WHERE idx > 11`,
	}},

	"count raised":   {sql: []string{`UPDATE yett_log_head SET size = 20`}, record: 15, rows: true},
	"count lowered":  {sql: []string{`UPDATE yett_log_head SET size = 3`}, sound: true},
	"epoch lowered":  {sql: []string{`UPDATE yett_log_head SET epoch = 0`}},
	"note edited":    {sql: []string{`UPDATE yett_log_head SET note = replace(note, '"size":14', '"size":13')`}, rows: true},
	"key edited":     {sql: []string{`UPDATE yett_log_head SET verifier = 'other'`}, rows: true},
	"head deleted":   {sql: []string{`DELETE FROM yett_log_head`}, rows: true},
	"head replayed":  {sql: oldHead, record: 3, rows: true},
	"state replayed": {sql: slices.Concat(oldRows, []string{`UPDATE yett_log_head SET note = (SELECT note FROM old_head)`}), record: 3, rows: true},
}

func history(t *testing.T, loc store.Location, opts store.Options) *fixture {
	f := start(t, loc, opts)
	f.keep()
	f.update(put("api", "the-second-secret"), increment, func(tx *store.Tx) error { tx.RaiseEpoch(); return nil })
	for range 10 {
		f.fill(1)
	}
	return f
}

func TestEditsAtRest(t *testing.T) {
	for name, e := range edits {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, loc store.Location) {
				f := history(t, loc, store.Options{})
				must(t, f.Close())
				f.sql(e.sql...)
				f.open(store.Options{})
				report := f.verify(nil)
				equal(t, "verifies", report.OK(), false)
				if e.record != 0 || e.sound {
					equal(t, "first bad record", report.FirstBad, e.record)
				}
				wantDamage(t, f.unlock())
				equal(t, "slots on offer", len(maps.Collect(store.Hints[vault.Slot](store.Slots, f.View()))), 1)
				wantErr(t, f.Adopt(f.key, func(*store.Tx, store.Damage) (string, error) { return "", errRefused }), errRefused)
				wantDamage(t, f.unlock())

				found, err := f.adopt()
				must(t, err)
				equal(t, "rows in doubt", found.Rows, e.rows)
				equal(t, "open after adoption", f.View().Open(), false)
				equal(t, "recorded", f.last().Event == audit.Adopted && f.last().Approver == "admin-one", true)
				must(t, f.unlock())
				f.update(increment)
				f.reopen()
				must(t, f.unlock())
				must(t, f.VerifyAll(t.Context()))
				if report = f.sound(); e.record != 0 {
					equal(t, "first adopted record", report.Adopted[0].First, e.record)
				} else if e.sound {
					equal(t, "adopted ranges", len(report.Adopted), 0)
				}
			})
		})
	}
}

func TestEditsWhileRunning(t *testing.T) {
	for name, e := range edits {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, loc store.Location) {
				f := history(t, loc, store.Options{Heartbeat: time.Millisecond})
				f.sql(e.sql...)
				wantDamage(t, f.VerifyAll(t.Context()))
				if e.deep {
					return
				}
				if loc.DatabaseURL != "" {
					testenv.Eventually(t, "the recheck", func() bool { return f.Healthy() != nil })
				}
				wantDamage(t, f.Update(func(*store.Tx) error { t.Error("a function ran on a damaged store"); return nil }))
				wantDamage(t, f.Healthy())
				got, _ := secrets.Get(f.View(), "api")
				equal(t, "secret in view", got.Value, "the-second-secret")
				wantDamage(t, f.Lock(nothing))
				equal(t, "open", f.View().Open(), false)
				wantDamage(t, f.unlock())
				_, err := f.adopt()
				must(t, err)
				must(t, f.unlock())
				f.sound()
			})
		})
	}
}

func TestRollbackIsRefusedAcrossLock(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := history(t, loc, store.Options{})
		must(t, f.Lock(nothing))
		f.rollBack()
		equal(t, "rows in doubt", wantDamage(t, f.unlock()).Rows, true)
		wantDamage(t, f.Update(record(audit.RequestDenied)))
		_, err := f.adopt()
		must(t, err)
		must(t, f.unlock())
		equal(t, "adopted", f.sound().Adopted[0], audit.Range{First: 3, Last: 14})
		equal(t, "epoch", f.View().Epoch(), 1)
	})
}

func TestMarkOutlastsARestart(t *testing.T) {
	for name, damage := range map[string]func(*fixture){
		"signed":          func(*fixture) {},
		"mark deleted":    func(*fixture) {},
		"over a rollback": (*fixture).rollBack,
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t *testing.T, loc store.Location) {
				f := history(t, loc, store.Options{})
				damage(f)
				must(t, f.MarkDamaged(store.Damage{Record: 3, Problem: "found"}))
				wantDamage(t, f.Healthy())
				must(t, f.Close())
				if name == "mark deleted" {
					f.sql(`DELETE FROM yett_rows WHERE tbl = 'damage'`)
				}
				f.open(store.Options{})
				wantDamage(t, f.unlock())
				_, err := f.adopt()
				must(t, err)
				_, err = f.adopt()
				equal(t, "adopting nothing fails", err != nil, true)
				must(t, f.unlock())
				must(t, f.Healthy())
			})
		})
	}
}

func TestDamageAfterAdoption(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := history(t, loc, store.Options{})
		must(t, f.Lock(nothing))
		for _, index := range []string{"7", "3", "12"} {
			f.sql(`UPDATE yett_records SET sealed = chain WHERE idx = ` + index)
			wantDamage(t, f.unlock())
			_, err := f.adopt()
			must(t, err)
		}
		equal(t, "ranges", len(f.sound().Adopted), 3)
		log := f.read(store.Query{})
		equal(t, "around a damaged record", [3]string{log[5].RequestID, string(log[6].Event), log[7].RequestID}, [3]string{"6", "audit.unreadable", "8"})
		f.sql(`DELETE FROM yett_records WHERE idx = 7`)
		wantDamage(t, f.unlock())
	})
}

func TestUnlockChecksTheNewestAndVerifyAllTheRest(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.SQLite(t), store.Options{})
	for range 300 {
		f.fill(1)
	}
	f.fill(49_800)
	f.sql(`UPDATE yett_records SET sealed = chain WHERE idx = 50`)
	f.reopen()
	must(t, f.unlock())
	equal(t, "record", wantDamage(t, f.VerifyAll(t.Context())).Record, 50)
	f.sql(`DELETE FROM yett_records WHERE idx BETWEEN 90 AND 200`)
	f.reopen()
	wantDamage(t, f.unlock())
	_, err := f.adopt()
	must(t, err)
	must(t, f.unlock())
}

func TestAnotherVaultsHeadIsRefused(t *testing.T) {
	t.Parallel()
	f, other := start(t, storetest.SQLite(t), store.Options{}), start(t, storetest.SQLite(t), store.Options{})
	cp, err := other.Log().Checkpoint(t.Context())
	must(t, err)
	must(t, f.Lock(nothing))
	storetest.Exec(t, f.loc, `UPDATE yett_log_head SET verifier = $1, note = $2`, cp.Key, cp.Head)
	wantDamage(t, f.Update(record(audit.RequestDenied)))
	accept := func(*store.Tx, store.Damage) (string, error) { return "admin-one", nil }
	equal(t, "adoption under the other key fails", f.Adopt(other.key, accept) != nil, true)
	f.reopen()
	wantDamage(t, f.unlock())
	equal(t, "adoption under a stray key fails", f.Adopt(vault.NewKey(), accept) != nil, true)
	must(t, f.Adopt(f.key, accept))
	must(t, f.unlock())
}

func TestSQLiteWritesCannotVanish(t *testing.T) {
	t.Parallel()
	f := start(t, storetest.SQLite(t), store.Options{})
	f.sql(`CREATE TRIGGER quiet BEFORE INSERT ON yett_records BEGIN SELECT RAISE(IGNORE); END`)
	wantErr(t, f.Update(increment), store.ErrUnavailable)
	f.sql(`DROP TRIGGER quiet`)
	f.update(increment)
	must(t, os.Remove(filepath.Join(f.loc.Home, "yett.db-wal")))
	wantErr(t, f.Update(increment), store.ErrUnavailable)
}

func TestDamagedStoreIsNotBackedUpOrArchived(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		f := history(t, loc, store.Options{})
		f.sql(edits["record edited"].sql...)
		wantDamage(t, f.Log().Backup(t.Context(), new(bytes.Buffer)))
		_, err := f.archive(5)
		wantDamage(t, err)
	})
}

func TestDamageToACommitNamesAllItsRecords(t *testing.T) {
	for name, sql := range map[string]string{
		"edited":  `UPDATE yett_records SET chain = sealed WHERE idx = 12`,
		"deleted": `DELETE FROM yett_records WHERE idx = 12`,
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, storetest.SQLite(t), store.Options{})
			f.fill(10)
			f.fill(10)
			must(t, f.Lock(nothing))
			f.sql(sql)
			equal(t, "first bad record", wantDamage(t, f.unlock()).Record, 3)
			_, err := f.adopt()
			must(t, err)
			must(t, f.unlock())
			equal(t, "adopted", f.sound().Adopted[0], audit.Range{First: 3, Last: 22})
		})
	}
}
