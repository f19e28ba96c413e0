package store_test

import (
	"errors"
	"fmt"
	"testing"

	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
)

type secret struct{ URL, Value string }

func (s secret) Hint() any { return s.URL }

var (
	secrets  = store.NewTable[secret]("secrets", store.Config)
	counters = store.NewTable[int]("counters", store.Live)

	errRefused = errors.New("refused")
)

// onBoth runs a test on each database.
func onBoth(t *testing.T, test func(*testing.T, store.Location)) {
	t.Parallel()
	for name, location := range map[string]func(testing.TB) store.Location{"sqlite": storetest.SQLite, "postgres": storetest.Postgres} {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, location(t)) })
	}
}

// A fixture is a vault with one slot and one secret, and a store on it.
type fixture struct {
	*store.Store
	t        testing.TB
	loc      store.Location
	key      *vault.Key
	recovery string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantDamage(t testing.TB, err error) store.Damage {
	t.Helper()
	d, ok := errors.AsType[*store.Damage](err)
	if !ok {
		t.Fatalf("got error %v, want damage", err)
	}
	return *d
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func record(event audit.Event) func(*store.Tx) error {
	return func(tx *store.Tx) error { tx.Record(audit.Entry{Event: event}); return nil }
}

func nothing(*store.Tx) error { return nil }

func put(name, value string) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		secrets.Put(tx, name, secret{"https://" + name, value})
		tx.Record(audit.Entry{Event: "config.put", Name: name})
		return nil
	}
}

func increment(tx *store.Tx) error {
	n, _ := counters.Get(tx.State, "n")
	counters.Put(tx, "n", n+1)
	tx.Record(audit.Entry{Event: audit.ActionStarted, Count: n + 1})
	return nil
}

// start creates a vault and unlocks it, which makes two records.
func start(t testing.TB, loc store.Location, opts store.Options) *fixture {
	t.Helper()
	f := &fixture{t: t, loc: loc, key: vault.NewKey()}
	recovery := vault.NewRecoveryKey()
	slot, err := vault.WrapRecovery(f.key, recovery)
	must(t, err)
	f.recovery = recovery
	must(t, store.Create(t.Context(), loc, f.key, func(tx *store.Tx) error {
		store.Slots.Put(tx, "paper", slot)
		return put("api", "the-first-secret")(tx)
	}))
	f.open(opts)
	must(t, f.unlock())
	return f
}

func (f *fixture) open(opts store.Options) {
	f.t.Helper()
	s, err := store.Open(f.t.Context(), f.loc, opts)
	must(f.t, err)
	f.Store = s
	f.t.Cleanup(func() { must(f.t, s.Close()) })
}

func (f *fixture) reopen() {
	f.t.Helper()
	must(f.t, f.Close())
	f.open(store.Options{})
}

// peer opens another node on the same database, locked.
func (f *fixture) peer(opts store.Options) *fixture {
	p := &fixture{t: f.t, loc: storetest.Peer(f.t, f.loc), key: f.key}
	p.open(opts)
	return p
}

func (f *fixture) unlock() error {
	return f.Unlock(f.key, func(tx *store.Tx, unsigned audit.Range) error {
		tx.Record(audit.Entry{Event: "vault.unlocked", Stretch: unsigned})
		return nil
	})
}

func (f *fixture) adopt() (found store.Damage, err error) {
	err = f.Adopt(f.key, func(_ *store.Tx, d store.Damage) (string, error) { found = d; return "admin-one", nil })
	return found, err
}

func (f *fixture) update(fns ...func(*store.Tx) error) {
	f.t.Helper()
	for _, fn := range fns {
		must(f.t, f.Update(fn))
	}
}

// fill adds n records, each with its own index as its request id. None refers to another.
func (f *fixture) fill(n int) {
	f.t.Helper()
	for ; n > 0; n -= 5000 {
		f.update(func(tx *store.Tx) error {
			for range min(n, 5000) {
				id := fmt.Sprint(tx.Size() + 1)
				tx.Record(audit.Entry{Event: audit.ActionStarted, RequestID: id, Name: id})
			}
			return nil
		})
	}
}

func (f *fixture) sql(statements ...string) {
	f.t.Helper()
	for _, sql := range statements {
		storetest.Exec(f.t, f.loc, sql)
	}
}

func (f *fixture) read(q store.Query) (entries []audit.Entry) {
	f.t.Helper()
	must(f.t, f.Log().WithKey(f.key).Read(f.t.Context(), q, func(e audit.Entry) bool { entries = append(entries, e); return true }))
	return entries
}

func (f *fixture) last() audit.Entry { return f.read(store.Query{Backwards: true})[0] }

func (f *fixture) verify(cp *audit.Checkpoint) audit.Report {
	f.t.Helper()
	report, err := f.Log().Verify(f.t.Context(), cp)
	must(f.t, err)
	return report
}

func (f *fixture) sound() audit.Report {
	f.t.Helper()
	report := f.verify(nil)
	equal(f.t, "problem", report.Problem, "")
	return report
}

func (f *fixture) count() int {
	n, _ := counters.Get(f.View(), "n")
	return n
}

// keep and rollBack copy the database's state aside, and put it back.
func (f *fixture) keep() {
	f.sql(`CREATE TABLE old_head AS SELECT * FROM yett_log_head`, `CREATE TABLE old_rows AS SELECT * FROM yett_rows`)
}

var (
	oldHead = []string{`DELETE FROM yett_log_head`, `INSERT INTO yett_log_head SELECT * FROM old_head`}
	oldRows = []string{`DELETE FROM yett_rows`, `INSERT INTO yett_rows SELECT * FROM old_rows`}
)

func (f *fixture) rollBack() {
	f.sql(oldHead...)
	f.sql(oldRows...)
	f.sql(`DELETE FROM yett_records WHERE idx > (SELECT size FROM old_head)`)
}

func (f *fixture) outcome(id string) (o audit.Entry, found bool) {
	must(f.t, f.Update(func(tx *store.Tx) error { o, found = tx.Outcome(id); return nil }))
	return o, found
}
