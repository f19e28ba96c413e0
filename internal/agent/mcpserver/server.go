// Package mcpserver is the front door for MCP clients. It runs on the agent's
// side, holds no secret, and needs no gateway until a tool is called.
package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/wire"
)

// Tool calls wait less long than clients do, so that a result is never handed
// to a client that has stopped listening.
const (
	defaultWait = 45 * time.Second
	maxWait     = 55 * time.Second
	// defaultTimeout bounds an SSH command.
	defaultTimeout = 10 * time.Minute
)

type door struct {
	gateway  *client.Client
	requests *requests
	ledger   *ledger
}

// Serve answers one client until it goes. Its open requests are then cancelled.
func Serve(ctx context.Context, gateway *client.Client, version string, transport mcp.Transport) error {
	session := gateway.Session(wire.MCP, 0)
	defer session.Close()
	d := &door{gateway: gateway, requests: newRequests(session), ledger: &ledger{transport: transport}}
	defer d.requests.close()

	server := mcp.NewServer(&mcp.Implementation{Name: "yett", Title: "Yett", Version: version}, &mcp.ServerOptions{Instructions: instructions})
	addTool(server, httpRequestTool, d.httpRequest)
	addTool(server, sshExecTool, d.sshExec)
	addTool(server, requestWaitTool, d.requestWait)
	addTool(server, requestCancelTool, d.requestCancel)
	addTool(server, accessListTool, d.accessList)
	addTool(server, credentialRequestTool, d.credentialRequest)
	return server.Run(ctx, d.ledger)
}

// waiting has the arguments of every tool that waits for a result.
type waiting struct {
	WaitSeconds *float64 `json:"wait_seconds"`
	JQ          string   `json:"jq"`
}

func (w waiting) patience() time.Duration {
	if w.WaitSeconds == nil {
		return defaultWait
	}
	return time.Duration(min(max(*w.WaitSeconds, 0), maxWait.Seconds()) * float64(time.Second))
}

type httpArguments struct {
	waiting
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers"`
	Purpose string            `json:"purpose"`
}

func (d *door) httpRequest(ctx context.Context, req *mcp.CallToolRequest, in httpArguments) (*mcp.CallToolResult, any, error) {
	call := client.Call{Content: bodyOf(rawArguments(req)["body"])}
	call.Action, call.Purpose = action.Action{Channel: action.HTTP, Operation: strings.ToUpper(in.Method), Target: in.URL, Header: http.Header{}}, in.Purpose
	for _, name := range slices.Sorted(maps.Keys(in.Headers)) {
		call.Action.Header.Add(name, in.Headers[name])
	}
	LabelJSON(call.Action.Header, call.Content)
	return d.ask(ctx, req, call, in.waiting)
}

// LabelJSON gives a body that is a JSON object or array its Content-Type, unless
// it has one.
func LabelJSON(header http.Header, body []byte) {
	if _, typed := header["Content-Type"]; !typed && json.Valid(body) && bytes.ContainsAny(bytes.TrimSpace(body)[:1], "{[") {
		header.Set("Content-Type", "application/json")
	}
}

type sshArguments struct {
	waiting
	Host           string `json:"host"`
	Command        string `json:"command"`
	Stdin          string `json:"stdin"`
	Purpose        string `json:"purpose"`
	TimeoutSeconds int    `json:"timeout_seconds"`
}

func (d *door) sshExec(ctx context.Context, req *mcp.CallToolRequest, in sshArguments) (*mcp.CallToolResult, any, error) {
	call := client.Call{Content: []byte(in.Stdin), Timeout: cmp.Or(time.Duration(in.TimeoutSeconds)*time.Second, defaultTimeout)}
	call.Action, call.Purpose = action.Action{Channel: action.SSH, Target: in.Host, Operation: in.Command}, in.Purpose
	return d.ask(ctx, req, call, in.waiting)
}

type credentialArguments struct {
	waiting
	URL     string `json:"url"`
	Purpose string `json:"purpose"`
}

func (d *door) credentialRequest(ctx context.Context, req *mcp.CallToolRequest, in credentialArguments) (*mcp.CallToolResult, any, error) {
	var call client.Call
	call.Action, call.Purpose = action.Action{Channel: action.Provide, Target: in.URL}, in.Purpose
	return d.ask(ctx, req, call, in.waiting)
}

