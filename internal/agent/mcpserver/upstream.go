package mcpserver

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	fastjson "github.com/segmentio/encoding/json"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

const (
	followEvery = 2 * time.Second
	// hintsPatience is all that a silent gateway can delay the client's start.
	hintsPatience = 3 * time.Second
	// maxToolName leaves room for a client's own prefix, within the 64 characters that models take.
	maxToolName = 52
	// purposeArgument is added to each upstream tool, and never reaches its server.
	purposeArgument = "yett_purpose"
)

// An upstreamTool is one that a person has pinned for an MCP server.
type upstreamTool struct {
	server string
	credential.Tool
}

// upstream keeps the client's list in step with the pinned tools. They are among the
// gateway's hints, so a locked vault takes none away.
type upstream struct {
	door    *door
	server  *mcp.Server
	version string
	offered map[string]upstreamTool
}

func (u *upstream) follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(followEvery):
			u.update(ctx)
		}
	}
}

// update leaves the list alone while there is no gateway, whose absence each call reports.
func (u *upstream) update(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, hintsPatience)
	defer cancel()
	hints, err := client.Do(ctx, u.door.gateway, wire.Hints, wire.Named{Name: u.version})
	if err != nil || hints.Version == u.version {
		return
	}
	pinned := map[string]upstreamTool{}
	for _, hint := range hints.Hints {
		for _, t := range hint.Tools {
			pinned[upstreamName(hint.Name, t.Name)] = upstreamTool{hint.Name, t}
		}
	}
	for name := range u.offered {
		if _, stays := pinned[name]; !stays {
			u.server.RemoveTools(name)
		}
	}
	for name, t := range pinned {
		if !reflect.DeepEqual(t, u.offered[name]) {
			u.offer(name, t)
		}
	}
	u.version, u.offered = hints.Version, pinned
}

var (
	// plainName has nothing that some client refuses, and only one place where NAME could end.
	plainName = regexp.MustCompile(`^[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*$`)
	unplain   = regexp.MustCompile(`[^A-Za-z0-9_-]`)
)

// upstreamName is NAME__TOOL. Where that must be altered, a hash keeps it unique.
func upstreamName(server, tool string) string {
	name := server + "__" + tool
	if plainName.MatchString(server) && !unplain.MatchString(tool) && len(name) <= maxToolName {
		return name
	}
	sum := sha256.Sum256([]byte(server + " " + tool))
	return fmt.Sprintf("%.*s_%x", maxToolName-7, unplain.ReplaceAllString(name, "_"), sum[:3])
}

// offer adds a tool. It gets no output schema, which Yett's own results would not meet.
func (u *upstream) offer(name string, t upstreamTool) {
	var schema map[string]any
	if json.Unmarshal(t.InputSchema, &schema) != nil || schema["type"] != "object" {
		return // The gateway pins no such tool, but hints are not signed.
	}
	properties, _ := schema["properties"].(map[string]any)
	// Gemini CLI adds this argument to every tool, and sends it on.
	_, ownsWait := properties["wait_for_previous"]
	if properties == nil {
		properties = map[string]any{}
	}
	properties[purposeArgument] = map[string]any{"type": "string", "description": "For the approver: why you need this."}
	schema["properties"] = properties
	tool := &mcp.Tool{Name: name, Title: t.Title, Description: t.Description, InputSchema: withoutHeaders(schema)}
	if t.Class == "routine" {
		tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
	}
	u.server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments := map[string]json.RawMessage{}
		if len(req.Params.Arguments) > 0 && json.Unmarshal(req.Params.Arguments, &arguments) != nil {
			return nil, fmt.Errorf("nothing was sent: the arguments of %s are one JSON object", name)
		}
		var in actionArguments
		_ = json.Unmarshal(arguments[purposeArgument], &in.Purpose) // It is optional.
		if delete(arguments, purposeArgument); !ownsWait {
			delete(arguments, "wait_for_previous")
		}
		asked := wire.ToolCall{Action: action.Action{Channel: action.MCP, Target: t.server, Operation: t.Name}, Repeatable: t.Class == "routine"}
		if len(arguments) > 0 {
			asked.Body = indented(arguments)
		}
		result, structured, err := u.door.ask(ctx, req, asked, in)
		if structured != nil {
			result.StructuredContent = structured
		}
		return result, err
	})
}

// withoutHeaders drops a schema's advice on HTTP headers, which is for the gateway alone.
func withoutHeaders(schema map[string]any) map[string]any {
	delete(schema, "x-mcp-header")
	for _, value := range schema {
		if inner, ok := value.(map[string]any); ok {
			withoutHeaders(inner)
		}
	}
	return schema
}

// indented gives arguments as a card shows them best.
func indented(arguments map[string]json.RawMessage) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(arguments) // They were JSON a moment ago.
	return bytes.TrimSpace(text.Bytes())
}

// toolResult gives what an upstream tool answered, with its content in its own types. It
// is nil for any other request, and for one that has not completed.
func (r *request) toolResult(result action.Result) *mcp.CallToolResult {
	if !r.upstream || result.Status != action.Completed {
		return nil
	}
	var answer struct {
		Content    []json.RawMessage `json:"content"`
		Structured json.RawMessage   `json:"structuredContent"`
		IsError    bool              `json:"isError"`
	}
	whole := r.answer.Page(result, 0, client.MaxAnswer).Response
	// The gateway has checked the answer's form and depth, so the quicker parser is safe.
	if whole == nil || whole.Stdout == nil || fastjson.Unmarshal([]byte(*whole.Stdout), &answer) != nil {
		return nil
	}
	out := &mcp.CallToolResult{IsError: answer.IsError, Content: []mcp.Content{}}
	for _, item := range answer.Content {
		out.Content = append(out.Content, contentOf(item))
	}
	if answer.Structured != nil {
		out.StructuredContent = answer.Structured
	}
	if result.Recovery == "" {
		return out
	}
	// Some models are shown only the text, and others only the structure.
	out.Content = append(out.Content, &mcp.TextContent{Text: "From Yett: " + result.Recovery})
	var members map[string]json.RawMessage
	if out.StructuredContent = nil; json.Unmarshal(answer.Structured, &members) == nil && members != nil {
		members["yett_notice"], _ = json.Marshal(result.Recovery) // It is a string.
		out.StructuredContent = members
	}
	return out
}

// contentOf reads one item of a result. One that a client would refuse, and the whole
// result with it, becomes a line of text.
func contentOf(item json.RawMessage) mcp.Content {
	var alone mcp.CallToolResult
	if alone.UnmarshalJSON([]byte(`{"content": [`+string(item)+`]}`)) == nil && len(alone.Content) == 1 {
		return alone.Content[0]
	}
	var kind struct{ Type string }
	_ = json.Unmarshal(item, &kind)
	return &mcp.TextContent{Text: fmt.Sprintf("From Yett: an item of type %.40q was left out, since it held a secret or could not be read.", kind.Type)}
}
