package postgres

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire/pgcall"
)

const (
	// smallWrite fits in any socket's buffer. A larger write might block until the
	// server's answers are read, so it gets a goroutine.
	smallWrite = 8 << 10
	maxTags    = 20
)

var writers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, bufferSize) }}

// A summary is what the record says of the server's answers.
type summary struct {
	// tags are the first few command tags, such as "UPDATE 3".
	tags []string
	// affected counts the rows that were inserted, updated or deleted.
	affected int64
	// failure is the server's error, if it gave one.
	failure *action.SQLError
}

func (s summary) String() string {
	if s.failure != nil {
		return "error " + s.failure.Code + ": " + s.failure.Message
	}
	return strings.Join(s.tags, ", ")
}

// completed notes a command tag, such as "INSERT 0 3".
func (s *summary) completed(text string) {
	if tag := pgconn.NewCommandTag(text); tag.Insert() || tag.Update() || tag.Delete() || strings.HasPrefix(text, "MERGE ") {
		s.affected += tag.RowsAffected()
	}
	if len(s.tags) < maxTags {
		s.tags = append(s.tags, text)
	}
}

// exchange sends a pipeline, and any data for its COPY, and passes on the replies.
func (c *conn) exchange(p *pipeline, copyData io.Reader, out *bufio.Writer) (summary, error) {
	x := &exchange{conn: c, out: out, replies: p.replies, synced: !p.unsynced, copying: copyData != nil}
	c.transaction = p.transaction
	written := make(chan error, 1)
	x.written = sync.OnceValue(func() error { return <-written })
	if len(p.messages) <= smallWrite && copyData == nil {
		written <- c.write(p.messages, nil)
	} else {
		go func() { written <- c.write(p.messages, copyData) }()
	}
	if err := x.receive(); err != nil {
		_ = c.pg.Conn().Close() // This ends the write.
		_ = x.written()
		if x.failure != nil {
			err = fmt.Errorf("%s: %w", x.summary, err)
		}
		return x.summary, err
	}
	if err := x.written(); err != nil || !x.rollBack || c.status == 'I' {
		return x.summary, err
	}
	rollback := &pipeline{}
	rollback.simple(pgcall.Step{SQL: "ROLLBACK"})
	rollback.sync()
	_, err := c.exchange(rollback, nil, bufio.NewWriter(io.Discard))
	return x.summary, err
}

// write sends COPY's data without waiting to be asked: a server that has refused
// the statement ignores it. A failure closes the connection, so that a part of the
// data is never taken for the whole.
func (c *conn) write(messages []byte, copyData io.Reader) error {
	socket := c.pg.Conn()
	_, err := socket.Write(messages)
	if err == nil && copyData != nil {
		if _, err = io.Copy(copyWriter{socket}, copyData); err == nil {
			_, err = socket.Write([]byte{'c', 0, 0, 0, 4})
		}
	}
	if err != nil {
		_ = socket.Close()
	}
	return err
}

type copyWriter struct{ socket io.Writer }

func (w copyWriter) Write(p []byte) (int, error) {
	message, err := (&pgproto3.CopyData{Data: p}).Encode(nil)
	if err == nil {
		_, err = w.socket.Write(message)
	}
	return len(p), err
}

// An exchange is the reading of one pipeline's replies.
type exchange struct {
	*conn
	summary
	out     *bufio.Writer
	replies []reply
	// written waits until the pipeline has been sent.
	written func() error
	// synced means that a ReadyForQuery is to come.
	synced, copying, rollBack bool
}

// receive holds no more of a message than its buffer, however large a row is.
func (x *exchange) receive() error {
	for x.synced || len(x.replies) > 0 {
		if x.in.Buffered() < pgcall.HeaderSize {
			if err := x.out.Flush(); err != nil {
				return err
			}
		}
		header, err := x.in.Peek(pgcall.HeaderSize)
		if err != nil {
			return err
		}
		kind, size := header[0], pgcall.HeaderSize+pgcall.BodySize(header)
		if size < pgcall.HeaderSize || kind == 'Z' && size != pgcall.HeaderSize+1 {
			return errors.New("the server does not speak PostgreSQL's protocol")
		}
		start, err := x.in.Peek(min(size, bufferSize))
		if err != nil {
			return err
		}
		show, err := x.take(kind, start[pgcall.HeaderSize:])
		switch {
		case err != nil:
		case !show:
			_, err = x.in.Discard(size)
		case size == len(start):
			_, err = x.out.Write(start)
			_, _ = x.in.Discard(size)
		default:
			_, err = io.CopyN(x.out, x.in, int64(size))
		}
		if err != nil || kind == 'Z' {
			return err
		}
	}
	return nil
}

// take notes a message by its start, and says whether the client gets it.
func (x *exchange) take(kind byte, body []byte) (show bool, err error) {
	var due reply
	if len(x.replies) > 0 {
		due = x.replies[0]
	}
	switch kind {
	case 'Z': // ReadyForQuery
		x.status = body[0]
		x.transaction = transaction{clients: x.status != 'I'}
		return false, nil
	case 'E':
		err := x.fail(body, due)
		return err == nil && due.visibility != silent, err
	case 'S': // ParameterStatus
		name, value, _ := strings.Cut(strings.TrimSuffix(string(body), "\x00"), "\x00")
		x.noteSetting(name, value)
		return true, nil
	case 'N', 'A': // A notice or a notification may come at any time.
		return true, nil
	case 'G', 'W': // The server waits for COPY's data.
		if !x.copying {
			return false, errors.New("the server began a COPY that Yett did not expect")
		}
		return false, nil
	case '1', '2', '3', 'n', 'T', 'C', 'I', 's': // Each ends a reply.
		x.replies = x.replies[min(1, len(x.replies)):]
	}
	if due.columns != nil && !hasColumns(body, due.columns) {
		return false, errors.New("a prepared statement's columns have changed since the client was told them")
	}
	show = due.visibility == shown || due.visibility == asSimple && !strings.ContainsRune("12n", rune(kind))
	if show && kind == 'C' {
		x.completed(string(bytes.TrimSuffix(body, []byte{0})))
	}
	return show, nil
}

// fail notes an error, after which the server skips all messages until a Sync.
func (x *exchange) fail(body []byte, due reply) error {
	var e pgproto3.ErrorResponse
	_ = e.Decode(body) // Of a very long one, the first fields are still there.
	x.failure = cmp.Or(x.failure, &action.SQLError{Code: e.Code, Message: e.Message, Detail: e.Detail, Hint: e.Hint})
	if e.Severity == "FATAL" || e.SeverityUnlocalized == "FATAL" { // The client must hear that the outcome is unknown.
		return errors.New("the server closed the connection")
	}
	x.rollBack, x.replies = x.rollBack || due.yetts, nil
	if x.synced {
		return nil
	}
	if err := x.written(); err != nil {
		return err
	}
	x.synced = true
	return x.write([]byte{'S', 0, 0, 0, 4}, nil)
}

func hasColumns(rowDescription []byte, types []uint32) bool {
	var d pgproto3.RowDescription
	return d.Decode(rowDescription) == nil &&
		slices.EqualFunc(d.Fields, types, func(f pgproto3.FieldDescription, oid uint32) bool { return f.DataTypeOID == oid })
}
