package credential

import (
	"encoding/pem"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
)

const hostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

var site = []string{"https://api.example.com"}

func TestNormalizeFillsInDefaults(t *testing.T) {
	for _, tc := range []struct{ given, want Credential }{
		{Credential{URLs: []string{"HTTPS://API.example.com/", site[0]}}, Credential{Kind: Bearer, URLs: site}},
		{Credential{Kind: "Header", URLs: site}, Credential{Kind: Header, URLs: site, Field: "X-Api-Key"}},
		{Credential{Kind: Header, URLs: site, Field: "private-token"}, Credential{Kind: Header, URLs: site, Field: "Private-Token"}},
		{Credential{Kind: Query, URLs: site}, Credential{Kind: Query, URLs: site, Field: "api_key"}},
		{Credential{Kind: GitHub, Env: []string{"GH_TOKEN", "GH_TOKEN"}}, Credential{Kind: GitHub, URLs: gitHubURLs, Env: []string{"GH_TOKEN"}}},
		{
			Credential{Kind: OAuth2, URLs: site, TokenURL: "https://ID.example.com/token", Scopes: []string{"read write", "read"}},
			Credential{Kind: OAuth2, URLs: site, TokenURL: "https://id.example.com/token", Scopes: []string{"read", "write"}},
		},
		{
			Credential{SSH: &SSHHost{User: "git", Host: "DB.example.com", HostKeys: []string{hostKey + " comment\r\n"}}},
			Credential{Kind: SSHKey, SSH: &SSHHost{User: "git", Host: "db.example.com", Port: 22, HostKeys: []string{hostKey}}},
		},
		{Credential{Kind: Feed}, Credential{Kind: Feed}},
	} {
		tc.given.Name, tc.want.Name, tc.want.Confirm = "api", "api", action.Click
		for range 2 {
			if err := tc.given.Normalize(); err != nil || !reflect.DeepEqual(tc.given, tc.want) {
				t.Errorf("got %+v, %v\nwant %+v", tc.given, err, tc.want)
			}
		}
	}
}

func TestNormalizeRefuses(t *testing.T) {
	for why, spoil := range map[string]func(*Credential){
		"name is":              func(c *Credential) { c.Name = "-a b" },
		"kind must":            func(c *Credential) { c.Kind = "digest" },
		"confirmation":         func(c *Credential) { c.Confirm = "nod" },
		"needs a URL":          func(c *Credential) { c.URLs = nil },
		"prefix 2: plain":      func(c *Credential) { c.URLs = append(c.URLs, "http://example.com") },
		"name does not apply":  func(c *Credential) { c.Field = "X-Key" },
		"service does not":     func(c *Credential) { c.AWSRegion = "eu-west-1" },
		"prefix does not":      func(c *Credential) { c.Kind = Feed },
		"header cannot":        func(c *Credential) { c.Kind, c.Field = Header, "content-length" },
		"parameter cannot":     func(c *Credential) { c.Kind, c.Field = Query, "key=1" },
		"needs a token URL":    func(c *Credential) { c.Kind = OAuth2 },
		"token URL: plain":     func(c *Credential) { c.Kind, c.TokenURL = OAuth2, "http://id.example.com" },
		"has no certificate":   func(c *Credential) { c.CA = "hello" },
		"variable's name":      func(c *Credential) { c.Env = []string{"TOKEN=x"} },
		"needs an account":     func(c *Credential) { c.Kind, c.URLs = SSHKey, nil },
		"no host key":          func(c *Credential) { c.URLs, c.SSH = nil, &SSHHost{User: "git", Host: "example.com"} },
		"at most 100 each of ": func(c *Credential) { c.URLs = slices.Repeat(site, 101) },
	} {
		c := Credential{Name: "api", URLs: site}
		spoil(&c)
		if err := c.Normalize(); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
}

func TestACAFileLosesItsPrivateKey(t *testing.T) {
	ca := testenv.NewCA(t).PEM
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("private")}))
	c := Credential{Name: "api", URLs: site, CA: bom + strings.ReplaceAll(ca+key, "\n", "\r\n")}
	if err := c.Normalize(); err != nil || c.CA != ca {
		t.Errorf("got %q, %v", c.CA, err)
	}
}

