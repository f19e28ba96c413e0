// Package pgserver plays a PostgreSQL server to the clients under `yett run`. It
// asks for no password, and puts each query to the gateway as an action.
package pgserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

const (
	startupPatience = time.Minute
	// maxRequest leaves room in a frame for the rest of an ask.
	maxRequest = wire.MaxInline - 8<<10
	// maxMessage bounds one message from a client. Only COPY's data can be over maxRequest and still run.
	maxMessage = wire.MaxInline * 16
)

// A Server is safe for concurrent use.
type Server struct {
	// Do makes a call in the run's session.
	Do func(context.Context, client.Call) action.Result

	// sessions are by the key with which a client cancels.
	sessions sync.Map
}

// An Address is what a client dialled.
type Address struct {
	// Find gives the credential for a user and a database there.
	Find func(user, database string) (name string, err error)
	// Certificate serves a client that asks for TLS. If it is nil, none is offered.
	Certificate func() (*tls.Certificate, error)
	// PassOn, if set, takes a connection in the clear for which Find has failed,
	// or a cancellation that is not Yett's, with the message that was read from it.
	PassOn func(startup []byte)
}

// Serve answers one connection, and closes it.
func (s *Server) Serve(ctx context.Context, socket net.Conn, at Address) {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(startupPatience))
	conn, first, err := negotiate(socket, at)
	if err != nil {
		return
	}
	_ = socket.SetDeadline(time.Time{})
	if cancel, ok := first.(*pgproto3.CancelRequest); ok {
		if running, ok := s.sessions.Load(string(cancel.SecretKey)); ok {
			running.(*session).cancelQuery()
			return
		}
		err = errors.New("no such connection")
	}
	var database string
	startup, ok := first.(*pgproto3.StartupMessage)
	if ok {
		database, err = at.Find(startup.Parameters["user"], cmp.Or(startup.Parameters["database"], startup.Parameters["user"]))
	}
	if err != nil && at.PassOn != nil && conn == socket {
		message, _ := first.Encode(nil) // It was just decoded.
		at.PassOn(message)
		return
	}
	c := newSession(ctx, s, conn, database)
	defer c.close()
	if err != nil {
		c.send(fatal("3D000", err.Error()))
		return
	}
	key := make([]byte, 4)
	_, _ = rand.Read(key)
	s.sessions.Store(string(key), c)
	defer s.sessions.Delete(string(key))
	if c.connect(startup, key) {
		c.serve()
	}
}

// negotiate answers requests for encryption, and gives the message that follows them.
func negotiate(conn net.Conn, at Address) (net.Conn, pgproto3.FrontendMessage, error) {
	for range 3 {
		message, err := pgproto3.NewBackend(conn, conn).ReceiveStartupMessage()
		if err != nil {
			return nil, nil, err
		}
		_, wantsTLS := message.(*pgproto3.SSLRequest)
		_, wantsGSS := message.(*pgproto3.GSSEncRequest)
		switch {
		case wantsTLS && at.Certificate != nil:
			_, err = conn.Write([]byte{'S'})
			conn = tls.Server(conn, &tls.Config{
				GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return at.Certificate() },
				NextProtos:     []string{"postgresql"}, MinVersion: tls.VersionTLS12,
			})
		case wantsTLS || wantsGSS:
			_, err = conn.Write([]byte{'N'})
		default:
			return conn, message, nil
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, errors.New("the client never started")
}

// settingsOf gives the settings of a startup message, with those in its options.
// The encoding is always UTF-8, which the client is told.
func settingsOf(startup *pgproto3.StartupMessage) (map[string]string, error) {
	settings := maps.Clone(startup.Parameters)
	for option := range strings.FieldsSeq(strings.ReplaceAll(settings["options"], `\ `, "\x00")) {
		if option = strings.TrimPrefix(strings.TrimPrefix(option, "-c"), "--"); option == "" {
			continue
		}
		name, value, ok := strings.Cut(option, "=")
		if !ok {
			return nil, fmt.Errorf("the option %.60q is not of the form -c NAME=VALUE", option)
		}
		settings[strings.ReplaceAll(name, "-", "_")] = strings.ReplaceAll(value, "\x00", " ")
	}
	for _, name := range []string{"user", "database", "options", "client_encoding"} {
		delete(settings, name)
	}
	return settings, nil
}

func fatal(code, message string) *pgproto3.ErrorResponse {
	return &pgproto3.ErrorResponse{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: code, Message: "yett: " + message}
}

// errorOf puts a result that is not Completed as an SQL error.
func errorOf(result action.Result) *pgproto3.ErrorResponse {
	e := fatal("42501", result.Summary()) // insufficient_privilege
	e.Detail = "Request " + result.RequestID + "."
	switch {
	case result.Status == action.OutcomeUnknown:
		e.Code = "08007" // transaction_resolution_unknown
	case result.Status == action.Failed:
		e.Code = "08006" // connection_failure
	case result.Status == action.AwaitingUnlock, result.Reason == action.GatewayUnavailable:
		e.Code = "57P03" // cannot_connect_now
	case result.Status == action.Cancelled:
		e.Code, e.Severity, e.SeverityUnlocalized = "57014", "ERROR", "ERROR" // query_canceled
	default:
		e.Severity, e.SeverityUnlocalized = "ERROR", "ERROR"
	}
	return e
}
