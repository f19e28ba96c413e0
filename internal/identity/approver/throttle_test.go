package approver

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const checkCost = 30 * time.Millisecond

// timed makes one try, which must be checked, and returns how long it waited.
func timed(t *testing.T, th *Throttle, source string, right bool) time.Duration {
	t.Helper()
	start := time.Now()
	if ok, err := th.Try(t.Context(), source, func() bool { return right }); ok != right || err != nil {
		t.Fatalf("Try = %v, %v", ok, err)
	}
	return time.Since(start)
}

// flood guesses from n goroutines until the test ends, and counts the checks.
func flood(t *testing.T, th *Throttle, n int, source func(guesser int) string) *atomic.Int64 {
	var guesses, running atomic.Int64
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	guess := func() bool {
		if running.Add(1) > 1 {
			t.Error("two checks ran at once")
		}
		guesses.Add(1)
		time.Sleep(checkCost)
		running.Add(-1)
		return false
	}
	for i := range n {
		wg.Go(func() {
			for t.Context().Err() == nil {
				if _, err := th.Try(t.Context(), source(i), guess); errors.Is(err, ErrBusy) {
					time.Sleep(time.Second)
				}
			}
		})
	}
	return &guesses
}

func TestThrottleWaitGrowsToACapAndResets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := NewThrottle()
		var waits []time.Duration
		for range 100 {
			waits = append(waits, timed(t, th, "person", false)/time.Millisecond)
		}
		if want := []time.Duration{0, 250, 500, 1000, 2000, 4000, 4000}; !slices.Equal(waits[:7], want) || waits[99] != 4000 {
			t.Errorf("waits in ms: %d", waits)
		}
		timed(t, th, "person", true)
		if wait := timed(t, th, "person", false); wait != 0 {
			t.Errorf("waited %v after being right", wait)
		}
		if wait := timed(t, th, "person", true); wait != missPause {
			t.Errorf("waited %v after one new miss", wait)
		}
	})
}

func TestThrottleFloodFromOneSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := NewThrottle()
		guesses := flood(t, th, 100, func(int) string { return "agent" })
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(700 * time.Millisecond) {
			if wait := timed(t, th, "person", true); wait > checkCost+missPause {
				t.Errorf("the person waited %v", wait)
			}
		}
		if n := guesses.Load(); n < 10 || n > 20 {
			t.Errorf("%d guesses in a minute", n)
		}
	})
}

func TestThrottleFloodFromMoreSourcesThanPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := NewThrottle()
		guesses := flood(t, th, 2*maxPlaces, strconv.Itoa)
		time.Sleep(3 * time.Minute)
		if n := guesses.Load(); n > int64(3*time.Minute/missPause) {
			t.Errorf("%d guesses in three minutes", n)
		}
		if wait := timed(t, th, "person", true); wait > maxPlaces*(checkCost+missPause) {
			t.Errorf("the person waited %v", wait)
		}
	})
}

func TestThrottleFloodFromEverNewSources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := NewThrottle()
		var next atomic.Int64
		flood(t, th, 20, func(int) string { return strconv.FormatInt(next.Add(1), 10) })
		time.Sleep(forgetAfter * 3 / 2)
		if wait := timed(t, th, "person", true); wait > 21*(checkCost+missPause) {
			t.Errorf("the person waited %v", wait)
		}
		th.mu.Lock()
		defer th.mu.Unlock()
		if n := len(th.records); n > int(forgetAfter/missPause) {
			t.Errorf("%d sources are remembered", n)
		}
	})
}

func TestThrottleBoundsItsLineAndFreesIt(t *testing.T) {
	for room, source := range map[int]func(int) string{
		maxTriesPerPlace: func(int) string { return "one" },
		maxPlaces:        strconv.Itoa,
	} {
		synctest.Test(t, func(t *testing.T) {
			th := NewThrottle()
			timed(t, th, "earlier", false)
			ctx, cancel := context.WithCancel(t.Context())
			results := make(chan error, room+5)
			for i := range cap(results) {
				go func() {
					_, err := th.Try(ctx, source(i), func() bool { t.Error("checked"); return true })
					results <- err
				}()
			}
			synctest.Wait()
			cancel()
			got := map[error]int{}
			for range cap(results) {
				got[<-results]++
			}
			if got[ErrBusy] != 5 || got[context.Canceled] != room {
				t.Errorf("got %v", got)
			}
			if wait := timed(t, th, source(0), true); wait != missPause {
				t.Errorf("waited %v behind nobody", wait)
			}
		})
	}
}

func TestThrottleCountsAnAbandonedCheckAsAMiss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		th := NewThrottle()
		ctx, cancel := context.WithCancel(t.Context())
		func() {
			defer func() { _ = recover() }()
			_, _ = th.Try(ctx, "agent", func() bool { cancel(); panic("abandoned") })
		}()
		if wait := timed(t, th, "person", true); wait != missPause {
			t.Errorf("waited %v", wait)
		}
	})
}
