package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
)

// addTool adds a tool that ignores unknown arguments, since some clients add
// their own to every call. One that looks like a slip for a real argument is
// refused, because a misspelt body must not be sent as none.
func addTool[In any](server *mcp.Server, tool *mcp.Tool, handler mcp.ToolHandlerFor[In, any]) {
	var schema struct{ Properties map[string]json.RawMessage }
	encoded, _ := json.Marshal(tool.InputSchema)
	_ = json.Unmarshal(encoded, &schema) // AddTool panics at a malformed schema.
	known := slices.Sorted(maps.Keys(schema.Properties))

	mcp.AddTool(server, tool, func(ctx context.Context, req *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		for _, name := range slices.Sorted(maps.Keys(rawArguments(req))) {
			if meant := nearMiss(name, known); meant != "" {
				return nil, nil, fmt.Errorf("nothing was sent: %s has no argument %q: use %q", tool.Name, action.Visible(name), meant)
			}
		}
		return handler(ctx, req, in)
	})
}

// rawArguments gives a call's arguments as the client wrote them.
func rawArguments(req *mcp.CallToolRequest) (arguments map[string]json.RawMessage) {
	_ = json.Unmarshal(req.Params.Arguments, &arguments) // They have passed the schema.
	return arguments
}

// synonyms are the names that other HTTP and SSH libraries give to an argument.
var synonyms = map[string]string{
	"data": "body", "json": "body", "payload": "body", "content": "body", "form": "body",
	"params": "url", "query": "url", "input": "stdin", "args": "command",
	"filter": "jq", "timeout": "timeout_seconds", "wait": "wait_seconds", "reason": "purpose",
}

// nearMiss gives the known argument that an unknown name probably stands for, or "".
func nearMiss(name string, known []string) string {
	const longestName = 40
	if slices.Contains(known, name) || len(name) > longestName {
		return ""
	}
	name = strings.ToLower(name)
	for _, candidate := range known {
		slips := min(2, len(candidate)/2)
		if synonyms[name] == candidate || strings.HasSuffix(name, candidate) || levenshtein.ComputeDistance(name, candidate) <= slips {
			return candidate
		}
	}
	return ""
}
