package state

import (
	"context"
	"time"
)

// MaxLongPoll is shorter than any proxy's patience.
const MaxLongPoll = 25 * time.Second

// WaitForChange waits for a change, or for time to have moved on, and then for a moment
// more, so that a long poll does not look at every commit of a busy gateway. It
// reports false when ctx has ended.
func WaitForChange(ctx context.Context, changed <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-changed:
		time.Sleep(50 * time.Millisecond)
	case <-time.After(time.Second):
	}
	return true
}
