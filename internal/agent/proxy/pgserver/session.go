package pgserver

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgproto3"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire/pgcall"
)

// A session is one client's connection. One goroutine serves it; another reads
// ahead, so that a hang-up withdraws an open card.
type session struct {
	server   *Server
	conn     net.Conn
	database string
	id       string
	// life ends when the client has gone, or the server's side has.
	life context.Context
	end  context.CancelFunc
	// incoming is closed after the client's last message.
	incoming chan []byte
	// held ends with the action that holds the server's connection, whose result is then in ended.
	held    context.Context
	ended   action.Result
	out     *bufio.Writer
	running atomic.Pointer[context.CancelFunc]
	wg      sync.WaitGroup

	// status is the transaction's, as the client is told it.
	status byte
	// abort means that the gateway has yet to fail the transaction, after a refusal.
	abort bool
	extended
}

func newSession(ctx context.Context, s *Server, conn net.Conn, database string) *session {
	c := &session{
		server: s, conn: conn, database: database, id: rand.Text(), status: 'I',
		incoming: make(chan []byte, 16), out: bufio.NewWriterSize(conn, 32<<10),
	}
	c.statements = map[string]*statement{}
	c.life, c.end = context.WithCancel(ctx)
	c.wg.Go(c.readAhead)
	return c
}

func (c *session) close() {
	_ = c.out.Flush() // The client may have gone.
	c.end()
	_ = c.conn.Close()
	c.wg.Wait()
}

func (c *session) readAhead() {
	defer c.end()
	defer close(c.incoming)
	in := bufio.NewReaderSize(c.conn, 32<<10)
	for {
		header, err := in.Peek(pgcall.HeaderSize)
		if err != nil || header[0] == 'X' {
			return
		}
		size := pgcall.BodySize(header)
		if size < 0 {
			return
		}
		message := make([]byte, pgcall.HeaderSize+min(size, maxMessage))
		if _, err := io.ReadFull(in, message); err != nil {
			return
		}
		if size > maxMessage {
			if _, err := in.Discard(size - maxMessage); err != nil {
				return
			}
			message = binary.BigEndian.AppendUint32([]byte{tooLarge}, 4)
		}
		select {
		case c.incoming <- message:
		case <-c.life.Done():
			return
		}
	}
}

// tooLarge stands for the type of a message that was over maxMessage.
const tooLarge = 0

func (c *session) send(messages ...pgproto3.BackendMessage) {
	for _, m := range messages {
		encoded, _ := m.Encode(c.out.AvailableBuffer()) // These are all small.
		_, _ = c.out.Write(encoded)                     // Flush reports the error.
	}
}

func (c *session) flush() {
	if c.out.Flush() != nil {
		c.end()
	}
}

func (c *session) ready() {
	c.send(&pgproto3.ReadyForQuery{TxStatus: c.status})
	c.flush()
}

// quit tells the client why its connection is over.
func (c *session) quit(e *pgproto3.ErrorResponse) {
	e.Severity, e.SeverityUnlocalized = "FATAL", "FATAL"
	c.send(e)
	c.flush()
	c.end()
}

func (c *session) cancelQuery() {
	if cancel := c.running.Load(); cancel != nil {
		(*cancel)()
	}
}

// connect opens the server's connection, and reports whether the client may go on.
func (c *session) connect(startup *pgproto3.StartupMessage, key []byte) bool {
	settings, err := settingsOf(startup)
	if err != nil {
		c.quit(fatal("22023", err.Error()))
		return false
	}
	greeted := make(chan []byte, 1)
	var greeting []byte
	call := c.call(pgcall.Request{Protocol: pgcall.Connect, Settings: settings})
	call.Out = &splitter{
		pass: writerFunc(func(p []byte) (int, error) { greeting = append(greeting, p...); return len(p), nil }),
		see: func(kind byte, _ []byte) {
			if kind == 'Z' {
				greeted <- greeting
			}
		},
	}
	held, release := context.WithCancel(context.Background())
	c.held = held
	c.wg.Go(func() {
		defer release()
		c.ended = c.server.Do(c.life, call)
	})
	select {
	case <-held.Done():
		c.quit(errorOf(c.ended))
		return false
	case greeting := <-greeted:
		if startup.ProtocolVersion != pgproto3.ProtocolVersion30 {
			c.send(&pgproto3.NegotiateProtocolVersion{})
		}
		c.send(&pgproto3.AuthenticationOk{})
		_, _ = c.out.Write(greeting)
		c.send(&pgproto3.BackendKeyData{SecretKey: key})
		c.ready()
		return true
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (c *session) serve() {
	for c.life.Err() == nil {
		select {
		case message, ok := <-c.incoming:
			if ok {
				c.take(message[0], message[pgcall.HeaderSize:])
			}
		case <-c.held.Done():
			c.closed()
		}
	}
}

// closed tells the client that the server's side has ended.
func (c *session) closed() {
	c.quit(fatal("57P01", cmp.Or(c.ended.Recovery, "The connection was closed, and any open transaction rolled back: its session was revoked, or the vault was locked."))) // admin_shutdown
}

func (c *session) call(r pgcall.Request) client.Call {
	r.Connection = c.id
	var call client.Call
	call.Action, call.Content = r.Action(c.database)
	call.FromTool = true
	return call
}

// do makes a request, and passes on its answers but for ReadyForQuery. It reports
// whether the server's side has come to the end of a pipeline, as after any error.
func (c *session) do(r pgcall.Request, copyData io.Reader) (synced bool) {
	if !r.IsText() {
		return c.refuse(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "22021", Message: "yett: SQL and parameters in text format must be UTF-8"})
	}
	r.Abort, r.InTransaction = c.abort, c.status != 'I'
	call := c.call(r)
	if max(len(r.SQL), len(call.Content)) > maxRequest {
		return c.refuse(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "54000", Message: "yett: " + pgcall.ErrTooLarge.Error()})
	}
	if copyData != nil {
		call.Body, call.Length = copyData, -1
	}
	answers := &splitter{pass: c.out, see: func(kind byte, body []byte) {
		if kind == 'Z' && len(body) == 1 {
			c.status, synced = body[0], true
		}
		c.learn(kind, body)
	}}
	call.Out, call.Flush = answers, c.flush
	told := false
	call.Progress = func(now action.Result) {
		if now.ApprovalURL != "" && !told {
			told = true
			c.send(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: "yett: waiting for approval at " + now.ApprovalURL})
			c.flush()
		}
	}
	ctx, cancel := context.WithCancel(c.life)
	defer cancel()
	c.running.Store(&cancel)
	defer context.AfterFunc(c.held, cancel)() // This withdraws a card whose transaction is gone.
	result := c.server.Do(ctx, call)
	switch e := errorOf(result); {
	case answers.midMessage():
		c.end()
	case result.Status == action.Completed:
		c.abort = false
	case c.held.Err() != nil && result.Status != action.OutcomeUnknown:
		c.closed()
	case e.Severity == "FATAL":
		c.quit(e)
	default:
		return c.refuse(e)
	}
	return synced
}

// refuse gives the client an error that the server has not seen. As any error does,
// it fails the open transaction, so that the rest cannot be committed without it.
func (c *session) refuse(e *pgproto3.ErrorResponse) (synced bool) {
	c.send(e)
	c.abort = c.abort || c.status != 'I' || c.unsynced
	if c.status != 'I' {
		c.status = 'E'
	}
	return true
}
