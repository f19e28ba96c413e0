// Package channel holds what the ways of reaching a target have in common: how
// they dial, and how they say whether a failed action may have run.
package channel

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"

	"example.com/yett/internal/credential"
	"example.com/yett/internal/redact"
)

// ConnectTimeout bounds dialling a target together with its TLS or SSH handshake.
const ConnectTimeout = 30 * time.Second

// A NotSentError is a failure that came before any of the action had left.
type NotSentError struct{ Err error }

func (e *NotSentError) Error() string { return e.Err.Error() }
func (e *NotSentError) Unwrap() error { return e.Err }

// NotSent reports whether err proves that the action did not reach its target.
// After any other error it may have run.
func NotSent(err error) bool {
	_, ok := errors.AsType[*NotSentError](err)
	return ok
}

// Unsent marks err as a NotSentError.
func Unsent(err error) error { return &NotSentError{err} }

// Masked returns err as it may leave a channel: without m's secrets, and with the
// same answer to NotSent.
func Masked(m *redact.Masker, err error) error {
	if NotSent(err) {
		return Unsent(m.Error(err))
	}
	return m.Error(err)
}

// Dial connects to HOST:PORT directly, whatever proxy the environment names. Each
// address that the host resolves to is checked just before it is dialled, so DNS
// cannot lead a secret to one that credential.CheckAddr refuses.
func Dial(ctx context.Context, hostport string, cleartext bool) (*net.TCPConn, error) {
	conn, err := dialer(cleartext).DialContext(ctx, "tcp", hostport)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

func dialer(cleartext bool) *net.Dialer {
	return &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		addr, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return credential.CheckAddr(addr.Addr(), cleartext)
	}}
}
