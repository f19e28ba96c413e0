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

// holderTest returns a test of whether a process holds the socket with these
// ends, or nil if no process does.
func holderTest(e ends) (func(pid int) (bool, error), error) {
	inode, err := askInode(e)
	if err != nil || inode == "0" {
		// A kernel without tcp_diag answers as if there were no such socket.
		inode, err = searchInode(e)
	}
	if err != nil || inode == "0" {
		return nil, err
	}
	want := "socket:[" + inode + "]"
	return func(pid int) (bool, error) {
		names, err := namesIn(procPath(pid, "fd"))
		for _, name := range slices.Backward(names) {
			target, err := os.Readlink(procPath(pid, "fd/"+name))
			if target == want || errors.Is(err, fs.ErrPermission) {
				return target == want, err
			}
		}
		return false, err
	}, nil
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
		_      [4]byte
		Socket diagSocket
		_      [4]uint32
		Inode  uint32
	}
)

// askInode has the kernel look up one socket. It returns "0" if there is none.
func askInode(e ends) (string, error) {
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
		return "", err
	}
	defer unix.Close(fd)
	buf := make([]byte, 1024)
	n, _ := binary.Encode(buf, binary.NativeEndian, req)
	if err := unix.Sendto(fd, buf[:n], 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return "", err
	}
	if _, err := unix.Read(fd, buf); err != nil {
		return "", err
	}
	var reply diagReply
	_, _ = binary.Decode(buf, binary.NativeEndian, &reply)
	// Failing a connection, the kernel offers whatever listens on the port.
	if reply.Type != unix.SOCK_DIAG_BY_FAMILY || reply.Socket.RemotePort != req.Socket.RemotePort {
		return "0", nil
	}
	return fmt.Sprint(reply.Inode), nil
}

// searchInode is askInode for sandboxes that lack netlink.
func searchInode(e ends) (string, error) {
	mapped := func(a netip.AddrPort) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port())
	}
	for name, e := range map[string]ends{"tcp": e, "tcp6": {mapped(e.local), mapped(e.remote)}} {
		table, err := os.ReadFile("/proc/net/" + name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		want := ": " + tableForm(e.local) + " " + tableForm(e.remote) + " "
		for line := range strings.Lines(string(table)) {
			if _, rest, found := strings.Cut(line, want); found {
				const inode = 6
				if fields := strings.Fields(rest); len(fields) > inode && fields[inode] != "0" {
					return fields[inode], nil
				}
			}
		}
	}
	return "0", nil
}

func tableForm(a netip.AddrPort) string {
	var out []byte
	for word := range slices.Chunk(a.Addr().AsSlice(), 4) {
		out = fmt.Appendf(out, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", out, a.Port())
}
