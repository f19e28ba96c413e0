package desktop

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// An Event is a sign that the person has left.
type Event string

// The events.
const (
	Sleep      Event = "sleep"
	ScreenLock Event = "screen_lock"
)

const (
	glance = 500 * time.Millisecond
	// shortestSleep is well above any disagreement between the clocks.
	shortestSleep = time.Second
)

// Watch calls handle for each event, one call at a time, and returns nil when
// ctx ends. Where the system gives notice of sleep, it is made to wait for
// handle, up to a limit of its own (logind's is 5 seconds). With or without
// notice, Sleep is reported on waking, so one event may be reported twice.
// A machine without a desktop is no error.
func Watch(ctx context.Context, handle func(Event)) error {
	for _, id := range []int32{wholeClock, awakeClock} {
		if err := unix.ClockGettime(id, new(unix.Timespec)); err != nil {
			return fmt.Errorf("cannot watch for sleep: %w", err)
		}
	}
	var turn sync.Mutex
	report := func(e Event) {
		turn.Lock()
		defer turn.Unlock()
		handle(e)
	}
	var watchers sync.WaitGroup
	watchers.Go(func() { watchSleep(ctx, report) })
	watchers.Go(func() { watchScreen(ctx, report) })
	watchClocks(ctx, clock(wholeClock), clock(awakeClock), report)
	watchers.Wait()
	return nil
}

func clock(id int32) func() time.Duration {
	return func() time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(id, &now) // Watch has tried it
		return time.Duration(now.Nano())
	}
}

// watchClocks notices sleep by the gap that it opens between a clock that counts
// it and one that does not. Setting the date moves neither.
func watchClocks(ctx context.Context, whole, awake func() time.Duration, report func(Event)) {
	// A stall between the readings widens the bounds, and so cannot pass for sleep.
	asleep := func() (least, most time.Duration) {
		before, total, after := awake(), whole(), awake()
		return total - after, total - before
	}
	_, known := asleep()
	for pause(ctx, glance) {
		least, most := asleep()
		if least-known >= shortestSleep {
			report(Sleep)
		}
		known = most
	}
}

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
