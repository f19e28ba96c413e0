package gateway_test

import (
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
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

const secret = "sk-live-0123456789abcdef"

// A rig is a gateway, one agent's session, and a target. Calls under /api need
// a session grant, and those under /admin a card each.
type rig struct {
	*gatewaytest.Node
	t       testing.TB
	agent   *client.Session
	target  *httptest.Server
	handler http.HandlerFunc

	mu   sync.Mutex
	hits []string
}

func newRig(t testing.TB, adjust ...func(*server.Options)) *rig {
	t.Helper()
	r := &rig{t: t}
	r.target = httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(r.target.Close)
	r.Node = gatewaytest.Start(t, adjust...)
	r.AddCredential(credential.Credential{Name: "api", URLs: []string{r.target.URL + "/api"}, Writes: credential.WritesSession}, secret)
	r.AddCredential(credential.Credential{Name: "admin", URLs: []string{r.target.URL + "/admin"}, PerCall: true}, secret+"-admin")
	r.agent = r.Local.Session(wire.MCP, 0)
	t.Cleanup(r.agent.Close)
	return r
}

// serve echoes the credential. A path that ends in /stream answers with an
// event stream that stays open, and one that ends in /hang never answers.
func (r *rig) serve(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	r.hits = append(r.hits, strings.TrimSpace(req.Method+" "+req.URL.Path+" "+string(body[:min(len(body), 100)])))
	handler := r.handler
	r.mu.Unlock()
	switch {
	case handler != nil:
		handler(w, req)
	case strings.HasSuffix(req.URL.Path, "/stream"):
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		<-req.Context().Done()
	case strings.HasSuffix(req.URL.Path, "/hang"):
		<-req.Context().Done()
	default:
		fmt.Fprintf(w, "%d bytes with %s", len(body), req.Header.Get("Authorization"))
	}
}

func (r *rig) handle(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handler = handler
}

func (r *rig) seen() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.hits)
}

func (r *rig) wantSeen(want ...string) {
	r.t.Helper()
	if got := r.seen(); !slices.Equal(got, want) {
		r.t.Fatalf("the target saw %q, want %q", got, want)
	}
}

func (r *rig) awaitSeen(count int) {
	r.t.Helper()
	testenv.Eventually(r.t, "the target to be called", func() bool { return len(r.seen()) == count })
}

// ask starts a call such as "PATCH /admin/x {}".
func (r *rig) ask(line string) *gatewaytest.Call {
	words := append(strings.SplitN(line, " ", 3), "")
	return gatewaytest.Ask(r.t, r.agent, gatewaytest.HTTP(words[0], r.target.URL+words[1], words[2]))
}

// grant has the admin grant the agent's session, with one call to /api/first.
func (r *rig) grant() {
	r.t.Helper()
	first := r.ask("GET /api/first")
	r.ApproveNext()
	r.want(first, action.Completed, "")
}

func (r *rig) want(c *gatewaytest.Call, status action.Status, reason action.Reason) action.Result {
	r.t.Helper()
	got := c.Result(r.t)
	if got.Status != status || got.Reason != reason {
		r.t.Fatalf("got %s (%s): %s\nwant %s (%s)", got.Status, got.Reason, got.Recovery, status, reason)
	}
	return got
}

// wantEvents waits for a request's terminal event, and checks all its events.
func (r *rig) wantEvents(id string, want ...audit.Event) []audit.Entry {
	r.t.Helper()
	var entries []audit.Entry
	testenv.Eventually(r.t, "the terminal event of "+id, func() bool {
		entries = r.Log(wire.LogQuery{Request: id})
		return slices.ContainsFunc(entries, func(e audit.Entry) bool { return e.Event.Terminal() })
	})
	var got []audit.Event
	for _, e := range entries {
		got = append(got, e.Event)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("the log has %q, want %q", got, want)
	}
	return entries
}

func approvalOf(card wire.Card) wire.Approval {
	return wire.Approval{RequestID: card.RequestID, Digest: card.Digest}
}

func must[In, Out any](r *rig, c *client.Client, route wire.Route[In, Out], in In) Out {
	r.t.Helper()
	return gatewaytest.Must(r.t, c, route, in)
}

func refused[In, Out any](r *rig, code wire.Code, c *client.Client, route wire.Route[In, Out], in In) {
	r.t.Helper()
	if _, err := client.Do(r.t.Context(), c, route, in); !wire.Is(err, code) {
		r.t.Fatalf("%s gave %v, want %s", route.Name, err, code)
	}
}
