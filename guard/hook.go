package guard

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

const (
	hookTimeout  = 5 * time.Second
	maxHookCalls = 256
)

var errBusy = errors.New("too many calls are under way")

// hookCalls counts the running calls of one of the app's hooks, so that a hook
// that hangs costs bounded memory.
type hookCalls struct{ running atomic.Int32 }

// start runs hook in the background, and turns a panic into an error.
func (h *hookCalls) start(hook func() error) (<-chan error, error) {
	if h.running.Add(1) > maxHookCalls {
		h.running.Add(-1)
		return nil, errBusy
	}
	done := make(chan error, 1)
	go func() {
		defer h.running.Add(-1)
		done <- recovering(hook)
	}()
	return done, nil
}

// call returns by the timeout, whether or not hook heeds its context.
func (h *hookCalls) call(ctx context.Context, timeout time.Duration, hook func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	done, err := h.start(func() error { return hook(ctx) })
	if err != nil {
		return err
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func recovering(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}
