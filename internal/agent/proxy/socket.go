package proxy

import (
	"encoding/json"
	"errors"
	"net/http"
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
	case r.URL.Path == wire.AccessList.Path():
		forward(w, r, p.gateway, wire.AccessList)
	case r.URL.Path == wire.Nudges.Path():
		forward(w, r, p.gateway, wire.Nudges)
	case r.URL.Path == wire.StreamPath && r.Header.Get("Upgrade") == wire.StreamProtocol:
		p.relay(w)
	default:
		http.NotFound(w, r)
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
	w.WriteHeader(http.StatusBadGateway)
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
