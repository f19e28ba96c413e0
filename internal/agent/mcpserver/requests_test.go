package mcpserver

import (
	"testing"
	"testing/synctest"
	"time"

	"example.com/yett/internal/action"
)

func TestACardThatComesLateIsWithdrawnUnlessClaimed(t *testing.T) {
	for _, claimed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var cancelled bool
			r := &request{
				result: action.Result{Status: action.Running, Next: action.Wait},
				cancel: func() { cancelled = true }, changed: make(chan struct{}),
			}
			r.attend()()
			if time.Sleep(2 * unclaimedFor); claimed {
				r.attend()
			}
			if r.set(action.Result{Status: action.AwaitingHuman, Next: action.Wait}); cancelled == claimed {
				t.Errorf("claimed: %t, cancelled: %t", claimed, cancelled)
			}
		})
	}
}
