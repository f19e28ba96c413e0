package credential

import (
	"bytes"
	"encoding/json"
)

// A Tool is one that an MCP server offered, as a person accepted it. Agents see
// this copy, and never the server's own words.
type Tool struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	// The schemas are compact JSON, with their keys in order.
	InputSchema  json.RawMessage `json:"input_schema"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	// Class is routine for a tool that only reads, and else bounded or high_impact.
	Class string `json:"class"`
}

// Differences names the parts of t's definition in which other differs.
func (t Tool) Differences(other Tool) (parts []string) {
	if t.Title != other.Title || t.Description != other.Description {
		parts = append(parts, "description")
	}
	if !bytes.Equal(t.InputSchema, other.InputSchema) {
		parts = append(parts, "input schema")
	}
	if !bytes.Equal(t.OutputSchema, other.OutputSchema) {
		parts = append(parts, "output schema")
	}
	return parts
}
