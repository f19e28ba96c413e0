package postgres

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sys/unix"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire/pgcall"
)

const (
	bufferSize = 64 << 10
	// cancelPatience is how long the server has to stop a statement.
	cancelPatience = 5 * time.Second
)

// A conn is a connection to the server, for one goroutine at a time. After any
// error it must be closed.
type conn struct {
	pg *pgconn.PgConn
	in *bufio.Reader
	transaction
	// status is that of the last ReadyForQuery: I, T or E.
	status byte
	// misreads is set once the server would split text otherwise than the parser does.
	misreads bool
}

// dial logs in. Its error proves that nothing ran.
func dial(ctx context.Context, c credential.Credential, password credential.Secret, settings map[string]string) (*conn, error) {
	// The PG variables of the gateway's environment and files must have no say.
	config, err := pgconn.ParseConfig("host=unused user=unused password=unused sslmode=disable sslnegotiation=postgres sslrootcert='' sslcert='' sslkey='' target_session_attrs=any")
	if err != nil {
		return nil, channel.Unsent(err)
	}
	db, err := credential.ParseDatabase(c.Target)
	if err != nil {
		return nil, channel.Unsent(err)
	}
	config.Host, config.Port, config.User, config.Database, config.Password = db.Host, uint16(db.Port), db.User, db.Name, string(password)
	config.RuntimeParams = map[string]string{"application_name": "yett"}
	maps.Copy(config.RuntimeParams, settings)
	config.RuntimeParams["client_encoding"], config.RuntimeParams["standard_conforming_strings"] = "UTF8", "on"
	config.ConnectTimeout, config.Fallbacks = channel.ConnectTimeout, nil
	config.LookupFunc = func(_ context.Context, host string) ([]string, error) { return []string{host}, nil }
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return channel.Dial(ctx, db.Addr(), db.Cleartext)
	}
	if !db.Cleartext {
		config.TLSConfig = &tls.Config{ServerName: db.Host, MinVersion: tls.VersionTLS12}
		if c.CA != "" {
			config.TLSConfig.RootCAs = x509.NewCertPool()
			config.TLSConfig.RootCAs.AppendCertsFromPEM([]byte(c.CA))
		}
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		err = fmt.Errorf("%w. If the database has a CA of its own, give it with `yett credential edit %s --ca FILE`", err, c.Name)
	}
	if err != nil {
		return nil, channel.Unsent(err)
	}
	opened := &conn{pg: pg, in: bufio.NewReaderSize(pg.Conn(), bufferSize), status: 'I'}
	for _, name := range []string{"client_encoding", "standard_conforming_strings"} {
		opened.noteSetting(name, pg.ParameterStatus(name))
	}
	return opened, nil
}

func (c *conn) noteSetting(name, value string) {
	if name == "client_encoding" && value != "UTF8" || name == "standard_conforming_strings" && value != "on" {
		c.misreads = true
	}
}

// reported are the settings that a server tells a client of on connecting.
var reported = []string{
	"application_name", "client_encoding", "DateStyle", "default_transaction_read_only", "in_hot_standby", "integer_datetimes", "IntervalStyle",
	"is_superuser", "search_path", "server_encoding", "server_version", "session_authorization", "standard_conforming_strings", "TimeZone",
}

// greeting is what follows AuthenticationOk, without the key that cancels.
func (c *conn) greeting() (messages []byte) {
	for _, name := range reported {
		if value := c.pg.ParameterStatus(name); value != "" {
			messages, _ = (&pgproto3.ParameterStatus{Name: name, Value: value}).Encode(messages) // It came in such a message.
		}
	}
	return append(messages, c.readyForQuery()...)
}

func (c *conn) readyForQuery() []byte { return []byte{'Z', 0, 0, 0, 5, c.status} }

// close makes the server roll back whatever is open.
func (c *conn) close() {
	socket := c.pg.Conn()
	_ = socket.SetWriteDeadline(time.Now().Add(time.Second))
	_, _ = socket.Write([]byte{'X', 0, 0, 0, 4}) // This only spares the server's log a complaint.
	_ = socket.Close()
}

// gone reports whether the server has hung up on an idle connection.
func (c *conn) gone() bool {
	if c.in.Buffered() == 0 && !readable(c.pg.Conn()) {
		return false
	}
	_ = c.pg.Conn().SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	next, err := c.in.Peek(1)
	_ = c.pg.Conn().SetReadDeadline(time.Time{})
	if err != nil {
		return !errors.Is(err, os.ErrDeadlineExceeded)
	}
	return next[0] == 'E'
}

// readable reports whether anything has arrived, without waiting.
func readable(socket net.Conn) (arrived bool) {
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			arrived = n > 0
		})
	}
	return arrived || err != nil
}

// cancelWith has the server cancel its statement when ctx ends. The function that
// it returns waits for a cancellation under way, which might hit the next statement.
func (c *conn) cancelWith(ctx context.Context) (stop func()) {
	sent := make(chan struct{})
	prevent := context.AfterFunc(ctx, func() {
		defer close(sent)
		_ = c.pg.Conn().SetDeadline(time.Now().Add(cancelPatience))
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelPatience)
		defer cancel()
		_ = c.pg.CancelRequest(ctx) // If this fails, the deadline ends the wait.
	})
	return func() {
		if !prevent() {
			<-sent
			_ = c.pg.Conn().SetDeadline(time.Time{})
		}
	}
}

// do runs a job, and writes the server's answers to out. They end in ReadyForQuery,
// unless the job is Unsynced and met no error. An SQL error is in the summary.
func (c *conn) do(ctx context.Context, j *job, copyData io.Reader, out io.Writer) (summary, error) {
	if c.misreads {
		return summary{}, channel.Unsent(errors.New("client_encoding must be UTF8, and standard_conforming_strings on"))
	}
	defer c.cancelWith(ctx)()
	if err := c.settle(j); err != nil {
		return summary{}, channel.Unsent(err)
	}
	p := &pipeline{transaction: c.transaction}
	if p.job(j); p.err != nil {
		return summary{}, channel.Unsent(p.err)
	}
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	w.Reset(out)
	s, err := c.exchange(p, copyData, w)
	if err == nil && !c.unsynced {
		_, _ = w.Write(c.readyForQuery()) // Flush reports the error.
	}
	return s, errors.Join(err, w.Flush())
}

// ownRows runs a pipeline of Yett's own, and gives its first rows.
func (c *conn) ownRows(p *pipeline) ([][]any, error) {
	p.sync()
	var output bytes.Buffer
	w := bufio.NewWriter(&output)
	_, err := c.exchange(p, nil, w)
	_ = w.Flush() // A buffer takes it all.
	_, rows, _ := pgcall.Page(output.Bytes(), 0, 1)
	return rows, err
}

// settle does what must come before j: it fails a transaction of which a statement
// was refused, and ends an unsynced pipeline that a simple query follows.
func (c *conn) settle(j *job) error {
	p := &pipeline{transaction: c.transaction}
	switch {
	case j.Abort:
		p.send(&pgproto3.Parse{Query: "Yett refused a statement of this transaction"}, silent)
	case !c.unsynced || j.Protocol == pgcall.Extended:
		return nil
	}
	p.sync()
	s, err := c.exchange(p, nil, bufio.NewWriter(io.Discard))
	if err == nil && !j.Abort && s.failure != nil {
		return errors.New(s.String())
	}
	return err
}
