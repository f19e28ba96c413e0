package link

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"
)

const firstPause = 50 * time.Millisecond

// Dial starts the client's side of a link. After each break it calls redial for
// a transport that the server has passed to Resume, again and again until the
// lease runs out or redial returns ErrLost.
//
// As with net.Dialer, the end of ctx does not end the link: Close does. redial
// gets ctx's values, in a context that lasts as long as the transport it returns.
func Dial(ctx context.Context, first io.ReadWriteCloser, redial func(context.Context) (io.ReadWriteCloser, error), options Options) *Conn {
	c := Accept(first, options)
	go func() {
		// The pause grows until the other side has been heard again.
		var before time.Time
		for pause := firstPause; ; pause = min(2*pause, c.lease/30) {
			heard := c.awaitBreak()
			if heard.After(before) {
				before, pause = heard, firstPause
			}
			select {
			case <-c.done:
				return
			case <-time.After(pause/2 + rand.N(pause/2+1)):
				c.reconnect(context.WithoutCancel(ctx), redial)
			}
		}
	}()
	return c
}

// awaitBreak waits until the link has no transport, and returns its last contact.
func (c *Conn) awaitBreak() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.current != nil {
		c.changed.Wait()
	}
	return c.heard
}

// reconnect makes one attempt, and if it succeeds returns at the next break.
func (c *Conn) reconnect(ctx context.Context, redial func(context.Context) (io.ReadWriteCloser, error)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// An attempt made while the network was down must not use up the lease.
	impatience := time.AfterFunc(c.lease/6, cancel)
	next, err := redial(ctx)
	impatience.Stop()
	if errors.Is(err, ErrLost) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.end(err)
	} else if err == nil && c.Resume(next) == nil {
		c.awaitBreak()
	}
}
