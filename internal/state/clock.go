package state

import (
	"fmt"
	"sync"
	"time"
)

const (
	// maxStepBack is how far the clock may go back before stated times can no
	// longer be trusted to end what they belong to.
	maxStepBack = 30 * time.Second
	// ClockSteps names the counter that every ticket is sealed under.
	ClockSteps = "clock_steps"
)

// A ClockWatch adds up the steps back that the rows have yet to make up for. It
// is told the time of every transaction, so no row changes at a time it missed.
type ClockWatch struct {
	mu sync.Mutex
	// last is the gateway's clock as it was at readAt, on the monotonic one.
	last, readAt time.Time
	// whileOpen is the part of back that has come since the last unlock.
	back, whileOpen time.Duration
}

func (c *ClockWatch) read(now time.Time, open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if step := c.last.Add(time.Since(c.readAt)).Sub(now); step > maxStepBack {
		c.back, c.whileOpen = c.back+step, c.whileOpen+step
	}
	if c.last, c.readAt = now, time.Now(); !open {
		c.whileOpen = 0
	}
}

// Owed says how far the clock has been set back and not yet made up for, in all and
// while the vault was open.
func (c *ClockWatch) Owed() (back, whileOpen time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.back, c.whileOpen
}

// MadeUp notes that end times have been brought forward by back.
func (c *ClockWatch) MadeUp(back time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.back -= back
	c.whileOpen = min(c.whileOpen, c.back)
}

// TicketPurpose binds a ticket to the clock as it stood. Otherwise a step back
// would lengthen a sign-in, and revive a challenge whose spending was forgotten.
func (snap Snapshot) TicketPurpose(kind string) string {
	steps, _ := Counters.Get(snap.State, ClockSteps)
	return fmt.Sprint(kind, " ", steps)
}
