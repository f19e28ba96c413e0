package storetest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"example.com/yett/internal/store"
	"example.com/yett/internal/store/database"
)

var (
	errDown   = errors.New("the database cannot be reached")
	errBroken = errors.New("the connection broke during the commit")
	errFull   = fmt.Errorf("cannot write: %w", syscall.ENOSPC)
)

// Faults makes a store's writing connection fail. The zero value is healthy, and
// it is safe for concurrent use. A poll that writes nothing is not a commit.
type Faults struct {
	mu         sync.Mutex
	next       fault
	down, full bool
	commits    int
}

type fault int

const (
	none fault = iota
	lost
	misreported
	appliedThenDown
)

// Options returns options for a store that suffers these faults.
func (f *Faults) Options() store.Options {
	return store.Options{Writer: func(w database.Writer) database.Writer { return faulty{w, f} }}
}

func (f *Faults) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// LoseNext makes the next commit fail without being applied.
func (f *Faults) LoseNext() { f.locked(func() { f.next = lost }) }

// MisreportNext applies the next commit and reports that it failed.
func (f *Faults) MisreportNext() { f.locked(func() { f.next = misreported }) }

// ApplyNextThenDown is MisreportNext followed at once by Down, so that the commit
// cannot be read back.
func (f *Faults) ApplyNextThenDown() { f.locked(func() { f.next = appliedThenDown }) }

// Down makes the database unreachable until Heal.
func (f *Faults) Down() { f.locked(func() { f.down = true }) }

// DiskFull makes every write fail until Heal. Reads still work.
func (f *Faults) DiskFull() { f.locked(func() { f.full = true }) }

// Heal ends every fault.
func (f *Faults) Heal() { f.locked(func() { f.next, f.down, f.full = none, false, false }) }

// Commits counts the commits that were tried.
func (f *Faults) Commits() (n int) {
	f.locked(func() { n = f.commits })
	return n
}

func (f *Faults) refusal(writing bool) (err error) {
	f.locked(func() {
		if f.down {
			err = errDown
		} else if f.full && writing {
			err = errFull
		}
	})
	return err
}

type faulty struct {
	database.Writer
	faults *Faults
}

func (w faulty) Begin(ctx context.Context) (database.Head, bool, error) {
	if err := w.faults.refusal(false); err != nil {
		return database.Head{}, false, err
	}
	return w.Writer.Begin(ctx)
}

func (w faulty) Query(ctx context.Context, s database.Statement, each func(database.Values) bool) error {
	if err := w.faults.refusal(false); err != nil {
		return err
	}
	return w.Writer.Query(ctx, s, each)
}

func (w faulty) Exec(ctx context.Context, statements ...database.Statement) error {
	if err := w.faults.refusal(true); err != nil {
		return err
	}
	return w.Writer.Exec(ctx, statements...)
}

func (w faulty) Commit(ctx context.Context, statements ...database.Statement) error {
	f := w.faults
	var next fault
	f.locked(func() { next, f.next, f.commits = f.next, none, f.commits+1 })
	err := f.refusal(true)
	if err == nil && next == lost {
		err = errBroken
	}
	if err != nil {
		w.Rollback()
		return err
	}
	if err := w.Writer.Commit(ctx, statements...); err != nil || next == none {
		return err
	}
	if next == appliedThenDown {
		f.Down()
	}
	return errBroken
}
