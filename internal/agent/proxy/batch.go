package proxy

import (
	"crypto/tls"
	"net"
	"sync"
)

// A batched connection sends all the TLS records of one Write together, where
// TLS alone would make a system call, and wake the client, for each.
type batched struct {
	*tls.Conn
	socket *corked
}

func (b batched) Write(p []byte) (int, error) {
	b.socket.cork()
	n, err := b.Conn.Write(p)
	if failed := b.socket.uncork(); failed != nil {
		return 0, failed
	}
	return n, err
}

var batches = sync.Pool{New: func() any { return new([]byte) }}

// A corked socket holds what is written to it between cork and uncork.
type corked struct {
	net.Conn

	mu   sync.Mutex
	held *[]byte
}

func (c *corked) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = batches.Get().(*[]byte)
	}
}

func (c *corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.Conn.Write(p)
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

func (c *corked) uncork() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		_, err = c.Conn.Write(*c.held)
		*c.held = (*c.held)[:0]
		batches.Put(c.held)
		c.held = nil
	}
	return err
}
