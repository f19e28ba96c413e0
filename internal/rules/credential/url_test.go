package credential

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func mustURL(t testing.TB, raw string) *url.URL {
	t.Helper()
	u, err := ParseURL(raw)
	if err != nil {
		t.Fatalf("%q: %v", raw, err)
	}
	return u
}

var respelled = map[string]string{
	"HTTPS://API.Example.COM.:443":           "https://api.example.com/",
	"http://localhost:080/a#top":             "http://localhost/a",
	"https://bücher.example:8443/é?q=é b":    "https://xn--bcher-kva.example:8443/%C3%A9?q=%C3%A9%20b",
	"https://[0:0::1]:443/":                  "https://[::1]/",
	"https://[::443]/":                       "https://[::443]/",
	"https://[::ffff:127.0.0.1]/":            "https://127.0.0.1/",
	"https://r3---sn_1.example/":             "https://r3---sn_1.example/",
	"https://h.example/group%2Fproj/a%2fb":   "https://h.example/group%2Fproj/a%2fb",
	"https://h.example/a%2Fb/{id} x":         "https://h.example/a%2Fb/%7Bid%7D%20x",
	"https://h.example/a?b=2&a=%zz;c=../..":  "https://h.example/a?b=2&a=%zz;c=../..",
	"https://h.example/a?":                   "https://h.example/a?",
	"https://h.example?x=a@b/c":              "https://h.example/?x=a@b/c",
	"https://h.example//a/.well/v1...v2/%25": "https://h.example//a/.well/v1...v2/%25",
}

func TestParseURL(t *testing.T) {
	for raw, want := range respelled {
		if got := mustURL(t, raw).String(); got != want {
			t.Errorf("%q gave %q, want %q", raw, got, want)
		}
	}
}

func TestParseURLRefuses(t *testing.T) {
	for why, list := range map[string][]string{
		"must start":  {"", "/v1", "example.com", "ftp://h.example", "https:h.example", " https://h.example"},
		"user name":   {"https://me:hunter2@h.example/", `https://good.example\@bad.example/`},
		"control":     {"https://h.example/a\r\nX: y", "https://h.example/\x00"},
		"port":        {"https://h.example:0", "https://h.example:65536", "https://h.example:", "https://h.example:+1"},
		"the host":    {"https://", "https://a b", "https://a..b", "https://%61.example", "https://2130706433", "https://0x7f.1", "https://127.1", "https://[h.example]", "https://::1:80", "https://[fe80::1%25eth0]", "https://a／b.example"},
		"hex digits":  {"https://h.example/100%", "https://h.example/%u002e"},
		"times over":  {"https://h.example/%25252525252e"},
		"longer than": {"https://h.example/" + strings.Repeat("a", MaxURL), "https://h.example/" + strings.Repeat(" ", MaxURL/2)},
	} {
		for _, raw := range list {
			if _, err := ParseURL(raw); err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%.60q: got %v, want %q", raw, err, why)
			}
		}
	}
}

