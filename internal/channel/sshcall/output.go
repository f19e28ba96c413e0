package sshcall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/internal/secret/mask"
)

// maxHold is how long output that could begin a secret is held back from a client
// that may be waiting for it before it says more, as git and rsync do.
const maxHold = 2 * time.Second

// outputs masks a command's output and passes it on, until it is shut or fails.
type outputs struct {
	mask *mask.Masker
	fail context.CancelCauseFunc
	// listening is set while the command's standard input is open.
	listening atomic.Bool

	mu     sync.Mutex
	closed bool
	err    error
}

// copy reads from to its end whatever happens, so that the channel can close.
func (o *outputs) copy(to io.Writer, from io.Reader) {
	stream := o.mask.Stream()
	if o.listening.Load() {
		stream = o.mask.Dialogue()
	}
	release := time.AfterFunc(maxHold, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.listening.Load() {
			o.write(to, stream.Release())
		}
	})
	defer release.Stop()

	searched := o.mask.Archives(from)
	for buf := make([]byte, 64<<10); ; {
		n, err := searched.Read(buf)
		ended := errors.Is(err, io.EOF)
		o.mu.Lock()
		o.write(to, stream.Next(buf[:n], ended))
		if stream.Holds() {
			release.Reset(maxHold)
		}
		if err != nil && !ended {
			o.stop(err)
		}
		o.mu.Unlock()
		if err != nil {
			_, _ = io.Copy(io.Discard, from)
			return
		}
	}
}

// write is called with o.mu held, as is stop.
func (o *outputs) write(to io.Writer, p []byte) {
	if o.closed || to == nil || len(p) == 0 {
		return
	}
	if _, err := to.Write(p); err != nil {
		o.stop(fmt.Errorf("passing on the command's output: %w", err))
	}
}

func (o *outputs) stop(err error) {
	if !o.closed {
		o.closed, o.err = true, err
		o.fail(err)
	}
}

// abort is stop for a caller that does not hold o.mu.
func (o *outputs) abort(err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stop(err)
}

func (o *outputs) failure() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.err
}

func (o *outputs) shut() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}
