package process

import (
	"encoding/binary"
	"net/netip"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// These are the structures of sock_diag(7).
type (
	diagSocket struct {
		LocalPort, RemotePort [2]byte
		Local, Remote         [16]byte
		Interface             uint32
		Cookie                uint64
	}
	diagRequest struct {
		unix.NlMsghdr
		Family, Protocol, _, _ uint8
		States                 uint32
		Socket                 diagSocket
	}
	diagReply struct {
		Family     uint8
		_          [3]byte
		Socket     diagSocket
		_          [3]uint32
		UID, Inode uint32
	}
)

// Sockets asks the kernel about the TCP sockets of one network namespace.
type Sockets struct {
	mu  sync.Mutex
	fd  int
	buf []byte
}

// OpenSockets is for the namespace in which open, like unix.Socket, makes sockets.
func OpenSockets(open func(domain, kind, protocol int) (int, error)) (*Sockets, error) {
	fd, err := open(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	// The kernel sends no more at once than a reader has shown room for, or 8 KiB.
	return &Sockets{fd: fd, buf: make([]byte, 8<<10)}, nil
}

// Close makes every later question fail.
func (s *Sockets) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = unix.Close(s.fd)
	s.fd = -1
}

// ask returns the sockets that match, which may be none.
func (s *Sockets) ask(req diagRequest, flags uint16) (replies []diagReply, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	req.Protocol = unix.IPPROTO_TCP
	req.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(req)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | flags}
	n, _ := binary.Encode(s.buf, binary.NativeEndian, req)
	if err := unix.Sendto(s.fd, s.buf[:n], 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	for {
		if n, err = unix.Read(s.fd, s.buf); err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(s.buf[:n])
		for _, m := range messages {
			if m.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return replies, nil
			}
			var reply diagReply
			_, _ = binary.Decode(m.Data, binary.NativeEndian, &reply)
			replies = append(replies, reply)
		}
		if err != nil || flags&unix.NLM_F_DUMP == 0 {
			return replies, err
		}
	}
}

func (s *Sockets) find(e ends) (socket, error) {
	req := diagRequest{Family: unix.AF_INET6, States: ^uint32(0)}
	if e.local.Addr().Is4() {
		req.Family = unix.AF_INET
	}
	req.Socket.Cookie = ^uint64(0) // any
	binary.BigEndian.PutUint16(req.Socket.LocalPort[:], e.local.Port())
	binary.BigEndian.PutUint16(req.Socket.RemotePort[:], e.remote.Port())
	copy(req.Socket.Local[:], e.local.Addr().AsSlice())
	copy(req.Socket.Remote[:], e.remote.Addr().AsSlice())
	replies, err := s.ask(req, 0)
	// Failing a connection, the kernel offers whatever listens on the port.
	if len(replies) == 0 || replies[0].Socket.RemotePort != req.Socket.RemotePort {
		return socket{}, err
	}
	return socket{replies[0].UID, replies[0].Inode}, err
}

// Listening lists the addresses on which something listens.
func (s *Sockets) Listening() (addresses []netip.AddrPort, err error) {
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		replies, err := s.ask(diagRequest{Family: family, States: 1 << unix.BPF_TCP_LISTEN}, unix.NLM_F_DUMP)
		if err != nil {
			return nil, err
		}
		for _, r := range replies {
			address := netip.AddrFrom16(r.Socket.Local).Unmap()
			if family == unix.AF_INET {
				address = netip.AddrFrom4([4]byte(r.Socket.Local[:]))
			}
			addresses = append(addresses, netip.AddrPortFrom(address, binary.BigEndian.Uint16(r.Socket.LocalPort[:])))
		}
	}
	return addresses, nil
}

// Held reports whether any process holds the socket that has these two ends.
func (s *Sockets) Held(local, remote netip.AddrPort) bool {
	found, _ := s.find(ends{unmapped(local), unmapped(remote)})
	return found.inode != 0
}

// Holder returns the descendant of root that holds the socket, or the zero ID.
func (s *Sockets) Holder(root ID, local, remote netip.AddrPort) ID {
	found, _ := s.find(ends{unmapped(local), unmapped(remote)})
	holder, _ := searchTree(root, found.heldBy)
	return holder
}
