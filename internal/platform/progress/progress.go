// Package progress lets slow work say how far it has come, to whoever started it.
// The work calls Start with its context, and a command that wants to show that
// makes the context with Watch. With no watcher it all does nothing.
package progress

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Patience is how long a task runs before anything is said of it.
const Patience = 2 * time.Second

const reportEvery = 200 * time.Millisecond

// A Report says how far a task has come.
type Report struct {
	// What is a phrase such as "Verifying the log".
	What string
	// Total is 0 if it is not known.
	Done, Total uint64
	Elapsed     time.Duration
	// Ended marks a task's last report, whether or not it succeeded.
	Ended bool
}

type watcherKey struct{}

// Watch returns a context whose tasks report to show several times a second, once
// they have run for Patience.
func Watch(ctx context.Context, show func(Report)) context.Context {
	return context.WithValue(ctx, watcherKey{}, show)
}

// A Task is one piece of slow work.
type Task struct {
	done     atomic.Uint64
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// Start begins a task of total steps, or of 0 if they cannot be counted. The caller
// must End it.
func Start(ctx context.Context, what string, total uint64) *Task {
	t := new(Task)
	ctx, t.stop = context.WithCancel(ctx)
	if show, ok := ctx.Value(watcherKey{}).(func(Report)); ok {
		t.watching.Go(func() { t.report(ctx, Report{What: what, Total: total}, show) })
	}
	return t
}

func (t *Task) report(ctx context.Context, r Report, show func(Report)) {
	start := time.Now()
	for wait := Patience; !r.Ended; wait = reportEvery {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			if r.Ended = true; r.Elapsed == 0 {
				return
			}
		}
		r.Done, r.Elapsed = min(t.done.Load(), r.Total), time.Since(start)
		show(r)
	}
}

// Reach says how many steps are done in all.
func (t *Task) Reach(done uint64) { t.done.Store(done) }

// Reader counts each byte that is read from r as a step.
func (t *Task) Reader(r io.Reader) io.Reader { return io.TeeReader(r, counter{t}) }

type counter struct{ *Task }

func (c counter) Write(p []byte) (int, error) {
	c.done.Add(uint64(len(p)))
	return len(p), nil
}

// End returns once the task's last report has been shown.
func (t *Task) End() {
	t.stop()
	t.watching.Wait()
}
