package httpcall

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/platform/bulktls"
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
	// in reads through allowance, which bounds an answer's headers.
	in        *bufio.Reader
	allowance io.LimitedReader
	out       *bufio.Writer
	// keepAlive is how long the server said it keeps an idle connection, if it did.
	keepAlive time.Duration

	// These belong to the pool.
	origin    origin
	idleSince time.Time
	expiry    *time.Timer

	writing       sync.Mutex
	wrote, failed bool
}

func newConn(carrier halfCloser, socket syscall.RawConn) *conn {
	c := &conn{halfCloser: carrier, socket: socket, allowance: io.LimitedReader{R: carrier, N: math.MaxInt64}}
	c.in, c.out = bufio.NewReader(&c.allowance), bufio.NewWriter(c)
	return c
}

// dial connects to addr, with TLS unless config is nil.
func dial(ctx context.Context, addr string, config *tls.Config) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, channel.ConnectTimeout)
	defer cancel()
	if config == nil {
		tcp, err := channel.Dial(ctx, addr, true)
		if err != nil {
			return nil, err
		}
		return newConn(tcp.(halfCloser), socketOf(tcp)), nil
	}
	carrier, err := channel.DialForTLS(ctx, addr)
	if err != nil {
		return nil, err
	}
	secured, err := handshake(ctx, carrier, addr, config.Clone())
	if err != nil {
		_ = carrier.Close()
		return nil, err
	}
	return newConn(secured, socketOf(carrier)), nil
}

func socketOf(carrier net.Conn) syscall.RawConn {
	if toProxy, ok := carrier.(*tls.Conn); ok {
		carrier = toProxy.NetConn()
	}
	socket, _ := carrier.(*net.TCPConn).SyscallConn() // It fails only for a nil connection.
	return socket
}

func handshake(ctx context.Context, tcp net.Conn, addr string, config *tls.Config) (*bulktls.Conn, error) {
	config.ServerName, _, _ = net.SplitHostPort(addr)
	secure := bulktls.Client(tcp, config)
	err := secure.HandshakeContext(ctx)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return nil, fmt.Errorf("%w: if the target has its own CA, give that to the credential with --ca", err)
	}
	if err != nil {
		return nil, fmt.Errorf("TLS handshake with %s: %w", addr, err)
	}
	return secure, nil
}

// begin starts the count for a new request.
func (c *conn) begin() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.wrote = false
}

func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	n, err := c.halfCloser.Write(p)
	c.wrote, c.failed = c.wrote || n > 0, c.failed || err != nil
	return n, err
}

// ReadFrom lets a long body go round c.out, whose buffer is small.
func (c *conn) ReadFrom(r io.Reader) (int64, error) { return copyBody(c, r) }

// hasWritten reports whether any of the request has left. Once c is closed, that is final.
func (c *conn) hasWritten() bool {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.wrote
}

func (c *conn) hasFailed() bool {
	c.writing.Lock()
	defer c.writing.Unlock()
	return c.failed
}

func (c *conn) noteKeepAlive(h http.Header) {
	if _, rest, ok := strings.Cut(h.Get("Keep-Alive"), "timeout="); ok {
		number, _, _ := strings.Cut(rest, ",")
		seconds, _ := strconv.ParseUint(number, 10, 16)
		c.keepAlive = time.Duration(seconds) * time.Second
	}
}

// stale reports whether the server has closed an idle connection, is about to, or
// has sent bytes that would pass for the next answer.
func (c *conn) stale(idle time.Duration) bool {
	if c.keepAlive > 0 && idle > c.keepAlive*3/4 {
		return true
	}
	// Past its deadline, a read gives only what a buffer, ours or that of TLS, already has.
	_ = c.SetReadDeadline(time.Unix(1, 0))
	if _, err := c.in.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) || c.SetReadDeadline(time.Time{}) != nil {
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
