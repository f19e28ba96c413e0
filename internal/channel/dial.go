package channel

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"

	"example.com/yett/internal/platform/egress"
	"example.com/yett/internal/rules/credential"
)

// ConnectTimeout bounds dialling a target together with its TLS or SSH handshake.
const ConnectTimeout = 30 * time.Second

// Dial connects to HOST:PORT directly, whatever proxy the environment names. Each
// address that the host resolves to is checked just before it is dialled, so DNS
// cannot lead a secret to one that credential.CheckAddr refuses.
func Dial(ctx context.Context, hostport string, cleartext bool) (net.Conn, error) {
	return egress.NoteDial(dialer(cleartext).DialContext(ctx, "tcp", hostport))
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

// lookupPatience is all that a network with no DNS of its own can delay a dial.
const lookupPatience = 2 * time.Second

// DialForTLS is Dial for a connection on which the caller will verify the target's
// certificate. That may go through the proxy of the gateway's own environment,
// and is then what egress.Tunnel gives.
func DialForTLS(ctx context.Context, hostport string) (net.Conn, error) {
	via, err := proxyFor(ctx, hostport, net.DefaultResolver.LookupNetIP)
	if err != nil {
		return nil, err
	}
	if via != nil {
		return egress.Tunnel(ctx, via, hostport, nil)
	}
	return Dial(ctx, hostport, false)
}

// proxyFor returns the proxy that leads to hostport, or nil for none. The proxy
// resolves the name for itself, so only what it means on this machine is checked.
func proxyFor(ctx context.Context, hostport string, lookup func(context.Context, string, string) ([]netip.Addr, error)) (*url.URL, error) {
	target := &url.URL{Scheme: "https", Host: hostport}
	via, err := egress.Settings().ProxyFunc()(target)
	// Under `yett run` the proxy is an agent's, and would hand the call back.
	if via == nil || egress.UnderRun() || strings.HasSuffix(target.Hostname(), ".localhost") {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupPatience)
	defer cancel()
	addrs, _ := lookup(ctx, "ip", target.Hostname()) // Often only the proxy can resolve it.
	for _, addr := range addrs {
		if err := credential.CheckAddr(addr, false); err != nil || addr.IsLoopback() {
			return nil, err
		}
	}
	return via, nil
}
