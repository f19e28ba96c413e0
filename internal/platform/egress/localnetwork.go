package egress

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
)

// localNetworkAdvice is for macOS 15 and later, which refuses a program that launchd
// started as if there were no route.
const localNetworkAdvice = "If other programs reach it, macOS is keeping Yett off the local network: " +
	"allow yett, or the terminal that started it, in System Settings > Privacy & Security > Local Network"

var lastRefusal atomic.Pointer[error]

// NoteDial takes the results of a dial, and explains an error that may be macOS's
// refusal of the local network.
func NoteDial(conn net.Conn, err error) (net.Conn, error) {
	if runtime.GOOS != "darwin" {
		return conn, err
	}
	return conn, noteDial(conn, err)
}

func noteDial(conn net.Conn, err error) error {
	if err == nil && onLocalNetwork(conn.RemoteAddr()) {
		lastRefusal.Store(nil)
	} else if op, ok := errors.AsType[*net.OpError](err); ok && errors.Is(err, syscall.EHOSTUNREACH) && onLocalNetwork(op.Addr) {
		err = fmt.Errorf("%w. %s", err, localNetworkAdvice)
		lastRefusal.Store(&err)
	}
	return err
}

func onLocalNetwork(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && (tcp.IP.IsPrivate() || tcp.IP.IsLinkLocalUnicast())
}

// LocalNetworkRefusal gives the last error that NoteDial explained, unless the local
// network has been reached since.
func LocalNetworkRefusal() error {
	if err := lastRefusal.Load(); err != nil {
		return *err
	}
	return nil
}
