package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// A toolUse is one step of a scripted model.
type toolUse struct {
	name      string
	arguments object
}

// A modelAPI is how one provider's API carries tool calls.
type modelAPI struct {
	// resultMark occurs in a request once for each tool result.
	resultMark string
	// events gives the answer that makes a call, or with a nil call, that ends the turn.
	events func(id string, call *toolUse) []object
}

// A model stands in for a provider. It makes the first call of its script for
// which the conversation has no result.
type model struct {
	url string

	mu   sync.Mutex
	last string
}

func newModel(t *testing.T, api modelAPI, script []toolUse) *model {
	m := new(model)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var call *toolUse
		step := strings.Count(string(body), api.resultMark)
		// A request with no tools is a client's aside, such as for a title.
		if strings.Contains(string(body), `"tools":[{`) && step < len(script) {
			call = &script[step]
			m.mu.Lock()
			m.last = string(body)
			m.mu.Unlock()
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range api.events(fmt.Sprint("call_", step), call) {
			if name, named := event["type"]; named {
				fmt.Fprintf(w, "event: %s\n", name)
			}
			fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

// results gives what the model has read since its first tool call.
func (m *model) results() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var request map[string]json.RawMessage
	_ = json.Unmarshal([]byte(m.last), &request)
	conversation := string(request["messages"]) + string(request["input"]) + string(request["contents"])
	_, results, _ := strings.Cut(conversation, "call_0")
	return results
}

var anthropicAPI = modelAPI{`"type":"tool_result"`, func(id string, call *toolUse) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if call != nil {
		block = object{"type": "tool_use", "id": id, "name": call.name, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": asJSON(call.arguments)}, "tool_use"
	}
	usage := object{"input_tokens": 1, "output_tokens": 1}
	return []object{
		{"type": "message_start", "message": object{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}}

var responsesAPI = modelAPI{`"type":"function_call_output"`, func(id string, call *toolUse) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "Done."}}}
	if call != nil {
		item = object{"type": "function_call", "call_id": id, "name": call.name, "arguments": asJSON(call.arguments)}
		if namespace, name, ok := strings.Cut(call.name, "."); ok {
			item["namespace"], item["name"] = namespace, name
		}
	}
	response := object{"id": "resp_" + id}
	return []object{{"type": "response.created", "response": response}, {"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": response}}
}}

var geminiAPI = modelAPI{`"functionResponse"`, func(id string, call *toolUse) []object {
	part := object{"text": "Done."}
	if call != nil {
		part = object{"functionCall": object{"id": id, "name": call.name, "args": call.arguments}}
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}}}}
}}

var chatAPI = modelAPI{`"role":"tool"`, func(id string, call *toolUse) []object {
	delta, finish := object{"content": "Done."}, "stop"
	if call != nil {
		function := object{"name": call.name, "arguments": asJSON(call.arguments)}
		delta, finish = object{"tool_calls": []object{{"index": 0, "id": id, "type": "function", "function": function}}}, "tool_calls"
	}
	return []object{{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}}}
}}
