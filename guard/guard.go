// Package guard is net/http middleware that lets AI agents use an app's
// sensitive routes, with the assurance that each route needs.
//
// It keeps three questions apart: who acts ([Actor]), with which [Credential],
// and whether that credential is allowed. Evidence about the actor never answers
// the last. On a [High] route it chooses among equally strong checks: recent
// authentication, a dedicated scope, or the user's confirmation.
//
// A Guard keeps used signatures, waiting requests and grants in its own memory.
package guard

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"example.com/yett/guard/internal/hold"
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

	routes   httpmatch.Set[*rule]
	rules    []*rule
	unlisted *rule
	issuer   *oidc.Issuer
	signers  botauth.Verifier
	started  time.Time // since when it knows which signatures were used

	own     *http.ServeMux
	sealer  sealer
	tickets hold.Tickets[*held]
	grants  hold.Grants
	journal journal

	marking, notifying, recording, trailing hookCalls
}

// Wrap returns a handler that passes next the requests that may go ahead, with
// Yett-* headers that describe the Caller in place of any that they came with.
// Unless it only observes, it serves /.yett/ and the RFC 9728 metadata itself.
func (g *Guard) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.enforcing && g.owns(r.URL.Path) {
			g.own.ServeHTTP(w, r)
			return
		}
		v := g.newVisit(r)
		v.findRules()
		if refusal := v.judge(); refusal != nil {
			v.write(w, refusal)
			return
		}
		v.caller.SetHeaders(v.r.Header)
		v.watchBody()
		next.ServeHTTP(w, v.r)
	})
}

// Revoke ends the standing grants and unused approvals that a user gave a client.
// Call it when the user disconnects that client; users can also do it at /.yett/grants.
func (g *Guard) Revoke(subject, client string) {
	g.tickets.Withdraw(subject, func(h *held) bool { return h.Credential.Client == client })
	g.endGrants(subject, client, "")
}

// endGrants reports whether there was a grant to end. No scope means every scope.
func (g *Guard) endGrants(subject, client, scope string) (ended bool) {
	for _, grant := range g.grants.Revoke(subject, client, scope) {
		ended = true
		g.note(Record{
			Tier: High, Actor: unknown, Subject: subject, Client: client, Scopes: []string{grant.Scope},
			Requirement: NeedConfirmation, Outcome: Revoked, Enforced: true,
		}, g.config.Gateway.Service)
	}
	return ended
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
