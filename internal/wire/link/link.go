// Package link makes one net.Conn out of successive transport connections, so
// that a short network break loses no byte and repeats none. Naming a link, and
// checking who may resume it, is the caller's job.
package link

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// ErrLost means that the link ended without either side closing it.
var ErrLost = errors.New("the connection was lost")

const (
	// window is how far a writer may run ahead of the other side's reader. It
	// bounds both sides' buffers, and is part of the protocol.
	window = 2 << 20
	// linger is how long Close waits to be confirmed.
	linger = 2 * time.Second
)

// Options must be the same on both sides.
type Options struct {
	// Lease is how long the link outlives its last contact: 30 seconds if zero.
	// Keepalives go every thirtieth of it, and a transport that is silent for a
	// sixth is given up.
	Lease time.Duration
}

// A Conn is one side of a link.
type Conn struct {
	lease         time.Duration
	local, remote net.Addr
	done          chan struct{}

	mu      sync.Mutex
	changed sync.Cond  // broadcast on any change to what follows
	current *transport // nil during a break
	heard   time.Time
	closed  bool  // by this side
	ended   error // io.EOF if the other side closed; nil until done is closed

	out      bytes.Buffer // written here, and not yet read there
	acked    uint64       // the offset of out's first byte
	writing  bool
	in       bytes.Buffer // received, and not yet read here
	consumed uint64       // the offset of in's first byte

	readBy, writeBy deadline
}

// Accept starts the server's side of a link. The link owns its transports: it
// closes them, and that must interrupt their Read and Write.
func Accept(first io.ReadWriteCloser, options Options) *Conn {
	c := &Conn{
		lease: cmp.Or(options.Lease, 30*time.Second), heard: time.Now(),
		local: nowhere{}, remote: nowhere{}, done: make(chan struct{}),
	}
	c.changed.L = &c.mu
	if conn, ok := first.(net.Conn); ok {
		c.local, c.remote = conn.LocalAddr(), conn.RemoteAddr()
	}
	_ = c.Resume(first) // a new link has not ended
	go c.supervise()
	return c
}

// Done is closed when the link is lost, or either side's Close has reached the
// other. After the other side's Close, what it wrote can still be read.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Connected reports whether the link is neither over nor known to be in a break.
func (c *Conn) Connected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current != nil && c.ended == nil
}

// Read returns io.EOF after everything that the other side wrote before closing.
func (c *Conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.failure(c.readBy); err != nil {
			return 0, err
		}
		if c.in.Len() > 0 || len(p) == 0 {
			n, _ := c.in.Read(p)
			c.consumed += uint64(n)
			c.changed.Broadcast()
			return n, nil
		}
		if c.ended != nil {
			return 0, io.EOF
		}
		c.changed.Wait()
	}
}

// Write returns once p is buffered, which waits on the other side's reading.
func (c *Conn) Write(p []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.writing { // concurrent writes are not interleaved
		c.changed.Wait()
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.changed.Broadcast()
	}()
	for {
		if err := c.failure(c.writeBy); err != nil {
			return n, err
		}
		if c.ended != nil {
			return n, io.ErrClosedPipe
		}
		if room := min(window-c.out.Len(), len(p)-n); room > 0 {
			c.out.Write(p[n : n+room])
			n += room
			c.changed.Broadcast()
		}
		if n == len(p) {
			return n, nil
		}
		c.changed.Wait()
	}
}

func (c *Conn) failure(by deadline) error {
	switch {
	case c.closed:
		return net.ErrClosed
	case errors.Is(c.ended, ErrLost):
		return c.ended
	case !by.at.IsZero() && !time.Now().Before(by.at):
		return os.ErrDeadlineExceeded
	default:
		return nil
	}
}

// Close ends the link after what was written. It waits briefly to hear that this
// arrived, so that a program may then exit; through a break, delivery goes on in
// the background for as long as the lease.
func (c *Conn) Close() error {
	c.mu.Lock()
	again := c.closed
	c.closed = true
	c.changed.Broadcast()
	c.mu.Unlock()
	if !again {
		select {
		case <-c.done:
		case <-time.After(linger):
		}
	}
	return nil
}

// end needs c.mu. The first cause stands.
func (c *Conn) end(cause error) {
	if c.ended == nil {
		c.ended, c.out = cause, bytes.Buffer{}
		close(c.done)
		c.changed.Broadcast()
	}
}

type deadline struct {
	at    time.Time
	timer *time.Timer
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error { c.set(&c.readBy, t); return nil }

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error { c.set(&c.writeBy, t); return nil }

func (c *Conn) set(d *deadline, t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.timer != nil {
		d.timer.Stop()
	}
	if *d = (deadline{at: t}); !t.IsZero() {
		d.timer = time.AfterFunc(time.Until(t), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.changed.Broadcast()
		})
	}
}

// LocalAddr is that of the first transport.
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr is that of the first transport.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// nowhere is the address of a transport that has none.
type nowhere struct{}

func (nowhere) Network() string { return "link" }
func (nowhere) String() string  { return "link" }
