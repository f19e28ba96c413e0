package desktop

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestClocksRevealSleep(t *testing.T) {
	for _, c := range []struct {
		what         string
		slept, stall time.Duration
		want         int
	}{
		{what: "staying awake"},
		{what: "a stall between two readings", stall: time.Minute},
		{what: "a short sleep", slept: 2 * time.Second, want: 1},
		{what: "a night", slept: 9 * time.Hour, want: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
			defer cancel()
			boot, stall, got := time.Now(), c.stall, 0
			awake := func() time.Duration { return time.Since(boot) }
			whole := func() time.Duration {
				const earlierSleep = time.Hour
				if awake() < time.Minute {
					return awake() + earlierSleep
				}
				time.Sleep(stall)
				stall = 0
				return awake() + earlierSleep + c.slept
			}
			watchClocks(ctx, whole, awake, func(Event) { got++ })
			if got != c.want {
				t.Errorf("%s: %d reports, want %d", c.what, got, c.want)
			}
		})
	}
}
