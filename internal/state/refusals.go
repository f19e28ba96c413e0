package state

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"example.com/yett/internal/store/audit"
)

// A RefusalLimiter keeps a flood of refusals from filling the disk. Those over the
// limit are counted, and the count is recorded.
type RefusalLimiter struct {
	// Refused proofs have an allowance of their own, so that a flood of refused
	// calls cannot keep them off the record.
	calls, proofs *rate.Limiter
	unrecorded    atomic.Int64

	mu       sync.Mutex
	reported time.Time
}

func newRefusalLimiter() *RefusalLimiter {
	return &RefusalLimiter{
		calls:  rate.NewLimiter(rate.Every(10*time.Second), 300),
		proofs: rate.NewLimiter(rate.Every(10*time.Second), 300),
	}
}

// AllowCall reports whether a refused call may have a record, and counts it if not.
func (l *RefusalLimiter) AllowCall(now time.Time) bool { return l.allow(l.calls, now) }

// AllowProof is AllowCall for a refused proof or decision.
func (l *RefusalLimiter) AllowProof(now time.Time) bool { return l.allow(l.proofs, now) }

func (l *RefusalLimiter) allow(allowance *rate.Limiter, now time.Time) bool {
	allowed := allowance.AllowN(now, 1)
	if !allowed {
		l.Count()
	}
	return allowed
}

// Count notes a refusal that has no record of its own.
func (l *RefusalLimiter) Count() { l.unrecorded.Add(1) }

// RecordRefusalCount writes the count of unrecorded refusals, once in a period at most.
func (t *Txn) RecordRefusalCount(period time.Duration) {
	l := t.Node.Refusals
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unrecorded.Load() == 0 || t.Now.Sub(l.reported).Abs() < period {
		return
	}
	// Taken now, since the next transaction may begin before this one hears of its commit.
	n := l.unrecorded.Swap(0)
	t.undo = append(t.undo, func() { l.unrecorded.Add(n) })
	t.Tx.Record(audit.Entry{Event: "refusals.counted", Count: int(n), Executor: t.Node.Executor(), Detail: "refused in a flood, or while the store was down"})
	t.AfterCommit(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.reported = t.Now
	})
}

// RecordRefusal records a refused proof. It only counts one in a flood, and one
// that a lock has overtaken and that would not be believed unsigned.
func (n *Node) RecordRefusal(e audit.Entry) {
	record := func(t *Txn) error {
		if !t.Open() && !e.Event.CountsUnsigned() {
			return ErrLocked
		}
		t.Tx.Record(e)
		return nil
	}
	if n.Refusals.AllowProof(n.Now()) && n.Update(record) != nil {
		n.Refusals.Count()
	}
}
