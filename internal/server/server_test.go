package server_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestNothingBeyondLoopbackWithoutTLSOrAProxy(t *testing.T) {
	const url = "https://yett.example.com"
	proxy := func(prefix string) []netip.Prefix { return []netip.Prefix{netip.MustParsePrefix(prefix)} }
	for _, o := range []server.Options{
		{Listen: ":9388"}, {Listen: "0.0.0.0:9388"}, {Listen: "192.0.2.1:9388"}, {Metrics: ":9090"}, {Listen: "9388"},
		{Public: server.Public{URL: url}},
		{Public: server.Public{URL: url, CertFile: "c"}},
		{Public: server.Public{URL: url, Proxies: proxy("0.0.0.0/0")}},
		{Public: server.Public{Proxies: proxy("10.0.0.0/8")}, Listen: ":9388"},
		{Public: server.Public{URL: "http://yett.example.com", Proxies: proxy("10.0.0.0/8")}},
		{Public: server.Public{URL: "https://192.0.2.1", Proxies: proxy("10.0.0.0/8")}},
	} {
		if o.Check() == nil {
			t.Errorf("accepted %+v on %q and %q", o.Public, o.Listen, o.Metrics)
		}
	}
	for want, o := range map[string]server.Options{
		":443":               {Public: server.Public{URL: url, CertFile: "c", KeyFile: "k"}},
		":8443":              {Public: server.Public{URL: url + ":8443", CertFile: "c", KeyFile: "k"}},
		server.DefaultListen: {Public: server.Public{URL: url, Proxies: proxy("10.0.0.0/8")}},
	} {
		if err := o.Check(); err != nil || o.Address() != want {
			t.Errorf("%+v listens on %s, want %s: %v", o.Public, o.Address(), want, err)
		}
	}
}

// served starts a node with its own TLS.
func served(t *testing.T, adjust ...func(*server.Options)) (*gatewaytest.Node, *testenv.CA) {
	ca, addr := testenv.NewCA(t), testenv.FreeAddr(t)
	return gatewaytest.Start(t, append(adjust, func(o *server.Options) {
		o.Listen = addr
		o.Public = server.Public{URL: strings.Replace(addr, "127.0.0.1", "HTTPS://LocalHost", 1), CertFile: ca.CertFile, KeyFile: ca.KeyFile}
	})...), ca
}

func get(ca *testenv.CA, url string) (*http.Response, string, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca.PEM))
	resp, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return nil, "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return resp, string(body), err
}