// ask makes or joins a request. An action that needs no card is given the usual
// time to finish, however short the wait for a person.
func (d *door) ask(ctx context.Context, req *mcp.CallToolRequest, call client.Call, w waiting) (*mcp.CallToolResult, any, error) {
	v, err := viewOf(w.JQ, 0)
	if err != nil {
		return nil, nil, err
	}
	caller := d.ledger.callOf(req)
	r, joined := d.requests.ask(call, caller)
	if r == nil {
		return nil, nil, context.Canceled
	}
	defer r.attend()()
	if joined {
		// The call is joined even if this fails: running it twice would be worse.
		d.requests.session.Do(ctx, client.Call{Ask: wire.Ask{ID: r.id, Join: true}})
	}
	forPerson := time.Now().Add(w.patience())
	r.wait(ctx, progressTo(ctx, req), func(now action.Result) time.Time {
		if now.ApprovalURL == "" && !r.hadCard() {
			return forPerson.Add(max(defaultWait-w.patience(), 0))
		}
		return forPerson
	})
	result := r.page(ctx, v)
	if result.Joined = joined; joined && result.Final() {
		result.Recovery = strings.TrimSpace(fmt.Sprintf("Nothing new was asked: this is the result of the same action from %s ago. "+
			"Sending it once more makes a new request. %s", time.Since(r.asked).Round(time.Second), result.Recovery))
	}
	return answer(caller, r, result)
}

// answer replies with a result of r, and has r note if the agent really gets it.
func answer(caller *toolCall, r *request, result action.Result) (*mcp.CallToolResult, any, error) {
	caller.onAnswer = func() { r.tell(result.Final()) }
	return reply(result)
}

type waitArguments struct {
	waiting
	RequestID string `json:"request_id"`
	Offset    int64  `json:"offset"`
}

func (d *door) requestWait(ctx context.Context, req *mcp.CallToolRequest, in waitArguments) (*mcp.CallToolResult, any, error) {
	r := d.requests.find(in.RequestID)
	if r == nil {
		return unknown(in.RequestID)
	}
	v, err := viewOf(in.JQ, in.Offset)
	if err != nil {
		return nil, nil, err
	}
	caller := d.ledger.callOf(req)
	r.addCaller(caller)
	until := time.Now().Add(in.patience())
	if r.expiredAndTold() {
		d.awaitNudge(ctx, r, until)
	}
	r.wait(ctx, progressTo(ctx, req), func(action.Result) time.Time { return until })
	return answer(caller, r, r.page(ctx, v))
}

// awaitNudge waits for an approver to say that an expired request is worth asking again.
func (d *door) awaitNudge(ctx context.Context, r *request, until time.Time) {
	for first := true; first || time.Until(until) >= time.Second; first = false {
		nudges, err := client.Do(ctx, d.gateway, wire.Nudges, wire.NudgeQuery{RequestIDs: []string{r.id}, WaitSeconds: int(time.Until(until).Seconds())})
		if len(nudges) > 0 {
			r.nudge(nudges[0].Recovery)
		}
		if len(nudges) > 0 || err != nil {
			return
		}
	}
}

type cancelArguments struct {
	RequestID string `json:"request_id"`
}

func (d *door) requestCancel(ctx context.Context, req *mcp.CallToolRequest, in cancelArguments) (*mcp.CallToolResult, any, error) {
	r := d.requests.find(in.RequestID)
	if r == nil {
		return unknown(in.RequestID)
	}
	r.cancel()
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	return answer(d.ledger.callOf(req), r, r.page(ctx, view{}))
}

func (d *door) accessList(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
	list, err := client.Do(ctx, d.gateway, wire.AccessList, wire.None{})
	if err != nil {
		recovery := fmt.Sprintf("Yett's gateway could not be used: %v.", err)
		if errors.Is(err, client.ErrNoGateway) {
			recovery = "Yett's gateway is not running. Ask the user to run `yett serve`, then try again."
		}
		return reply(action.Result{Status: action.Denied, Reason: action.GatewayUnavailable, Next: action.Resubmit, Recovery: recovery})
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: accessText(list)}}}, list, nil
}

// unknown answers for an id that may be another session's, and still open there.
func unknown(id string) (*mcp.CallToolResult, any, error) {
	return reply(action.Result{
		Status: action.Denied, RequestID: id, Reason: action.InvalidRequest, Next: action.Stop,
		Recovery: "This session has no request with that id, or no longer keeps its result, so nothing was waited for or cancelled. " +
			"The action itself may have run, or may yet: check the target before asking again.",
	})
}

func reply(result action.Result) (*mcp.CallToolResult, any, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: resultText(result)}}}, result, nil
}

// progressTo shows an open card in clients that ask for progress.
func progressTo(ctx context.Context, req *mcp.CallToolRequest) func(action.Result) {
	token, steps := req.Params.GetProgressToken(), 0.0
	return func(r action.Result) {
		if steps++; token != nil && r.ApprovalURL != "" {
			// Progress is a courtesy: the result says the same.
			_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: steps, Message: "Waiting for approval: " + r.ApprovalURL})
		}
	}
}
