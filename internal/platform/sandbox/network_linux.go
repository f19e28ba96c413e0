package sandbox

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/platform/process"
)

var loopback4, loopback6 = netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()

// A network serves a sandbox's traffic from outside, on sockets that init made.
type network struct {
	sandbox  *Sandbox
	served   Network
	resolver *resolver
	// inside and machine list the sockets of the two namespaces.
	inside, machine *process.Sockets

	mu sync.Mutex
	// mirrors listen inside for the machine's servers, and published listen on the
	// machine for those inside.
	mirrors, published map[netip.AddrPort]net.Listener
}

func serveNetwork(s *Sandbox, served Network) (*network, error) {
	n := &network{
		sandbox: s, served: served, resolver: newResolver(served),
		mirrors: map[netip.AddrPort]net.Listener{}, published: map[netip.AddrPort]net.Listener{},
	}
	var err error
	if n.inside, err = process.OpenSockets(s.socket); err != nil {
		return nil, err
	}
	context.AfterFunc(s.life, n.inside.Close)
	if n.machine, err = process.OpenSockets(unix.Socket); err != nil {
		return nil, err
	}
	context.AfterFunc(s.life, n.machine.Close)

	queries, err := bound(n, netip.AddrPortFrom(loopback4, catchPort), unix.SOCK_DGRAM, net.FilePacketConn)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.life, func() { _ = queries.Close() })
	go n.resolver.servePackets(s.life, queries)
	for _, address := range []netip.Addr{loopback4, loopback6} {
		l, err := n.listenInside(netip.AddrPortFrom(address, catchPort))
		if err == nil {
			context.AfterFunc(s.life, func() { _ = l.Close() })
			go accept(l, n.serveCaught)
		} else if address.Is4() { // The kernel may have no IPv6.
			return nil, err
		}
	}
	if err := n.sharePorts(); err != nil {
		return nil, err
	}
	go n.followPorts()
	return n, nil
}

// bound gives a socket inside an address, and has wrap make a Go value of it.
func bound[T any](n *network, address netip.AddrPort, kind int, wrap func(*os.File) (T, error)) (none T, err error) {
	domain, raw := socketAddress(address)
	fd, err := n.sandbox.socket(domain, kind, 0)
	if err != nil {
		return none, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	err = errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, raw))
	if err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return none, err
	}
	return wrap(file)
}

func (n *network) listenInside(address netip.AddrPort) (net.Listener, error) {
	return bound(n, address, unix.SOCK_STREAM, net.FileListener)
}

func socketAddress(a netip.AddrPort) (domain int, raw unix.Sockaddr) {
	if a.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

// dialInside connects to a loopback address inside.
func (n *network) dialInside(address netip.AddrPort) (net.Conn, error) {
	domain, raw := socketAddress(address)
	fd, err := n.sandbox.socket(domain, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	// A connection that is still being made holds up its first read or write.
	if err := unix.Connect(fd, raw); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return nil, err
	}
	return net.FileConn(file)
}

// accept serves l's connections until it is closed.
func accept(l net.Listener, serve func(*net.TCPConn)) {
	for {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // Descriptors may come free.
		default:
			go serve(conn.(*net.TCPConn))
		}
	}
}

// serveCaught takes a connection that was redirected, or else is for the resolver.
func (n *network) serveCaught(conn *net.TCPConn) {
	to, err := originalDestination(conn)
	if err != nil || to.Port() == catchPort {
		n.resolver.serveStream(n.sandbox.life, conn)
		return
	}
	n.serve(conn, to)
}

// originalDestination asks the kernel where a redirected connection was going.
func originalDestination(conn *net.TCPConn) (netip.AddrPort, error) {
	level, start, end := uintptr(unix.SOL_IP), 4, 8 // as in struct sockaddr_in
	if conn.LocalAddr().(*net.TCPAddr).IP.To4() == nil {
		level, start, end = unix.SOL_IPV6, 8, 24
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	var address [unix.SizeofSockaddrInet6]byte
	var errno unix.Errno
	size := uint32(len(address))
	err = raw.Control(func(fd uintptr) {
		_, _, errno = unix.Syscall6(unix.SYS_GETSOCKOPT, fd, level, unix.SO_ORIGINAL_DST, uintptr(unsafe.Pointer(&address)), uintptr(unsafe.Pointer(&size)), 0)
	})
	if errno != 0 {
		err = errno
	}
	host, _ := netip.AddrFromSlice(address[start:end])
	return netip.AddrPortFrom(host, binary.BigEndian.Uint16(address[2:])), err
}

// serve hands over a connection that its maker sees as one to the address to.
func (n *network) serve(conn *net.TCPConn, to netip.AddrPort) {
	from := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	n.served.Serve(&Conn{
		TCPConn: conn, To: Host{n.resolver.hostAt(to.Addr()), to.Port()},
		Held:   func() bool { return n.inside.Held(from, to) },
		Holder: func() process.ID { return n.inside.Holder(process.Self(), from, to) },
	})
}