func TestTheCertificateFollowsItsFiles(t *testing.T) {
	n, old := served(t)
	renewed := testenv.NewCA(t)
	chain, _ := os.ReadFile(renewed.CertFile)
	if err := os.WriteFile(renewed.CertFile, []byte("\ufeff"+strings.ReplaceAll(string(chain), "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		from, to string
		trusted  *testenv.CA
	}{{renewed.CertFile, old.CertFile, old}, {renewed.KeyFile, old.KeyFile, renewed}} {
		if err := os.Rename(step.from, step.to); err != nil {
			t.Fatal(err)
		}
		if resp, _, err := get(step.trusted, n.URL); err != nil || resp.StatusCode != http.StatusOK || resp.Header.Get("Strict-Transport-Security") == "" {
			t.Fatalf("with %d of the two files replaced: %v, %v", i+1, resp, err)
		}
	}
}

func TestHealthAndMetrics(t *testing.T) {
	faults, metrics := new(storetest.Faults), testenv.FreeAddr(t)
	var log testenv.Output
	n, ca := served(t, func(o *server.Options) {
		o.Store, o.Metrics, o.Gateway.Log = faults.Options(), metrics, slog.New(slog.NewTextHandler(&log, nil))
	})
	logs := func(text string) {
		t.Helper()
		testenv.Eventually(t, "the log to say "+text, func() bool { return strings.Contains(log.String(), text) })
	}
	want := func(when, codes string) {
		t.Helper()
		testenv.Eventually(t, "the health of a node that is "+when, func() bool {
			got := ""
			for _, path := range []string{"/healthz", "/readyz?locked=ok", "/readyz"} {
				if resp, _, err := get(ca, "https://"+n.Options.Listen+path); err == nil {
					got += fmt.Sprint(resp.StatusCode, " ")
				}
			}
			return got == codes+" "
		})
	}
	want("open", "200 200 200")
	gatewaytest.Ask(t, n.Local.Session(wire.MCP, 0), gatewaytest.HTTP("GET", "https://unbound.example.com/private", "")).Result(t)
	_, text, err := get(ca, "http://"+metrics+"/metrics")
	if err != nil || !strings.Contains(text, "\nyett_requests_total{status=\"denied\"} 1\n") || !strings.Contains(text, "\nyett_ready 1\n") || strings.Contains(text, "unbound") {
		t.Errorf("the metrics are %s: %v", text, err)
	}
	if _, text, _ := get(ca, n.URL+"/metrics"); strings.Contains(text, "yett_ready") {
		t.Error("the public port has the metrics")
	}
	faults.Down()
	want("without its store", "200 503 503")
	logs("actions are refused")
	stranger, key := remote(t, n, ca)
	if _, err := client.Do(t.Context(), stranger, wire.Enrol, wire.Enrolling{Key: key}); !wire.Is(err, wire.Unavailable) || strings.Contains(err.Error(), "database") {
		t.Errorf("a stranger was told: %v", err)
	}
	faults.Heal()
	logs("recorded again")
	gatewaytest.Must(t, n.Local, wire.Lock, wire.None{})
	want("locked", "200 200 503")
}

// remote is a machine that has yet to enrol, and its key.
func remote(t *testing.T, n *gatewaytest.Node, ca *testenv.CA) (*client.Client, string) {
	key := rand.Text()
	c, err := client.Remote(client.Login{URL: n.URL, Key: key, CA: ca.PEM})
	if err != nil {
		t.Fatal(err)
	}
	return c, key
}

func enrolled(t *testing.T, n *gatewaytest.Node, ca *testenv.CA) *client.Client {
	device, key := remote(t, n, ca)
	gatewaytest.Must(t, n.Admin, wire.ConfirmDevice, wire.DeviceCode{Code: gatewaytest.Must(t, device, wire.Enrol, wire.Enrolling{Key: key}).Code})
	return device
}

func TestACallThatANodeDeclinesIsKnownNotToHaveRun(t *testing.T) {
	faults := new(storetest.Faults)
	n, ca := served(t, func(o *server.Options) {
		o.Location, o.Store = storetest.Postgres(t), faults.Options()
	})
	t.Cleanup(faults.Heal)
	session := enrolled(t, n, ca).Session(wire.MCP, 0)
	defer session.Close()
	ask := func() action.Result {
		return gatewaytest.Ask(t, session, gatewaytest.HTTP("GET", "https://unbound.example.com/", "")).Result(t)
	}
	ask() // This leaves a stream in the pool.
	n.Options.Store.Writer, n.Options.Listen = nil, testenv.FreeAddr(t)
	peer := n.Peer()
	peer.Restart()
	testenv.Eventually(t, "the peer to be seen", func() bool { return n.Gateway.LockedNodes() == 1 })
	peer.Unlock()
	gatewaytest.Must(t, n.Local, wire.Status, wire.None{})
	faults.Down()
	testenv.Eventually(t, "the node to lose its store", n.Gateway.OtherIsReady)
	if got := ask(); got.Status != action.Denied || got.Reason != action.AuditUnavailable {
		t.Errorf("got %+v", got)
	}
}

func TestAnUnknownRouteNamesItsCause(t *testing.T) {
	newer := wire.Route[wire.None, wire.None]{Name: "of/a/later/release"}
	if _, err := client.Do(t.Context(), gatewaytest.Start(t).Local, newer, wire.None{}); !strings.Contains(fmt.Sprint(err), "same version") {
		t.Errorf("got %v", err)
	}
}

func TestStrangersHoldUpNobody(t *testing.T) {
	n, ca := served(t)
	device := enrolled(t, n, ca)
	stranger, _ := remote(t, n, ca)
	if _, err := client.Do(t.Context(), stranger, wire.SignIn, wire.SignInProof{Passphrase: strings.Repeat("x", 65<<10)}); !wire.Is(err, wire.Invalid) {
		t.Errorf("a large body gave %v", err)
	}
	testenv.Eventually(t, "the stranger to be limited", func() (limited bool) {
		for range 50 {
			_, err := client.Do(t.Context(), stranger, wire.AccessList, wire.None{})
			if limited = wire.Is(err, wire.TooMany); !limited && !wire.Is(err, wire.Unauthenticated) {
				t.Fatalf("a stranger got %v", err)
			}
		}
		return limited
	})
	for range 300 {
		silent, err := net.Dial("tcp", n.Options.Listen)
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
	}
	device.Close()
	gatewaytest.Must(t, device, wire.AccessList, wire.None{})
}

func TestCheckpointsGoToAFileAndAWebhook(t *testing.T) {
	const key = "a signing key of some length"
	var posted testenv.Output
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); testenv.VerifyWebhook(r.Header, body, key) == nil {
			_, _ = posted.Write(body)
		}
	}))
	defer receiver.Close()
	file := filepath.Join(t.TempDir(), "checkpoints")
	n := gatewaytest.Start(t, func(o *server.Options) {
		route := notify.Route{Kind: notify.Webhook, URL: credential.Secret(receiver.URL), Key: key}
		o.Checkpoints = server.Checkpoints{File: file, Webhooks: []notify.Route{route}, Every: 20 * time.Millisecond}
	})
	bothHave := func() bool {
		head := gatewaytest.Must(t, n.Local, wire.Checkpoint, wire.None{}).Head
		saved, _ := os.ReadFile(file)
		fromFile, _ := audit.ParseCheckpoint(saved)
		fromWebhook, _ := audit.ParseCheckpoint([]byte(posted.String()))
		return fromFile.Head == head && fromWebhook.Head == head
	}
	testenv.Eventually(t, "the latest checkpoint", bothHave)
	n.Options.Checkpoints = server.Checkpoints{}
	if n.Restart(); !bothHave() {
		t.Error("the last head before the stop was not kept")
	}
}
