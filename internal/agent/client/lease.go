package client

import (
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/link"
)

const (
	leaseCheck = 250 * time.Millisecond
	// shortBreak is how long a new call waits for the network to come back.
	shortBreak = 10 * time.Second
	// maxLeases leaves room for a lease in a break, and the one made in its place.
	maxLeases = 2
	// resumeTries is few, since the link keeps asking for as long as it lasts.
	resumeTries = 4
)

// resumer gives the function with which the named link gets a new connection.
func (c *Client) resumer(name string) func(context.Context) (io.ReadWriteCloser, error) {
	header := upgradeHeader()
	header.Set(wire.LinkHeader, name)
	return func(ctx context.Context) (conn io.ReadWriteCloser, err error) {
		for range resumeTries {
			if conn, err = upgraded(c.send(ctx, http.MethodGet, wire.StreamPath, header, nil)); !wire.Is(err, wire.Elsewhere) {
				break
			}
		}
		if wire.Is(err, wire.NotFound) || wire.Is(err, wire.Unauthenticated) {
			err = link.ErrLost
		}
		return conn, err
	}
}

// keepLease holds an idle stream open until the session closes, because a remote
// session lasts only while it has one. It does not wait for a broken one to be
// lost: if its node has died, another must hold the session before that is known.
func (s *Session) keepLease() {
	for pause := leaseCheck; ; {
		if s.leaseConnected() {
			pause = leaseCheck
		} else if l, err := s.open(s.life); err == nil {
			s.addLease(l)
		} else {
			pause = min(2*pause, 8*leaseCheck)
		}
		select {
		case <-s.life.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *Session) addLease(l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leases = append(s.leases, l); len(s.leases) > maxLeases {
		go s.leases[0].Close()
		s.leases = s.leases[1:]
	}
}

func (s *Session) leaseConnected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.leases, func(l *line) bool { return !l.inBreak() })
}

// leased reports whether the gateway may still be holding the session.
func (s *Session) leased() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.leases, func(l *line) bool {
		select {
		case <-l.link.Done():
			return false
		default:
			return true
		}
	})
}
