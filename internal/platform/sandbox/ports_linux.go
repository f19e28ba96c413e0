package sandbox

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"time"
)

// The two loopbacks are made to look like one: where a server listens on either
// side, a stand-in listens on the other. So a closed port is refused, and a port
// in use is in use, as programs that probe for one expect.

// portsEvery is how soon a new server can be reached from the other side.
const portsEvery = 100 * time.Millisecond

func (n *network) followPorts() {
	tick := time.NewTicker(portsEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			_ = n.sharePorts() // The next tick tries again.
		case <-n.sandbox.life.Done():
			n.mu.Lock()
			defer n.mu.Unlock()
			follow(n.mirrors, nil, nil)
			follow(n.published, nil, nil)
			return
		}
	}
}

// sharePorts brings the stand-ins on both sides up to date.
func (n *network) sharePorts() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	machine, err := n.machine.Listening()
	inside, insideErr := n.inside.Listening()
	if err := errors.Join(err, insideErr, n.sandbox.life.Err()); err != nil {
		return err
	}
	own := servers(inside, n.mirrors)
	maps.DeleteFunc(own, func(a netip.AddrPort, _ bool) bool { return !n.served.Publishes(a.Port()) })
	follow(n.mirrors, servers(machine, n.published), n.mirror)
	follow(n.published, own, n.publish)
	return nil
}

// servers gives the loopback addresses at which the listeners can be reached,
// apart from those of the stand-ins.
func servers(listening []netip.AddrPort, standIns map[netip.AddrPort]net.Listener) map[netip.AddrPort]bool {
	found := map[netip.AddrPort]bool{}
	for _, l := range listening {
		addresses := []netip.Addr{l.Addr()}
		if l.Addr() == netip.IPv4Unspecified() {
			addresses = []netip.Addr{loopback4}
		} else if l.Addr() == netip.IPv6Unspecified() {
			addresses = []netip.Addr{loopback4, loopback6}
		}
		for _, address := range addresses {
			if at := netip.AddrPortFrom(address, l.Port()); address.IsLoopback() && l.Port() != catchPort && standIns[at] == nil {
				found[at] = true
			}
		}
	}
	return found
}

// follow opens and closes stand-ins, until there is one for each wanted address
// that is free.
func follow(standIns map[netip.AddrPort]net.Listener, wanted map[netip.AddrPort]bool, open func(netip.AddrPort) (net.Listener, error)) {
	for address, l := range standIns {
		if !wanted[address] {
			_ = l.Close()
			delete(standIns, address)
		}
	}
	for address := range wanted {
		if standIns[address] != nil {
			continue
		}
		if l, err := open(address); err == nil {
			standIns[address] = l
		}
	}
}

func (n *network) mirror(address netip.AddrPort) (net.Listener, error) {
	l, err := n.listenInside(address)
	if err == nil {
		go accept(l, func(conn *net.TCPConn) { n.serve(conn, address) })
	}
	return l, err
}

func (n *network) publish(address netip.AddrPort) (net.Listener, error) {
	l, err := net.Listen("tcp", address.String())
	if err == nil {
		go accept(l, func(outer *net.TCPConn) {
			inner, err := n.dialInside(address)
			if err != nil {
				_, _ = outer.SetLinger(0), outer.Close()
				return
			}
			defer context.AfterFunc(n.sandbox.life, func() { _ = outer.Close() })()
			Join(outer, inner)
		})
	}
	return l, err
}

// DialInside connects to a server that the command runs at a loopback address,
// if there is one. It may be too new to have been published.
func (s *Sandbox) DialInside(address netip.AddrPort) (net.Conn, bool) {
	n := s.network
	n.mu.Lock()
	listening, _ := n.inside.Listening()
	own := servers(listening, n.mirrors)[address]
	n.mu.Unlock()
	if !own {
		return nil, false
	}
	conn, err := n.dialInside(address)
	return conn, err == nil
}
