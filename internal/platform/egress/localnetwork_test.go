package egress

import (
	"errors"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
)

type connTo struct {
	net.Conn
	addr net.Addr
}

func (c connTo) RemoteAddr() net.Addr { return c.addr }

// Nothing is dialled.
func TestALocalNetworkRefusalIsExplainedUntilItEnds(t *testing.T) {
	local, far := &net.TCPAddr{IP: net.IPv4(192, 168, 0, 9)}, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 9)}
	failed := func(addr net.Addr, cause syscall.Errno) error {
		return &net.OpError{Op: "dial", Net: "tcp", Addr: addr, Err: os.NewSyscallError("connect", cause)}
	}
	for _, other := range []error{failed(far, syscall.EHOSTUNREACH), failed(local, syscall.ECONNREFUSED)} {
		if err := noteDial(nil, other); err.Error() != other.Error() || LocalNetworkRefusal() != nil {
			t.Errorf("%v became %v", other, err)
		}
	}
	err := noteDial(nil, failed(local, syscall.EHOSTUNREACH))
	if !errors.Is(err, syscall.EHOSTUNREACH) || !strings.Contains(err.Error(), "Local Network") {
		t.Errorf("the refusal is %v", err)
	}
	for _, reached := range []*net.TCPAddr{far, local} {
		if noteDial(connTo{addr: reached}, nil) != nil || (LocalNetworkRefusal() == nil) != (reached == local) {
			t.Errorf("after reaching %v, the refusal is %v", reached, LocalNetworkRefusal())
		}
	}
}
