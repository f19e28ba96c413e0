package httpcall

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

var requestTool = wire.Tool{
	Name: "http_request", Title: "HTTP request with a held credential",
	Description: `Make an HTTP request to an API that Yett holds a credential for (see access_list). Yett adds the credential: send no Authorization header or key. ` +
		`Redirects are returned, not followed.`,
	Properties: `
		"method": {"type": "string", "description": "GET, POST, PATCH, ..."},
		"url": {"type": "string", "description": "The whole URL."},
		"headers": {"type": "object", "additionalProperties": {"type": "string"}},
		"body": {"anyOf": [{"type": "string"}, {"type": "object"}, {"type": "array", "items": {}}], "description": "The body, as text or as JSON. JSON is sent as application/json unless you set Content-Type."}`,
	Required: []string{"method", "url"}, AnswersJSON: true, Call: toolCall,
}

func toolCall(arguments json.RawMessage) (wire.ToolCall, error) {
	var in struct {
		Method, URL string
		Headers     map[string]string
		Body        json.RawMessage
	}
	if err := json.Unmarshal(arguments, &in); err != nil {
		return wire.ToolCall{}, err
	}
	a := action.Action{Channel: action.HTTP, Operation: strings.ToUpper(in.Method), Target: in.URL, Header: http.Header{}}
	for _, name := range slices.Sorted(maps.Keys(in.Headers)) {
		a.Header.Add(name, in.Headers[name])
	}
	body := bodyOf(in.Body)
	LabelJSON(a.Header, body)
	reads := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, a.Operation)
	return wire.ToolCall{Action: a, Body: body, Repeatable: reads}, nil
}

// bodyOf gives the bytes of a body argument, which is text or else JSON to send.
// JSON keeps its order of keys and the digits of its numbers.
func bodyOf(argument json.RawMessage) []byte {
	var text string
	if len(argument) == 0 || json.Unmarshal(argument, &text) == nil {
		return []byte(text)
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, argument) // It came out of valid JSON.
	return compact.Bytes()
}

// LabelJSON gives a body that is a JSON object or array its Content-Type, unless
// it has one.
func LabelJSON(header http.Header, body []byte) {
	if _, typed := header["Content-Type"]; !typed && json.Valid(body) && bytes.ContainsAny(bytes.TrimSpace(body)[:1], "{[") {
		header.Set("Content-Type", "application/json")
	}
}
