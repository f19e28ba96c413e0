package mcpserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/mcpserver"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

// A counter is a target whose calls need no further card. It answers with the
// call's number and body, and at /slow only once release is closed.
type counter struct {
	url     string
	calls   atomic.Int32
	release chan struct{}
}

func (a *agent) grantedCounter() *counter {
	c := &counter{release: make(chan struct{})}
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := c.calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/slow" {
			<-c.release
		}
		fmt.Fprintf(w, "%d%s", n, body)
	}))
	a.t.Cleanup(target.Close)
	c.url = target.URL
	a.AddCredential(credential.Credential{Name: "counter", URLs: []string{c.url}, Writes: credential.WritesSession}, "another-secret-token")
	a.approved(args{"method": "GET", "url": c.url, "wait_seconds": 0})
	c.calls.Store(0)
	return c
}

func TestACancellationAfterTheAnswerMeansNothing(t *testing.T) {
	a := newAgent(t)
	mcpserver.SetUnclaimedFor(t, 0)
	c := a.grantedCounter()
	cancel := func() {
		if err := a.wire.cancelLast(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	id := a.want(action.AwaitingHuman, "http_request", a.post("/pay")).RequestID
	cancel()
	for i, method := range []string{"GET", "GET", "POST", "POST"} {
		if got := a.want(action.Completed, "http_request", args{"method": method, "url": c.url}); *got.Response.Body != fmt.Sprint(i+1) || got.Joined {
			t.Errorf("call %d, a %s, got the answer to call %s", i+1, method, *got.Response.Body)
		}
		cancel()
	}
	a.want(action.AwaitingHuman, "request_wait", args{"request_id": id, "wait_seconds": 0})
}

func TestParallelIdenticalCallsAllRun(t *testing.T) {
	a := newAgent(t)
	c := a.grantedCounter()
	var calls sync.WaitGroup
	defer calls.Wait()
	defer close(c.release)
	for range 3 {
		calls.Go(func() {
			if result, text := a.call("http_request", args{"method": "POST", "url": c.url + "/slow"}); result.Status != action.Completed || result.Joined {
				t.Error(text)
			}
		})
	}
	testenv.Eventually(t, "three calls at the target", func() bool { return c.calls.Load() == 3 })
}

func TestARetryJoinsAWriteAndRepeatsARead(t *testing.T) {
	for method, want := range map[string]string{"POST": "1", "GET": "2"} {
		a := newAgent(t)
		c := a.grantedCounter()
		in := args{"method": method, "url": c.url + "/slow"}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = a.client.CallTool(ctx, &mcp.CallToolParams{Name: "http_request", Arguments: in}) }()
		testenv.Eventually(t, "the call", func() bool { return c.calls.Load() == 1 })
		cancel()
		testenv.Eventually(t, "the cancellation", a.wire.cancelled.Load)
		if _, err := a.client.ListTools(t.Context(), nil); err != nil { // The server has now read it.
			t.Fatal(err)
		}
		close(c.release)
		result, text := a.call("http_request", in)
		if joined := want == "1"; *result.Response.Body != want || result.Joined != joined || strings.Contains(text, "joined: true") != joined {
			t.Errorf("the retry of a %s gave:\n%s", method, text)
		}
	}
}

func TestLargeJSONIsNarrowedByAFilter(t *testing.T) {
	a := newAgent(t)
	c := a.grantedCounter()
	// The target's answer is two values: the call's number, and then this.
	items := " [" + strings.Repeat(`{"id":12345678901234567890,"note":"<zoë>"},`, 5000) + `{"id":2}]`
	first := a.want(action.Completed, "http_request", args{"method": "POST", "url": c.url, "body": items, "jq": "arrays | .[0], length"})
	if got := *first.Response.Body; got != `{"id":12345678901234567890,"note":"<zoë>"}`+"\n5001\n" || first.Response.NextOffset != 0 {
		t.Errorf("the filter gave %q", got)
	}
	if again := a.want(action.Completed, "request_wait", args{"request_id": first.RequestID, "jq": "arrays | last.id"}); *again.Response.Body != "2\n" {
		t.Errorf("another filter gave %q", *again.Response.Body)
	}
	failed := a.want(action.Completed, "request_wait", args{"request_id": first.RequestID, "jq": ".id"})
	if !strings.Contains(failed.Recovery, "jq was not applied") || !strings.HasPrefix(*failed.Response.Body, "1 [") {
		t.Errorf("a filter that fails gave %q", failed.Recovery)
	}
	out, err := a.client.CallTool(t.Context(), &mcp.CallToolParams{Name: "http_request", Arguments: args{"method": "POST", "url": c.url, "jq": ".["}})
	if err != nil || !out.IsError || c.calls.Load() != 1 {
		t.Errorf("a malformed filter gave %+v, %v", out, err)
	}
}

func TestArguments(t *testing.T) {
	a := newAgent(t)
	c := a.grantedCounter()
	const body = `{"z":12345678901234567890,"a":[1.50]}`
	in := args{"method": "POST", "url": c.url, "body": json.RawMessage(body), "wait_for_previous": true}
	if got := *a.want(action.Completed, "http_request", in).Response.Body; got != "1"+body {
		t.Errorf("the target answered %s", got)
	}
	for slip, meant := range map[string]string{"Body": "body", "boyd": "body", "json": "body", "request_body": "body", "header": "headers", "waitSeconds": "wait_seconds"} {
		out, err := a.client.CallTool(t.Context(), &mcp.CallToolParams{Name: "http_request", Arguments: args{"method": "POST", "url": c.url, slip: "x"}})
		if err != nil || !out.IsError || !strings.Contains(out.Content[0].(*mcp.TextContent).Text, `use "`+meant+`"`) || c.calls.Load() != 1 {
			t.Errorf("%s gave %+v, %v", slip, out, err)
		}
	}
}
