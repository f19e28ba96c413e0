package api

import (
	"crypto/rand"
	"net/http"
	"strings"
	"sync"

	"example.com/yett/internal/wire"
	"example.com/yett/internal/wire/link"
)

// maxLinks bounds one device's streams on one node.
const maxLinks = 1024

// stream serves a remote agent's calls over a new link, or carries on an old one.
// A link's name is its node's and a random part, and is good only with the
// device key that opened it.
func (n *network) stream(w http.ResponseWriter, r *http.Request) {
	caller, err := n.api.agent(r)
	device, name := r.Header.Get(wire.DeviceHeader), r.Header.Get(wire.LinkHeader)
	switch {
	case err != nil:
		n.api.refuse(w, err)
		return
	case name != "":
		n.resume(w, device, name)
		return
	}
	name = n.api.Gateway.RunID() + "." + rand.Text()
	if !n.links.put(device, name, nil) {
		n.api.refuse(w, wire.Errorf(wire.TooMany, "this machine has %d streams open, which is the limit", maxLinks))
		return
	}
	defer n.links.remove(device, name)
	first := n.api.upgrade(w, http.Header{wire.LinkHeader: {name}})
	if first == nil {
		return
	}
	conn := link.Accept(first, link.Options{})
	n.links.put(device, name, conn)
	n.api.converse(caller, wire.NewStream(conn))
	_ = conn.Close()
	<-conn.Done() // An agent in a break has yet to collect its last result.
}

func (n *network) resume(w http.ResponseWriter, device, name string) {
	g := n.api.Gateway
	node, _, _ := strings.Cut(name, ".")
	if conn := n.links.get(device, name); conn != nil {
		if next := n.api.upgrade(w, http.Header{}); next != nil {
			_ = conn.Resume(next) // If the link has just ended, the agent's next try hears so.
		}
	} else if node != g.RunID() && len(node) == len(g.RunID()) && g.NodeAlive(node) {
		n.api.refuse(w, wire.Errorf(wire.Elsewhere, "another node holds this stream: try again"))
	} else {
		n.api.refuse(w, wire.Errorf(wire.NotFound, "this stream has ended, or its node has stopped"))
	}
}

// links holds this node's links, by device key and then by name.
type links struct {
	mu   sync.Mutex
	held map[string]map[string]*link.Conn
}

func newLinks() *links { return &links{held: map[string]map[string]*link.Conn{}} }

// put reports false if name is new and the device has no room for it.
func (l *links) put(device, name string, conn *link.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.held[device][name]; !known && len(l.held[device]) >= maxLinks {
		return false
	}
	if l.held[device] == nil {
		l.held[device] = map[string]*link.Conn{}
	}
	l.held[device][name] = conn
	return true
}

func (l *links) get(device, name string) *link.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held[device][name]
}

func (l *links) remove(device, name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.held[device], name); len(l.held[device]) == 0 {
		delete(l.held, device)
	}
}
