// Package bulktls moves many TLS records with each system call, where crypto/tls makes
// one for every 16 KiB. Nothing waits for more data than it would have waited for.
package bulktls

import (
	"crypto/tls"
	"net"
	"os"
	"sync"
	"sync/atomic"
)

const (
	record    = 16 << 10
	readAhead = 256 << 10
)

// A Conn is a TLS connection. One goroutine may read while others write.
type Conn struct {
	*tls.Conn
	socket *socket

	writing sync.Mutex
	corked  atomic.Bool
}

// Client is tls.Client.
func Client(conn net.Conn, config *tls.Config) *Conn { return wrap(tls.Client, conn, config) }

// Server is tls.Server.
func Server(conn net.Conn, config *tls.Config) *Conn { return wrap(tls.Server, conn, config) }

func wrap(side func(net.Conn, *tls.Config) *tls.Conn, conn net.Conn, config *tls.Config) *Conn {
	s := &socket{Conn: conn}
	config = config.Clone()
	config.DynamicRecordSizingDisabled = true
	return &Conn{Conn: side(s, config), socket: s}
}

// Read fills p with every record that has already been read ahead.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil || len(c.socket.unread) == 0 {
		return n, err
	}
	c.socket.impatient = true
	defer func() { c.socket.impatient = false }()
	for err == nil && n < len(p) {
		var more int
		more, err = c.Conn.Read(p[n:])
		n += more
	}
	// TLS gives any error but a time-out again at the next Read.
	return n, nil
}

// Write sends all of p's records together. If it fails and gives 0, none has left.
func (c *Conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if len(p) <= record {
		return c.Conn.Write(p)
	}
	if err := c.Handshake(); err != nil {
		return 0, err
	}
	c.corked.Store(true)
	defer c.corked.Store(false)
	c.socket.cork()
	n, err := c.Conn.Write(p)
	if sent, failure := c.socket.uncork(); failure != nil {
		return min(sent, n), failure
	}
	return n, err
}

// Close interrupts a Write that is under way, as that of crypto/tls does.
func (c *Conn) Close() error {
	if c.corked.Load() {
		return c.socket.Close()
	}
	return c.Conn.Close()
}

var (
	readBuffers  = sync.Pool{New: func() any { return new([readAhead]byte) }}
	writeBuffers = sync.Pool{New: func() any { return new([]byte) }}
)

// A socket lies beneath TLS. It has a buffer only while a transfer needs one.
type socket struct {
	net.Conn

	// bulk says that the last read was a large one. Unread is the rest of ahead.
	bulk   bool
	ahead  *[readAhead]byte
	unread []byte
	// impatient has Read time out rather than wait. TLS takes a time-out as passing,
	// and keeps the part of a record that it has.
	impatient bool

	mu sync.Mutex
	// held is what was written since cork.
	held *[]byte
	// broken keeps TLS, which took the held records for sent, from writing after them.
	broken error
}

func (s *socket) Read(p []byte) (n int, err error) {
	if len(s.unread) == 0 {
		if s.impatient {
			return 0, os.ErrDeadlineExceeded
		}
		if !s.bulk {
			n, err = s.Conn.Read(p)
			s.bulk = n >= record
			return n, err
		}
		s.ahead = readBuffers.Get().(*[readAhead]byte)
		n, err = s.Conn.Read(s.ahead[:])
		if s.unread, s.bulk = s.ahead[:n], n >= record; n > 0 {
			err = nil // It would overtake the data, and comes again at the next Read.
		}
	}
	n = copy(p, s.unread)
	if s.unread = s.unread[n:]; len(s.unread) == 0 {
		readBuffers.Put(s.ahead)
		s.ahead, s.unread = nil, nil
	}
	return n, err
}

func (s *socket) cork() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = writeBuffers.Get().(*[]byte)
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.broken != nil:
		return 0, s.broken
	case s.held == nil:
		return s.Conn.Write(p)
	}
	*s.held = append(*s.held, p...)
	return len(p), nil
}

func (s *socket) uncork() (n int, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken == nil {
		n, s.broken = s.Conn.Write(*s.held)
	}
	*s.held = (*s.held)[:0]
	writeBuffers.Put(s.held)
	s.held = nil
	return n, s.broken
}
