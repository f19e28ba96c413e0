package sandbox

import (
	"errors"
	"testing"
)

func hosts(t *testing.T, texts ...string) (parsed []Host) {
	t.Helper()
	for _, text := range texts {
		h, err := ParseHost(text)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, h)
	}
	return parsed
}

func TestReach(t *testing.T) {
	local := Reach{Console: Host{"localhost", 9388}}
	served := Reach{Console: Host{"yett.example.com", 443}}
	narrow := Reach{Console: local.Console, Egress: hosts(t, "Example.com.", "*.example.org:443", "2001:db8::1"), Relays: hosts(t, "localhost:3128")}
	for _, c := range []struct {
		reach Reach
		want  error
		hosts []string
	}{
		{local, nil, []string{"example.com:443", "localhost:5432", "localhost"}},
		{local, ErrConsole, []string{"localhost:9388", "LOCALHOST.:09388", "[::ffff:127.0.0.1]:9388", "0.0.0.0:9388", "to-loopback.example.com:9388"}},
		{served, nil, []string{"example.com:443", "yett.example.com:22"}},
		{served, ErrConsole, []string{"Yett.Example.com.:443", "127.0.0.1:443"}},
		{narrow, nil, []string{"example.com:22", "a.b.example.org:443", "a.example.org", "[2001:DB8:0::1]:80", "127.0.0.1:5432"}},
		{narrow, ErrEgress, []string{"a.example.com", "notexample.com:443", "example.org:443", "a.example.org:80", "aexample.org", "169.254.169.254:80", "[::1]:3128"}},
	} {
		for _, h := range hosts(t, c.hosts...) {
			if got := c.reach.Check(t.Context(), h); !errors.Is(got, c.want) {
				t.Errorf("%+v gives %v for %s, want %v", c.reach, got, h, c.want)
			}
		}
	}
}

func TestParseHostRefusesWhatIsNone(t *testing.T) {
	for _, text := range []string{"", "*", ":9388", "https://example.com", "example.com/a", "localhost:http", "localhost:+9388", "a:65536", "a b"} {
		if h, err := ParseHost(text); err == nil {
			t.Errorf("%q was read as %+v", text, h)
		}
	}
}
