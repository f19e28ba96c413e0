package api

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/yett/internal/wire"
)

// pipes is a listener whose connections need no network, and so no real clock.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error { close(p); return nil }

func (pipes) Addr() net.Addr { return new(net.TCPAddr) }

func TestABodyThatStallsLosesItsConnection(t *testing.T) {
	for _, sent := range []int{1, maxPublicBody + 1} {
		synctest.Test(t, func(t *testing.T) {
			s, listener := &server{log: slog.New(slog.DiscardHandler)}, make(pipes)
			port := httpServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				s.refuse(w, decode(w, r, wire.Anyone, new(wire.None)))
			}), s.log)
			go func() { _ = port.Serve(listener) }()
			defer port.Close()
			near, far := net.Pipe()
			listener <- far
			fmt.Fprintf(near, "POST / HTTP/1.1\r\nHost: yett\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", sent+1, strings.Repeat(" ", sent))
			_ = near.SetDeadline(time.Now().Add(2 * bodyTimeout))
			if text, err := io.ReadAll(near); err != nil || !strings.HasPrefix(string(text), "HTTP/1.1 400") {
				t.Errorf("after %d bytes: %q, %v", sent, text, err)
			}
			time.Sleep(time.Second) // net/http lingers after it closes.
		})
	}
}
