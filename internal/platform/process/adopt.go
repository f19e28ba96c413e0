package process

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Adopt makes this process the parent of its orphaned descendants, so that they
// remain descendants. Call it before starting any, and then run Reap. macOS has
// no such facility: there it does nothing, and orphans leave the tree.
func Adopt() error { return adopt() }

// reapDelay is how long a dead child is left for the code that started it.
const reapDelay = time.Second

// Reap clears away adopted orphans as they end, until ctx does. It never takes
// the exit status of the children named in own, nor of any that os/exec is
// already waiting for.
func Reap(ctx context.Context, own ...int) {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	defer signal.Stop(ended)
	for {
		var dead []ID
		for _, pid := range childrenOf(os.Getpid()) {
			if s, err := statusOf(pid); err == nil && s.exited && !slices.Contains(own, pid) {
				dead = append(dead, s.ID)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reapDelay):
		}
		for _, id := range dead {
			if _, err := id.status(); err == nil {
				_, _ = unix.Wait4(id.PID, nil, unix.WNOHANG, nil)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
		}
	}
}
