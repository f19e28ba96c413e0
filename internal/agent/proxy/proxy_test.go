package proxy

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

var someHints = wire.RoutingHints{Version: "1", Hints: []wire.Hint{
	{Name: "api", URLs: []string{"https://api.example.com/v1", "http://localhost:8080"}},
	{Name: "zone", URLs: []string{"https://*.example.org", "https://*.amazonaws.com"}, AWSKeyHash: credential.AWSKeyHash("AKIAHELD")},
}}

func TestOnlyBoundHostsAndPortsAreOpened(t *testing.T) {
	table := newTable(someHints)
	for hostport, want := range map[string]string{
		"api.example.com:443": "https://api.example.com/", "API.example.com.:443": "https://api.example.com/",
		"a.b.example.org:443": "https://a.b.example.org/", "localhost:8080": "http://localhost:8080/",
		"api.example.com:8443": "", "example.com:443": "", "example.org:443": "", "localhost:443": "", "me@api.example.com:443": "", "": "",
	} {
		if got := table.origin(hostport); (got == nil) != (want == "") || got != nil && got.String() != want {
			t.Errorf("%q gave %v, want %q", hostport, got, want)
		}
	}
}

func TestWhatGoesToTheGateway(t *testing.T) {
	table := newTable(someHints)
	for target, want := range map[string]bool{
		"https api.example.com /v1/a?b": true, "https api.example.com /v1x": false, "http api.example.com /v1": false,
		"https api.example.com /public/../v1": true, "https other.example.com /public/../v1": false,
	} {
		if parts := strings.Fields(target); table.claims(parts[0], parts[1], parts[2], nil) != want {
			t.Errorf("%s: want %t", target, want)
		}
	}
}

func TestARequestSignedWithAnotherAWSKeyIsNotClaimed(t *testing.T) {
	table := newTable(someHints)
	for keyID, want := range map[string]bool{
		"ASIAIOSFODNN7EXAMPLE": false, "minioadmin": false,
		"AKIAHELD": true, profile.Placeholder("AWS_ACCESS_KEY_ID"): true, profile.Placeholder("S3_KEY"): true,
	} {
		for _, signed := range []struct{ authorization, query string }{
			{"AWS4-HMAC-SHA256 Credential=" + keyID + "/20260101/eu-west-1/s3/aws4_request, SignedHeaders=host, Signature=00", ""},
			{"AWS4-ECDSA-P256-SHA256 SignedHeaders=host,Credential=" + keyID + "/20260101/s3/aws4_request,Signature=00", ""},
			{"AWS " + keyID + ":c2ln", ""},
			{"", "?X-Amz-Credential=" + keyID + "%2F20260101%2Fauto%2Fs3%2Faws4_request"},
			{"", "?AWSAccessKeyId=" + keyID},
		} {
			for _, host := range []string{"b.s3.amazonaws.com", "store.example.org"} {
				if table.claims("https", host, "/object"+signed.query, http.Header{"Authorization": {signed.authorization}}) != want {
					t.Errorf("%s, %+v: want %t", host, signed, want)
				}
			}
		}
	}
}

func TestASilentGatewayIsAskedOnlyOnce(t *testing.T) {
	silent, err := net.Listen("unix", filepath.Join(testenv.ShortDir(t), "yett.sock"))
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	r := newRoutes(client.Local(silent.Addr().String()), someHints)
	r.fresh()
	asked := r.asked
	if r.fresh().origin("api.example.com:443") == nil || r.asked != asked {
		t.Error("want the last hints, without another wait")
	}
}

func TestTheUsersProxySettings(t *testing.T) {
	for name, value := range map[string]string{
		"https_proxy": "lower.test:1", "HTTPS_PROXY": "http://upper.test:2", "http_proxy": "", "HTTP_PROXY": "",
		"all_proxy": "socks5h://all.test:3", "no_proxy": "", "NO_PROXY": "a.test, .inside.test",
	} {
		t.Setenv(name, value)
	}
	o := newOutside(nil, nil)
	for target, want := range map[string]string{
		"https://b.test": "http://lower.test:1", "http://b.test": "socks5h://all.test:3",
		"https://a.test": "", "https://b.inside.test": "", "http://localhost:3000": "",
	} {
		u, _ := url.Parse(target)
		if via, err := o.upstream(u); err != nil || (via == nil) != (want == "") || via != nil && via.String() != want {
			t.Errorf("%s goes by %v (%v), want %q", target, via, err, want)
		}
	}
}

func TestPlaceholders(t *testing.T) {
	hints := []wire.Hint{{Env: []string{"KEY", "SHORT"}}, {Env: []string{"KEY"}}}
	stand := profile.Placeholder("KEY")
	env, hadReal := WithPlaceholders([]string{"KEY=0123456789abcdef", "SHORT=bin", "COPY=a:0123456789abcdef", "PATH=/bin"}, hints)
	if want := []string{"COPY=a:" + stand, "PATH=/bin", "KEY=" + stand, "SHORT=" + stand}; !hadReal || !slices.Equal(env, want) {
		t.Errorf("got %q, want %q", env, want)
	}
	// `yett run` starts over for as long as there is a real value.
	for _, name := range []string{"KEY", "AWS_ACCESS_KEY_ID", "GITHUB_TOKEN", "ANTHROPIC_API_KEY", "STRIPE_SECRET_KEY", "SLACK_BOT_TOKEN"} {
		hints := []wire.Hint{{Env: []string{name}}}
		env, _ := WithPlaceholders([]string{name + "=real"}, hints)
		if _, again := WithPlaceholders(env, hints); again {
			t.Errorf("%q passes for a real value", env)
		}
	}
}

func TestGHKeepsItsSettingsAndLogins(t *testing.T) {
	for _, content := range []string{
		"version: \"1\"\naliases:\n  co: pr checkout\n",
		"\ufeff# mine\r\nversion: \"1\"\r\nhttp_unix_socket:\r\naliases: {co: pr checkout}\r\n",
		"", "# nothing\n", "---\n", "{}\n",
	} {
		own, dir := t.TempDir(), filepath.Join(t.TempDir(), "gh")
		t.Setenv("GH_CONFIG_DIR", own)
		if err := os.WriteFile(filepath.Join(own, "config.yml"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := configureGH(dir, "/a b/run.sock"); err != nil {
			t.Fatal(err)
		}
		var got struct {
			Socket  string `yaml:"http_unix_socket"`
			Aliases map[string]string
		}
		written, _ := os.ReadFile(filepath.Join(dir, "config.yml"))
		if err := yaml.Unmarshal(written, &got); err != nil || got.Socket != "/a b/run.sock" || strings.Contains(content, "co:") && got.Aliases["co"] != "pr checkout" {
			t.Errorf("%q became %q", content, written)
		}
		if link, _ := os.Readlink(filepath.Join(dir, "hosts.yml")); link != filepath.Join(own, "hosts.yml") {
			t.Errorf("hosts.yml leads to %q", link)
		}
	}
}
