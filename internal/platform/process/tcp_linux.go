package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A socket is one as the kernel lists it. The zero socket is none, or one that no
// process holds any more.
type socket struct{ uid, inode uint32 }

// holderTest returns a test of whether a process holds the socket with these
// ends, or nil if no process does.
func holderTest(e ends) (func(pid int) (bool, error), error) {
	s, err := askSocket(e)
	if err != nil || s.inode == 0 {
		// A kernel without tcp_diag answers as if there were no such socket.
		s, err = searchSocket(e)
	}
	if err != nil || s.inode == 0 {
		return nil, err
	}
	return func(pid int) (bool, error) {
		held, err := s.heldBy(pid)
		if errors.Is(err, fs.ErrPermission) {
			if uid, err := uidOf(pid); err == nil && uid == int(s.uid) {
				return false, ErrHidden
			}
		}
		return held, nil
	}, nil
}

func (s socket) heldBy(pid int) (bool, error) {
	want := fmt.Sprintf("socket:[%d]", s.inode)
	names, err := namesIn(procPath(pid, "fd"))
	for _, name := range slices.Backward(names) {
		target, err := os.Readlink(procPath(pid, "fd/"+name))
		if target == want || errors.Is(err, fs.ErrPermission) {
			return target == want, err
		}
	}
	return false, err
}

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
		unix.NlMsghdr
		_          [4]byte
		Socket     diagSocket
		_          [3]uint32
		UID, Inode uint32
	}
)

// askSocket has the kernel look up one socket.
func askSocket(e ends) (socket, error) {
	req := diagRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0)}
	req.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(req)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if e.local.Addr().Is4() {
		req.Family = unix.AF_INET
	}
	req.Socket.Cookie = ^uint64(0) // any
	binary.BigEndian.PutUint16(req.Socket.LocalPort[:], e.local.Port())
	binary.BigEndian.PutUint16(req.Socket.RemotePort[:], e.remote.Port())
	copy(req.Socket.Local[:], e.local.Addr().AsSlice())
	copy(req.Socket.Remote[:], e.remote.Addr().AsSlice())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socket{}, err
	}
	defer unix.Close(fd)
	buf := make([]byte, 1024)
	n, _ := binary.Encode(buf, binary.NativeEndian, req)
	if err := unix.Sendto(fd, buf[:n], 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return socket{}, err
	}
	if _, err := unix.Read(fd, buf); err != nil {
		return socket{}, err
	}
	var reply diagReply
	_, _ = binary.Decode(buf, binary.NativeEndian, &reply)
	// Failing a connection, the kernel offers whatever listens on the port.
	if reply.Type != unix.SOCK_DIAG_BY_FAMILY || reply.Socket.RemotePort != req.Socket.RemotePort {
		return socket{}, nil
	}
	return socket{reply.UID, reply.Inode}, nil
}

// searchSocket is askSocket for sandboxes that lack netlink.
func searchSocket(e ends) (socket, error) {
	mapped := func(a netip.AddrPort) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port())
	}
	for name, e := range map[string]ends{"tcp": e, "tcp6": {mapped(e.local), mapped(e.remote)}} {
		table, err := os.ReadFile("/proc/net/" + name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return socket{}, err
		}
		want := ": " + tableForm(e.local) + " " + tableForm(e.remote) + " "
		for line := range strings.Lines(string(table)) {
			if _, rest, found := strings.Cut(line, want); found {
				var s socket
				var other string
				if _, err := fmt.Sscan(rest, &other, &other, &other, &other, &s.uid, &other, &s.inode); err == nil && s.inode != 0 {
					return s, nil
				}
			}
		}
	}
	return socket{}, nil
}

func tableForm(a netip.AddrPort) string {
	var out []byte
	for word := range slices.Chunk(a.Addr().AsSlice(), 4) {
		out = fmt.Appendf(out, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", out, a.Port())
}
