// Package guard is net/http middleware that lets AI agents use an app's
// sensitive routes, with the assurance that each route needs.
//
// It keeps three questions apart: who acts ([Actor]), with which [Credential],
// and whether that credential is allowed. Evidence about the actor never answers
// the last. On a [High] route it chooses among equally strong checks: recent
// authentication, a dedicated scope, or the user's confirmation.
//
// A Guard keeps waiting requests, grants and used signatures in a [Store], or with
// none in its own memory.
package guard

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/identity/oidc"
	"example.com/yett/internal/rules/httpmatch"
	"example.com/yett/internal/rules/httpnorm"
)

// A Guard applies one Config. It is safe for concurrent use.
type Guard struct {
	config       Config
	scheme, host string  // of the app's public origin, if known
	enforcing    bool    // on any route, for anyone
	metadata     url.URL // the path of the RFC 9728 metadata that challenges point to

	signInPage     *url.URL // the app's; nil if it has none
	confirmsByLink bool     // users can sign in to the guard's own pages

	routes        httpmatch.Set[*rule]
	tools         map[string][]*rule // by folded name
	mcpEndpoints  httpmatch.Set[struct{}]
	enforcesTools bool
	rules         []*rule
	unlisted      *rule

	issuer        *oidc.Issuer
	signers       botauth.Verifier
	highRouteWait time.Duration // for a key directory
	started       time.Time

	store     state.Store
	breaker   breaker
	own       *http.ServeMux
	recordsMu sync.Mutex // orders the writes to Records

	marking, notifying, recording, trailing hookCalls

	running    context.Context // until Close
	stop       context.CancelFunc
	background sync.WaitGroup
	observing  atomic.Int32
	preloading sync.Once
}

// Wrap returns a handler that passes next the requests that may go ahead, with
// Yett-* headers that describe the Caller in place of any that they came with.
// Unless it only observes, it serves /.yett/ and the RFC 9728 metadata itself.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	g.preloading.Do(func() { g.background.Go(func() { g.preload(g.running) }) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.enforcing && g.owns(r.URL.Path) {
			g.own.ServeHTTP(w, r)
			return
		}
		v := g.newVisit(r)
		if v.matchHead(); v.onlyObserved() && !v.reauthenticating() {
			v.serveObserved(w, r, next)
			return
		}
		v.matchBody()
		if refusal := v.judge(); refusal != nil {
			v.write(w, refusal)
			return
		}
		v.caller.SetHeaders(v.r.Header)
		v.restoreCall()
		v.watchBody()
		switch {
		case v.spent != nil:
			v.serveApproved(w, next)
		case v.reauthenticating():
			v.serveSignInPage(w, next)
		default:
			next.ServeHTTP(w, v.r)
		}
	})
}

// Preload fetches the keys of the issuer and of the agents' directories, so that the
// first request need not wait for them. It returns when they have come, or when
// ctx ends, and logs what failed. Call it before Wrap, which otherwise starts it in
// the background.
func (g *Guard) Preload(ctx context.Context) { g.preloading.Do(func() { g.preload(ctx) }) }

func (g *Guard) preload(ctx context.Context) {
	var loading sync.WaitGroup
	warn := func(err error) {
		if err != nil && ctx.Err() == nil {
			g.config.Log.Warn("guard: cannot fetch keys yet", "error", err)
		}
	}
	if g.issuer != nil {
		loading.Go(func() { warn(g.issuer.Preload(ctx)) })
	}
	warn(g.signers.Preload(ctx))
	loading.Wait()
}

// Close hands the reviews that are under way to other nodes, or to the next start,
// and waits for the last records. Call it after the server has stopped, and before
// closing the Store.
func (g *Guard) Close() {
	g.stop()
	g.background.Wait()
}

// A Caller is what the guard found out about a request that it let through.
type Caller struct {
	Actor Actor
	// Credential is nil if there is none. Its Scopes include one that a person
	// has made good for this request.
	Credential *Credential
	// Alternative is set on a Consequential route if an agent was inferred. Actor
	// is then unknown, so that code which turns agents away cannot do so on a
	// guess. The app may offer another process that a person can complete.
	Alternative bool
}

type callerKey struct{}

// FromContext returns the Caller of a request that passed through Wrap. For
// any other request, it is unknown and has no credential.
func FromContext(ctx context.Context) Caller {
	if c, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return *c
	}
	return Caller{Actor: unknown}
}

// SetHeaders describes c in Yett-* headers, for an app in another process.
func (c Caller) SetHeaders(h http.Header) {
	values := make([]string, 0, 7) // one allocation for all
	set := func(name, value string) {
		if value != "" {
			values = append(values, value)
			h[name] = slices.Clip(values[len(values)-1:])
		}
	}
	set("Yett-Actor", string(c.Actor.Class))
	set("Yett-Actor-Basis", string(c.Actor.Basis))
	set("Yett-Agent", action.Visible(c.Actor.Name))
	if c.Alternative {
		set("Yett-Process", "alternative")
	}
	if c.Credential != nil {
		set("Yett-Subject", action.Visible(c.Credential.Subject))
		set("Yett-Client", action.Visible(c.Credential.Client))
		set("Yett-Scopes", action.Visible(strings.Join(c.Credential.Scopes, " ")))
	}
}

// reserved also knows Yett_Actor, which CGI and its heirs read as Yett-Actor.
func reserved(name string, _ []string) bool {
	return len(name) >= 5 && strings.EqualFold(name[:4], "yett") && httpnorm.Dashed(name[4:5]) == "-"
}

func withoutReserved(h http.Header) http.Header {
	kept := make(http.Header, len(h)+6)
	maps.Copy(kept, h)
	maps.DeleteFunc(kept, reserved)
	return kept
}

// dropHopHeaders removes the headers that Connection names, as the next proxy
// would. Otherwise a caller could have one judged, and then keep it from the app.
func dropHopHeaders(h http.Header) {
	for name := range strings.SplitSeq(strings.Join(h["Connection"], ","), ",") {
		if name = strings.TrimSpace(name); name != "" && !strings.EqualFold(name, "Upgrade") && !strings.EqualFold(name, "Connection") {
			h.Del(name)
		}
	}
}

func (g *Guard) origin() string { return g.scheme + "://" + g.host }

func originOf(u *url.URL) string {
	return u.Scheme + "://" + botauth.Authority(&http.Request{Host: u.Host}, u.Scheme)
}

// addressed returns the scheme by which r reached this app, if its Host is the
// app's public one or the very address that it connected to. Otherwise a
// signature made for another site could be brought here with that site's Host.
func (g *Guard) addressed(r *http.Request) (scheme string, ok bool) {
	if g.host != "" && botauth.Authority(r, g.scheme) == g.host {
		return g.scheme, true
	}
	if scheme = "http"; r.TLS != nil {
		scheme = "https"
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if local == nil {
		return "", false
	}
	_, port, _ := net.SplitHostPort(local.String())
	return scheme, r.Host == local.String() || local.IP.IsLoopback() && r.Host == "localhost:"+port
}

// originFor returns the origin for links in the answer to r; "" if unknown.
func (g *Guard) originFor(r *http.Request) string {
	if scheme, ok := g.addressed(r); ok {
		return scheme + "://" + botauth.Authority(r, scheme)
	}
	if g.host == "" {
		return ""
	}
	return g.origin()
}
