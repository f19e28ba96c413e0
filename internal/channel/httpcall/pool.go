package httpcall

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	maxIdlePerHost = 256
	maxIdle        = 1024
	// idleTimeout is below the 30 and 60 seconds at which most servers and load
	// balancers hang up, so that a request seldom crosses with their doing so.
	idleTimeout = 25 * time.Second
)

type origin struct{ scheme, host string }

func originOf(u *url.URL) origin { return origin{u.Scheme, u.Host} }

// dial connects to o, with config if o has TLS.
func (o origin) dial(ctx context.Context, config *tls.Config) (*conn, error) {
	u, port := url.URL{Host: o.host}, "443"
	if o.scheme == "http" {
		config, port = nil, "80"
	}
	return dial(ctx, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), config)
}

// A pool keeps idle HTTP/1.1 connections. It stands in for http.Transport, which
// sends some requests twice, logs a target's stray bytes, and passes each call
// through two more goroutines.
type pool struct {
	config        *tls.Config
	headerTimeout time.Duration

	mu sync.Mutex
	// idle is nil once the pool is closed. Each list has its newest last.
	idle  map[origin][]*conn
	count int
	// shared are the HTTP/2 connections, and onlyHTTP2 the origins that take no other.
	shared    []sharedConn
	onlyHTTP2 sync.Map
}

func newPool(config *tls.Config) *pool {
	return &pool{config: config, headerTimeout: HeaderTimeout, idle: map[origin][]*conn{}}
}

// get gives a connection to u's server on which nothing is waiting to be read.
func (p *pool) get(ctx context.Context, u *url.URL) (*conn, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	to := originOf(u)
	for c := p.take(to); c != nil; c = p.take(to) {
		if !c.stale(time.Since(c.idleSince)) {
			return c, nil
		}
		_ = c.Close()
	}
	c, err := to.dial(ctx, p.config)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	c.origin = to
	return c, nil
}

func (p *pool) take(to origin) *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := p.idle[to]
	if len(list) == 0 {
		return nil
	}
	c := list[len(list)-1]
	p.remove(to, len(list)-1)
	c.expiry.Stop()
	return c
}

// remove needs p.mu.
func (p *pool) remove(to origin, i int) {
	p.count--
	if p.idle[to] = slices.Delete(p.idle[to], i, i+1); len(p.idle[to]) == 0 {
		delete(p.idle, to)
	}
}

// put keeps c for another request, and reports false if there is no room.
func (p *pool) put(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil || p.count >= maxIdle || len(p.idle[c.origin]) >= maxIdlePerHost {
		return false
	}
	p.count++
	p.idle[c.origin], c.idleSince = append(p.idle[c.origin], c), time.Now()
	if c.expiry == nil {
		c.expiry = time.AfterFunc(idleTimeout, func() { p.expire(c) })
	} else {
		c.expiry.Reset(idleTimeout)
	}
	return true
}

func (p *pool) expire(c *conn) {
	p.mu.Lock()
	i := slices.Index(p.idle[c.origin], c)
	if i >= 0 {
		p.remove(c.origin, i)
	}
	p.mu.Unlock()
	if i >= 0 {
		_ = c.Close()
	}
}

// close closes the idle connections, and the others as their calls end.
func (p *pool) close() {
	p.mu.Lock()
	idle, shared := p.idle, p.shared
	p.idle, p.shared = nil, nil
	p.mu.Unlock()
	for _, c := range shared {
		if c.InFlight() == 0 {
			_ = c.Close()
		}
	}
	for _, list := range idle {
		for _, c := range list {
			c.expiry.Stop()
			_ = c.Close()
		}
	}
}
