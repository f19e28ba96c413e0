package mcpcall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
)

const (
	// startTimeout leaves a launcher such as npx the time to fetch its server.
	startTimeout = 3 * time.Minute
	listTimeout  = 30 * time.Second
	// listLife is how long a list of tools is believed, unless the server says that it has changed.
	listLife = 10 * time.Second
)

// A connection is one MCP session with a server.
type connection struct {
	// life ends with the connection, and its cause says why.
	life    context.Context
	end     context.CancelCauseFunc
	session *mcp.ClientSession
	tap     *tap
	// explain adds what is known of a server that has failed.
	explain func(error) error

	toldOfHeldBack atomic.Bool
	// stale is set when the tools must be listed again before the next call.
	stale atomic.Bool

	mu       sync.Mutex
	tools    []credential.Tool
	listedAt time.Time
}

// connect opens a connection, which lasts until owner ends or the vault is locked, and lists its tools.
func (c *Channel) connect(ctx, owner context.Context, call *channel.Call, secret credential.Secret) (_ *connection, err error) {
	conn := &connection{explain: func(err error) error { return err }}
	conn.life, conn.end = context.WithCancelCause(c.life())
	disown := context.AfterFunc(owner, func() { conn.end(errStopped) })
	context.AfterFunc(conn.life, func() { disown() })
	defer func() {
		if err != nil {
			err = conn.explain(err)
			conn.end(err)
		}
	}()

	conn.tap = newTap(conn)
	if call.Credential.Kind == OverHTTP {
		conn.tap.transport = c.overHTTP(conn, call, secret)
	} else if conn.tap.transport, err = c.overStdio(conn, call, secret); err != nil {
		return nil, err
	}
	// A server gets nothing from Yett: no roots, no model and no questions for a person.
	// Nor is a call ever repeated at its request.
	client := mcp.NewClient(&mcp.Implementation{Name: "yett", Title: "Yett", Version: "1"}, &mcp.ClientOptions{
		Capabilities: new(mcp.ClientCapabilities), MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("the server did not start within %.0f minutes", startTimeout.Minutes()))
	defer cancel()
	conn.session, err = await(ctx, conn, &exchange{call: call}, func(ctx context.Context) (*mcp.ClientSession, error) {
		session, err := client.Connect(ctx, conn.tap, nil)
		if err == nil {
			context.AfterFunc(conn.life, func() { _ = session.Close() })
		}
		return session, err
	})
	if err != nil {
		return nil, err
	}
	return conn, conn.list(ctx, call)
}

func (conn *connection) close() { conn.end(errStopped) }

// await runs one exchange with the server. It returns as soon as ctx or the connection
// ends, even if the server has stopped reading.
func await[T any](ctx context.Context, conn *connection, x *exchange, do func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, exchangeKey{}, x))
	defer cancel(nil)
	defer context.AfterFunc(conn.life, func() { cancel(context.Cause(conn.life)) })()
	if conn.life.Err() != nil {
		return none, context.Cause(conn.life)
	}
	conn.tap.renewAllowance()
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := do(ctx)
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		if o.err == nil {
			return o.value, nil
		} else if conn.life.Err() != nil {
			return none, context.Cause(conn.life)
		}
		return none, x.cause(o.err)
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// refresh lists the tools again if they may have changed, which also shows that the server is there.
func (conn *connection) refresh(ctx context.Context, call *channel.Call) error {
	conn.mu.Lock()
	old := time.Since(conn.listedAt) > listLife
	conn.mu.Unlock()
	if !conn.stale.Swap(false) && !old {
		return context.Cause(conn.life)
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	err := conn.list(ctx, call)
	if err != nil {
		conn.stale.Store(true)
	}
	return err
}

func (conn *connection) list(ctx context.Context, call *channel.Call) error {
	tools, err := await(ctx, conn, &exchange{call: call}, func(ctx context.Context) (tools []credential.Tool, _ error) {
		for t, err := range conn.session.Tools(ctx, nil) {
			if err != nil {
				return nil, err
			} else if len(tools) == maxTools {
				return nil, errTooManyTools
			}
			tools = append(tools, toolOf(t, call.Mask))
		}
		return tools, nil
	})
	if err != nil {
		return fmt.Errorf("listing its tools: %w", err)
	}
	conn.mu.Lock()
	defer conn.mu.Unlock()
	conn.tools, conn.listedAt = tools, time.Now()
	return nil
}

// offered gives the tools as they were last listed.
func (conn *connection) offered() []credential.Tool {
	conn.mu.Lock()
	defer conn.mu.Unlock()
	return slices.Clone(conn.tools)
}

// callTool returns the result as the server wrote it. A refusal by the server is a
// result too, as an error status is an HTTP call's.
func (conn *connection) callTool(ctx context.Context, call *channel.Call, arguments json.RawMessage) (json.RawMessage, error) {
	x := &exchange{call: call}
	_, err := await(ctx, conn, x, func(ctx context.Context) (*mcp.CallToolResult, error) {
		return conn.session.CallTool(ctx, &mcp.CallToolParams{Name: call.Action.Operation, Arguments: arguments})
	})
	result, sent := x.settle()
	conn.tap.forget(x)
	if result != nil && err == nil {
		return result, nil
	}
	conn.stale.Store(true)
	if refusal, refused := errors.AsType[*refusalError](err); refused {
		return errorResult(refusal.Error()), nil
	} else if result != nil {
		return result, nil
	} else if err == nil {
		err = errors.New("the server's answer has no result")
	}
	if err = conn.explain(err); !sent {
		return nil, channel.Unsent(err)
	}
	return nil, err
}
