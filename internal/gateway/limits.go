package gateway

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
)

const (
	maxOpenCards = 10
	// maxWaiting bounds the calls behind one session's cards.
	maxWaiting = 256
	// New cards in a minute, on one node. One that a person approved was no
	// nuisance, and stops counting.
	maxNewCardsEach = 30
	maxNewCards     = 200
)

// limits protect the people from floods of cards, and the disk from floods of records.
type limits struct {
	// Refused proofs have an allowance of their own, so that a flood of refused
	// calls cannot keep them off the record.
	refusals, refusedProofs, waits, guardBytes *rate.Limiter
	heldBodies, heldBytes                      atomic.Int64
	// dropped counts the refusals that have no record of their own.
	dropped atomic.Int64

	mu       sync.Mutex
	raised   map[string]raisedCard
	reported time.Time
}

type raisedCard struct {
	requester string
	at        time.Time
}

func newLimits() limits {
	return limits{
		refusals:      rate.NewLimiter(rate.Every(10*time.Second), 300),
		refusedProofs: rate.NewLimiter(rate.Every(10*time.Second), 300),
		waits:         rate.NewLimiter(1, 4*maxWaiting),
		guardBytes:    rate.NewLimiter(4<<10, 8<<20),
		raised:        map[string]raisedCard{},
	}
}

// mayRecord takes one refusal from an allowance, or else counts it.
func (l *limits) mayRecord(allowance *rate.Limiter, now time.Time) bool {
	if allowance.AllowN(now, 1) {
		return true
	}
	l.dropped.Add(1)
	return false
}

func (l *limits) mayWait(now time.Time) bool { return l.waits.AllowN(now, 1) }

func (l *limits) mayRaise(id, requester string, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.raised, func(_ string, c raisedCard) bool { return now.Sub(c.at).Abs() >= time.Minute })
	theirs := 0
	for _, c := range l.raised {
		if c.requester == requester {
			theirs++
		}
	}
	if theirs >= maxNewCardsEach || len(l.raised) >= maxNewCards {
		return false
	}
	l.raised[id] = raisedCard{requester, now}
	return true
}

func (l *limits) approved(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.raised, id)
}

// recordDropped writes the count of unrecorded refusals, once in a period at most.
func (t *txn) recordDropped(period time.Duration) {
	l := &t.g.limits
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped.Load() == 0 || t.now.Sub(l.reported).Abs() < period {
		return
	}
	// Taken now, since the next transaction may begin before this one hears of its commit.
	n := l.dropped.Swap(0)
	t.undo = append(t.undo, func() { l.dropped.Add(n) })
	t.tx.Record(audit.Entry{Event: "refusals.counted", Count: int(n), Executor: t.g.executor(), Detail: "refused in a flood, or while the store was down"})
	t.then(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.reported = t.now
	})
}

// recordRefusal records a refused proof. It only counts one in a flood, and one
// that a lock has overtaken and that would not be believed unsigned.
func (g *Gateway) recordRefusal(e audit.Entry) {
	record := func(t *txn) error {
		if !t.Open() && !e.Event.CountsUnsigned() {
			return errLocked
		}
		t.tx.Record(e)
		return nil
	}
	if g.limits.mayRecord(g.limits.refusedProofs, g.now()) && g.update(record) != nil {
		g.limits.dropped.Add(1)
	}
}

// counts tallies this node's results.
type counts struct {
	mu       sync.Mutex
	byStatus map[action.Status]uint64
}

func (c *counts) add(s action.Status) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byStatus == nil {
		c.byStatus = map[action.Status]uint64{}
	}
	c.byStatus[s]++
}

// Stats are figures for monitoring. They name no target, path or person.
type Stats struct {
	Open                     bool
	Records                  uint64
	Sessions, Cards, Running int
	// Results counts this node's calls by final status.
	Results map[action.Status]uint64
}

// Stats gives the current figures.
func (g *Gateway) Stats() Stats {
	w := g.view()
	s := Stats{Open: w.open(), Records: w.Size()}
	for range sessions.All(w.State) {
		s.Sessions++
	}
	groups := map[string]bool{}
	for _, r := range requests.All(w.State) {
		if r.State.Phase == approval.Running {
			s.Running++
		} else {
			groups[r.Card.Group] = true
		}
	}
	s.Cards = len(groups)
	g.counts.mu.Lock()
	defer g.counts.mu.Unlock()
	s.Results = maps.Clone(g.counts.byStatus)
	return s
}
