package api

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"example.com/yett/internal/wire"
)

const (
	// Connections that have shown no proof: from one source, and in all.
	maxUnprovenEach = 256
	maxUnproven     = 2048
	// maxSources bounds the sources whose rates are remembered.
	maxSources = 10_000
)

var errTooMany = wire.Errorf(wire.TooMany, "too many requests: try again in a moment")

func (s Site) trusts(peer netip.Addr) bool {
	return slices.ContainsFunc(s.Proxies, func(p netip.Prefix) bool { return p.Contains(peer) })
}

// source says where r comes from: the nearest hop that is not a trusted proxy.
// What lies beyond that hop is only its own word.
func (s Site) source(r *http.Request) string {
	from := addressOf(r.RemoteAddr)
	for _, hop := range slices.Backward(hops(r, "X-Forwarded-For")) {
		next := addressOf(hop)
		if !s.trusts(from) || !next.IsValid() {
			break
		}
		from = next
	}
	return sourceOf(from)
}

// hops splits a header to which each proxy adds. It gives at least one element.
func hops(r *http.Request, header string) []string {
	return strings.Split(strings.ReplaceAll(strings.Join(r.Header.Values(header), ","), " ", ""), ",")
}

// addressOf reads an address with or without its port.
func addressOf(text string) netip.Addr {
	addr, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

// sourceOf counts an IPv6 /64 as one, since a single host may hold all of it.
func sourceOf(addr netip.Addr) string {
	if addr.Is6() && !addr.IsLoopback() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}

// strangers limits those who have shown no proof.
type strangers struct {
	calls, pages rates
	isProxy      func(netip.Addr) bool

	mu       sync.Mutex
	unproven []visitor // oldest first
}

// A visitor's source is empty for a proxy, which speaks for many.
type visitor struct {
	conn   net.Conn
	source string
}

func newStrangers(isProxy func(netip.Addr) bool) *strangers {
	return &strangers{calls: rates{each: 20}, pages: rates{each: 200}, isProxy: isProxy}
}

type connKey struct{}

// arrive counts a new connection. At a limit it is the oldest that goes, so that
// holding connections open keeps nobody else out.
func (s *strangers) arrive(ctx context.Context, conn net.Conn) context.Context {
	v := visitor{conn: conn}
	if peer := addressOf(conn.RemoteAddr().String()); !s.isProxy(peer) {
		v.source = sourceOf(peer)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	oldest, theirs := 0, 0
	for i, other := range slices.Backward(s.unproven) {
		if v.source != "" && other.source == v.source {
			if theirs++; theirs == maxUnprovenEach {
				oldest = i
			}
		}
	}
	if theirs >= maxUnprovenEach || len(s.unproven) >= maxUnproven {
		go s.unproven[oldest].conn.Close() // In TLS that can block.
		s.unproven = slices.Delete(s.unproven, oldest, oldest+1)
	}
	s.unproven = append(s.unproven, v)
	return context.WithValue(ctx, connKey{}, conn)
}

func (s *strangers) changed(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.forget(conn)
	}
}

func (s *strangers) forget(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unproven = slices.DeleteFunc(s.unproven, func(v visitor) bool { return v.conn == conn })
}

// admit counts a call that has no proof, and frees the connection of one that has.
func (s *strangers) admit(r *http.Request, source string, proven bool) bool {
	if proven {
		s.forget(r.Context().Value(connKey{}).(net.Conn))
	}
	return proven || s.calls.allow(source)
}

// rates lets each source make so many requests a second, and ten seconds' worth at once.
type rates struct {
	each int

	mu      sync.Mutex
	sources map[string]*rate.Limiter
}

func (r *rates) allow(source string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sources[source] == nil {
		if r.sources == nil || len(r.sources) >= maxSources {
			r.sources = map[string]*rate.Limiter{}
		}
		r.sources[source] = rate.NewLimiter(rate.Limit(r.each), 10*r.each)
	}
	return r.sources[source].Allow()
}

func (r *rates) exhausted(source string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sources[source] != nil && r.sources[source].Tokens() < 1
}
