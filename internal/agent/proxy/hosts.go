package proxy

import (
	"context"
	"sync"
	"time"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

const (
	// maxHosts bounds the hosts of each kind that one run records.
	maxHosts = 1000
	// recordPatience is all that a silent gateway can delay the end of a run.
	recordPatience = 3 * time.Second
)

// A hostLog has the gateway record each host once. Unbound traffic uses no
// authority, so it does not wait for its record, which waits out a locked vault.
type hostLog struct {
	mu sync.Mutex
	// seen is keyed by whether the hosts were refused.
	seen    map[bool]map[string]bool
	pending []wire.HostUse
	added   chan struct{}

	sending sync.Mutex
}

func newHostLog() *hostLog {
	return &hostLog{seen: map[bool]map[string]bool{false: {}, true: {}}, added: make(chan struct{}, 1)}
}

func (l *hostLog) add(use wire.HostUse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	seen := l.seen[use.Refused]
	if len(seen) >= maxHosts {
		use.Host = "more hosts than are recorded"
	}
	if seen[use.Host] {
		return
	}
	seen[use.Host], l.pending = true, append(l.pending, use)
	select {
	case l.added <- struct{}{}:
	default:
	}
}

// follow sends hosts as they come, until ctx ends.
func (l *hostLog) follow(ctx context.Context, session *client.Session) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.added:
		case <-retry:
		}
		if l.flush(session) != nil {
			retry = time.After(followEvery)
		}
	}
}

// flush sends what is pending, and keeps what the gateway does not take.
func (l *hostLog) flush(session *client.Session) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), recordPatience)
	defer cancel()
	for {
		l.mu.Lock()
		batch := l.pending[:min(len(l.pending), wire.MaxHostUses)]
		l.mu.Unlock()
		if len(batch) == 0 {
			return nil
		}
		if err := session.RecordHosts(ctx, batch); err != nil {
			return err
		}
		l.mu.Lock()
		l.pending = l.pending[len(batch):]
		l.mu.Unlock()
	}
}
