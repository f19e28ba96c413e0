package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"example.com/yett/guard"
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
	records *os.File
}

// Open starts the file's guard. Records are appended to the file that it names,
// or else go to Config.Records, or else to standard output.
func (f *File) Open() (*Server, error) {
	c := f.Config
	s := &Server{file: f, log: cmp.Or(c.Log, slog.Default())}
	if f.records != "" {
		var err error
		if s.records, err = os.OpenFile(f.records, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
			return nil, fmt.Errorf("cannot write records: %w", err)
		}
		c.Records = s.records
	} else if c.Records == nil {
		c.Records = os.Stdout
	}
	g, err := guard.New(c)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.auth = map[string]http.Handler{authPath: g.AuthRequest(false)}
	app := http.NotFoundHandler()
	if f.upstream != nil {
		app = withWholeUploads(&httputil.ReverseProxy{Rewrite: s.rewrite, Transport: newTransport(), ModifyResponse: answered, ErrorHandler: s.upstreamFailed})
		s.auth[handOverPath] = g.AuthRequest(true)
	}
	s.guarded = g.Wrap(app)
	return s, nil
}

// Close closes the records file.
func (s *Server) Close() error {
	if s.records == nil {
		return nil
	}
	return s.records.Close()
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

func (s *Server) rewrite(p *httputil.ProxyRequest) {
	p.Out.URL.RawQuery = p.In.URL.RawQuery // as it was judged, not as net/url would tidy it
	p.SetURL(s.file.upstream)
	p.Out.Host = p.In.Host
	p.Out.Trailer = nil // some servers read trailers as headers, and none was judged
	if p.Out.Body != nil {
		p.Out.Body = p.In.Body // the proxy's own wrapper would end the upload with the answer
	}
	p.SetXForwarded()
	if s.file.trusts(p.In.RemoteAddr) {
		for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
			if values, ok := p.In.Header[name]; ok {
				p.Out.Header[name] = values
			}
		}
	}
	// Any other upgrade, such as h2c, would carry further requests past the guard.
	if !strings.EqualFold(p.Out.Header.Get("Upgrade"), "websocket") {
		p.Out.Header.Del("Upgrade")
		p.Out.Header.Del("Connection")
	}
	// A Connection header that named these has had them removed.
	guard.FromContext(p.In.Context()).SetHeaders(p.Out.Header)
}

func answered(answer *http.Response) error {
	if answer.StatusCode >= http.StatusBadRequest {
		abandonUpload(answer.Request, answer.Header)
	}
	return nil
}

func (s *Server) upstreamFailed(w http.ResponseWriter, r *http.Request, err error) {
	abandonUpload(r, w.Header())
	if errors.Is(err, guard.ErrLateOverride) {
		http.Error(w, "The app did not get the whole request: "+guard.ErrLateOverride.Error()+".", http.StatusBadRequest)
		return
	}
	if r.Context().Err() == nil {
		s.log.Error("guard: the upstream did not answer", "error", err)
	}
	http.Error(w, "The app did not answer. It may or may not have acted on this request.", http.StatusBadGateway)
}

func newTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: 10 * time.Second}
	return &http.Transport{
		DialContext:         dialApp(dialer.DialContext),
		DialTLSContext:      dialApp((&tls.Dialer{NetDialer: dialer}).DialContext),
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 256,
		DisableCompression:  true,
	}
}