func TestParseSSHHost(t *testing.T) {
	for given, want := range map[string]string{
		"git@GitHub.com": "git@github.com:22", "me@corp@[::1]:2222": "me@corp@[::1]:2222",
		"example.com": "", "-oProxy@example.com": "", "a b@example.com": "", "git@example.com:repo.git": "", "root@169.254.169.254": "", "git@": "",
	} {
		if h, err := ParseSSHHost(given); (err != nil) != (want == "") || err == nil && h.String() != want {
			t.Errorf("%q gave %q, %v", given, h, err)
		}
	}
}

func TestCheckSecret(t *testing.T) {
	for _, tc := range []struct {
		kind        Kind
		given, want Secret
		hidden      []string
	}{
		{Bearer, bom + "\r\n token-123 \r\n\r\n", "token-123", []string{"token-123"}},
		{Header, "Token abcd1234\n", "Token abcd1234", []string{"Token abcd1234"}},
		{Basic, "me:pass: word\n", "me:pass: word", []string{"pass: word"}},
		{Basic, "sk_test_123:", "sk_test_123:", []string{"sk_test_123"}},
		{OAuth2, "id:secret-1\r\n\r\nrefresh-1\r\n", "id:secret-1\nrefresh-1", []string{"secret-1", "refresh-1"}},
		{OAuth2, "public:\nrefresh-1", "public:\nrefresh-1", []string{"refresh-1"}},
		{SigV4, "AKID:key/12345:session=1", "AKID:key/12345:session=1", []string{"key/12345", "session=1"}},
		{Feed, "webcal://example.com/a.ics\n", "webcal://example.com/a.ics", []string{"webcal://example.com/a.ics"}},
	} {
		got, err := Credential{Kind: tc.kind}.CheckSecret(tc.given)
		if err != nil || got != tc.want || !slices.Equal(got.Hidden(tc.kind), tc.hidden) {
			t.Errorf("%q gave %q hiding %q, %v", string(tc.given), string(got), got.Hidden(tc.kind), err)
		}
	}
}

func TestCheckSecretRefuses(t *testing.T) {
	for _, tc := range []struct {
		kind       Kind
		given, why string
	}{
		{Bearer, " \n", "empty"},
		{Bearer, "hunter2", "too short to mask"},
		{Basic, "administrator:hunter2", "too short to mask"},
		{OAuth2, "a-long-client-id:hunter2", "too short to mask"},
		{Bearer, "Bearer hunter2-hunter2", "has a space"},
		{Bearer, `"hunter2-hunter2"`, "in quotes"},
		{Header, "hunter2-hunter2\nX-Other: 1", "2 lines"},
		{Bearer, "API_TOKEN=hunter2-hunter2", "only the value"},
		{Header, "x-api-key: hunter2-hunter2", "only the value"},
		{Header, "hunter2\rhunter2", "control character"},
		{Bearer, "\xff\xfeh\x00u\x00n\x00t\x00", "not UTF-8"},
		{Basic, "hunter2-hunter2", "USER:PASSWORD"},
		{OAuth2, "hunter2-hunter2:", "CLIENT_ID"},
		{SigV4, "hunter2-hunter2", "ACCESS_KEY_ID"},
		{SSHKey, "hunter2-hunter2", "SSH private key"},
		{Feed, "http://example.com/hunter2", "loopback"},
		{Bearer, strings.Repeat("x", MaxSecret+1), "64 KiB"},
	} {
		_, err := Credential{Kind: tc.kind, Field: "X-Api-Key"}.CheckSecret(Secret(tc.given))
		if text := fmt.Sprint(err); !strings.Contains(text, tc.why) || strings.Contains(text, "hunter2") {
			t.Errorf("%.30q: got %v, want %q", tc.given, err, tc.why)
		}
	}
}
