package httpcall

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

// HeaderTimeout bounds the wait for an answer's headers once the request has
// been sent. A body may take as long as it needs.
const HeaderTimeout = 10 * time.Minute

const (
	maxResponseHeader = 1 << 20
	maxIdlePerHost    = 256
	maxIdle           = 1024
	// idleTimeout is below the 30 and 60 seconds at which most servers and load
	// balancers hang up, so that a request seldom crosses with their doing so.
	idleTimeout = 25 * time.Second
)

// trust says which certificate authorities vouch for a target.
type trust struct {
	// holder names the credential. It has connections of its own, because what is
	// left over of one answer may be read as the next, under that call's mask.
	holder string
	ca     string // PEM; the system's roots if empty
	// system keeps the system's roots beside ca.
	system bool
	// certificate is a client certificate and its key, if the credential has one.
	certificate credential.Secret
}

// pools holds a pool of connections for each trust. They speak HTTP/1.1 only,
// where a connection carries one request at a time, so that counting its bytes
// proves whether that request has left.
type pools struct {
	mu         sync.Mutex
	transports map[trust]*http.Transport
}

func (p *pools) reset() {
	p.mu.Lock()
	transports := p.transports
	p.transports = nil
	p.mu.Unlock()
	for _, t := range transports {
		t.CloseIdleConnections()
	}
}

func (p *pools) transport(t trust) (*http.Transport, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if found := p.transports[t]; found != nil {
		return found, nil
	}
	roots, err := t.roots()
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: roots, NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if t.certificate != "" {
		pair, err := t.certificate.KeyPair()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if p.transports == nil {
		p.transports = map[trust]*http.Transport{}
	}
	p.transports[t] = &http.Transport{
		Proxy:                  refuseRetry,
		DialContext:            func(ctx context.Context, _, addr string) (net.Conn, error) { return dial(ctx, addr, nil) },
		DialTLSContext:         func(ctx context.Context, _, addr string) (net.Conn, error) { return dial(ctx, addr, config) },
		DisableCompression:     true,
		MaxIdleConns:           maxIdle,
		MaxIdleConnsPerHost:    maxIdlePerHost,
		IdleConnTimeout:        idleTimeout,
		ResponseHeaderTimeout:  HeaderTimeout,
		MaxResponseHeaderBytes: maxResponseHeader,
	}
	return p.transports[t], nil
}

func (t trust) roots() (pool *x509.CertPool, err error) {
	if t.ca == "" {
		return nil, nil
	}
	if pool = x509.NewCertPool(); t.system {
		if pool, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
	}
	if !pool.AppendCertsFromPEM([]byte(t.ca)) {
		return nil, errors.New("the credential's CA has no certificate: edit the credential")
	}
	return pool, nil
}

// guardLog is needed because net/http logs the bytes that follow an answer's end,
// such as a body after a HEAD, and no setting of a Transport stops that.
var guardLog = sync.OnceFunc(func() { log.SetOutput(discreetLog{log.Writer()}) })

type discreetLog struct{ to io.Writer }

func (l discreetLog) Write(entry []byte) (int, error) {
	if bytes.Contains(entry, []byte("Unsolicited response received")) {
		return len(entry), nil
	}
	return l.to.Write(entry)
}

// An unquoted error leaves out what net/http quotes of a malformed answer. That may
// be one word of a secret, which no mask would know.
type unquoted struct{ error }

func (e unquoted) Unwrap() error { return e.error }

func (e unquoted) Error() string {
	text, _, _ := strings.Cut(e.error.Error(), `"`)
	return strings.TrimRight(text, ": [")
}

// An attempt is one try at sending a request, on one connection.
type attempt struct {
	pump   *pump
	conn   *conn
	reused bool
}

type attemptKey struct{}

var errHungUp = errors.New("the target closed the connection without answering")

// refuseRetry stops net/http from sending a request again, as it would a GET
// whose connection broke. It is a Transport's Proxy because that is consulted
// before each try; it names no proxy, since dial makes any tunnel.
func refuseRetry(r *http.Request) (*url.URL, error) {
	if r.Context().Value(attemptKey{}).(*attempt).conn != nil {
		return nil, errHungUp
	}
	return nil, nil
}

// send sends r at most once. It moves to another connection only when a pooled
// one turns out to be closed before a byte has been written to it.
func (p *pools) send(t trust, r *http.Request, body *requestBody) (*http.Response, error) {
	transport, err := p.transport(t)
	if err != nil {
		return nil, channel.Unsent(err)
	}
	for {
		a := new(attempt)
		ctx := context.WithValue(r.Context(), attemptKey{}, a)
		try := r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: a.gotConn}))
		a.pump = body.attach(try)
		answer, err := transport.RoundTrip(try)
		switch {
		case err == nil:
			a.conn.noteKeepAlive(answer.Header)
			return answer, nil
		case ctx.Err() != nil:
			err = context.Cause(ctx)
		}
		if a.conn != nil && a.conn.abandon() {
			return nil, fmt.Errorf("the request was sent, and no answer came: %w", unquoted{err})
		}
		if !a.reused || ctx.Err() != nil || a.pump != nil && a.pump.touched.Load() {
			return nil, channel.Unsent(err)
		}
	}
}

func (a *attempt) gotConn(info httptrace.GotConnInfo) {
	a.conn, a.reused = info.Conn.(*conn), info.Reused
	a.conn.begin(a.pump)
	if info.Reused && a.conn.stale(info.IdleTime) {
		_ = a.conn.Close()
	}
}

// client is send for a library that wants an http.Client. It follows no redirect.
func (p *pools) client(t trust) *http.Client {
	return &http.Client{
		Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			body := &requestBody{source: r.Body, length: r.ContentLength}
			if err := body.buffer(r.Context(), r.ContentLength); err != nil {
				return nil, err
			}
			return p.send(t, r, body)
		}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
