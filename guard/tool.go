package guard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/guard/internal/toolcall"
	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/httpnorm"
)

const (
	maxMessageBytes = 4 << 20
	sniffBytes      = 256
)

var (
	errBatchedTool = errors.New("a call to this tool must be sent alone, not in a batch")
	errUnseenTool  = errors.New("the proxy must hand this request over, since its body may name a tool")
)

// toolName returns the tool that a route such as "tool delete_project" names.
func toolName(route string) (name string, ok bool) {
	if words := strings.Fields(route); len(words) == 2 && strings.EqualFold(words[0], "tool") {
		return words[1], true
	}
	return "", false
}

// mayCallTool reports whether the request's body has to be searched for a tool call.
func (v *visit) mayCallTool() bool {
	if len(v.tools) == 0 && v.config.MCP == "" || !slices.Contains(v.methods, http.MethodPost) && !slices.Contains(v.methods, httpnorm.AnyMethod) {
		return false
	}
	for range v.mcpEndpoints.AtPath(v.target) {
		return true
	}
	return v.config.MCP == ""
}

// matchTools returns the rules of the tools that the request calls. They add to
// the rule of its path, which they can never relax: any body may look like a call.
func (v *visit) matchTools() (matches []match, err error) {
	if v.wantsBody = true; v.authRequest {
		return nil, errUnseenTool
	}
	calls, err := v.readCalls()
	for _, call := range calls {
		rules := v.tools[toolcall.Fold(call.Tool)]
		for _, r := range rules {
			matches = append(matches, match{Value: r})
			if call.Batched && r.sensitive() {
				err = errBatchedTool
			}
		}
		if !slices.ContainsFunc(rules, func(r *rule) bool { return r.pattern == "tool "+call.Tool }) {
			matches = append(matches, match{Value: v.unlisted})
		}
	}
	if len(calls) == 1 && !calls[0].Batched && !v.mayBeOtherSensitiveRoute() {
		v.call = calls[0]
	}
	v.toolUnknown = err != nil
	return matches, err
}

// mayBeOtherSensitiveRoute reports whether the path needs a step-up and is not known
// to be the MCP server's. An approval must then cover every byte of the body, where
// that of a tool call leaves out its id.
func (v *visit) mayBeOtherSensitiveRoute() bool {
	return v.rule.sensitive() && (v.config.MCP == "" || v.target.Variants() > 1)
}

func (v *visit) readCalls() ([]*toolcall.Call, error) {
	h := v.r.Header
	if httpnorm.HasFields(h) && httpnorm.IsEncoded(h) || slices.ContainsFunc(httpnorm.Header(h, "Content-Type"), isForeignJSON) {
		return nil, toolcall.ErrUnreadable
	}
	// Whatever the stated type, some server may parse what starts like JSON.
	start, whole := v.readAhead(sniffBytes)
	start = bytes.TrimLeft(start, " \t\r\n\xef\xbb\xbf\xfe\xff\x00")
	if len(start) == 0 && whole || len(start) > 0 && start[0] != '{' && start[0] != '[' {
		return nil, toolcall.CheckHeaders(nil, h)
	}
	body, err := v.peek(maxMessageBytes)
	if err != nil {
		return nil, toolcall.ErrUnreadable
	}
	return toolcall.Parse(body, h)
}

// isForeignJSON reports whether a Content-Type has a server decode JSON from
// anything but UTF-8, in which the tool's name would read differently.
func isForeignJSON(contentType string) bool {
	contentType = strings.ToLower(contentType)
	if !strings.Contains(contentType, "json") || !strings.Contains(contentType, "charset") {
		return false
	}
	_, params, _ := mime.ParseMediaType(contentType) // a broken one has no charset
	return params["charset"] != "utf-8" && params["charset"] != "utf8"
}

// restoreCall takes the guard's own round trip out of a call that goes to the server.
func (v *visit) restoreCall() {
	if v.call == nil || v.call.Resumes == "" {
		return
	}
	message := v.call.Message()
	v.r.Body, v.r.ContentLength, v.r.TransferEncoding = io.NopCloser(bytes.NewReader(message)), int64(len(message)), nil
	v.r.Header.Set("Content-Length", fmt.Sprint(len(message)))
	v.r.Header.Del("Content-Digest")
}

// canElicit reports whether the MCP client can bring its user to the confirmation page.
func (v *visit) canElicit() bool {
	return v.call != nil && v.confirmsByLink && v.call.CanElicit(v.r.Header)
}

// writeToMCPClient answers a tool call that does not go ahead. A challenge or an
// outage keeps its HTTP status, on which the client acts. The rest is for the model.
func (v *visit) writeToMCPClient(w http.ResponseWriter, r *refusal) {
	switch {
	case errors.Is(v.ambiguous, toolcall.ErrHeaderMismatch):
		writeJSON(w, r.code, v.call.Error(toolcall.CodeHeaderMismatch, r.Recovery, r))
	case r.challenge != "" || r.code != http.StatusForbidden:
		writeJSON(w, r.code, v.call.Error(toolcall.CodeRefused, r.Recovery, r))
	case r.confirmURL != "" && v.call.Resumes != r.RequestID:
		prompt := "Confirm the call to " + action.Visible(bounded(v.call.Tool)) + " at " + v.host + "."
		writeJSON(w, http.StatusOK, v.call.Elicitation(v.r.Header, r.RequestID, r.confirmURL, prompt, r.Recovery))
	default:
		writeJSON(w, http.StatusOK, v.call.Failure(v.r.Header, r))
	}
}
