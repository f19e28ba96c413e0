package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/platform/sandbox"
)

// A caller is the far end of one connection.
type caller struct {
	// socket is the connection as it was accepted, beneath any TLS.
	socket net.Conn
	// admitted says why the caller may not use the proxy, if it may not.
	admitted func() error
	// origin is set inside a tunnel that the proxy has opened.
	origin *url.URL
	// atRunHost is set inside a tunnel to client.RunHost, which stands for the socket.
	atRunHost bool
}

type callerKey struct{}

func withCaller(ctx context.Context, conn net.Conn) context.Context {
	if t, ok := conn.(*openedTunnel); ok {
		return context.WithValue(ctx, callerKey{}, &t.caller)
	}
	if inside, ok := conn.(*sandbox.Conn); ok {
		return context.WithValue(ctx, callerKey{}, callerInside(inside))
	}
	c := &caller{socket: conn}
	c.admitted = sync.OnceValue(c.inTree)
	return context.WithValue(ctx, callerKey{}, c)
}

func callerOf(r *http.Request) *caller { return r.Context().Value(callerKey{}).(*caller) }

func (c *caller) onSocket() bool {
	_, ok := c.socket.(*net.UnixConn)
	return ok || c.atRunHost
}

var errStranger = errors.New("the calling process is not part of the command that this `yett run` started")

// inTree asks the kernel whether one of this process's descendants holds the far end.
func (c *caller) inTree() (err error) {
	var inside bool
	if conn, ok := c.socket.(*net.UnixConn); ok {
		var peer process.ID
		peer, err = process.Peer(conn)
		inside = err == nil && peer.DescendsFrom(process.Self())
	} else {
		inside, err = process.OwnsTCP(process.Self(), c.socket)
	}
	switch {
	case inside:
		return nil
	case err != nil:
		return fmt.Errorf("the calling process cannot be shown to be part of the command that this `yett run` started: %w", err)
	default:
		return errStranger
	}
}

// process returns the caller, or the zero ID.
func (c *caller) process() process.ID {
	var id process.ID
	switch conn := c.socket.(type) {
	case *sandbox.Conn:
		id = conn.Holder()
	case *net.UnixConn:
		id, _ = process.Peer(conn)
	default:
		id, _ = process.HolderOfTCP(process.Self(), conn)
	}
	return id
}

// gone reports whether the caller has hung up, without reading what it sent. Over
// TCP its FIN may be stuck behind that data, so the question is whether any
// process still holds its socket.
func (c *caller) gone() bool {
	if inside, ok := c.socket.(*sandbox.Conn); ok {
		return !inside.Held()
	}
	conn, ok := c.socket.(*net.UnixConn)
	if !ok {
		return c.inTree() != nil
	}
	fds := []unix.PollFd{{Events: unix.POLLIN}}
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			fds[0].Fd = int32(fd)
			_, _ = unix.Poll(fds, 0)
		})
	}
	return err != nil || fds[0].Revents&(unix.POLLHUP|unix.POLLERR) != 0
}

// reset breaks the connection in a way that no client takes for the end of a body.
func (c *caller) reset() {
	if conn, ok := c.socket.(interface{ SetLinger(int) error }); ok {
		_ = conn.SetLinger(0)
	}
	_ = c.socket.Close()
}
