// Package toolcall finds the tool calls in the body of an MCP request, and writes
// the guard's answers to them. It refuses a message that two JSON parsers could
// read as calls to different tools.
package toolcall

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/rules/httpnorm"
)

// Why a body cannot be judged.
var (
	ErrUnreadable     = errors.New("the body may be an MCP message, and is not plain JSON in UTF-8, uncompressed and 4 MiB at most")
	ErrAmbiguous      = errors.New("the MCP message has a repeated, unknown or oddly spelt key, or names no tool")
	ErrHeaderMismatch = errors.New("the Mcp-Method or Mcp-Name header disagrees with the message")
)

type object = map[string]json.RawMessage

// A Call is one tools/call request.
type Call struct {
	Tool    string
	Batched bool // it came in a list of messages
	// Resumes is the id of the held request for which the client has just shown its
	// user a link, and Accepted says whether they agreed to open it.
	Resumes  string
	Accepted bool

	message, params object
}

// Parse returns the tool calls in a body: one message, or a batch.
func Parse(body []byte, h http.Header) (calls []*Call, err error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if !json.Valid(body) {
		return nil, ErrUnreadable
	}
	messages, batched := []json.RawMessage{body}, body[0] == '['
	if batched {
		messages = nil
		_ = json.Unmarshal(body, &messages) // it is a valid list
	}
	for _, message := range messages {
		call, err := parseMessage(message)
		if err != nil {
			return nil, err
		}
		if call != nil {
			call.Batched = batched
			calls = append(calls, call)
		}
	}
	return calls, CheckHeaders(calls, h)
}

// parseMessage returns nil for anything but a tool call.
func parseMessage(data []byte) (*Call, error) {
	message, methods, plain := members(data, "method")
	isCall := false
	for _, method := range methods {
		isCall = isCall || Fold(text(method)) == "tools/call"
	}
	if !isCall {
		return nil, nil
	}
	params, _, plainParams := members(message["params"], "name", "arguments", "_meta")
	c := &Call{Tool: text(params["name"]), message: message, params: params}
	for key := range message {
		plain = plain && slices.Contains([]string{"jsonrpc", "id", "method", "params"}, key)
	}
	if !plain || !plainParams || c.Tool == "" {
		return nil, ErrAmbiguous
	}
	c.resume()
	return c, nil
}

// members reads a JSON object. First holds each value that some parser could take
// for keys[0]. It is plain if no key is repeated, and each of keys is spelt exactly.
func members(data []byte, keys ...string) (all object, first []json.RawMessage, plain bool) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, nil, false
	}
	all, plain = object{}, true
	for decoder.More() {
		token, _ := decoder.Token() // data is valid
		name, _ := token.(string)
		var value json.RawMessage
		_ = decoder.Decode(&value)
		plain = plain && all[name] == nil
		all[name] = value
		for i, key := range keys {
			if strings.EqualFold(name, key) {
				plain = plain && name == key
				if i == 0 {
					first = append(first, value)
				}
			}
		}
	}
	return all, first, plain
}

// text returns a JSON string's value, and "" for anything else.
func text(value json.RawMessage) (s string) {
	_ = json.Unmarshal(value, &s)
	return s
}

// Fold drops what a lenient server may overlook in a tool's name.
func Fold(name string) string { return strings.TrimSpace(httpnorm.Fold(name)) }

// CheckHeaders refuses headers by which a server could route the request to
// another tool than its body names.
func CheckHeaders(calls []*Call, h http.Header) error {
	for _, method := range httpnorm.Header(h, "Mcp-Method") {
		if (Fold(method) == "tools/call") != (len(calls) > 0) {
			return ErrHeaderMismatch
		}
	}
	for _, name := range httpnorm.Header(h, "Mcp-Name") {
		if encoded, ok := strings.CutPrefix(name, "=?base64?"); ok {
			decoded, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?="))
			name = string(decoded)
		}
		for _, c := range calls {
			if c.Tool != name {
				return ErrHeaderMismatch
			}
		}
	}
	return nil
}

// Exact returns what a person approves: the call without its id and _meta, which
// differ on each attempt.
func (c *Call) Exact() []byte {
	params := maps.Clone(c.params)
	delete(params, "_meta")
	var out bytes.Buffer
	_ = json.Indent(&out, encode(params), "", "  ") // it is valid
	return out.Bytes()
}

// Message returns the call as the server should get it, without the guard's own round trip.
func (c *Call) Message() []byte {
	message := maps.Clone(c.message)
	message["params"] = encode(c.params)
	return encode(message)
}

// encode takes plain data, and leaves <, > and & as they are.
func encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}
