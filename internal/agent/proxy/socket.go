package proxy

import (
	"encoding/json"
	"net/http"

	"example.com/yett/internal/action"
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
		http.NotFound(w, r)
	}
}

// relay lets `yett http`, `yett ssh` and git's SSH command join the session.
func (p *Proxy) relay(w http.ResponseWriter) {
	conn, err := takeOver(w, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+wire.StreamProtocol+"\r\n\r\n")
	if err != nil {
		return
	}
	v := vigil{person: p.person}
	defer v.end()
	p.session.Relay(p.life, conn, p.purpose, func(result action.Result) { v.see("the command's request", result) })
}
