package api

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"
)

var proxied = Site{URL: &url.URL{Scheme: "https", Host: "yett.example.com"}, Proxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")}}

func request(peer string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "https://yett.example.com/v1/status", nil)
	r.RemoteAddr = peer
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Add(headers[i], headers[i+1]); headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	return r
}

func TestOnlyATrustedProxyNamesTheSource(t *testing.T) {
	const forwarded = "X-Forwarded-For"
	for want, r := range map[string]*http.Request{
		"192.0.2.1":         request("192.0.2.1:5", forwarded, "192.0.2.99"),
		"192.0.2.2":         request("10.0.0.5:5", forwarded, "192.0.2.99, 192.0.2.2"),
		"192.0.2.3":         request("10.0.0.5:5", forwarded, "192.0.2.99", forwarded, "192.0.2.3:77, 10.0.0.6"),
		"192.0.2.4":         request("[::ffff:10.0.0.5]:5", forwarded, "::ffff:192.0.2.4"),
		"10.0.0.5":          request("10.0.0.5:5", forwarded, "192.0.2.99, unknown"),
		"2001:db8:1:2::/64": request("[2001:db8:1:2:3:4:5:6]:5"),
	} {
		if got := proxied.source(r); got != want {
			t.Errorf("the source is %s, want %s", got, want)
		}
	}
}

func TestWhatASiteServes(t *testing.T) {
	const proto = "X-Forwarded-Proto"
	for i, c := range []struct {
		r      *http.Request
		served bool
	}{
		{request("10.0.0.5:5", proto, "https"), true},
		{request("10.0.0.5:5", proto, "https", "Host", "YETT.example.com:443", "Origin", "https://yett.example.com"), true},
		{request("192.0.2.1:5", proto, "https"), false},
		{request("10.0.0.5:5"), false},
		{request("10.0.0.5:5", proto, "https, http"), false},
		{request("10.0.0.5:5", proto, "https", "Host", "other.example.com"), false},
		{request("10.0.0.5:5", proto, "https", "Origin", "https://yett.example.com:8443"), false},
	} {
		if err := proxied.check(c.r); (err == nil) != c.served {
			t.Errorf("request %d gave %v", i, err)
		}
	}
}

// from is a connection that only says where it is from, and that it was closed.
type from struct {
	net.Conn
	addr   string
	closed chan struct{}
}

func (f *from) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(f.addr)) }

func (f *from) Close() error { close(f.closed); return nil }

func TestTheOldestUnprovenConnectionMakesRoom(t *testing.T) {
	s := newStrangers(proxied.trusts)
	arrive := func(addr string, proven bool) *from {
		conn := &from{addr: addr, closed: make(chan struct{})}
		s.admit(request(addr).WithContext(s.arrive(t.Context(), conn)), addr, proven)
		return conn
	}
	signedIn, bystander, hog := arrive("[2001:db8::1]:1", true), arrive("192.0.2.1:1", false), arrive("[2001:db8::2]:1", false)
	for i := range 2 * maxUnprovenEach {
		arrive(fmt.Sprintf("[2001:db8::%x]:2", i), false)
	}
	<-hog.closed
	if len(s.unproven) != maxUnprovenEach+1 || s.unproven[0].conn != bystander {
		t.Fatalf("one source has left %d connections, or pushed out another's", len(s.unproven))
	}
	for range maxUnproven {
		arrive("10.0.0.5:1", false)
	}
	<-bystander.closed
	select {
	case <-signedIn.closed:
		t.Error("a proven connection was closed")
	default:
	}
	if len(s.unproven) != maxUnproven {
		t.Errorf("%d connections are left", len(s.unproven))
	}
}
