package toolcall

import (
	"encoding/json"
	"net/http"
	"strings"
)

// JSON-RPC error codes.
const (
	CodeRefused        = -31403 // the guard's own, outside the range that JSON-RPC reserves
	CodeHeaderMismatch = -32020
	codeURLElicitation = -32042
)

// The protocol versions that brought each way of showing the user a link.
const (
	elicitsByError  = "2025-11-25"
	elicitsByResult = "2026-07-28"
)

const (
	inputName   = "yett_confirmation"
	statePrefix = "yett:"
)

type fields = map[string]any

// A roundTrip is the guard's requestState. It carries the server's own, if the
// call was already answering the server. A client that changes it gains nothing:
// the call is judged afresh.
type roundTrip struct {
	RequestID string          `json:"request_id"`
	State     json.RawMessage `json:"state,omitempty"`
	Responses json.RawMessage `json:"responses,omitempty"`
}

// resume restores a call that answers the guard's elicitation to what it first was.
func (c *Call) resume() {
	var trip roundTrip
	state, ours := strings.CutPrefix(text(c.params["requestState"]), statePrefix)
	if !ours || json.Unmarshal([]byte(state), &trip) != nil || trip.RequestID == "" {
		return
	}
	var responses map[string]struct{ Action string }
	_ = json.Unmarshal(c.params["inputResponses"], &responses) // anything else is no acceptance
	c.Resumes, c.Accepted = trip.RequestID, responses[inputName].Action == "accept"
	for key, value := range (object{"requestState": trip.State, "inputResponses": trip.Responses}) {
		if c.params[key] = value; value == nil {
			delete(c.params, key)
		}
	}
}

func version(h http.Header) string { return h.Get("Mcp-Protocol-Version") }

// CanElicit reports whether the client may be asked to show its user a link. Before
// 2026-07-28 a call does not carry the client's capabilities, so the version decides.
func (c *Call) CanElicit(h http.Header) bool {
	if version(h) < elicitsByResult {
		return version(h) == elicitsByError
	}
	var meta struct {
		Capabilities struct {
			Elicitation struct{ URL *struct{} }
		} `json:"io.modelcontextprotocol/clientCapabilities"`
	}
	_ = json.Unmarshal(c.params["_meta"], &meta) // anything else declares nothing
	return meta.Capabilities.Elicitation.URL != nil
}

// Elicitation returns the answer that has the client show its user url, with prompt.
// Note is for the model, where the answer is an error.
func (c *Call) Elicitation(h http.Header, requestID, url, prompt, note string) any {
	params := fields{"mode": "url", "url": url, "message": prompt}
	if version(h) < elicitsByResult {
		params["elicitationId"] = requestID
		return c.Error(codeURLElicitation, note, fields{"elicitations": []fields{params}})
	}
	return c.answer("result", fields{
		"resultType":    "input_required",
		"inputRequests": fields{inputName: fields{"method": "elicitation/create", "params": params}},
		"requestState":  statePrefix + string(encode(roundTrip{requestID, c.params["requestState"], c.params["inputResponses"]})),
	})
}

// Failure returns a tool's failed result, which the model reads.
func (c *Call) Failure(h http.Header, content any) any {
	result := fields{"isError": true, "content": []fields{{"type": "text", "text": string(encode(content))}}}
	if version(h) >= elicitsByResult {
		result["resultType"] = "complete"
	}
	return c.answer("result", result)
}

// Error returns a JSON-RPC error.
func (c *Call) Error(code int, message string, data any) any {
	return c.answer("error", fields{"code": code, "message": message, "data": data})
}

func (c *Call) answer(kind string, value any) any {
	return fields{"jsonrpc": "2.0", "id": c.message["id"], kind: value}
}
