package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/postgres/grammar"
)

const (
	// maxConnections bounds one session's connections to one database.
	maxConnections = 32
	// A transaction that holds locks may stand idle only so long, whether for a card
	// or for its client: afterWrite once it has written, and afterRead before that.
	afterWrite = 30 * time.Second
	afterRead  = 2 * time.Minute
)

// afterFunc is the clock of those limits.
var afterFunc = time.AfterFunc

// dialer opens a connection with some settings.
type dialer func(ctx context.Context, settings map[string]string) (*conn, error)

// connections are one session's, to one database.
type connections struct {
	mu      sync.Mutex
	closed  bool
	open    int
	clients map[string]*clientConn
	// spare has only ever run guarded reads, which leave nothing behind.
	spare *conn
}

func newConnections() (*connections, error) {
	return &connections{clients: map[string]*clientConn{}}, nil
}

// Close closes the spare, and has each client's connection closed. A script's ends with it.
func (cs *connections) Close() error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed = true; cs.spare != nil {
		cs.spare.close()
		cs.spare = nil
	}
	for _, client := range cs.clients {
		client.end(errors.New("its grant ended, or its credential was changed"))
	}
	return nil
}

// reserve counts a connection until release is called.
func (cs *connections) reserve() (release func(), err error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.open >= maxConnections {
		return nil, channel.Unsent(fmt.Errorf("this session has %d connections to the database, which is the limit", maxConnections))
	}
	cs.open++
	return func() {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.open--
	}, nil
}

// swapSpare keeps c, which may be nil, and returns what it displaces.
func (cs *connections) swapSpare(c *conn) *conn {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !cs.closed {
		cs.spare, c = c, cs.spare
	}
	return c
}

// use gives f the connection on which j runs: its client's, or for a script one of its own.
func (cs *connections) use(ctx context.Context, j *job, dial dialer, f func(*conn) error) error {
	if j.Connection != "" {
		cs.mu.Lock()
		client := cs.clients[j.Connection]
		cs.mu.Unlock()
		if client == nil {
			return channel.Unsent(errors.New("its connection has closed, and any open transaction was rolled back"))
		}
		return client.use(j, f)
	}
	release, err := cs.reserve()
	if err != nil {
		return err
	}
	defer release()
	c := cs.swapSpare(nil)
	if c != nil && c.gone() {
		c.close()
		c = nil
	}
	if c == nil {
		if c, err = dial(ctx, nil); err != nil {
			return err
		}
	}
	if err = f(c); err == nil && (j.estimating || j.effect == grammar.Read) && c.status == 'I' {
		c = cs.swapSpare(c)
	}
	if c != nil {
		c.close()
	}
	return err
}

// A clientConn is the connection of one client under `yett run`.
type clientConn struct {
	// end makes the action that holds the connection close it.
	end context.CancelCauseFunc

	mu   sync.Mutex
	conn *conn // nil once it has failed
	// held is the greatest effect within the open transaction.
	held grammar.Effect
	idle *time.Timer
}

// hold opens a client's connection, greets the client, and returns when it is over.
// The string says why, if the client did not end it.
func (cs *connections) hold(ctx context.Context, j *job, dial dialer, greet func([]byte) error) (string, error) {
	release, err := cs.reserve()
	if err != nil {
		return "", err
	}
	defer release()
	c, err := dial(ctx, j.Settings)
	if err != nil {
		return "", err
	}
	life, end := context.WithCancelCause(ctx)
	defer end(nil)
	client := &clientConn{conn: c, end: end}
	defer client.close()
	if !cs.register(j.Connection, client) {
		return "", channel.Unsent(errors.New("that connection is already open, or its credential has just changed"))
	}
	defer cs.register(j.Connection, nil)
	if err := greet(c.greeting()); err != nil {
		return "", err
	}
	if <-life.Done(); ctx.Err() == nil {
		return "The connection was closed, and any open transaction rolled back: " + context.Cause(life).Error() + ".", nil
	}
	return "", nil
}

// register adds a client under a new id, or with nil removes one.
func (cs *connections) register(id string, client *clientConn) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case client == nil:
		delete(cs.clients, id)
	case cs.clients[id] != nil || cs.closed:
		return false
	default:
		cs.clients[id] = client
	}
	return true
}

// close waits for a statement under way, whose own action decides when it ends.
func (cc *clientConn) close() {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	cc.drop(nil)
}

// drop needs cc.mu.
func (cc *clientConn) drop(why error) {
	if cc.idle != nil {
		cc.idle.Stop()
	}
	if cc.conn != nil {
		cc.conn.close()
		cc.conn = nil
	}
	cc.end(why)
}

var errLost = errors.New("the connection to the database was lost, and any open transaction was rolled back")

func (cc *clientConn) use(j *job, f func(*conn) error) error {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	tooLate := cc.idle != nil && !cc.idle.Stop()
	cc.idle = nil
	// Looking first keeps a write or a COMMIT that was never sent from ending as unknown.
	matters := j.effect > grammar.Read || cc.held > grammar.Read
	if tooLate || cc.conn == nil || matters && cc.conn.gone() {
		cc.drop(errLost)
		return channel.Unsent(errLost)
	}
	if err := f(cc.conn); err != nil {
		cc.drop(err)
		return err
	}
	switch {
	case !cc.conn.clients && !cc.conn.unsynced:
		cc.held = grammar.Control
	case j.estimating:
	case j.effect == grammar.Control && j.prepares(): // Preparing a statement locks its tables.
		cc.held = max(cc.held, grammar.Read)
	default:
		cc.held = max(cc.held, j.effect)
	}
	if cc.held == grammar.Control {
		return nil
	}
	limit := afterRead
	if cc.held > grammar.Read {
		limit = afterWrite
	}
	cc.idle = afterFunc(limit, func() {
		cc.end(fmt.Errorf("its transaction held locks while idle for %v", limit))
	})
	return nil
}
