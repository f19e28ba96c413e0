package mcpserver

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const instructions = `Yett makes HTTP calls and runs SSH commands for you, with credentials that you never see. ` +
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

var httpRequestTool = &mcp.Tool{
	Name: "http_request", Title: "HTTP request with a held credential",
	Description: `Make an HTTP request to an API that Yett holds a credential for (see access_list). Yett adds the credential: send no Authorization header or key. ` +
		`Redirects are returned, not followed.` + waitAdvice,
	InputSchema: schema(`"method", "url"`, `
		"method": {"type": "string", "description": "GET, POST, PATCH, ..."},
		"url": {"type": "string", "description": "The whole URL."},
		"headers": {"type": "object", "additionalProperties": {"type": "string"}},
		"body": {"anyOf": [{"type": "string"}, {"type": "object"}, {"type": "array", "items": {}}], "description": "The body, as text or as JSON. JSON is sent as application/json unless you set Content-Type."},
		`+jqProperty+`,`+purposeProperty+`,`+waitProperty),
}

var sshExecTool = &mcp.Tool{
	Name: "ssh_exec", Title: "SSH command with a held key",
	Description: `Run one command on a host that Yett holds an SSH key for (see access_list), and get its stdout, stderr and exit code. There is no terminal.` + waitAdvice,
	InputSchema: schema(`"host", "command"`, `
		"host": {"type": "string", "description": "The credential's name, or [user@]host."},
		"command": {"type": "string"},
		"stdin": {"type": "string"},
		"timeout_seconds": {"type": "integer", "minimum": 1, "maximum": 28800, "description": "Stop the command after this long: 600 by default."},
		`+purposeProperty+`,`+waitProperty),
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
	Description: `List the URLs and SSH hosts that Yett holds credentials for, and which actions need approval once a session, need it each time, or are prohibited.`,
	InputSchema: schema("", ""),
	Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true},
}

var credentialRequestTool = &mcp.Tool{
	Name: "credential_request", Title: "Ask for a credential",
	Description: `Ask a person to add a credential for a URL that has none. They type the secret into Yett; you learn only that it is there.` + waitAdvice,
	InputSchema: schema(`"url", "purpose"`, `"url": {"type": "string", "description": "The API's base URL."},`+purposeProperty+`,`+waitProperty),
	Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
}
