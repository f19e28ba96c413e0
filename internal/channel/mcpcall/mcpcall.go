// Package mcpcall is the channel to upstream MCP servers, over stdio and streamable HTTP.
//
// An action's Target names a server's credential, its Operation is a tool, and its body
// has the arguments. Its output is the tool's result, in JSON. Only a tool that a person
// has pinned can be called, and only while the server still defines it in the same way.
// Each session has a connection of its own to each server, and so a process of its own.
package mcpcall

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/channel/mcpcall/stdio"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/secret/mask"
)

// Definition is the MCP channel.
var Definition = channel.Definition{
	Name:     action.MCP,
	NewKinds: kinds,
	Patterns: []match.Syntax{{Usage: "mcp TOOL"}},
	Forms:    forms, Check: check,
	New: func(host channel.Host) channel.Channel { return New(host) },
}

const (
	// maxMessage bounds a call's arguments, and its result.
	maxMessage = 12 << 20
	// callTimeout is how long a tool may take.
	callTimeout = 30 * time.Minute
)

var (
	errLargeArguments = fmt.Errorf("the arguments are over the limit of %d MiB", maxMessage>>20)
	errNoObject       = errors.New("a tool's arguments are one JSON object")
	errStopped        = errors.New("the server was stopped, since the authority to use it has ended")
)

// A Channel calls the tools of upstream servers.
type Channel struct {
	log   *slog.Logger
	http  *httpcall.Client
	stdio stdio.Host

	mu sync.Mutex
	// unlocked ends at Reset, and every connection with it.
	unlocked context.Context
	lock     context.CancelCauseFunc
}

// New returns a Channel with no connections.
func New(host channel.Host) *Channel {
	c := &Channel{log: host.Log, http: httpcall.New(httpcall.Config{Keeper: host.Keeper}), stdio: stdio.Host{Home: host.Home, Console: host.Console}}
	c.unlocked, c.lock = context.WithCancelCause(context.Background())
	return c
}

// Reset stops every server, and forgets every token.
func (c *Channel) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lock(errStopped)
	c.unlocked, c.lock = context.WithCancelCause(context.Background())
	c.http.Reset()
}

func (c *Channel) life() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unlocked
}

// Forget removes the code and the cache of a stdio server.
func (c *Channel) Forget(name string) { c.stdio.Remove(name) }

// Perform calls the tool once, on the session's connection.
func (c *Channel) Perform(ctx context.Context, call *channel.Call) error {
	arguments, err := readArguments(call.Body)
	if err != nil {
		return channel.Unsent(err)
	}
	call.Lifetime.Unbounded.Store(true)
	kept, err := channel.Keep(call, "mcp", func() (*server, error) { return c.newServer(), nil })
	if err != nil {
		return channel.Unsent(err)
	}
	conn, err := kept.connection(ctx, call)
	if err != nil {
		return channel.Unsent(err)
	}
	if err := c.checkPin(conn, call); err != nil {
		return channel.Unsent(err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, fmt.Errorf("the server did not answer within %.0f minutes", callTimeout.Minutes()))
	defer cancel()
	result, err := conn.callTool(ctx, call, arguments)
	if err != nil {
		call.Recovery = ""
		return err
	}
	var outcome *struct {
		IsError    bool   `json:"isError"`
		ResultType string `json:"resultType"`
	}
	if json.Unmarshal(result, &outcome) != nil || outcome == nil {
		return errors.New("the server's answer is not a tool's result")
	} else if outcome.ResultType == "input_required" {
		result, outcome.IsError = errorResult("The tool asked for more input before it would finish, and Yett passes no such questions on."), true
	}
	if outcome.IsError {
		call.Note = "the tool reported an error"
	}
	call.Response = new(action.Response)
	_, err = call.Stdout().Write(result)
	return err
}

// checkPin refuses a tool that is no longer as it was accepted. The first call on a
// connection also tells of any others that are held back.
func (c *Channel) checkPin(conn *connection, call *channel.Call) error {
	name, tool, offered := call.Credential.Name, call.Action.Operation, conn.offered()
	held := heldBack(call.Credential.Tools, offered)
	if len(held) > 0 && !conn.toldOfHeldBack.Swap(true) {
		c.log.Warn("an MCP server has new or changed tools, which are held back", "credential", name, "tools", mention(held))
		call.Recovery = fmt.Sprintf("%s has %d new or changed tool(s), which are held back. Tell the user: %s.", name, len(held), reviewAdvice(name))
	}
	var err error
	if slices.Contains(held, tool) {
		err = errors.New("the server has changed that tool's description or schema since it was accepted")
	} else if !slices.ContainsFunc(offered, named(tool)) {
		err = errors.New("the server no longer offers that tool")
	}
	if err != nil {
		call.Recovery = fmt.Sprintf("Nothing was sent: %v. Tell the user: %s.", err, reviewAdvice(name))
	}
	return err
}

func readArguments(body io.Reader) (json.RawMessage, error) {
	if body == nil {
		return json.RawMessage("{}"), nil
	}
	arguments, err := io.ReadAll(io.LimitReader(body, maxMessage+1))
	switch {
	case err != nil:
		return nil, err
	case len(arguments) > maxMessage:
		return nil, errLargeArguments
	case !isObject(arguments):
		return nil, errNoObject
	case mask.HasMask(arguments):
		return nil, mask.ErrMask
	}
	return arguments, nil
}

func isObject(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text)
}

// errorResult is a tool's result that says why there is no other.
func errorResult(text string) json.RawMessage {
	result, _ := json.Marshal(map[string]any{"isError": true, "content": []any{map[string]string{"type": "text", "text": text}}}) // It is plain data.
	return result
}

// A server is one session's hold on an upstream server. It outlasts its connections.
type server struct {
	channel *Channel
	life    context.Context
	end     context.CancelCauseFunc
	// turn is held by the one call that may check or replace conn.
	turn chan struct{}
	conn *connection
}

func (c *Channel) newServer() *server {
	s := &server{channel: c, turn: make(chan struct{}, 1)}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// Close ends the connection, and any call on it.
func (s *server) Close() error {
	s.end(errStopped)
	return nil
}

// connection returns one that has lately listed its tools. A server that has died or
// hung is started again, which is safe since nothing of the call has been sent.
func (s *server) connection(ctx context.Context, call *channel.Call) (*connection, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s.conn != nil {
		if err := s.conn.refresh(ctx, call); err == nil || ctx.Err() != nil {
			return s.conn, err
		}
		s.conn.close()
	}
	secret, err := call.Secret.Reveal()
	if err != nil {
		return nil, err
	}
	s.conn, err = s.channel.connect(ctx, s.life, call, secret)
	return s.conn, err
}
