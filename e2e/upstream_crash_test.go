package e2e_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

// toolCallers call a server's look, which a grant covers, and its write, which has cards.
func toolCallers(server string) (callers []func(id string) client.Call) {
	for _, tool := range []string{"look", "look", "look", "write", "write"} {
		callers = append(callers, func(id string) client.Call {
			return client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.MCP, Target: server, Operation: tool}}, Content: []byte(`{"id": "` + id + `"}`)}
		})
	}
	return callers
}

func mcpOverHTTPCrashTarget(h *home) crashTarget {
	var mu sync.Mutex
	seen, server := map[string]int{}, mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	type arguments struct {
		ID string `json:"id"`
	}
	for name, reads := range map[string]bool{"look": true, "write": false} {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: reads}}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
			mu.Lock()
			defer mu.Unlock()
			seen[in.ID]++
			return new(mcp.CallToolResult), nil, nil
		})
	}
	site := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	h.t.Cleanup(site.Close)
	h.feed(serverKey, "credential", "add", "site", "--mcp", site.URL)
	return crashTarget{callers: toolCallers("site"), seen: func() map[string]int { site.Close(); return seen }}
}

func mcpOverStdioCrashTarget(h *home) crashTarget {
	h.addUnruly()
	return crashTarget{callers: toolCallers("unruly"), seen: func() map[string]int { return requestsIn(h.contentOf(h.dir + "/data/calls")) }}
}
