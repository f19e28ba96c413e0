package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// A header starts every frame, in big-endian order, and Size bytes follow it.
// There is no handshake: on a new transport each side starts again from the
// first byte not acknowledged, and the other skips what it already has.
type header struct {
	Consumed uint64 // how much the sender's application has read
	Offset   uint64 // where in the stream this frame's bytes belong
	Size     uint16
	Flags    uint8
}

const (
	flagClosed    = 1 << iota // the stream ends after this frame's bytes
	flagConfirmed             // the other side's whole stream has arrived

	maxFrame = 1<<16 - 1
)

var errProtocol = fmt.Errorf("%w: the other side broke the protocol", ErrLost)

// A transport is one connection under a link. The link's mutex guards its fields.
type transport struct {
	io.ReadWriteCloser
	heard time.Time
	next  uint64 // the offset to send from
	last  header // the latest sent
	due   bool   // a frame should go even if it says nothing new
}

// Resume carries the link on over next, in place of any transport that it has.
// It does not block. If the link is over, it closes next and returns ErrLost.
func (c *Conn) Resume(next io.ReadWriteCloser) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended != nil {
		go next.Close()
		return ErrLost
	}
	c.drop(c.current)
	c.current = &transport{ReadWriteCloser: next, heard: time.Now(), due: true}
	go c.run(c.current, c.send)
	go c.run(c.current, c.receive)
	return nil
}

func (c *Conn) run(t *transport, direction func(*transport)) {
	direction(t)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(t)
}

// drop needs c.mu. It does not wait for Close, which in TLS can block.
func (c *Conn) drop(t *transport) {
	if t != nil && t == c.current {
		c.current = nil
		go t.Close()
		c.changed.Broadcast()
	}
}

func (c *Conn) send(t *transport) {
	var frame []byte
	for {
		if frame = c.nextFrame(t, frame[:0]); frame == nil {
			return
		}
		if _, err := t.Write(frame); err != nil {
			return
		}
	}
}

// nextFrame waits for something to say. It returns nil once t has been dropped.
func (c *Conn) nextFrame(t *transport, buf []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; c.current == t; c.changed.Wait() {
		h := header{Consumed: c.consumed, Offset: max(t.next, c.acked)}
		var unsent []byte
		if c.ended != nil {
			h.Flags = flagConfirmed // any other ending drops the transport
		} else if unsent = c.out.Bytes()[h.Offset-c.acked:]; c.closed && len(unsent) <= maxFrame {
			h.Flags = flagClosed
		}
		h.Size = uint16(min(len(unsent), maxFrame))
		if h.Size > 0 || t.due || h.Flags != t.last.Flags || h.Consumed-t.last.Consumed >= window/8 {
			t.next, t.last, t.due = h.Offset+uint64(h.Size), h, false
			buf, _ = binary.Append(buf, binary.BigEndian, h)
			return append(buf, unsent[:h.Size]...)
		}
	}
	return nil
}

// receive never waits for the application: the window leaves room for whatever
// may come, so keepalives and Close are heard while nobody reads.
func (c *Conn) receive(t *transport) {
	r := bufio.NewReader(t)
	var buf []byte
	for {
		var h header
		if binary.Read(r, binary.BigEndian, &h) != nil || !c.takeHeader(t, h) {
			return
		}
		// Bytes count as they come, so that a slow transport is not a silent one.
		for offset, left := h.Offset, int(h.Size); left > 0; {
			buf = slices.Grow(buf[:0], left)
			n, err := r.Read(buf[:left])
			if !c.takeBytes(t, offset, buf[:n]) || err != nil {
				return
			}
			offset, left = offset+uint64(n), left-n
		}
		if h.Flags&flagClosed != 0 {
			// The transport stays, to carry the confirmation.
			c.mu.Lock()
			c.end(io.EOF)
			c.mu.Unlock()
		}
	}
}

// takeHeader reports whether to go on reading t.
func (c *Conn) takeHeader(t *transport, h header) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	confirmed := h.Flags&flagConfirmed != 0
	switch {
	case c.current != t:
		return false
	case confirmed && c.closed:
		c.end(net.ErrClosed)
	case c.ended != nil:
		return true
	case confirmed, h.Flags > flagClosed, h.Consumed > c.acked+uint64(c.out.Len()),
		h.Offset > c.consumed+uint64(c.in.Len()), h.Offset+uint64(h.Size) > c.consumed+window:
		c.end(errProtocol)
	default:
		c.heard, t.heard = time.Now(), time.Now()
		if h.Consumed > c.acked {
			c.out.Next(int(h.Consumed - c.acked))
			c.acked = h.Consumed
			c.changed.Broadcast()
		}
		return true
	}
	c.drop(t)
	return false
}

// takeBytes reports whether to go on reading t.
func (c *Conn) takeBytes(t *transport, offset uint64, p []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == t && c.ended == nil && len(p) > 0 {
		c.heard, t.heard = time.Now(), time.Now()
		known := c.consumed + uint64(c.in.Len()) - offset
		c.in.Write(p[min(known, uint64(len(p))):])
		c.changed.Broadcast()
	}
	return c.current == t
}

// supervise keeps the link's time, until it has ended and has no transport.
func (c *Conn) supervise() {
	for wait := c.lease / 30; wait > 0; wait = c.tick() {
		time.Sleep(wait)
	}
}

func (c *Conn) tick() (next time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.lease - time.Since(c.heard)
	if left <= 0 {
		c.end(ErrLost)
	}
	if t := c.current; t != nil {
		t.due = true
		c.changed.Broadcast()
		if left <= 0 || time.Since(t.heard) >= c.lease/6 {
			c.drop(t)
		}
	}
	for _, buffer := range []*bytes.Buffer{&c.in, &c.out} {
		if buffer.Len() == 0 {
			*buffer = bytes.Buffer{} // an idle link holds neither
		}
	}
	if c.ended != nil && c.current == nil {
		return 0
	}
	return min(left, c.lease/30)
}
