package proxy

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

// apiHost is the Host of a request that client.Local makes.
const apiHost = "yett"

// serveSocket takes a request on the private socket. Yett's own commands find
// there what they need of the gateway's API, and gh sends its requests whole.
func (p *Proxy) serveSocket(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Host != apiHost:
		// gh says nothing of the scheme, and uses plain HTTP for one development host.
		scheme := "https"
		if origin := p.routes.fresh().origin(r.Host); origin != nil {
			scheme = origin.Scheme
		}
		p.route(w, r, scheme, r.Host)
	case r.URL.Path == wire.Hints.Path():
		_ = json.NewEncoder(w).Encode(p.routes.fresh().hints)
	case r.URL.Path == wire.StreamPath && r.Header.Get("Upgrade") == wire.StreamProtocol:
		p.relay(w)
	default:
		p.serveWithoutProof(w, r)
	}
}

// openRunHost serves a tunnel as if it were a connection to the socket.
func (p *Proxy) openRunHost(w http.ResponseWriter, r *http.Request) {
	c := *callerOf(r)
	if err := c.admitted(); err != nil {
		p.turnAway(w, r, err)
	} else if conn, err := takeOver(w, established); err == nil {
		c.atRunHost = true
		p.opened.give(&openedTunnel{conn, c})
	}
}

// serveWithoutProof passes on the routes that any local process may call, which
// only look or take authority away. The gateway's own socket is out of the
// sandbox's reach, so no passphrase or sign-in can arrive from there.
func (p *Proxy) serveWithoutProof(w http.ResponseWriter, r *http.Request) {
	if !slices.ContainsFunc(withoutProof, func(serve routeServer) bool { return serve(w, r, p) }) {
		writeRefusal(w, http.StatusForbidden, wire.Errorf(wire.Forbidden, "%s", ErrNoProof))
	}
}

// ErrNoProof is the answer to whatever needs a person, inside a sandbox.
var ErrNoProof = errors.New("no passphrase or other proof is accepted from inside the sandbox of `yett run`: do this in a terminal outside it")

// A routeServer serves a request if it is for its route.
type routeServer func(http.ResponseWriter, *http.Request, *Proxy) bool

var withoutProof = []routeServer{
	passOn(wire.Status), passOn(wire.Doctor), passOn(wire.Slots), passOn(wire.ListCredentials), passOn(wire.AccessList), passOn(wire.Nudges), passOn(wire.Explain),
	passOn(wire.OnCall), passOn(wire.PlanServices), passOn(wire.Pending), passOn(wire.Sessions), passOn(wire.Deny), passOn(wire.Revoke), passOn(wire.Lock),
}

func passOn[In, Out any](route wire.Route[In, Out]) routeServer {
	return func(w http.ResponseWriter, r *http.Request, p *Proxy) bool {
		if r.URL.Path != route.Path() {
			return false
		}
		forward(w, r, p.gateway, route)
		return true
	}
}

// forward passes on a call of one of the gateway's routes.
func forward[In, Out any](w http.ResponseWriter, r *http.Request, gateway *client.Client, route wire.Route[In, Out]) {
	var in In
	var out Out
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, wire.MaxInline)).Decode(&in)
	if err == nil {
		out, err = client.Do(r.Context(), gateway, route, in)
	}
	if err == nil {
		_ = json.NewEncoder(w).Encode(out)
		return
	}
	refusal, refused := errors.AsType[*wire.Error](err)
	if !refused {
		refusal = &wire.Error{Code: wire.Unavailable, Message: err.Error()}
	}
	writeRefusal(w, http.StatusBadGateway, refusal)
}

func writeRefusal(w http.ResponseWriter, status int, refusal error) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(refusal)
}

// relay lets `yett mcp`, `yett http`, `yett ssh` and git's SSH command join the session.
func (p *Proxy) relay(w http.ResponseWriter) {
	conn, err := takeOver(w, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+wire.StreamProtocol+"\r\n\r\n")
	if err != nil {
		return
	}
	v := vigil{person: p.person}
	defer v.end()
	p.session.Relay(p.life, conn, p.purpose, func(a action.Action, result action.Result) {
		a.Target, _, _ = strings.Cut(a.Target, "?") // A query may hold a secret.
		v.see(a.Line(), result)
	})
}
