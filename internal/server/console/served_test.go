package console_test

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"log"
	"net/http/httputil"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// balancer sends the calls of each route to the nodes in turn.
func balancer(nodes ...string) *httputil.ReverseProxy {
	var mu sync.Mutex
	turns := map[string]int{}
	return &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		mu.Lock()
		defer mu.Unlock()
		turns[r.In.URL.Path]++
		r.Out.URL.Scheme, r.Out.URL.Host = "http", nodes[turns[r.In.URL.Path]%len(nodes)]
		r.SetXForwarded()
	}}
}

func TestRemoteCommandPastALockedNode(t *testing.T) {
	t.Parallel()
	ca, sshd, first, second := testenv.NewCA(t), testenv.SSHD(t), testenv.FreeAddr(t), testenv.FreeAddr(t)
	front := ca.Serve(t, balancer(first, second))
	url := strings.Replace(front.URL, "127.0.0.1", "localhost", 1)
	r := newRig(t, func(o *server.Options) {
		o.Location, o.Listen = storetest.Postgres(t), first
		o.Public = server.Public{URL: url, Proxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}
	})
	r.Options.Listen = second
	peer := r.Peer()
	peer.Restart()

	host, _ := credential.ParseSSHHost(sshd.Account)
	host.HostKeys = sshd.HostKeys
	key, err := os.ReadFile(sshd.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	r.AddCredential(credential.Credential{Name: "box", Kind: credential.SSHKey, SSH: &host, PerCall: true}, credential.Secret(key))
	machine := wire.Enrolling{Key: rand.Text(), Name: "laptop"}
	gatewaytest.Must(t, r.Admin, wire.ConfirmDevice, wire.DeviceCode{Code: gatewaytest.Must(t, r.Local, wire.Enrol, machine).Code})
	remote, err := client.Remote(client.Login{URL: url, Key: machine.Key, CA: ca.PEM})
	if err != nil {
		t.Fatal(err)
	}
	r.agent = remote.Session(wire.MCP, 0)
	t.Cleanup(r.agent.Close)

	pin := sha256.Sum256(front.Certificate().RawSubjectPublicKeyInfo)
	tab := consoletest.Open(t, url, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(pin[:])))
	tab.SignIn("", passphrase)
	call := r.send(question(t, action.SSH, `printf '\033[2Jup 3 days'`+"\necho careful >&2", "box", nil))
	look(t, tab, "remote-card", "run this command?", "3 days'\necho careful", sshd.Account, "declared", "admin on laptop", "A gateway node is locked.")
	tab.Until("a command that right-to-left letters cannot reorder", `() => getComputedStyle(document.querySelector('.operation pre')).unicodeBidi === 'bidi-override'`)
	tab.Approve(call.ID)
	r.want(call, action.Completed, "")
	tab.Go("activity/" + call.ID)
	tab.SeeIn("ol", "Exited 0", `\x1b[2Jup 3 days`, "careful")

	tab.Press("Unlock it")
	tab.Fill("Passphrase or recovery key", passphrase)
	tab.Press("Unlock")
	testenv.Eventually(t, "the other node to open", func() bool {
		return gatewaytest.Must(t, peer.Local, wire.Status, wire.None{}).Vault == wire.VaultOpen
	})
}
