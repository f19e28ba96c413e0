package botauth

import (
	"crypto/sha256"
	"sync"
	"time"
)

// generationSize keeps an agent's replay memory under about 5 MB.
const generationSize = 50_000

// replays remembers the signatures that one agent has used, in bounded memory.
// When it forgets a generation, it refuses from then on every signature old
// enough to have been in it, so a busy agent never reopens a replay.
type replays struct {
	mu                sync.Mutex
	current, previous generation
	floor             time.Time
}

type generation struct {
	seen   map[[16]byte]struct{}
	newest time.Time
}

// firstUse notes the use of id, and reports whether it is known to be the first.
func (r *replays) firstUse(id []byte, created time.Time) bool {
	sum := sha256.Sum256(id)
	key := [16]byte(sum[:])
	r.mu.Lock()
	defer r.mu.Unlock()
	_, inCurrent := r.current.seen[key]
	_, inPrevious := r.previous.seen[key]
	if inCurrent || inPrevious || !created.After(r.floor) {
		return false
	}
	if len(r.current.seen) == generationSize {
		r.floor = later(r.floor, r.previous.newest)
		r.previous, r.current = r.current, generation{}
	}
	if r.current.seen == nil {
		r.current.seen = map[[16]byte]struct{}{}
	}
	r.current.seen[key] = struct{}{}
	r.current.newest = later(r.current.newest, created)
	return true
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
