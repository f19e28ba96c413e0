package store_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/database"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
)

func TestFailedCommits(t *testing.T) {
	onBoth(t, func(t *testing.T, loc store.Location) {
		var faults storetest.Faults
		f := start(t, loc, faults.Options())
		for _, c := range []struct {
			name    string
			fault   func()
			err     error
			applied int
		}{
			{"lost", faults.LoseNext, store.ErrUnavailable, 0},
			{"misreported", faults.MisreportNext, nil, 1},
			{"applied, then down", faults.ApplyNextThenDown, store.ErrUnavailable, 1},
			{"down", faults.Down, store.ErrUnavailable, 0},
			{"disk full", faults.DiskFull, store.ErrUnavailable, 0},
		} {
			before, epoch := f.count(), f.View().Epoch()
			for _, fn := range []func(*store.Tx) error{increment, func(tx *store.Tx) error { tx.RaiseEpoch(); return nil }} {
				c.fault()
				view := f.View()
				wantErr(t, f.Update(fn), c.err)
				equal(t, c.name+": view unchanged", f.View() == view, c.err != nil)
				faults.Heal()
				f.update(nothing)
			}
			must(t, f.Healthy())
			equal(t, c.name+": count", f.count(), before+c.applied)
			equal(t, c.name+": epoch", f.View().Epoch(), epoch+uint64(c.applied))
		}
		faults.Down()
		wantErr(t, f.Update(nothing), store.ErrUnavailable)
		wantErr(t, f.Healthy(), store.ErrUnavailable)
		wantErr(t, f.Lock(increment), store.ErrUnavailable)
		equal(t, "open after a failed lock", f.View().Open() || f.Key() != nil, false)
		faults.Heal()
		must(t, f.unlock())
		equal(t, "records", f.sound().Records, 5)
	})
}

// A hanging database holds up one Begin for each channel that it is given, until
// that is closed, and then times out.
type hanging struct {
	database.Writer
	next chan chan struct{}
}

func (h hanging) Begin(ctx context.Context) (database.Head, bool, error) {
	select {
	case until := <-h.next:
		<-until
		return database.Head{}, false, context.DeadlineExceeded
	default:
		return h.Writer.Begin(ctx)
	}
}

func TestThoseWhoQueueBehindATimeOutDoNotWaitAgain(t *testing.T) {
	next, until, results := make(chan chan struct{}, 1), make(chan struct{}), make(chan error, 2)
	f := start(t, storetest.SQLite(t), store.Options{Writer: func(w database.Writer) database.Writer { return hanging{w, next} }})
	next <- until
	f.UpdateSoon(increment, func(err error) { results <- err })
	testenv.Eventually(t, "the database to hang", func() bool { return len(next) == 0 })
	f.UpdateSoon(increment, func(err error) { results <- err })
	close(until)
	wantErr(t, <-results, store.ErrUnavailable)
	wantErr(t, <-results, store.ErrUnavailable)

	f.update(increment)
	equal(t, "increments", f.count(), 1)
}

func TestTwoNodes(t *testing.T) {
	t.Parallel()
	a := start(t, storetest.Postgres(t), store.Options{})
	b := a.peer(store.Options{})
	a.update(put("new", "v"))
	for changed := b.Changed(); !secrets.Has(b.View(), "new"); changed = b.Changed() {
		<-changed
	}
	b.update(record(audit.RequestDenied), func(tx *store.Tx) error { tx.RaiseEpoch(); return nil })
	a.update(nothing)
	equal(t, "epoch", a.View().Epoch(), 1)
	equal(t, "event", a.last().Event, audit.VaultUnsigned)
	equal(t, "stretch", a.last().Stretch, audit.Range{First: 4, Last: 4})

	must(t, b.unlock())
	stamp := b.View().ConfigStamp()
	var wg sync.WaitGroup
	for _, node := range []*fixture{a, b, a, b, a, b} {
		wg.Go(func() {
			for range 30 {
				if err := node.Update(increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	b.update(nothing)
	equal(t, "count", b.count(), 180)
	equal(t, "stamp", b.View().ConfigStamp(), stamp)
	a.update(put("new", "changed"))
	b.update(nothing)
	got, _ := secrets.Get(b.View(), "new")
	equal(t, "value", got.Value, "changed")
	equal(t, "stamp changed", b.View().ConfigStamp() != stamp, true)
	a.sound()
}

func TestForkIsRefusedUntilAdopted(t *testing.T) {
	t.Parallel()
	var faults storetest.Faults
	a := history(t, storetest.Postgres(t), faults.Options())
	faults.Down()
	a.rollBack()
	b := a.peer(store.Options{})
	must(t, b.unlock())
	b.update(func(tx *store.Tx) error { tx.RaiseEpoch(); return nil })
	b.fill(20)
	faults.Heal()
	wantDamage(t, a.Lock(nothing))
	_, err := a.adopt()
	must(t, err)
	must(t, a.unlock())
	b.update(increment)
	a.sound()
}

func TestAlive(t *testing.T) {
	t.Parallel()
	var mine, theirs storetest.Faults
	quick := func(f *storetest.Faults) store.Options {
		opts := f.Options()
		opts.Heartbeat = 5 * time.Millisecond
		return opts
	}
	a := start(t, storetest.Postgres(t), quick(&mine))
	b, c := a.peer(quick(&theirs)), a.peer(store.Options{Heartbeat: time.Hour})
	dead := func(run string) {
		testenv.Eventually(t, "a run to be found dead", func() bool { return !a.Alive(run) })
	}

	mine.Down()
	wantErr(t, a.Update(nothing), store.ErrUnavailable)
	equal(t, "a run not heard of", a.Alive("unknown"), true)
	time.Sleep(100 * time.Millisecond)
	equal(t, "that run, while we cannot watch", a.Alive("unknown"), true)
	mine.Heal()
	dead("unknown")

	theirs.Down()
	dead(b.Run())
	theirs.Heal()
	testenv.Eventually(t, "the run to be back", func() bool { return a.Alive(b.Run()) })

	// At their pace, a and b would clear the goodbye away within seconds.
	must(t, errors.Join(a.Close(), b.Close(), c.Close()))
	fresh := a.peer(store.Options{Heartbeat: time.Hour})
	testenv.Eventually(t, "the goodbye", func() bool { return !fresh.Alive(c.Run()) })
}

func TestPostgresRestart(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	a := start(t, store.Location{Home: t.TempDir(), DatabaseURL: server.NewDatabase(t)}, store.Options{})
	b := a.peer(store.Options{})
	a.update(increment)
	a.sound()
	server.Stop(t)
	wantErr(t, a.Update(increment), store.ErrUnavailable)
	server.Start(t)
	a.update(increment, put("new", "v"))
	equal(t, "count", a.count(), 2)
	testenv.Eventually(t, "the other node to follow", func() bool { return secrets.Has(b.View(), "new") })
	a.sound()
}
