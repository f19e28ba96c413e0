package api

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

func httpServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
	}
}

type peerKey struct{}

// Socket returns the server for the gateway's Unix socket, on which the kernel
// says who is calling.
func Socket(parts Parts, log *slog.Logger) *http.Server {
	s := &server{Parts: parts, mux: http.NewServeMux(), log: log, admit: func(*http.Request, string, bool) bool { return true }}
	s.caller = func(r *http.Request) (state.Caller, error) {
		return r.Context().Value(peerKey{}).(func() (state.Caller, error))()
	}
	s.routes()
	handle(s, wire.Unlock, s.Admin.Unlock)
	handle(s, wire.ConfirmPairing, s.Pairings.confirm)
	s.mux.HandleFunc("GET "+wire.StreamPath, s.stream)
	server := httpServer(s.mux, log)
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, peerKey{}, sync.OnceValues(func() (state.Caller, error) { return peer(conn) }))
	}
	return server
}

func peer(conn net.Conn) (state.Caller, error) {
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return state.Caller{}, wire.Errorf(wire.Forbidden, "this is not a Unix socket")
	}
	id, err := process.Peer(unix)
	if err != nil {
		return state.Caller{}, wire.Errorf(wire.Forbidden, "the kernel does not say who is calling: %v", err)
	}
	// Each guess is a new process, so it is their parent that is slowed.
	source := fmt.Sprintf("process %d", id.PID)
	if parent, err := id.Parent(); err == nil {
		source = fmt.Sprintf("a child of process %d", parent.PID)
	}
	return state.Caller{Source: source, Local: true, Process: id}, nil
}
