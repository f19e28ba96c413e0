package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"testing"

	"example.com/yett/internal/secret/mask"
)

func TestMaskingKeepsWhetherItWasSent(t *testing.T) {
	m, cause := mask.New("token-123"), fmt.Errorf("token-123: %w", io.EOF)
	for err, unsent := range map[error]bool{cause: false, Unsent(cause): true, fmt.Errorf("%w", Unsent(cause)): true} {
		got := Masked(m, err)
		if got.Error() != "*YETTMASK: EOF" || NotSent(got) != unsent || !errors.Is(got, io.EOF) {
			t.Errorf("got %v, not sent: %v", got, NotSent(got))
		}
	}
	if Masked(m, nil) != nil {
		t.Error("nil became an error")
	}
}

func TestTheDialledAddressDecides(t *testing.T) {
	for _, tc := range []struct {
		address            string
		cleartext, allowed bool
	}{
		{"127.0.0.1:80", true, true},
		{"203.0.113.5:443", false, true},
		{"203.0.113.5:80", true, false},
		{"169.254.169.254:443", false, false},
		{"[fe80::1%eth0]:22", false, false},
		{"example.com:443", false, false},
	} {
		if err := dialer(tc.cleartext).Control("tcp", tc.address, nil); (err == nil) != tc.allowed {
			t.Errorf("%+v: %v", tc, err)
		}
	}
}

func TestWhatGoesThroughTheGatewaysProxy(t *testing.T) {
	const proxied, direct, refused = "proxied", "direct", "refused"
	t.Setenv("https_proxy", "proxy.test:3128")
	t.Setenv("no_proxy", ".inside.test")
	t.Setenv("YETT_RUN_SOCKET", "")
	route := func(hostport, resolvesTo string) string {
		via, err := proxyFor(t.Context(), hostport, func(context.Context, string, string) ([]netip.Addr, error) {
			if addr, err := netip.ParseAddr(resolvesTo); err == nil {
				return []netip.Addr{addr}, nil
			}
			return nil, errors.New("no such host")
		})
		switch {
		case err != nil:
			return refused
		case via == nil:
			return direct
		}
		return proxied
	}
	for _, tc := range [][3]string{
		{"api.test:443", "203.0.113.5", proxied}, {"api.test:443", "", proxied},
		{"api.inside.test:443", "10.0.0.5", direct}, {"127.0.0.1:443", "127.0.0.1", direct},
		{"app.localhost:443", "", direct}, {"dev.test:443", "::ffff:127.0.0.1", direct},
		{"api.test:443", "169.254.169.254", refused}, {"api.test:443", "fd00:ec2::254", refused},
	} {
		if got := route(tc[0], tc[1]); got != tc[2] {
			t.Errorf("%v: got %s", tc, got)
		}
	}
	if t.Setenv("YETT_RUN_SOCKET", "run.sock"); route("api.test:443", "") != direct {
		t.Error("the proxy of `yett run` was used")
	}
}
