package sshcall

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

const (
	// maxSessions is below OpenSSH's default MaxSessions of 10.
	maxSessions = 8
	idleTimeout = 2 * time.Minute
	// A server is probed every keepAliveEvery, and has keepAliveWait to answer.
	keepAliveEvery = 15 * time.Second
	keepAliveWait  = time.Minute
	// reuseWait is how long a pooled connection has to open a session before a
	// new one is dialled.
	reuseWait = 5 * time.Second
)

// A Client runs commands, and keeps connections for the next ones. It is safe for
// concurrent use.
type Client struct {
	mu       sync.Mutex
	accounts map[string]*account
}

// New returns a Client with no connections.
func New() *Client { return &Client{accounts: map[string]*account{}} }

// Reset forgets every key, and closes each connection as soon as it is idle.
func (c *Client) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.accounts {
		a.close()
	}
	clear(c.accounts)
}

// An account is one state of one credential, and the connections made with it.
type account struct {
	// route ends with the account's own login, after that of any jump host.
	route []Login
	// dialling admits one dial at a time, so that a burst of calls shares
	// connections and stays under the server's MaxStartups.
	dialling chan struct{}

	mu     sync.Mutex
	conns  []*conn // those that may take more sessions
	closed bool
}

type conn struct {
	*ssh.Client
	sessions int // guarded by the account's mu, as is idle
	idle     *time.Timer
}

func (c *Client) account(call Call) (*account, error) {
	cred := call.Credential
	if cred.Kind != credential.SSHKey || cred.SSH == nil {
		return nil, fmt.Errorf("the credential %s is not an SSH key", cred.Name)
	}
	route := append(slices.Clip(call.Via), Login{cred.Name, *cred.SSH, call.Secret})
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.accounts[cred.Name]
	if old != nil && reflect.DeepEqual(old.route, route) {
		return old, nil
	}
	if old != nil {
		old.close()
	}
	a := &account{route: route, dialling: make(chan struct{}, 1)}
	c.accounts[cred.Name] = a
	return a, nil
}

func (a *account) addr() string { return a.route[len(a.route)-1].Host.Addr() }

// open returns a session, whose connection the caller must release. Opening one
// runs nothing, so a pooled connection that is full or dead is simply passed over.
func (a *account) open(ctx context.Context) (*session, error) {
	for ctx.Err() == nil {
		c := a.take()
		if c == nil {
			if s, err := a.openFresh(ctx); s != nil || err != nil {
				return s, err
			}
			continue
		}
		if s, err := c.openSession(ctx, reuseWait); err == nil {
			return s, nil
		}
		a.release(c, false)
	}
	return nil, context.Cause(ctx)
}

// openFresh opens a session on a new connection. It returns nothing if another
// call has meanwhile made one that has room.
func (a *account) openFresh(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, channel.ConnectTimeout)
	defer cancel()
	select {
	case a.dialling <- struct{}{}:
		defer func() { <-a.dialling }()
	case <-ctx.Done():
		return nil, fmt.Errorf("connecting to %s: %w", a.addr(), context.Cause(ctx))
	}
	a.mu.Lock()
	room := slices.ContainsFunc(a.conns, (*conn).hasRoom)
	a.mu.Unlock()
	if room {
		return nil, nil
	}
	client, err := signIn(ctx, a.route)
	if err != nil {
		return nil, err
	}
	c := &conn{Client: client, sessions: 1}
	s, err := c.openSession(ctx, channel.ConnectTimeout)
	if err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("opening a session on %s: %w", a.addr(), err)
	}
	go c.keepAlive()
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.closed {
		a.conns = append(a.conns, c)
	}
	return s, nil
}

func (c *conn) hasRoom() bool { return c.sessions < maxSessions }

// take reserves a session on a pooled connection, if one has room.
func (a *account) take() *conn {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.conns, (*conn).hasRoom)
	if i < 0 {
		return nil
	}
	c := a.conns[i]
	if c.sessions++; c.idle != nil {
		c.idle.Stop()
	}
	return c
}

// release gives back a session. A connection that is not reusable leaves the pool,
// and is closed when its last session has been released.
func (a *account) release(c *conn, reusable bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c.sessions--
	switch {
	case !reusable || !slices.Contains(a.conns, c):
		a.retire(c)
	case c.sessions == 0:
		c.idle = time.AfterFunc(idleTimeout, func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.retire(c)
		})
	}
}

// retire is called with a.mu held.
func (a *account) retire(c *conn) {
	a.conns = slices.DeleteFunc(a.conns, func(other *conn) bool { return other == c })
	if c.idle != nil {
		c.idle.Stop()
	}
	if c.sessions == 0 {
		_ = c.Close()
	}
}

func (a *account) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	for _, c := range slices.Clone(a.conns) {
		a.retire(c)
	}
}

// openSession gives up after wait. The caller then retires c, which ends the
// attempt and any session that it still yields.
func (c *conn) openSession(ctx context.Context, wait time.Duration) (*session, error) {
	s := &session{conn: c}
	opened := make(chan error, 1)
	go func() {
		var err error
		s.Channel, s.requests, err = c.OpenChannel("session", nil)
		opened <- err
	}()
	select {
	case err := <-opened:
		return s, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(wait):
		return nil, errors.New("the server does not answer")
	}
}

// keepAlive closes c if its server stops answering, and returns once c is closed.
func (c *conn) keepAlive() {
	closed := make(chan error, 1)
	go func() { closed <- c.Wait() }()
	for {
		select {
		case <-closed:
			return
		case <-time.After(keepAliveEvery):
		}
		silence := time.AfterFunc(keepAliveWait, func() { _ = c.Close() })
		_, _, _ = c.SendRequest("keepalive@openssh.com", true, nil) // a refusal is an answer too
		silence.Stop()
	}
}
