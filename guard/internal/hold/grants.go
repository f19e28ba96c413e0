package hold

import (
	"slices"
	"sync"
	"time"
)

const (
	maxGrantees         = 10_000
	maxGrantsPerSubject = 32
)

// A Grant lets one client use one scope for a user, until a stated time.
type Grant struct {
	Client, Scope string
	Until         time.Time
}

func (g Grant) lapsed() bool { return !time.Now().Before(g.Until) }

// Grants holds each user's grants. The zero value is empty.
type Grants struct {
	mu        sync.Mutex
	bySubject map[string][]Grant
}

// Add replaces any grant for the same client and scope. It reports false when
// there is no room.
func (s *Grants) Add(subject string, g Grant) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.bySubject) >= maxGrantees {
		for other := range s.bySubject {
			s.drop(other, Grant.lapsed)
		}
	}
	s.drop(subject, func(old Grant) bool { return old.lapsed() || old.Client == g.Client && old.Scope == g.Scope })
	if len(s.bySubject) >= maxGrantees || len(s.bySubject[subject]) >= maxGrantsPerSubject {
		return false
	}
	if s.bySubject == nil {
		s.bySubject = map[string][]Grant{}
	}
	s.bySubject[subject] = append(s.bySubject[subject], g)
	return true
}

// drop is called with the lock held.
func (s *Grants) drop(subject string, unwanted func(Grant) bool) {
	if kept := slices.DeleteFunc(s.bySubject[subject], unwanted); len(kept) > 0 {
		s.bySubject[subject] = kept
	} else {
		delete(s.bySubject, subject)
	}
}

// Of returns the user's live grants.
func (s *Grants) Of(subject string) []Grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.bySubject[subject]), Grant.lapsed)
}

// Has reports whether the user has a live grant of scope to client.
func (s *Grants) Has(subject, client, scope string) bool {
	return slices.ContainsFunc(s.Of(subject), func(g Grant) bool { return g.Client == client && g.Scope == scope })
}

// Revoke ends the user's grant of scope to client, or with no scope all of them, and returns those that were live.
func (s *Grants) Revoke(subject, client, scope string) (ended []Grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop(subject, func(g Grant) bool {
		meant := g.Client == client && (scope == "" || g.Scope == scope)
		if meant && !g.lapsed() {
			ended = append(ended, g)
		}
		return meant
	})
	return ended
}
