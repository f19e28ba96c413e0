package api

import (
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"example.com/yett/internal/gateway"
	"example.com/yett/internal/wire"
)

// Site is how a gateway appears on the network.
type Site struct {
	// URL is its one origin.
	URL *url.URL
	// Console serves whatever is not the API.
	Console http.Handler
}

// Network returns the server for the console's port. Being able to reach it,
// even from the same machine, proves nothing.
func Network(g *gateway.Gateway, site Site, log *slog.Logger) *http.Server {
	s := &server{gateway: g, mux: http.NewServeMux(), log: log, admit: newStrangers().admit}
	s.caller = func(r *http.Request) (gateway.Caller, error) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		return gateway.Caller{Source: host}, nil
	}
	s.routes()
	s.mux.HandleFunc("GET /.well-known/http-message-signatures-directory", g.KeyDirectory)
	s.mux.Handle("GET /", site.Console)
	return httpServer(s.sameOrigin(site.URL, s.mux), log)
}

// sameOrigin keeps out a name that was rebound to this address, and pages of
// any other origin, another port on this host included.
func (s *server) sameOrigin(own *url.URL, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.Host)
		origin := r.Header.Get("Origin")
		switch {
		case r.Method == http.MethodGet && r.URL.Path == "/" && own.Hostname() == "localhost" && net.ParseIP(host).IsLoopback():
			// Passkeys work for the name, and not for the address.
			http.Redirect(w, r, own.String(), http.StatusTemporaryRedirect)
		case !strings.EqualFold(r.Host, own.Host):
			s.refuse(w, wire.Errorf(wire.Forbidden, "this gateway answers only as %s", own))
		case origin != "" && origin != own.String():
			s.refuse(w, wire.Errorf(wire.Forbidden, "this gateway takes no requests from other sites"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// strangers limits the rate of each source that has shown no proof.
type strangers struct {
	mu      sync.Mutex
	sources map[string]*rate.Limiter
}

const maxStrangers = 10_000

func newStrangers() *strangers { return &strangers{sources: map[string]*rate.Limiter{}} }

func (s *strangers) admit(source string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sources[source] == nil {
		if len(s.sources) >= maxStrangers {
			clear(s.sources)
		}
		s.sources[source] = rate.NewLimiter(20, 200)
	}
	return s.sources[source].Allow()
}
