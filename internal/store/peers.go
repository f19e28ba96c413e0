package store

import (
	"context"
	"sync"
	"time"

	"example.com/yett/internal/store/database"
)

// These count this node's own heartbeats, so no clocks need agree, and time in
// which it could not reach the database does not count against anyone.
const (
	movesWithin  = 3
	deadAfter    = 10
	forgetAfter  = 600
	recheckEvery = 30
)

// peers watches the other runs on a shared database.
type peers struct {
	run    string
	shared bool
	every  time.Duration
	beats  uint64 // the committer's

	mu      sync.Mutex
	watched map[string]*peer
}

type peer struct {
	beat   uint64
	silent int
	left   bool
	// moved is set once the beat has changed since it was first seen.
	moved bool
	// wrote is the latest record that Heard was given.
	wrote uint64
}

func newPeers(run string, shared bool, every time.Duration) *peers {
	return &peers{run: run, shared: shared, every: every, watched: map[string]*peer{}}
}

// Run is the random id of this opening of the store.
func (s *Store) Run() string { return s.peers.run }

// Alive reports whether a run may still be acting. On SQLite only this one is.
// On PostgreSQL another is dead once it has closed its store, or this node has
// watched it stay silent for ten heartbeats. Alive does no I/O.
func (s *Store) Alive(run string) bool {
	p := s.peers
	if run == p.run || !p.shared {
		return run == p.run
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.watch(run)
	return !w.left && w.silent < deadAfter
}

// Heard says that run wrote the given record. If that is news, its silence is
// counted anew: a commit can show that it is back before its heartbeat does.
func (s *Store) Heard(run string, record uint64) {
	p := s.peers
	p.mu.Lock()
	defer p.mu.Unlock()
	if w := p.watch(run); record > w.wrote {
		w.wrote, w.silent = record, 0
	}
}

// Peers lists the other runs that have left a heartbeat, and are Alive.
func (s *Store) Peers() (runs []string) {
	p := s.peers
	p.mu.Lock()
	defer p.mu.Unlock()
	for run, w := range p.watched {
		if run != p.run && w.beat != 0 && !w.left && w.silent < deadAfter {
			runs = append(runs, run)
		}
	}
	return runs
}

// Beating reports whether one of Peers has been seen to beat. At first sight one
// that crashed looks like any other, so it may wait a few heartbeats to tell.
func (s *Store) Beating(run string) bool {
	p := s.peers
	for start := time.Now(); ; time.Sleep(p.every / 20) {
		p.mu.Lock()
		w := *p.watch(run)
		p.mu.Unlock()
		if w.moved || w.silent >= movesWithin || time.Since(start) > movesWithin*p.every {
			return w.moved
		}
	}
}

// watch returns what is known of run. The caller holds mu.
func (p *peers) watch(run string) *peer {
	if p.watched[run] == nil {
		p.watched[run] = new(peer)
	}
	return p.watched[run]
}

func (s *Store) beatLoop(ctx context.Context) {
	for n := 1; ; n++ {
		recheck := n%recheckEvery == 0
		// A failed beat only delays verdicts; commits report the database's health.
		_ = s.alone(func(ctx context.Context) error {
			if recheck {
				s.node.recheck = true
				s.poll()
			}
			return unavailable(s.peers.beat(ctx, s.node.db))
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.peers.every):
		}
	}
}

func (p *peers) beat(ctx context.Context, db database.Writer) error {
	p.beats++
	var beats map[string]uint64
	err := db.Exec(ctx, database.PutBeat(p.run, p.beats))
	if err == nil {
		beats, err = database.Beats(ctx, db)
	}
	if err != nil {
		p.blind()
		return err
	}
	if forget := p.observe(beats); len(forget) > 0 {
		return db.Exec(ctx, forget...)
	}
	return nil
}

// blind restarts the watch on runs not yet found dead: they may have lost the
// database too.
func (p *peers) blind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, w := range p.watched {
		if w.silent < deadAfter {
			w.silent = 0
		}
	}
}

func (p *peers) observe(beats map[string]uint64) (forget []database.Statement) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for run, beat := range beats {
		w := p.watch(run)
		if w.left = beat == database.Goodbye; beat != w.beat {
			w.beat, w.silent, w.moved = beat, -1, w.beat != 0
		}
	}
	for run, w := range p.watched {
		if w.silent++; w.silent > forgetAfter {
			delete(p.watched, run)
			if _, listed := beats[run]; listed {
				forget = append(forget, database.DeleteRun(run, w.beat))
			}
		}
	}
	return forget
}

// goodbye spares other nodes the wait. If it fails, they find out by watching.
func (p *peers) goodbye(db database.Writer) {
	if p.shared {
		_ = db.Exec(context.Background(), database.PutBeat(p.run, database.Goodbye))
	}
}
