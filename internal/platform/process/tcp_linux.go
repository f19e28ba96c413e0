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

// askSocket has the kernel look up one socket.
func askSocket(e ends) (socket, error) {
	sockets, err := OpenSockets(unix.Socket)
	if err != nil {
		return socket{}, err
	}
	defer sockets.Close()
	return sockets.find(e)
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
