// Package mcpserver is the front door for MCP clients. It runs on the agent's
// side, holds no secret, and needs no gateway until a tool is called.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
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
)

type door struct {
	gateway  *client.Client
	requests *requests
	ledger   *ledger
}

// Serve offers the channels' tools to one client until it goes. Its open requests are then cancelled.
func Serve(ctx context.Context, gateway *client.Client, version string, transport mcp.Transport, tools []wire.Tool) error {
	session := gateway.Session(wire.MCP, 0)
	defer session.Close()
	d := &door{gateway: gateway, requests: newRequests(session), ledger: &ledger{transport: transport}}
	defer d.requests.close()

	server := mcp.NewServer(&mcp.Implementation{Name: "yett", Title: "Yett", Version: version}, &mcp.ServerOptions{Instructions: instructions()})
	for _, t := range tools {
		addTool(server, actionTool(t), d.act(t))
	}
	addTool(server, requestWaitTool, d.requestWait)
	addTool(server, requestCancelTool, d.requestCancel)
	addTool(server, accessListTool, d.accessList)
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	pinned := &upstream{door: d, server: server}
	pinned.update(ctx)
	following.Go(func() { pinned.follow(ctx) })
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

// actionArguments are those of every tool that asks for an action.
type actionArguments struct {
	waiting
	Purpose string `json:"purpose"`
}

// act is the handler of a channel's tool.
func (d *door) act(t wire.Tool) mcp.ToolHandlerFor[actionArguments, any] {
	return func(ctx context.Context, req *mcp.CallToolRequest, in actionArguments) (*mcp.CallToolResult, any, error) {
		asked, err := t.Call(req.Params.Arguments)
		if err != nil {
			return nil, nil, err
		}
		return d.ask(ctx, req, asked, in)
	}
}

// ask makes or joins a request. An action that needs no card is given the usual
// time to finish, however short the wait for a person.
func (d *door) ask(ctx context.Context, req *mcp.CallToolRequest, asked wire.ToolCall, w actionArguments) (*mcp.CallToolResult, any, error) {
	v, err := viewOf(w.JQ, 0)
	if err != nil {
		return nil, nil, err
	}
	caller := d.ledger.callOf(req)
	r, joined := d.requests.ask(asked, w.Purpose, caller)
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
	return answer(caller, r, v, result)
}

// answer replies with a result of r, and has r note if the agent really gets it.
func answer(caller *toolCall, r *request, v view, result action.Result) (*mcp.CallToolResult, any, error) {
	caller.onAnswer = func() { r.tell(result.Final()) }
	if whole := r.toolResult(result); whole != nil && v == (view{}) {
		return whole, nil, nil
	}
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
	return answer(caller, r, v, r.page(ctx, v))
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
	return answer(d.ledger.callOf(req), r, view{}, r.page(ctx, view{}))
}

func (d *door) accessList(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
	list, err := client.Do(ctx, d.gateway, wire.AccessList, wire.None{})
	if err != nil {
		recovery := fmt.Sprintf("Yett's gateway could not be used: %v.", err)
		if errors.Is(err, client.ErrNoGateway) {
			recovery = "Yett's gateway is not running. Ask the user to start it, with `yett setup` or `yett serve`, then try again."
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
