package mcpserver_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/mcpserver"
	"example.com/yett/internal/channel/builtin"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

type args = map[string]any

var longText = strings.Repeat("zoë ", 20_000)

type agent struct {
	*gatewaytest.Node
	t      *testing.T
	client *mcp.ClientSession
	wire   crossing
	url    string
	calls  atomic.Int32
}

// newAgent connects a real MCP client. Its target needs a card for each call.
func newAgent(t *testing.T) *agent {
	a := &agent{t: t, Node: gatewaytest.Start(t)}
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.calls.Add(1)
		fmt.Fprint(w, map[string]string{"/long": longText, "/binary": "\x00\xff\x01", "/type": r.Header.Get("Content-Type")}[r.URL.Path])
	}))
	t.Cleanup(target.Close)
	a.url = target.URL
	a.AddCredential(credential.Credential{Name: "api", URLs: []string{a.url}, PerCall: true}, "a-secret-token")

	near, far := mcp.NewInMemoryTransports()
	a.wire.Transport = near
	served := make(chan error)
	go func() { served <- mcpserver.Serve(context.Background(), a.Local, "test", far, builtin.Tools()) }()
	var err error
	if a.client, err = mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &a.wire, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = a.client.Close(); <-served })
	return a
}

func (a *agent) call(tool string, in args) (result action.Result, text string) {
	a.t.Helper()
	out, err := a.client.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: in})
	if err != nil || out.IsError {
		a.t.Fatalf("%s: %v %+v", tool, err, out)
	}
	structured, _ := json.Marshal(out.StructuredContent)
	if err := json.Unmarshal(structured, &result); err != nil {
		a.t.Fatal(err)
	}
	return result, out.Content[0].(*mcp.TextContent).Text
}

func (a *agent) want(status action.Status, tool string, in args) action.Result {
	a.t.Helper()
	result, text := a.call(tool, in)
	if result.Status != status || !strings.HasPrefix(text, "status: "+string(status)) {
		a.t.Fatalf("%s gave %s, want %s:\n%s", tool, result.Status, status, text)
	}
	return result
}

func (a *agent) post(path string) args {
	return args{"method": "POST", "url": a.url + path, "wait_seconds": 0}
}

func (a *agent) approved(in args) action.Result {
	a.t.Helper()
	id := a.want(action.AwaitingHuman, "http_request", in).RequestID
	a.ApproveNext()
	return a.want(action.Completed, "request_wait", args{"request_id": id})
}

func TestTheSameActionJoinsUntilItsResultIsSeen(t *testing.T) {
	a := newAgent(t)
	first := a.want(action.AwaitingHuman, "http_request", a.post("/pay"))
	if again := a.want(action.AwaitingHuman, "http_request", a.post("/pay")); again.RequestID != first.RequestID || !again.Joined || first.Joined || first.ExpiresAt.IsZero() || first.Next != action.Wait {
		t.Fatalf("asked twice, and got %+v and %+v", first, again)
	}
	a.ApproveNext()
	testenv.Eventually(t, "the action's end", func() bool { return len(a.Log(wire.LogQuery{Request: first.RequestID})) == 6 })
	patient := a.post("/pay")
	delete(patient, "wait_seconds")
	if late := a.want(action.Completed, "http_request", patient); late.RequestID != first.RequestID || !late.Joined || a.calls.Load() != 1 {
		t.Fatalf("the retry gave %+v, and the target was called %d times", late, a.calls.Load())
	}
	story := gatewaytest.Must(t, a.Admin, wire.TellStory, wire.Named{Name: first.RequestID})
	if last := story.Entries[len(story.Entries)-1]; last.Event != audit.RequestJoined || !strings.Contains(story.Outcome, "It ran") {
		t.Errorf("the story ends with %s, and says %q", last.Event, story.Outcome)
	}
	if next := a.want(action.AwaitingHuman, "http_request", a.post("/pay")); next.RequestID == first.RequestID {
		t.Error("an acknowledged result was joined")
	}
	changed := a.post("/pay")
	changed["body"] = "more"
	a.want(action.AwaitingHuman, "http_request", changed)
	a.Cards(2)
}

func TestARequestOutlivesAToolCallThatWasCutOff(t *testing.T) {
	a := newAgent(t)
	mcpserver.SetUnclaimedFor(t, time.Hour)
	in := args{"method": "POST", "url": a.url}
	id := a.cutOff(in, 1)
	testenv.Eventually(t, "the cancellation", a.wire.cancelled.Load)
	a.ApproveNext()
	if result := a.want(action.Completed, "http_request", in); result.RequestID != id || a.calls.Load() != 1 {
		t.Errorf("the retry gave %+v, and the target was called %d times", result, a.calls.Load())
	}
}

// cutOff makes a tool call, and cancels it once it has raised a card.
func (a *agent) cutOff(in args, cards int) (id string) {
	ctx, cancel := context.WithCancel(a.t.Context())
	defer cancel()
	go func() { _, _ = a.client.CallTool(ctx, &mcp.CallToolParams{Name: "http_request", Arguments: in}) }()
	return a.Cards(cards)[cards-1].RequestID
}

func TestACardThatNobodyComesBackForIsWithdrawn(t *testing.T) {
	a := newAgent(t)
	known := a.want(action.AwaitingHuman, "http_request", a.post("/known")).RequestID
	mcpserver.SetUnclaimedFor(t, 0)
	a.want(action.AwaitingHuman, "http_request", a.post("/known"))
	lost := a.cutOff(args{"method": "POST", "url": a.url + "/lost"}, 2)
	if left := a.Cards(1)[0].RequestID; left != known {
		t.Fatal("the card whose id the agent had was withdrawn")
	}
	if result := a.want(action.Cancelled, "request_wait", args{"request_id": lost}); result.Next != action.Resubmit || a.calls.Load() != 0 {
		t.Errorf("the withdrawn request gave %+v", result)
	}
}

