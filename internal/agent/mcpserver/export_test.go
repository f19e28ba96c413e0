package mcpserver

import (
	"testing"
	"time"
)

// SetUnclaimedFor changes, for one test, how long a card waits to be claimed.
func SetUnclaimedFor(t *testing.T, d time.Duration) {
	before := unclaimedFor
	unclaimedFor = d
	t.Cleanup(func() { unclaimedFor = before })
}
