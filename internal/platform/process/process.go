// Package process says who is calling, as the kernel reports it: which process
// is at the other end of a socket, what it runs, whom it descends from and when
// it ends. It also shields this process's memory.
package process

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ErrGone means that the process has ended, or is not visible from here.
var ErrGone = errors.New("no such process")

// An ID names one run of one process. A later process with the same pid, in
// this boot or another, has a different ID. The zero ID names none.
type ID struct {
	PID   int    `json:"pid"`
	Start string `json:"start"`
}

// status is what the kernel tells anyone about a process.
type status struct {
	ID
	parent int
	name   string // chosen by the process
	exited bool   // but not yet reaped
}

// Find returns the ID of the process that has pid now.
func Find(pid int) (ID, error) {
	s, err := statusOf(pid)
	return s.ID, err
}

var self = sync.OnceValue(func() ID {
	id, _ := Find(os.Getpid())
	return id
})

// Self returns this process's ID, or the zero ID where the kernel will not say.
func Self() ID { return self() }

// Peer returns the process that made the connection.
func Peer(conn *net.UnixConn) (ID, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return ID{}, err
	}
	var id ID
	closed := raw.Control(func(fd uintptr) { id, err = peerOf(int(fd)) })
	if err = errors.Join(closed, err); err != nil {
		return ID{}, fmt.Errorf("cannot identify the calling process: %w", err)
	}
	return id, nil
}

func (id ID) status() (status, error) {
	s, err := statusOf(id.PID)
	if err == nil && s.ID != id {
		return status{}, ErrGone
	}
	return s, err
}

// Alive reports whether the process is still running. A zombie is not.
func (id ID) Alive() bool {
	s, err := id.status()
	return err == nil && !s.exited
}

// Parent returns the process's present parent.
func (id ID) Parent() (ID, error) {
	for {
		before, err := id.status()
		if err != nil {
			return ID{}, err
		}
		parent, err := Find(before.parent)
		// Had the parent ended and its pid been reused, id would have a new one.
		if after, _ := id.status(); after.parent == before.parent {
			return parent, err
		}
	}
}

// Children returns the processes whose parent this is now.
func (id ID) Children() (children []ID) {
	for _, pid := range childrenOf(id.PID) {
		if child, err := Find(pid); err == nil {
			children = append(children, child)
		}
	}
	return children
}

// DescendsFrom reports whether id is ancestor or one of its descendants. An
// orphan leaves the line of descent, unless an ancestor has called Adopt.
func (id ID) DescendsFrom(ancestor ID) bool {
	for id != ancestor {
		var err error
		if id, err = id.Parent(); err != nil {
			return false
		}
	}
	_, err := id.status()
	return err == nil
}

// UID returns the process's effective user id.
func (id ID) UID() (int, error) {
	uid, err := uidOf(id.PID)
	if err == nil {
		_, err = id.status()
	}
	if err != nil {
		return -1, err
	}
	return uid, nil
}

// Arguments returns the process's arguments, which it is able to change, and
// which may hold a secret.
func (id ID) Arguments() []string { return argumentsOf(id.PID) }

// Wait returns nil once the process has ended, or else ctx's error.
func (id ID) Wait(ctx context.Context) error {
	if awaitExit(ctx, id) {
		return nil
	}
	return id.poll(ctx)
}

// poll is Wait for kernels and sandboxes that will not report an exit. A
// failure to look, such as running out of descriptors, is not an exit.
func (id ID) poll(ctx context.Context) error {
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for {
		if s, err := id.status(); s.exited || errors.Is(err, ErrGone) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick.C:
		}
	}
}

// Shield keeps this process's memory from core dumps and from other processes
// of the same user. On Linux it also hides its executable and descriptors from
// them, so they can no longer Describe it fully or tell that it IsYett.
func Shield() error {
	if err := errors.Join(unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}), denyTracing()); err != nil {
		return fmt.Errorf("cannot shield this process's memory: %w", err)
	}
	return nil
}