// A crossing is the client's end of the wire. It can cancel a call that has
// been answered, as OpenCode does.
type crossing struct {
	mcp.Transport
	mcp.Connection
	last      atomic.Value
	cancelled atomic.Bool
}

func (c *crossing) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	c.Connection, err = c.Transport.Connect(ctx)
	return c, err
}

func (c *crossing) Write(ctx context.Context, message jsonrpc.Message) error {
	if call, ok := message.(*jsonrpc.Request); ok && call.IsCall() {
		c.last.Store(call.ID)
	} else if ok && call.Method == "notifications/cancelled" {
		defer c.cancelled.Store(true)
	}
	return c.Connection.Write(ctx, message)
}

func (c *crossing) cancelLast(ctx context.Context) error {
	params, _ := json.Marshal(mcp.CancelledParams{RequestID: c.last.Load().(jsonrpc.ID).Raw()})
	return c.Write(ctx, &jsonrpc.Request{Method: "notifications/cancelled", Params: params})
}

func TestCancel(t *testing.T) {
	a := newAgent(t)
	id := a.want(action.AwaitingHuman, "http_request", a.post("/pay")).RequestID
	if result := a.want(action.Cancelled, "request_cancel", args{"request_id": id}); result.Reason != action.ByAgent {
		t.Errorf("cancelled by %s", result.Reason)
	}
	a.Cards(0)
	a.want(action.Denied, "request_wait", args{"request_id": action.NewRequestID()})
}

func TestLongResultsComeInPagesAndBinaryOnesAreMarked(t *testing.T) {
	a := newAgent(t)
	page := a.approved(a.post("/long"))
	whole, pages := *page.Response.Body, 1
	for ; page.Response.NextOffset != 0; pages++ {
		page = a.want(action.Completed, "request_wait", args{"request_id": page.RequestID, "offset": page.Response.NextOffset})
		whole += *page.Response.Body
	}
	if whole != longText || pages != 4 || page.Response.TotalBytes != int64(len(longText)) {
		t.Errorf("got %d of %d bytes in %d pages", len(whole), len(longText), pages)
	}
	if binary := a.approved(a.post("/binary")).Response; binary.Encoding != "base64" || *binary.Body != base64.StdEncoding.EncodeToString([]byte("\x00\xff\x01")) {
		t.Errorf("the binary body came as %+v", binary)
	}
}

func TestJSONBodyGetsItsType(t *testing.T) {
	a := newAgent(t)
	in := a.post("/type")
	in["body"] = ` {"a": 1}`
	if got := *a.approved(in).Response.Body; got != "application/json" {
		t.Errorf("the body was sent as %q", got)
	}
}

func TestToolsWorkThroughAStoppedOrLockedGateway(t *testing.T) {
	a := newAgent(t)
	before := a.want(action.AwaitingHuman, "http_request", a.post("/pay"))
	a.Stop()
	a.want(action.Cancelled, "request_wait", args{"request_id": before.RequestID})
	if tools, err := a.client.ListTools(t.Context(), nil); err != nil || len(tools.Tools) != 3+len(builtin.Tools()) {
		t.Fatalf("listed %v, %v", tools, err)
	}
	if down := a.want(action.Denied, "http_request", a.post("/pay")); down.Reason != action.GatewayUnavailable || !strings.Contains(down.Recovery, "yett serve") {
		t.Errorf("with no gateway: %+v", down)
	}
	a.Restart()
	if locked := a.want(action.AwaitingUnlock, "http_request", a.post("/pay")); locked.Next != action.Resubmit {
		t.Errorf("while locked: %+v", locked)
	}
	if _, text := a.call("access_list", nil); !strings.Contains(text, "locked") || !strings.Contains(text, a.url) {
		t.Errorf("while locked, access_list says %q", text)
	}
	a.Unlock()
	a.approved(a.post("/pay"))
}

func TestAnApproverWhoComesLateCanHaveItAskedAgain(t *testing.T) {
	a := newAgent(t)
	id := a.want(action.AwaitingHuman, "http_request", a.post("/pay")).RequestID
	a.Clock.Advance(2 * time.Minute)
	a.want(action.Expired, "request_wait", args{"request_id": id})
	gatewaytest.Must(t, a.Admin, wire.AskAgain, wire.Named{Name: id})
	if result := a.want(action.Expired, "request_wait", args{"request_id": id}); !strings.Contains(result.Recovery, "admin is there") {
		t.Errorf("the recovery is %q", result.Recovery)
	}
}

func TestCredentialRequest(t *testing.T) {
	a := newAgent(t)
	ask := args{"url": "https://api.example.com/v1", "purpose": "read the invoices", "wait_seconds": 0}
	id := a.want(action.AwaitingHuman, "credential_request", ask).RequestID
	a.AddCredential(credential.Credential{Name: "new", URLs: []string{"https://api.example.com"}}, "typed-by-a-person")
	if _, text := a.call("request_wait", args{"request_id": id}); !strings.Contains(text, "completed") || strings.Contains(text, "typed-by") {
		t.Errorf("the agent was told %q", text)
	}
	a.want(action.Completed, "credential_request", ask)
}
