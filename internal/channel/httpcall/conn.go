package httpcall

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"example.com/yett/internal/channel"
)

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// A conn is a connection that knows whether its current request has written to
// it. It lies above TLS, whose own messages do not count.
type conn struct {
	halfCloser
	socket syscall.RawConn
	pump   atomic.Pointer[pump]
	// keepAlive is how long the server said it keeps an idle connection, if it did.
	keepAlive atomic.Int64

	writing sync.Mutex
	wrote   bool
}

// dial connects to addr, with TLS unless config is nil.
func dial(ctx context.Context, addr string, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, channel.ConnectTimeout)
	defer cancel()
	if config == nil {
		tcp, err := channel.Dial(ctx, addr, true)
		if err != nil {
			return nil, err
		}
		return &conn{halfCloser: tcp.(halfCloser), socket: socketOf(tcp)}, nil
	}
	carrier, err := channel.DialForTLS(ctx, addr)
	if err != nil {
		return nil, err
	}
	c := &conn{socket: socketOf(carrier)}
	if _, nested := carrier.(*tls.Conn); nested { // The socket's bytes are not this connection's to gather.
		c.halfCloser, err = handshake(ctx, carrier, addr, config.Clone())
	} else {
		secure := gathering{socket: &impatient{Conn: carrier, raw: c.socket}}
		secure.Conn, err = handshake(ctx, secure.socket, addr, config.Clone())
		c.halfCloser = secure
	}
	if err != nil {
		_ = carrier.Close()
		return nil, err
	}
	return c, nil
}

func socketOf(carrier net.Conn) syscall.RawConn {
	if toProxy, ok := carrier.(*tls.Conn); ok {
		carrier = toProxy.NetConn()
	}
	socket, _ := carrier.(*net.TCPConn).SyscallConn() // It fails only for a nil connection.
	return socket
}

func handshake(ctx context.Context, tcp net.Conn, addr string, config *tls.Config) (*tls.Conn, error) {
	config.ServerName, _, _ = net.SplitHostPort(addr)
	secure := tls.Client(tcp, config)
	err := secure.HandshakeContext(ctx)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return nil, fmt.Errorf("%w: if the target has its own CA, give that to the credential with --ca", err)
	}
	if err != nil {
		return nil, fmt.Errorf("TLS handshake with %s: %w", addr, err)
	}
	return secure, nil
}

// begin starts the count for a new request, whose body streams from p, if not nil.
func (c *conn) begin(p *pump) {
	c.pump.Store(p)
	c.writing.Lock()
	defer c.writing.Unlock()
	c.wrote = false
}

func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	n, err := c.halfCloser.Write(p)
	c.wrote = c.wrote || n > 0
	return n, err
}

// Close also interrupts the body that was being sent.
func (c *conn) Close() error {
	err := c.halfCloser.Close()
	if p := c.pump.Load(); p != nil {
		_ = p.Close()
	}
	return err
}

// abandon closes c and reports, for good, whether any of its request was written.
func (c *conn) abandon() (wrote bool) {
	_ = c.Close()
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.wrote
}

func (c *conn) noteKeepAlive(h http.Header) {
	if _, rest, ok := strings.Cut(h.Get("Keep-Alive"), "timeout="); ok {
		number, _, _ := strings.Cut(rest, ",")
		seconds, _ := strconv.ParseUint(number, 10, 16)
		c.keepAlive.Store(int64(seconds) * int64(time.Second))
	}
}

// stale reports whether the server has closed an idle connection, or is about to.
// It asks the kernel, which knows before net/http's reader has had its turn.
func (c *conn) stale(idle time.Duration) bool {
	if limit := time.Duration(c.keepAlive.Load()); limit > 0 && idle > limit*3/4 {
		return true
	}
	quiet := false
	err := c.socket.Control(func(fd uintptr) {
		var b [1]byte
		_, _, err := syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return err != nil || !quiet
}
