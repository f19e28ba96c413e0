package gateway

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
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
	waits, guardBytes     *rate.Limiter
	hosts                 *rate.Limiter
	heldBodies, heldBytes atomic.Int64

	mu     sync.Mutex
	raised map[string]raisedCard
}

type raisedCard struct {
	requester string
	at        time.Time
}

func newLimits() limits {
	return limits{
		waits:      rate.NewLimiter(1, 4*maxWaiting),
		guardBytes: rate.NewLimiter(4<<10, 8<<20),
		hosts:      rate.NewLimiter(10, 10_000),
		raised:     map[string]raisedCard{},
	}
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
	snap := g.View()
	s := Stats{Open: snap.Unlocked(), Records: snap.Size()}
	for range state.Sessions.All(snap.State) {
		s.Sessions++
	}
	groups := map[string]bool{}
	for _, r := range state.Requests.All(snap.State) {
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
