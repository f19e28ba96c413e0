package process

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
)

// ErrHidden means that a connection belongs to none of the processes in a tree
// that can be examined, and was made by the user of one that cannot: it runs as
// another user, or has shielded itself. Only Linux says who made a connection.
var ErrHidden = errors.New("a process in the tree hides its connections")

// ErrOrphan means that a connection belongs to a process of this user's that is
// outside a tree, and may have left it when its parent exited. Only macOS lets that happen.
var ErrOrphan = errors.New("it is outside the tree, as on macOS any process is whose parent has exited")

// ends are a TCP socket's addresses, as that socket sees them.
type ends struct{ local, remote netip.AddrPort }

// OwnsTCP reports whether the far end of conn, an accepted loopback connection,
// is held by root or one of its descendants. With an error the answer is false.
func OwnsTCP(root ID, conn net.Conn) (bool, error) {
	holder, err := HolderOfTCP(root, conn)
	return holder != ID{}, err
}

// HolderOfTCP is OwnsTCP that names the process, or else gives the zero ID.
func HolderOfTCP(root ID, conn net.Conn) (ID, error) { return holderOfTCP(root, conn, possibleOrphans) }

func holderOfTCP(root ID, conn net.Conn, orphans func() []int) (ID, error) {
	near, isTCP := conn.LocalAddr().(*net.TCPAddr)
	far, _ := conn.RemoteAddr().(*net.TCPAddr)
	if !isTCP || far == nil {
		return ID{}, fmt.Errorf("a %s connection is not TCP", conn.LocalAddr().Network())
	}
	holds, err := holderTest(ends{local: unmapped(far.AddrPort()), remote: unmapped(near.AddrPort())})
	if err != nil || holds == nil {
		return ID{}, err
	}
	// The tree changes as it is walked, so one miss proves little.
	for range 3 {
		var holder ID
		if holder, err = searchTree(root, holds); holder != (ID{}) {
			return holder, nil
		}
	}
	for _, pid := range orphans() {
		if held, _ := holds(pid); held {
			return ID{}, ErrOrphan
		}
	}
	return ID{}, err
}

func unmapped(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}

// searchTree looks at the youngest processes first: they make most connections.
func searchTree(root ID, holds func(pid int) (bool, error)) (ID, error) {
	tree := []int{root.PID}
	for i := 0; i < len(tree); i++ {
		tree = append(tree, childrenOf(tree[i])...)
	}
	var hidden error
	for _, pid := range slices.Backward(tree) {
		id, err := Find(pid)
		if err != nil {
			continue
		}
		held, err := holds(pid)
		if held && id.DescendsFrom(root) {
			return id, nil
		}
		if errors.Is(err, ErrHidden) && id.Alive() {
			hidden = ErrHidden
		}
	}
	return ID{}, hidden
}
