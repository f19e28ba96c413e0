package wire

import (
	"encoding/json"
	"time"

	"example.com/yett/internal/action"
)

// A Tool is how an MCP client asks for an action on one channel. The MCP server adds
// what all such tools share: a purpose, the wait for a person, and the result.
type Tool struct {
	Name, Title, Description string
	// Properties are members of a JSON Schema's "properties", and Required names some.
	Properties string
	Required   []string
	// AnswersJSON offers the jq argument. Harmless says that the action destroys nothing.
	AnswersJSON, Harmless bool
	// Call reads the arguments, which have passed the schema. It runs on the agent's side.
	Call func(arguments json.RawMessage) (ToolCall, error)
}

// A ToolCall is the action that a tool's arguments ask for.
type ToolCall struct {
	Action action.Action
	Body   []byte
	// Timeout, if set, stops the action that long after it started.
	Timeout time.Duration
	// Repeatable says that running it again is harmless, by its protocol's rules.
	Repeatable bool
	// Page, if set, puts about size bytes of an output that is not plain text into a response.
	// Offset is zero, or the NextOffset that it gave.
	Page func(response *action.Response, output []byte, offset int64, size int)
}