func TestDotSegmentsAreRefusedHoweverEncoded(t *testing.T) {
	for _, path := range []string{
		"..", "./b", "../b", "%2e%2E/b", ".%2e", "%252e%252e/b", "%25252e", "%25%32%65", `..\b`, "..%5cb", "..;/b", "..;x=1/b", "..%3b/b",
		"b%2F..%2Fc", "b%252F..", "..%00/b", "..%20/b", "..%3fb", "%c0%ae%c0%ae/b", "..%c0%afb", "．．/b", "%25zz%252f..",
	} {
		if _, err := ParseURL("https://h.example/a/" + path); err == nil || !strings.Contains(err.Error(), "segment") {
			t.Errorf("%q: got %v", path, err)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for raw := range respelled {
		f.Add(raw)
	}
	prefix, _ := ParsePrefix("https://*.example.com/a")
	index := NewIndex(map[string][]string{"only": {prefix.String()}})
	f.Add("https://api.example.com/a/b")
	f.Fuzz(func(t *testing.T, raw string) {
		u, err := ParseURL(raw)
		if err != nil {
			return
		}
		if again := mustURL(t, u.String()); *again != *u {
			t.Fatalf("%q reads back as %q", u, again)
		}
		std, err := url.Parse(u.String())
		if err != nil || std.Host != u.Host || std.RequestURI() != u.RequestURI() || u.EscapedPath() != u.RawPath {
			t.Fatalf("net/url reads %q as %q, %v", u, std, err)
		}
		inside := std.Scheme == "https" && strings.HasSuffix(std.Host, ".example.com") &&
			strings.HasPrefix(std.ResolveReference(std).Path+"/", "/a/")
		if _, ok := index.Match(u); ok != prefix.Contains(u) || ok && !inside {
			t.Fatalf("%q: matched %v", u, ok)
		}
	})
}

func TestCheckAddr(t *testing.T) {
	for _, s := range []string{
		"169.254.169.254", "169.254.170.2", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "fe80::1%eth0", "fd00:ec2::254",
		"fd00:ec2::23", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192", "0.0.0.0", "::", "224.0.0.1", "255.255.255.255",
	} {
		if CheckAddr(netip.MustParseAddr(s), false) == nil {
			t.Errorf("%s is allowed", s)
		}
	}
	for s, loopback := range map[string]bool{"127.0.0.1": true, "::1": true, "::ffff:127.0.0.2": true, "10.0.0.1": false, "203.0.113.5": false, "fd12::1": false, "64:ff9b::7f00:1": false} {
		addr := netip.MustParseAddr(s)
		if CheckAddr(addr, false) != nil || (CheckAddr(addr, true) == nil) != loopback {
			t.Errorf("%s: %v encrypted, %v in clear", s, CheckAddr(addr, false), CheckAddr(addr, true))
		}
	}
}

func TestParsePrefix(t *testing.T) {
	for raw, want := range map[string]string{
		"HTTPS://API.example.com:443/v1/\r\n": "https://api.example.com/v1",
		"https://api.example.com/":            "https://api.example.com",
		"https://*.Example.co.uk:8443":        "https://*.example.co.uk:8443",
		"http://127.0.0.1:8080/a%2Fb":         "http://127.0.0.1:8080/a%2Fb",
		"http://app.localhost":                "http://app.localhost",
	} {
		if p, err := ParsePrefix(raw); err != nil || p.String() != want {
			t.Errorf("%q gave %q, %v", raw, p, err)
		}
	}
	for _, raw := range []string{
		"https://*", "https://*.com", "https://*.co.uk", "https://*.github.io", "https://*.10.0.0.1", "https://a.*.example.com", "https://*example.com",
		"https://example.com/v1/*", "https://example.com/?key=1", "http://example.com", "http://10.0.0.1", "http://notlocalhost",
		"https://169.254.169.254", "https://[fe80::1]", "https://example.com/a/../b", "https://a.example/v1,https://b.example/v1",
	} {
		if p, err := ParsePrefix(raw); err == nil {
			t.Errorf("%q gave %q", raw, p)
		}
	}
}

var index = NewIndex(map[string][]string{
	"any":   {"https://*.example.com"},
	"eu":    {"https://*.eu.example.com/v1"},
	"api":   {"https://api.example.com/v1", "http://127.0.0.1:8080"},
	"admin": {"https://api.example.com/v1/admin"},
	"keys":  {"https://api.example.com/v1/admin/keys"},
	"proj":  {"https://git.test/projects/group%2Fproj"},
})

func TestMatch(t *testing.T) {
	for raw, want := range map[string]string{
		"https://api.example.com/v1":                 "api",
		"https://api.example.com/v1/administrators":  "api",
		"https://api.example.com/v1/admin/?x":        "admin",
		"https://api.example.com/v1/%61dmin/keys/1":  "keys",
		"https://api.example.com/v10":                "any",
		"https://a.b.eu.example.com/v1/x":            "eu",
		"https://eu.example.com/v1":                  "any",
		"http://127.0.0.1:8080/x":                    "api",
		"https://git.test/projects/group%2fproj/x":   "proj",
		"https://git.test/projects/group/proj":       "",
		"https://git.test/projects/group%2Fproj%2Fx": "",
		"https://example.com/":                       "",
		"https://badexample.com/":                    "",
		"https://api.example.com.bad.test/v1":        "",
		"https://api.example.com:8443/v1":            "",
		"http://api.example.com/v1":                  "",
		"http://127.0.0.1:8081/":                     "",
	} {
		if got, ok := index.Match(mustURL(t, raw)); got != want || ok != (want != "") {
			t.Errorf("%s matched %q, want %q", raw, got, want)
		}
	}
}

func TestLookalikes(t *testing.T) {
	for path, want := range map[string][]string{
		"/v1/users": nil, "/v1/admin": nil, "/v1/admin/keys": nil, "/v1/administrators": nil, "/v2": nil,
		"/v1/ADMIN": {"admin"}, "/v1//admin": {"admin"}, "/v1/admin;x=1/y": {"admin"}, "/v1/%2561dmin": {"admin"},
		"/v1/admin%2Fusers": {"admin"}, `/v1/admin\users`: {"admin"}, "/v1/admin.": {"admin"}, "/v1/admin.json": {"admin"},
		"/v1/admin%20": {"admin"}, "/v1/;/admin": {"admin"}, "/v1/Admin/Keys": {"admin", "keys"}, "/v1/admin//keys": {"keys"},
		"/V1/users": {"api"},
	} {
		if got := index.Lookalikes(mustURL(t, "https://api.example.com"+path)); !slices.Equal(got, want) {
			t.Errorf("%s looks like %q, want %q", path, got, want)
		}
	}
}

func TestHasHost(t *testing.T) {
	for hostport, want := range map[string]bool{
		"GIT.test:443": true, "git.test": true, "x.example.com:443": true, "git.test:8443": false, "example.com:443": false, "127.0.0.1:8080": false, "": false,
	} {
		if index.HasHost("https", hostport) != want {
			t.Errorf("%q: want %v", hostport, want)
		}
	}
}

func BenchmarkParseAndMatch(b *testing.B) {
	for b.Loop() {
		u, _ := ParseURL("https://api.example.com/v1/customers/cus_123?expand=all")
		index.Match(u)
		index.Lookalikes(u)
	}
}
