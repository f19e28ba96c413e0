//go:build !linux

package sandbox

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"syscall"
)

// Supported says whether this system has a sandbox at all.
const Supported = false

// A Sandbox is never made on this system.
type Sandbox struct{}

// New fails.
func New() (*Sandbox, error) {
	return nil, &UnavailableError{Cause: errors.ErrUnsupported, Cure: "Yett has one only on Linux."}
}

// Try fails as New does.
func Try() error {
	_, err := New()
	return err
}

// Start fails.
func (*Sandbox) Start(Command) error { return errors.ErrUnsupported }

// Warning is nil.
func (*Sandbox) Warning() error { return nil }

// PID is zero.
func (*Sandbox) PID() int { return 0 }

// Signal fails.
func (*Sandbox) Signal(os.Signal) error { return errors.ErrUnsupported }

// Wait has nothing to wait for.
func (*Sandbox) Wait() syscall.WaitStatus { return 0 }

// Close does nothing.
func (*Sandbox) Close() {}

// DialInside finds no server.
func (*Sandbox) DialInside(netip.AddrPort) (net.Conn, bool) { return nil, false }
