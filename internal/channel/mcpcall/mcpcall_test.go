package mcpcall

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/wire"
)

const token = "mcp_live_8d41c07be2a95f36"

func init() { channel.Register(Definition) }

type reply struct{ bytes.Buffer }

func (*reply) Head(wire.Head) error { return nil }
func (*reply) Flush() error         { return nil }
func (r *reply) Write(_ wire.Frame, p []byte) error {
	_, err := r.Buffer.Write(p)
	return err
}

// The SDK's own server speaks the newest protocol, which the reference servers do not.
func TestEachFateOfACallOverHTTP(t *testing.T) {
	const exact = `{"id":9223372036854775807}`
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", Description: "Uses " + token, InputSchema: map[string]any{"type": "object"}},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("X-Key")}}, StructuredContent: r.Params.Arguments}, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	var fault atomic.Pointer[func(http.ResponseWriter)]
	var calls atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "tools/call" {
			calls.Add(1)
			if answer := fault.Swap(nil); answer != nil {
				(*answer)(w)
				return
			}
		}
		handler.ServeHTTP(w, r)
	}))
	defer site.Close()

	cred := credential.Credential{Name: "site", Kind: OverHTTP, Target: site.URL, Options: map[string]string{HeaderOption: "X-Key"}}
	notes, err := check(t.Context(), &cred, token)
	if shown := strings.Join(notes, ""); err != nil || !strings.Contains(shown, "echo (asks): Uses ***YETTMASK") {
		t.Fatalf("the tools are %q: %v", shown, err)
	}
	c, memory := New(channel.Host{Log: slog.New(slog.DiscardHandler)}), new(channel.Memory)
	defer c.Reset()
	perform := func() (string, error) {
		out := new(reply)
		call := &channel.Call{
			Secret: secret.ForAction(secret.Seal[credential.Secret](token)), Body: strings.NewReader(exact), Unmasked: out,
			Mask: mask.NewIndex(mask.Of(OverHTTP, token)).Masker(), Memory: memory, Lifetime: new(channel.Lifetime),
		}
		call.Credential, call.Action = cred, action.Action{Operation: "echo"}
		if err := c.Perform(t.Context(), call); err != nil {
			return "", err
		}
		err := call.Finish()
		return out.String(), err
	}

	for name, f := range map[string]struct {
		answer func(http.ResponseWriter)
		// want is in the result. With none, the call may have run.
		want string
	}{
		"a refusal": {func(w http.ResponseWriter) { http.Error(w, "slow down", http.StatusTooManyRequests) }, "429 Too Many Requests. slow down"},
		"a redirect": {func(w http.ResponseWriter) {
			w.Header().Set("Location", "/b")
			w.WriteHeader(http.StatusTemporaryRedirect)
		}, "follows no redirect"},
		"a fault":      {func(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }, ""},
		"a hang-up":    {func(http.ResponseWriter) { panic(http.ErrAbortHandler) }, ""},
		"a cut stream": {func(w http.ResponseWriter) { w.Header().Set("Content-Type", "text/event-stream") }, ""},
	} {
		calls.Store(0)
		fault.Store(&f.answer)
		got, err := perform()
		if !strings.Contains(got, f.want) || (err != nil) != (f.want == "") || channel.NotSent(err) || calls.Load() != 1 {
			t.Errorf("%s, met %d times, gave %s and %v", name, calls.Load(), got, err)
		}
		if got, err := perform(); !strings.Contains(got, exact) || !strings.Contains(got, `"text":"***YETTMASK`) {
			t.Errorf("after %s, a call gave %s and %v", name, got, err)
		}
	}
	site.Close()
	memory.Forget()
	if _, err := perform(); !channel.NotSent(err) {
		t.Errorf("with no server: %v", err)
	}
}

func TestWhatAServerSuggestsOfAToolsClass(t *testing.T) {
	reads, destroys := &mcp.ToolAnnotations{ReadOnlyHint: true}, &mcp.ToolAnnotations{DestructiveHint: new(true)}
	for _, c := range []struct {
		name  string
		hints *mcp.ToolAnnotations
		want  string
	}{
		{"get_merge_request", reads, "routine"}, {"get_issue", nil, "bounded"}, {"dropbox_upload", nil, "bounded"},
		{"write_file", destroys, "high_impact"}, {"deleteRow", reads, "high_impact"}, {"repo.forceDelete", nil, "high_impact"},
	} {
		if got := toolOf(&mcp.Tool{Name: c.name, Annotations: c.hints}, mask.New()).Class; got != c.want {
			t.Errorf("%s is %s, want %s", c.name, got, c.want)
		}
	}
}

func TestAnAgentChoosesOnlyAPinnedToolAndItsArguments(t *testing.T) {
	cred := credential.Credential{Name: "s", Kind: OverStdio, Tools: []credential.Tool{{Name: "look", Class: "routine"}}}
	pl := planner{"s": {Credential: cred, Service: "personal"}, "api": {Credential: credential.Credential{Kind: credential.Bearer}, Service: "personal"}}
	for name, r := range map[string]channel.Request{
		"another tool":         {Action: action.Action{Target: "s", Operation: "Look"}},
		"a header":             {Action: action.Action{Target: "s", Operation: "look", Header: http.Header{"A": {"b"}}}},
		"a list":               {Action: action.Action{Target: "s", Operation: "look"}, Body: []byte("[]")},
		"a second message":     {Action: action.Action{Target: "s", Operation: "look"}, Body: []byte("{}\n{}")},
		"an HTTP credential":   {Action: action.Action{Target: "api", Operation: "look"}},
		"a command of its own": {Action: action.Action{Target: "sh -c id", Operation: "look"}},
	} {
		if p, err := pl.Plan(r); err == nil && p.Service != "" {
			t.Errorf("%s was planned", name)
		}
	}
}

func TestAStdioCredentialThatCouldNotWorkIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		target, secrets, env string
		secret               credential.Secret
	}{
		"needs a command":     {},
		"not closed":          {target: "a 'b"},
		"whole paths":         {target: "./server"},
		"named twice":         {target: "a", secrets: "KEY", env: "KEY=b"},
		"needs 2":             {target: "a", secrets: "A B", secret: token},
		"too short":           {target: "a", secrets: "A", secret: "short"},
		"also in the command": {target: "a --key " + token, secrets: "A", secret: token},
	} {
		cred := credential.Credential{Name: "s", Kind: OverStdio, Target: c.target, Options: map[string]string{SecretsOption: c.secrets, EnvOption: c.env}}
		err := cred.Normalize()
		if err == nil {
			_, err = cred.CheckSecret(c.secret)
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if checkTools([]credential.Tool{{Name: "a", Class: "routine", InputSchema: json.RawMessage(`{"type": "array"}`)}}) == nil {
		t.Error("a tool that no client could take was pinned")
	}
}
