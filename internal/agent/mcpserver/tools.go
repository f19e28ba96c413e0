package mcpserver

import (
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/wire"
)

func instructions() string {
	if sandbox.Inside() {
		return basics + " Your commands run in Yett's sandbox. If a path is read-only or hidden, `yett sandbox PATH` says why, and what the user can do."
	}
	return basics
}

const basics = `Yett acts on APIs, servers and databases for you, with credentials that you never see. ` +
	`Some need a person's approval. Every result has a status and, unless it is completed, a next step: ` +
	`"wait" means call request_wait with the same request_id; "resubmit" means nothing ran and you may ask again once the recovery sentence is met; ` +
	`"stop" means tell the user, and do not look for another way. Never ask the user for a secret: use credential_request.`

const waitAdvice = ` If the result's next is "wait", a person has been asked: tell the user, then call request_wait with the request_id ` +
	`until it ends. Do not send the action again, and do not change it to get round the wait.` +
	` If this call times out with no result, the action may still run: repeat it unchanged, which joins that request and runs nothing twice.`

// Properties that several tools share.
const (
	purposeProperty = `"purpose": {"type": "string", "description": "One sentence for the approver on why you need this."}`
	waitProperty    = `"wait_seconds": {"type": "number", "minimum": 0, "description": "How long to wait for a person: 45 by default, 55 at most. 0 returns as soon as they have been asked."}`
	jqProperty      = `"jq": {"type": "string", "description": "A jq filter for a JSON answer, so that you get only what you need: .items[] | {id, name}"}`
	idProperty      = `"request_id": {"type": "string"}`
)

// schema allows unknown arguments, which addTool looks at.
func schema(required, properties string) json.RawMessage {
	return json.RawMessage(`{"type": "object", "required": [` + required + `], "properties": {` + properties + `}}`)
}

// actionTool adds to a channel's tool what every tool that asks for an action has.
func actionTool(t wire.Tool) *mcp.Tool {
	properties, required := t.Properties+","+purposeProperty+","+waitProperty, ""
	if t.AnswersJSON {
		properties += "," + jqProperty
	}
	if len(t.Required) > 0 {
		required = `"` + strings.Join(t.Required, `", "`) + `"`
	}
	tool := &mcp.Tool{Name: t.Name, Title: t.Title, Description: t.Description + waitAdvice, InputSchema: schema(required, properties)}
	if t.Harmless {
		tool.Annotations = &mcp.ToolAnnotations{DestructiveHint: new(false)}
	}
	return tool
}

var requestWaitTool = &mcp.Tool{
	Name: "request_wait", Title: "Wait for a request",
	Description: `Wait for a request that you made, or read more of its result. This never runs anything again, so call it as often as you need, ` +
		`instead of repeating the action. For a long result, pass the response's next_offset as offset, or narrow it with jq.`,
	InputSchema: schema(`"request_id"`, idProperty+`, "offset": {"type": "integer", "minimum": 0},`+jqProperty+`,`+waitProperty),
	Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
}

var requestCancelTool = &mcp.Tool{
	Name: "request_cancel", Title: "Cancel a request",
	Description: `Withdraw a request that you no longer need. The result says whether it had already started.`,
	InputSchema: schema(`"request_id"`, idProperty),
	Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true},
}

var accessListTool = &mcp.Tool{
	Name: "access_list", Title: "List what Yett can reach",
	Description: `List the targets that Yett holds credentials for, and which actions need approval once a session, need it each time, or are prohibited.`,
	InputSchema: schema("", ""),
	Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
}
