//go:build linux

package main

import (
	"context"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// upstream is another MCP server's tool, called directly and through `yett mcp`.
func upstream(r *rig) {
	n := r.node()
	n.person(token, "credential", "add", "other", "--mcp-stdio", "--env", "KEY", "--", r.self, "-mcp")
	n.approveAll()
	without, with := greet(r.start(nil, r.self, "-mcp")), greet(n.start("mcp"))
	small, large := object{"lines": 20}, object{"lines": 20_000}
	r.compare("An upstream MCP server: 1 KB", "", repeated(without.turn("read", small, textLine)), repeated(with.turn("other__read", small, textLine)))
	r.compare("An upstream MCP server: 1 MB", "", without.turn("read", large, textLine), with.turn("other__read", large, textLine))
}

const textLine = "A line of fifty bytes, as a tool might return it."

// serveMCP has one tool, on standard input and output.
func serveMCP([]string) {
	type arguments struct {
		Lines int `json:"lines"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "other"}, nil)
	tool := &sdk.Tool{Name: "read", Description: "Gives text.", Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
	sdk.AddTool(server, tool, func(_ context.Context, _ *sdk.CallToolRequest, in arguments) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strings.Repeat(textLine+"\n", in.Lines)}}}, nil, nil
	})
	_ = server.Run(context.Background(), new(sdk.StdioTransport)) // It ends when its client does.
}
