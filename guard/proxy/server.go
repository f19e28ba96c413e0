package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/yett/guard"
	"example.com/yett/guard/sqlstore"
)

// The paths for nginx's auth_request. They lie outside /.yett/, which is public.
const (
	authPath     = "/.yett-auth"
	handOverPath = "/.yett-auth/hand-over"
)

// A Server is a running guard file.
type Server struct {
	file    *File
	log     *slog.Logger
	guarded http.Handler
	auth    map[string]http.Handler
	guard   *guard.Guard
	closers []io.Closer
}

// preloadWait is the longest that starting waits for the keys of issuers and agents.
const preloadWait = 3 * time.Second

// Open starts the file's guard. Records are appended to the file that it names,
// or else go to Config.Records, or else to standard output.
func (f *File) Open() (*Server, error) {
	c := f.Config
	s := &Server{file: f, log: cmp.Or(c.Log, slog.Default())}
	err := errors.Join(s.openRecords(&c), s.openStore(&c))
	if err == nil {
		s.guard, err = guard.New(c)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	ctx, cancel := context.WithTimeout(context.Background(), preloadWait)
	defer cancel()
	s.guard.Preload(ctx)
	s.auth = map[string]http.Handler{authPath: s.guard.AuthRequest(false)}
	app := http.NotFoundHandler()
	if f.upstream != nil {
		app = s.forwarder()
		s.auth[handOverPath] = s.guard.AuthRequest(true)
	}
	s.guarded = s.guard.Wrap(app)
	return s, nil
}

func (s *Server) openRecords(c *guard.Config) error {
	if s.file.records == "" {
		if c.Records == nil {
			c.Records = os.Stdout
		}
		return nil
	}
	records, err := os.OpenFile(s.file.records, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("cannot write records: %w", err)
	}
	c.Records, s.closers = records, append(s.closers, records)
	return nil
}

func (s *Server) openStore(c *guard.Config) error {
	if c.Store != nil {
		return nil
	}
	store, err := sqlstore.Open(cmp.Or(s.file.store, s.file.defaultStore))
	switch {
	case err == nil:
		c.Store, s.closers = store, append(s.closers, store)
	case s.file.store == "" && (errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EROFS)): // as under /etc
		s.log.Warn("guard: the guard file's folder is read-only, so a restart will forget approvals and grants: set store to a file that can be written", "error", err)
	default:
		return fmt.Errorf("cannot open the store: %w", err)
	}
	return nil
}

// Close stops the guard, and closes its records and its store.
func (s *Server) Close() (err error) {
	if s.guard != nil {
		s.guard.Close()
	}
	for _, c := range s.closers {
		err = errors.Join(err, c.Close())
	}
	return err
}

// Serve serves on l until ctx ends, and then gives requests five seconds.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// ServeHTTP answers a trusted proxy's auth_request, and guards all else.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch auth := s.auth[r.URL.Path]; {
	case auth == nil && !strings.HasPrefix(r.URL.Path, authPath):
		s.guarded.ServeHTTP(w, r)
	case auth != nil && s.file.trusts(r.RemoteAddr):
		auth.ServeHTTP(w, r)
	default: // whatever the app or another route might answer, nginx must not hear 2xx
		http.Error(w, "auth_request is answered at "+authPath+", or with an upstream at "+handOverPath+", for trusted_proxies only.", http.StatusForbidden)
	}
}

func (f *File) trusts(remoteAddr string) bool {
	peer, _ := netip.ParseAddrPort(remoteAddr)
	return slices.ContainsFunc(f.trusted, func(p netip.Prefix) bool { return p.Contains(peer.Addr().Unmap()) })
}
