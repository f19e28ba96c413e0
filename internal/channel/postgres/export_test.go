package postgres

import (
	"sync/atomic"
	"time"
)

var lastLimit atomic.Pointer[struct {
	after time.Duration
	pass  func()
}]

// No limit passes by itself, however slow the machine is.
func init() {
	afterFunc = func(after time.Duration, pass func()) *time.Timer {
		lastLimit.Store(&struct {
			after time.Duration
			pass  func()
		}{after, pass})
		return time.NewTimer(time.Hour)
	}
}

// PassIdleLimit acts as if the last limit that was set had passed, and gives its length.
func PassIdleLimit() time.Duration {
	limit := lastLimit.Load()
	limit.pass()
	return limit.after
}
