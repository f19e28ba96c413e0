package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// An app may answer while it is still reading a request's body. By default
// net/http then cuts the body twice: its server discards what is unread when the
// answer begins, and its client closes the connection when the answer ends. This
// file keeps the body flowing through both.

const (
	// maxUploadPause is how long an answered upload may stand still.
	maxUploadPause = 30 * time.Second
	// lastWriteGrace lets the transport write out its buffer before a late close.
	lastWriteGrace = time.Second
)

// An upload is a request's body on its way to the app.
type upload struct {
	body     io.Reader
	request  context.Context
	received atomic.Int64 // bytes
	ended    atomic.Bool  // the client has sent all of it
	refused  bool         // the app answered with an error, or not at all

	once sync.Once
	sent chan struct{} // closed when the transport has finished with it
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.body.Read(p)
	u.received.Add(int64(n))
	if err == io.EOF { //nolint:errorlint // A wrapped EOF is a broken stream, not an end.
		u.ended.Store(true)
	}
	return n, err
}

func (u *upload) Close() error {
	u.once.Do(func() { close(u.sent) })
	return nil
}

func (u *upload) isSent() bool {
	select {
	case <-u.sent:
		return true
	default:
		return false
	}
}

// wait reports whether the transport finished with the upload before it stalled.
func (u *upload) wait() bool {
	for {
		before := u.received.Load()
		select {
		case <-u.sent:
			return true
		case <-u.request.Done():
			return false
		case <-time.After(maxUploadPause):
			if u.received.Load() == before {
				return false
			}
		}
	}
}

// abandonUpload gives up the rest of r's body, if any, and has the answer with
// these headers close the client's connection.
func abandonUpload(r *http.Request, answer http.Header) {
	if u, ok := r.Body.(*upload); ok && !u.ended.Load() {
		u.refused = true
		answer.Set("Connection", "close")
	}
}

// withWholeUploads lets a request's body go on to the app after the app has answered.
func withWholeUploads(proxy http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			proxy.ServeHTTP(w, r)
			return
		}
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex() // HTTP/2 needs no asking
		u := &upload{body: r.Body, request: r.Context(), sent: make(chan struct{})}
		out := r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if conn, ok := info.Conn.(*appConn); ok {
				conn.upload.Store(u)
			}
		}}))
		out.Body = u
		proxy.ServeHTTP(w, out)
		neverInvited := r.Header.Get("Expect") != "" && u.received.Load() == 0
		if u.refused || neverInvited || u.ended.Load() && u.isSent() {
			return
		}
		_ = control.Flush() // fails only if the client has gone
		if !u.wait() {
			panic(http.ErrAbortHandler)
		}
		_ = r.Body.Close() // in full duplex, the server leaves this to the handler
	})
}

// An appConn is a connection to the app that stays open for its latest upload.
type appConn struct {
	net.Conn
	upload atomic.Pointer[upload]
}

func (c *appConn) Close() error {
	u := c.upload.Load()
	if u == nil || u.isSent() {
		return c.Conn.Close()
	}
	context.AfterFunc(u.request, func() {
		time.AfterFunc(lastWriteGrace, func() { _ = c.Conn.Close() })
	})
	return nil
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func dialApp(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &appConn{Conn: conn}, nil
	}
}
