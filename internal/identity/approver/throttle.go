package approver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// missPause holds everyone after a miss, so that more sources buy no more
	// guesses. It is also a source's first wait, which doubles with each miss.
	missPause     = 250 * time.Millisecond
	maxDoublings  = 4
	maxSourceWait = missPause << maxDoublings
	// forgetAfter bounds memory too: at most forgetAfter/missPause sources can
	// have missed within it.
	forgetAfter = 10 * time.Minute

	maxPlaces        = 128
	maxTriesPerPlace = 32
)

// ErrBusy means that a passphrase was not checked, because too many are waiting.
var ErrBusy = errors.New("too many passphrase attempts are waiting; try again in a moment, or use a passkey")

// A Throttle slows the guessing of passphrases without locking anyone out.
//
// One check runs at a time. Each source has one place in the line, however many
// tries it has waiting, and goes to the back after each. When the line is full,
// the source that has missed most gives way to one that has missed less.
type Throttle struct {
	mu       sync.Mutex
	line     []*place
	records  map[string]record
	checking bool
	lastMiss time.Time
	wake     *time.Timer
}

// A place is one source's tries, oldest first. It is never empty. Each try is
// sent exactly one value: nil for its turn, or ErrBusy.
type place struct {
	source string
	tries  []chan error
}

// A record counts a source's misses since it was last right.
type record struct {
	misses int
	last   time.Time
}

func (r record) readyAt() time.Time {
	if r.misses == 0 {
		return time.Time{}
	}
	return r.last.Add(missPause << min(r.misses-1, maxDoublings))
}

// NewThrottle returns a Throttle that has seen no miss.
func NewThrottle() *Throttle {
	return &Throttle{records: map[string]record{}}
}

// Try waits for source's turn and returns what check says. If it returns an
// error, ErrBusy or the context's, check has not run.
//
// A source is whatever best tells callers apart and is costly to change. A
// person who shares one with a guesser shares its wait and its place.
func (t *Throttle) Try(ctx context.Context, source string, check func() bool) (ok bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	turn := t.join(source)
	select {
	case err = <-turn:
	case <-ctx.Done():
		if t.leave(source, turn) {
			return false, ctx.Err()
		}
		err = <-turn
	}
	if err != nil {
		return false, err
	}
	defer func() { t.finish(source, ok) }()
	return check(), nil
}

func (t *Throttle) join(source string) chan error {
	t.mu.Lock()
	defer t.mu.Unlock()
	turn := make(chan error, 1)
	switch i := t.placeOf(source); {
	case i >= 0 && len(t.line[i].tries) < maxTriesPerPlace:
		t.line[i].tries = append(t.line[i].tries, turn)
	case i < 0 && t.makeRoom(source):
		t.line = append(t.line, &place{source: source, tries: []chan error{turn}})
		t.advance()
	default:
		turn <- ErrBusy
	}
	return turn
}

// leave takes a try out of the line. It is false if the try has been answered.
func (t *Throttle) leave(source string, turn chan error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(turn) > 0 {
		return false
	}
	i := t.placeOf(source)
	p := t.line[i]
	p.tries = slices.DeleteFunc(p.tries, func(c chan error) bool { return c == turn })
	if len(p.tries) == 0 {
		t.line = slices.Delete(t.line, i, i+1)
	}
	return true
}

func (t *Throttle) finish(source string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(t.records, func(_ string, r record) bool { return now.Sub(r.last) >= forgetAfter })
	if ok {
		delete(t.records, source)
	} else {
		t.records[source] = record{misses: t.records[source].misses + 1, last: now}
		t.lastMiss = now
	}
	if i := t.placeOf(source); i >= 0 {
		p := t.line[i]
		t.line = append(slices.Delete(t.line, i, i+1), p)
	}
	t.checking = false
	t.advance()
}

// The methods below need t.mu held.

func (t *Throttle) placeOf(source string) int {
	return slices.IndexFunc(t.line, func(p *place) bool { return p.source == source })
}

// makeRoom reports whether source may have a place, freeing one if need be.
func (t *Throttle) makeRoom(source string) bool {
	if len(t.line) < maxPlaces {
		return true
	}
	worst := slices.MaxFunc(t.line, func(a, b *place) int {
		return cmp.Compare(t.records[a.source].misses, t.records[b.source].misses)
	})
	if t.records[worst.source].misses <= t.records[source].misses {
		return false
	}
	for _, turn := range worst.tries {
		turn <- ErrBusy
	}
	t.line = slices.DeleteFunc(t.line, func(p *place) bool { return p == worst })
	return true
}

// advance gives the turn to the first source whose wait is over, or arranges to
// be called again when there is one.
func (t *Throttle) advance() {
	if t.checking || len(t.line) == 0 {
		return
	}
	now := time.Now()
	soonest := maxSourceWait
	for i, p := range t.line {
		wait := max(t.records[p.source].readyAt().Sub(now), t.lastMiss.Add(missPause).Sub(now))
		if wait > 0 {
			soonest = min(soonest, wait)
			continue
		}
		t.checking = true
		p.tries[0] <- nil
		if p.tries = p.tries[1:]; len(p.tries) == 0 {
			t.line = slices.Delete(t.line, i, i+1)
		}
		return
	}
	if t.wake != nil {
		t.wake.Stop()
	}
	t.wake = time.AfterFunc(soonest, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.advance()
	})
}
