package channel

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"example.com/yett/internal/redact"
)

func TestMaskingKeepsWhetherItWasSent(t *testing.T) {
	m, cause := redact.New("token-123"), fmt.Errorf("token-123: %w", io.EOF)
	for err, unsent := range map[error]bool{cause: false, Unsent(cause): true, fmt.Errorf("%w", Unsent(cause)): true} {
		got := Masked(m, err)
		if got.Error() != "*********: EOF" || NotSent(got) != unsent || !errors.Is(got, io.EOF) {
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
