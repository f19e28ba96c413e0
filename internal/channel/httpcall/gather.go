package httpcall

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"syscall"
)

// tlsRecord is the most that one Read of a TLS connection gives.
const tlsRecord = 16 << 10

// A gathering connection fills a large Read with every TLS record that has
// already arrived. A download then crosses the mask, the stream and the proxy in
// an eighth as many pieces, and nothing waits for what has not come.
type gathering struct {
	*tls.Conn
	socket *impatient
}

func (g gathering) Read(p []byte) (int, error) {
	n, err := g.Conn.Read(p)
	if err != nil || len(p)-n < tlsRecord {
		return n, err
	}
	g.socket.now = true
	defer func() { g.socket.now = false }()
	for err == nil && n < len(p) {
		var more int
		more, err = g.Conn.Read(p[n:])
		n += more
	}
	// TLS gives any error but a time-out again at the next Read.
	return n, nil
}

// An impatient socket times out at once while now is set. TLS takes a time-out as
// passing, and keeps the part of a record that it has.
type impatient struct {
	net.Conn
	raw syscall.RawConn
	now bool
}

func (s *impatient) Read(p []byte) (n int, err error) {
	if !s.now {
		return s.Conn.Read(p)
	}
	if s.raw.Control(func(fd uintptr) { n, err = syscall.Read(int(fd), p) }) != nil || errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
		return 0, os.ErrDeadlineExceeded
	}
	// The kernel reports a reset once, and it must not pass for a clean end.
	if err != nil {
		return 0, os.NewSyscallError("read", err)
	}
	if n == 0 {
		return s.Conn.Read(p)
	}
	return n, nil
}
