package api

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// Site is how a gateway appears on the network.
type Site struct {
	// URL is its one origin, in lower case and with no default port.
	URL *url.URL
	// Proxies, if there are any, are the only peers that are served.
	Proxies []netip.Prefix
	// Console serves whatever is not the API.
	Console http.Handler
}

// A network serves a Site.
type network struct {
	api       *server
	site      Site
	strangers *strangers
	links     *links
}

// Network returns the server for the console's port. Being able to reach it,
// even from the same machine, proves nothing.
func Network(parts Parts, site Site, log *slog.Logger) *http.Server {
	n := &network{site: site, strangers: newStrangers(site.trusts), links: newLinks()}
	n.api = &server{Parts: parts, mux: http.NewServeMux(), log: log, admit: n.strangers.admit, caller: n.caller}
	n.api.routes()
	handle(n.api, wire.Unlock, n.unlock)
	handle(n.api, wire.StartPairing, parts.Pairings.start)
	handle(n.api, wire.AwaitPairing, parts.Pairings.await)
	n.api.mux.HandleFunc("GET "+wire.StreamPath, n.stream)
	n.api.mux.Handle("GET /.well-known/http-message-signatures-directory", n.page(http.HandlerFunc(parts.Gateway.KeyDirectory)))
	n.api.mux.Handle("GET /", n.page(site.Console))
	port := httpServer(http.HandlerFunc(n.serve), log)
	port.ConnContext, port.ConnState = n.strangers.arrive, n.strangers.changed
	return port
}

var errNotReady = wire.Errorf(wire.Elsewhere, "this node is not ready, and another may be: try again")

// willRetry marks the context of a request that has wire.RetryHeader.
type willRetry struct{}

func (n *network) serve(w http.ResponseWriter, r *http.Request) {
	// The routes that wait for something lift these.
	control, deadline := http.NewResponseController(w), time.Now().Add(bodyTimeout)
	_ = control.SetReadDeadline(deadline)
	if r.Method != http.MethodPost {
		_ = control.SetWriteDeadline(deadline)
	}
	if n.site.URL.Scheme == "https" {
		w.Header().Set("Strict-Transport-Security", "max-age=31536000")
	}
	retries := r.Header.Get(wire.RetryHeader) != ""
	switch err := n.site.check(r); {
	case r.URL.Path == "/healthz" || r.URL.Path == "/readyz":
		n.page(http.HandlerFunc(n.health)).ServeHTTP(w, r)
	case n.site.byAddress(r):
		http.Redirect(w, r, n.site.URL.String(), http.StatusTemporaryRedirect)
	case err != nil:
		n.api.refuse(w, err)
	case retries && r.URL.Path == wire.Unlock.Path():
		n.api.mux.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), willRetry{}, true)))
	case retries && n.api.Gateway.OtherIsReady():
		n.api.refuse(w, errNotReady)
	default:
		n.api.mux.ServeHTTP(w, r)
	}
}

func (n *network) caller(r *http.Request) (state.Caller, error) {
	source := n.site.source(r)
	return state.Caller{Source: source, Flooding: n.strangers.calls.exhausted(source)}, nil
}

// page limits the rate of a handler that asks for no proof.
func (n *network) page(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n.strangers.pages.allow(n.site.source(r)) {
			next.ServeHTTP(w, r)
		} else {
			n.api.refuse(w, errTooMany)
		}
	})
}

// unlock opens this node, and sends the caller on while another is locked. The
// vault's key never passes between nodes.
func (n *network) unlock(ctx context.Context, c state.Caller, proof wire.UnlockProof) (wire.None, error) {
	g, retries := n.api.Admin, ctx.Value(willRetry{}) != nil
	if retries && g.Serving() != nil {
		return wire.None{}, errNotReady
	}
	none, err := g.Unlock(ctx, c, proof)
	if err == nil && retries && g.LockedNodes() > 0 {
		err = wire.Errorf(wire.Elsewhere, "this node is open, and another is still locked: unlock again")
	}
	return none, err
}

// health says only a code, since anyone may ask.
func (n *network) health(w http.ResponseWriter, r *http.Request) {
	var err error
	if r.URL.Path == "/readyz" {
		if err = n.api.Gateway.Serving(); err == nil && r.URL.Query().Get("locked") != "ok" {
			err = n.api.Gateway.Ready()
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	if err != nil {
		http.Error(w, string(n.api.refusal(err).Code), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// byAddress reports whether r opens the console at a loopback address. Passkeys
// work for the name, and not for the address.
func (s Site) byAddress(r *http.Request) bool {
	host, _, _ := net.SplitHostPort(r.Host)
	return r.Method == http.MethodGet && r.URL.Path == "/" && s.URL.Scheme == "http" && net.ParseIP(host).IsLoopback()
}

// check keeps out whoever goes round the proxy, a name that was rebound to this
// address, and pages of any other origin, another port on this host included.
func (s Site) check(r *http.Request) error {
	proxied, origin, host := len(s.Proxies) > 0, r.Header.Get("Origin"), strings.ToLower(r.Host)
	if s.URL.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	switch protos := hops(r, "X-Forwarded-Proto"); {
	case proxied && !s.trusts(addressOf(r.RemoteAddr)):
		return wire.Errorf(wire.Forbidden, "this gateway takes requests only through its proxy, at %s, and %s is not that", s.URL, addressOf(r.RemoteAddr))
	case proxied && !strings.EqualFold(protos[len(protos)-1], "https"):
		return wire.Errorf(wire.Forbidden, "this gateway is served only over HTTPS: its proxy must send X-Forwarded-Proto: https")
	case host != s.URL.Host:
		return wire.Errorf(wire.Forbidden, "this gateway answers only as %s", s.URL)
	case origin != "" && origin != s.URL.String():
		return wire.Errorf(wire.Forbidden, "this gateway takes no requests from other sites")
	default:
		return nil
	}
}
