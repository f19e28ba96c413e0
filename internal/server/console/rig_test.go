package console_test

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

const (
	secret     = "sk-live-0123456789abcdef"
	passphrase = gatewaytest.Passphrase
)

var chromium consoletest.Browser

func TestMain(m *testing.M) {
	// These tests mostly wait, for a card's buttons to settle or a page to poll.
	_ = flag.Set("test.parallel", "4") // The command line, parsed later, overrides it.
	defer chromium.Close()
	m.Run()
}

// A rig is a gateway, an agent's session and a target. Calls under /api need a
// session grant, those under /admin a click each, and those under /keys a passkey.
type rig struct {
	*gatewaytest.Node
	t      *testing.T
	agent  *client.Session
	target *httptest.Server

	mu   sync.Mutex
	hits []string
}

func newRig(t *testing.T, adjust ...func(*server.Options)) *rig {
	t.Helper()
	r := &rig{t: t}
	r.target = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.hits = append(r.hits, req.Method+" "+req.URL.Path)
		if strings.HasSuffix(req.URL.Path, "/broken") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, "carried the secret: ", strings.Contains(fmt.Sprint(req.Header, req.URL), secret))
	}))
	t.Cleanup(r.target.Close)
	r.Node = gatewaytest.Start(t, adjust...)
	r.AddCredential(credential.Credential{Name: "api", URLs: []string{r.target.URL + "/api"}}, secret)
	r.AddCredential(credential.Credential{Name: "admin", URLs: []string{r.target.URL + "/admin"}, PerCall: true}, secret)
	r.AddCredential(credential.Credential{Name: "keys", URLs: []string{r.target.URL + "/keys"}, PerCall: true, Confirm: action.Passkey}, secret)
	r.newSession()
	return r
}

func (r *rig) newSession() {
	r.agent = r.Local.Session(wire.MCP, 0)
	r.t.Cleanup(r.agent.Close)
}

// signedIn opens a tab for an approver.
func (r *rig) signedIn(name string) *consoletest.Tab {
	r.t.Helper()
	tab := chromium.Open(r.t, r.URL)
	tab.SignIn(name, passphrase)
	return tab
}

// call is one such as "PATCH /admin/x {}".
func (r *rig) call(line string) client.Call {
	words := append(strings.SplitN(line, " ", 3), "")
	return gatewaytest.HTTP(words[0], r.target.URL+words[1], words[2])
}

func (r *rig) ask(line string) *gatewaytest.Call { return r.send(r.call(line)) }

func (r *rig) send(call client.Call) *gatewaytest.Call { return gatewaytest.Ask(r.t, r.agent, call) }

func (r *rig) want(c *gatewaytest.Call, status action.Status, reason action.Reason) {
	r.t.Helper()
	if got := c.Result(r.t); got.Status != status || got.Reason != reason {
		r.t.Fatalf("got %s (%s): %s\nwant %s (%s)", got.Status, got.Reason, got.Recovery, status, reason)
	}
}

func (r *rig) wantSeen(want ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.hits, want) {
		r.t.Fatalf("the target saw %q, want %q", r.hits, want)
	}
}

// record keeps the body of every call that the page makes from now on.
func record(tab *consoletest.Tab) {
	consoletest.Eval[bool](tab, `() => {
		const real = window.fetch;
		window.sent = [];
		window.fetch = (path, init) => (sent.push({path, body: init.body}), real(path, init));
		return true;
	}`)
}

// sent gives the bodies that were recorded for the routes that start so.
func sent(tab *consoletest.Tab, route string) []string {
	return consoletest.Eval[[]string](tab, `(route) => sent.filter((s) => s.path.startsWith('/v1/' + route)).map((s) => s.body)`, route)
}

// refusal calls a route with the tab's own sign-in, and gives the refusal's code.
func refusal(tab *consoletest.Tab, route string, in any) wire.Code {
	return consoletest.Eval[wire.Code](tab, `async (route, input) => (await import('/lib/api.js')).call(route, input).then(() => '', (e) => e.code)`, route, in)
}
