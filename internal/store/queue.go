package store

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// soonDelay is how long an UpdateSoon waits for a commit to share. With the
	// timer's own lateness, that is within 3 ms.
	soonDelay = 2 * time.Millisecond
	// maxBatch bounds a commit, so that it ends well within the database's time limit.
	maxBatch = 1024
)

// A job is one caller's work for the committer: either fn, which shares a commit,
// or alone, which has the node to itself.
type job struct {
	fn    func(*Tx) error
	alone func(context.Context) error
	err   error
	// The result goes to wait, or else to done if that is set.
	wait chan struct{}
	done func(error)
}

type queue struct {
	mu      sync.Mutex
	jobs    []*job
	due     bool // the jobs are to be run now
	closed  bool
	wake    chan struct{}
	timer   *time.Timer
	polling atomic.Bool
}

func (q *queue) init() {
	q.wake = make(chan struct{}, 1)
	q.timer = time.AfterFunc(time.Hour, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.hurry()
	})
	q.timer.Stop()
}

// hurry makes the jobs due. The caller holds mu.
func (q *queue) hurry() {
	q.due = true
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// add reports false once the queue is closed.
func (q *queue) add(j *job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	if q.jobs = append(q.jobs, j); j.wait != nil {
		q.hurry()
	} else if len(q.jobs) == 1 {
		q.timer.Reset(soonDelay)
	}
	return true
}

// take waits until jobs are due and returns them all, with whether more may come.
// It yields for as long as that brings in more: callers that are ready to run
// then share this commit, and nothing waits for one that is not.
func (q *queue) take() (jobs []*job, more bool) {
	for seen := -1; ; {
		q.mu.Lock()
		if n := len(q.jobs); q.due && n > seen && n < maxBatch {
			seen = n
			q.mu.Unlock()
			runtime.Gosched()
			continue
		}
		if q.due {
			defer q.mu.Unlock()
			q.timer.Stop()
			jobs, q.jobs, q.due = q.jobs, nil, false
			return jobs, !q.closed
		}
		q.mu.Unlock()
		<-q.wake
	}
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.hurry()
}

// Update runs fn, at most once, on the current state. On nil, what fn did is
// durable and in View. If fn fails, what it did is undone and its error returned.
// After ErrUnavailable the commit may yet turn out to have been applied; the next
// one that succeeds sees it if so.
func (s *Store) Update(fn func(*Tx) error) error { return s.await(&job{fn: fn}) }

// UpdateSoon is Update without the wait: fn shares the next commit, which starts
// within 3 ms. done may be nil; it is not called on the committer.
func (s *Store) UpdateSoon(fn func(*Tx) error, done func(error)) {
	if !s.queue.add(&job{fn: fn, done: done}) && done != nil {
		go done(errClosed)
	}
}

// alone runs fn on the committer, after everything that is already waiting.
func (s *Store) alone(fn func(context.Context) error) error { return s.await(&job{alone: fn}) }

func (s *Store) await(j *job) error {
	j.wait = make(chan struct{})
	if !s.queue.add(j) {
		return errClosed
	}
	<-j.wait
	return j.err
}

// poll has the committer catch up soon.
func (s *Store) poll() {
	if s.queue.polling.CompareAndSwap(false, true) {
		s.queue.add(&job{fn: func(*Tx) error { return nil }})
	}
}

func (s *Store) commitLoop() {
	ctx := context.Background()
	for more := true; more; {
		var jobs []*job
		jobs, more = s.queue.take()
		s.queue.polling.Store(false)
		for len(jobs) > 0 {
			n := 0
			for n < min(len(jobs), maxBatch) && jobs[n].alone == nil {
				n++
			}
			if n > 0 {
				s.commit(ctx, jobs[:n])
			} else {
				n, jobs[0].err = 1, jobs[0].alone(ctx)
			}
			err := jobs[0].err
			s.answer(jobs[:n])
			if jobs = jobs[n:]; errors.Is(err, context.DeadlineExceeded) && errors.Is(err, ErrUnavailable) {
				jobs = s.refuseWaiting(jobs, err)
			}
		}
	}
}

// refuseWaiting gives a time-out to the transactions that queued up behind it, so
// that nobody waits for a hung database twice. It returns the jobs that remain.
func (s *Store) refuseWaiting(jobs []*job, err error) (alone []*job) {
	s.queue.mu.Lock()
	jobs, s.queue.jobs = append(jobs, s.queue.jobs...), nil
	s.queue.mu.Unlock()
	var refused []*job
	for _, j := range jobs {
		if j.alone != nil {
			alone = append(alone, j)
		} else {
			j.err, refused = err, append(refused, j)
		}
	}
	s.publish(err)
	s.answer(refused)
	return alone
}

func (s *Store) commit(ctx context.Context, jobs []*job) {
	err := s.node.update(ctx, jobs)
	s.publish(err)
	if err != nil {
		for _, j := range jobs {
			j.err = err
		}
	}
}

func (s *Store) answer(jobs []*job) {
	var later []*job
	for _, j := range jobs {
		if j.wait != nil {
			close(j.wait)
		} else if j.done != nil {
			later = append(later, j)
		}
	}
	if len(later) > 0 {
		s.workers.Go(func() {
			for _, j := range later {
				j.done(j.err)
			}
		})
	}
}
