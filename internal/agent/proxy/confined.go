package proxy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/wire"
)

// A confinement is the proxy as the whole network of a sandbox.
type confinement struct {
	proxy   *Proxy
	sandbox *sandbox.Sandbox
	// egress and relays are those of sandbox.Reach.
	egress, relays []sandbox.Host
	hosts          *hostLog
	// serving is closed once there is a session.
	serving chan struct{}
}

// Confine makes p the network of box, which it returns with more variables for the
// command. With any hosts in only, no other is reached. It goes before Serve.
func (p *Proxy) Confine(box *sandbox.Sandbox, only []sandbox.Host) (sandbox.Network, []string, error) {
	c := &confinement{proxy: p, sandbox: box, egress: only, hosts: newHostLog(), serving: make(chan struct{})}
	for _, scheme := range []string{"http", "https"} {
		if via, _ := p.outside.upstream(&url.URL{Scheme: scheme, Host: "example.com"}); via != nil {
			relay, _ := sandbox.HostOf(via)
			c.relays = append(c.relays, relay)
		}
	}
	p.outside.confined = c
	env, err := p.trusted.ExtendJava(p.authority, p.dir.path)
	return c, env, err
}

// Dir is the folder of the run's socket, and of the files that Environ names.
func (p *Proxy) Dir() string { return p.dir.path }

// Socket is the path of the run's socket.
func (p *Proxy) Socket() string { return p.unix.Addr().String() }

// Serve takes a connection that the command made, to the proxy's own port or
// with no thought of a proxy.
func (c *confinement) Serve(conn *sandbox.Conn) {
	p := c.proxy
	<-c.serving
	if conn.To.String() == p.tcp.Addr().String() {
		p.opened.give(conn)
		return
	}
	if conn.To.String() == p.sql.Addr().String() {
		p.serveDatabase(conn, callerInside(conn).admitted)
		return
	}
	names, table := []sandbox.Host{conn.To}, p.routes.fresh()
	if conn.To.Name == "127.0.0.1" || conn.To.Name == "::1" {
		names = []sandbox.Host{{Name: "localhost", Port: conn.To.Port}, conn.To}
	}
	from := callerInside(conn)
	for _, name := range names {
		if origin := table.origin(name.String()); origin != nil {
			p.open(conn, *from, origin)
			return
		}
	}
	passOn := func(alreadyRead []byte) {
		far, err := p.outside.dial(context.WithValue(p.life, callerKey{}, from), conn.To.String())
		if err != nil {
			conn.Reset()
			return
		}
		defer far.Close()
		defer conn.Close()
		_, _ = far.Write(alreadyRead) // The splice meets the same error.
		p.splice(&bufferedConn{conn.TCPConn, bufio.NewReaderSize(conn, 0)}, far, names[0].String())
	}
	if bound := table.databasesAt(names...); len(bound) > 0 {
		p.serveBoundDatabase(conn, bound, passOn)
	} else {
		passOn(nil)
	}
}

// callerInside is the maker of a connection in the sandbox, where no stranger can be.
func callerInside(conn *sandbox.Conn) *caller {
	return &caller{socket: conn, admitted: func() error { return nil }}
}

// LooksUp keeps a refused name from every name server. A name that the gateway or
// the person's proxy will reach need not be one that this machine knows.
func (c *confinement) LooksUp(name string) bool {
	host := sandbox.Host{Name: name}
	if c.proxy.routes.fresh().binds(host) {
		return false
	}
	if err := c.reach().Check(c.proxy.life, host); err != nil {
		_ = c.refuse(c.proxy.life, host, err) // The agent is told when it connects.
		return false
	}
	via, _ := c.proxy.outside.upstream(&url.URL{Scheme: "https", Host: name})
	return via == nil
}

// binds reports whether any port of a host has a credential.
func (t *table) binds(host sandbox.Host) bool {
	return len(t.databasesAt(host)) > 0 || slices.ContainsFunc(t.hints.Hints, func(hint wire.Hint) bool {
		return slices.ContainsFunc(hint.URLs, func(prefix string) bool {
			_, rest, _ := strings.Cut(prefix, "://")
			authority, _, _ := strings.Cut(rest, "/")
			pattern, err := sandbox.ParseHost(authority)
			return err == nil && pattern.Matches(host)
		})
	})
}

// Publishes keeps the command from posing as the console while the gateway is down, or
// as a target on this machine, to which the gateway would bring a secret.
func (c *confinement) Publishes(port uint16) bool {
	return port != c.reach().Console.Port && port != wire.ConsolePort && !c.proxy.routes.last.Load().bindsLoopback(port)
}

func (t *table) bindsLoopback(port uint16) bool {
	return slices.ContainsFunc(t.hints.Hints, func(hint wire.Hint) bool {
		return slices.ContainsFunc(hint.Targets(), func(target string) bool {
			u, err := url.Parse(target)
			if err != nil {
				return false
			}
			host, _ := sandbox.HostOf(u)
			return host.Port == port && (host.IsLoopback() || strings.HasSuffix(host.Name, ".localhost"))
		})
	})
}

func (c *confinement) reach() sandbox.Reach {
	reach := sandbox.Reach{Egress: c.egress, Relays: c.relays}
	if console, err := url.Parse(c.proxy.routes.last.Load().hints.Console); err == nil {
		reach.Console, _ = sandbox.HostOf(console)
	}
	return reach
}

// errRefused marks what the sandbox keeps from leaving.
var errRefused = errors.New("the sandbox refused")

// permit decides on traffic that is about to leave from this machine, and records
// its host. The hints must be fresh. With no sandbox, c is nil and all may leave.
func (c *confinement) permit(ctx context.Context, target *url.URL) error {
	if c == nil {
		return nil
	}
	host, err := sandbox.HostOf(target)
	if err != nil {
		return fmt.Errorf("%w a request: %w", errRefused, err)
	}
	if err := c.reach().Check(ctx, host); err != nil {
		return c.refuse(ctx, host, err)
	}
	c.hosts.add(wire.HostUse{Host: host.String()})
	return nil
}

// refuse tells the person, the agent and the record. Few tools would show the
// body of a refused tunnel, and a plain connection has none.
func (c *confinement) refuse(ctx context.Context, host sandbox.Host, why error) error {
	err := fmt.Errorf("%w %s: %w", errRefused, host, why)
	c.proxy.person.Tell(err.Error() + ".")
	if from, ok := ctx.Value(callerKey{}).(*caller); ok {
		c.proxy.person.TellAgent(from.process(), true, err.Error()+".")
	}
	if errors.Is(why, sandbox.ErrEgress) {
		host.Port = 0
	}
	c.hosts.add(wire.HostUse{Host: host.String(), Refused: true})
	return err
}

// dial connects directly. On loopback, a server inside the sandbox comes first.
func (c *confinement) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if host, _ := sandbox.ParseHost(address); c != nil && host.IsLoopback() {
		candidates := []string{host.Name}
		if host.Name == "localhost" || host.Name == "0.0.0.0" {
			candidates = []string{"127.0.0.1", "::1"}
		}
		for _, candidate := range candidates {
			if conn, ok := c.sandbox.DialInside(netip.AddrPortFrom(netip.MustParseAddr(candidate), host.Port)); ok {
				return conn, nil
			}
		}
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}
