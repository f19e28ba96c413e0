package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/bulktls"
)

const (
	established = "HTTP/1.1 200 Connection established\r\n\r\n"
	// pause is the silence after which a client's bytes may be a new request.
	pause = 20 * time.Millisecond
)

// connect answers CONNECT. Only a tunnel to a bound host and port is looked into.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request) {
	if r.Host == client.RunHost+":80" {
		p.openRunHost(w, r)
		return
	}
	if origin := p.routes.fresh().origin(r.Host); origin != nil {
		if conn, err := takeOver(w, established); err == nil {
			p.open(conn, *callerOf(r), origin)
		}
		return
	}
	// A client may shut its side as soon as it has written, which ends r's context.
	far, err := p.outside.dial(context.WithValue(p.life, callerKey{}, callerOf(r)), r.Host)
	if err != nil {
		p.outside.unreachable(w, r, err)
		return
	}
	defer far.Close()
	if near, err := takeOver(w, established); err == nil {
		defer near.Close()
		p.splice(near, far, r.Host)
	}
}

// A bufferedConn is a connection from which some bytes were read ahead.
type bufferedConn struct {
	net.Conn
	ahead *bufio.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) {
	if c.ahead.Buffered() > 0 {
		return c.ahead.Read(p)
	}
	return c.Conn.Read(p)
}

// WriteTo lets the kernel copy from one socket to another.
func (c *bufferedConn) WriteTo(w io.Writer) (int64, error) {
	ahead, err := io.CopyN(w, c.ahead, int64(c.ahead.Buffered()))
	if err != nil {
		return ahead, err
	}
	rest, err := io.Copy(w, c.Conn)
	return ahead + rest, err
}

// CloseWrite says that nothing more will be written.
func (c *bufferedConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return c.Close()
}

// takeOver takes a connection from net/http, and writes head to it.
func takeOver(w http.ResponseWriter, head string) (*bufferedConn, error) {
	conn, buffers, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, head); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &bufferedConn{conn, buffers.Reader}, nil
}

// splice copies bytes both ways until both sides have finished, or until
// hostport gets a credential. The client then connects anew, and is looked into.
func (p *Proxy) splice(near, far *bufferedConn, hostport string) {
	ctx, cut := context.WithCancel(p.life)
	defer cut()
	go func() {
		p.routes.watch(ctx, func(t *table) bool { return t.origin(hostport) == nil })
		_, _ = near.Close(), far.Close()
	}()
	var copying sync.WaitGroup
	defer copying.Wait()
	relay := func(to *bufferedConn, from io.Reader) {
		if _, err := io.Copy(to.Conn, from); err != nil || to.CloseWrite() != nil {
			cut()
		}
	}
	var answer io.Reader = far
	if far.ahead.Buffered() == 0 {
		answer = far.Conn // Between two sockets, the kernel does the copying.
	}
	copying.Go(func() { relay(near, answer) })
	relay(far, readerFunc(func(buf []byte) (int, error) {
		since := time.Now()
		n, err := near.Read(buf)
		if n > 0 && time.Since(since) > pause && p.routes.fresh().origin(hostport) != nil {
			return 0, net.ErrClosed
		}
		return n, err
	}))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// An openedTunnel carries plain requests, which all go to its caller's origin.
type openedTunnel struct {
	net.Conn
	caller caller
}

// open has the server read the requests in a tunnel. Node makes one even for
// plain HTTP.
func (p *Proxy) open(conn net.Conn, c caller, origin *url.URL) {
	if c.origin = origin; origin.Scheme == "https" {
		secured, err := p.endTLS(conn, origin)
		if err != nil {
			_ = conn.Close()
			return
		}
		conn = secured
	}
	p.opened.give(&openedTunnel{conn, c})
}

// endTLS answers as the tunnel's target, whatever name the client asks for.
func (p *Proxy) endTLS(conn net.Conn, origin *url.URL) (net.Conn, error) {
	var greeted, shown bool
	secured := bulktls.Server(conn, &tls.Config{
		// HTTP/2 is slower here, so it is for the clients that offer nothing else, as gRPC's do.
		NextProtos: []string{"http/1.1", "http/1.0", "h2"}, SessionTicketsDisabled: true,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			greeted = true
			return nil, nil
		},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			shown = true
			return p.authority.Certificate(origin.Hostname())
		},
	})
	err := secured.HandshakeContext(p.life)
	switch {
	case err == nil || p.life.Err() != nil:
	case shown:
		p.person.Tell(fmt.Sprintf("a program rejected the certificate for %s, or hung up on seeing it. That host has a credential, so `yett run` answers for it under a CA of its own, "+
			"which the program does not trust: it has its own CA file, pins a key, or is a Go program on macOS. Point it at the file in $SSL_CERT_FILE, or make the call with `yett http`.", origin.Host))
	case greeted:
		p.person.Tell(fmt.Sprintf("a program could not talk to %s: `yett run` speaks HTTP/1.1 and HTTP/2, over TLS 1.2 or later, to a host that has a credential (%v).", origin.Host, err))
	}
	return secured, err
}

// A handover is a listener that is given its connections.
type handover struct {
	addr   net.Addr
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func newHandover(addr net.Addr) *handover {
	h := &handover{addr: addr, conns: make(chan net.Conn)}
	h.closed, h.close = context.WithCancel(context.Background())
	return h
}

func (h *handover) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed.Done():
		_ = conn.Close()
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed.Done():
		return nil, net.ErrClosed
	}
}

func (h *handover) Addr() net.Addr { return h.addr }

func (h *handover) Close() error {
	h.close()
	return nil
}
