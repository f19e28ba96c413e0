package mcpserver

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
)

// A ledger is a transport that notes which results the agent really got. A tool's
// handler cannot know: a client ignores the answer to a call that it has
// cancelled, and the cancellation may cross that answer on the wire.
type ledger struct {
	mcp.Connection
	transport mcp.Transport
	requests  *requests

	mu sync.Mutex
	// wanted has the tool calls under way, and is false for the cancelled ones.
	wanted map[jsonrpc.ID]bool
}

func (l *ledger) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	l.wanted = map[jsonrpc.ID]bool{}
	l.Connection, err = l.transport.Connect(ctx)
	return l, err
}

func (l *ledger) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := l.Connection.Read(ctx)
	if in, ok := message.(*jsonrpc.Request); ok {
		l.received(in)
	}
	return message, err
}

func (l *ledger) received(in *jsonrpc.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var cancelled mcp.CancelledParams
	switch {
	case in.Method == "tools/call" && in.IsCall():
		l.wanted[in.ID] = true
	case in.Method == "notifications/cancelled" && json.Unmarshal(in.Params, &cancelled) == nil:
		id, _ := jsonrpc.MakeID(cancelled.RequestID) // A malformed one matches no call.
		if _, underWay := l.wanted[id]; underWay {
			l.wanted[id] = false
		} else {
			l.requests.untell(id)
		}
	}
}

func (l *ledger) Write(ctx context.Context, message jsonrpc.Message) error {
	if out, ok := message.(*jsonrpc.Response); ok && !l.maySend(out) {
		return nil
	}
	return l.Connection.Write(ctx, message)
}

// maySend notes what an answer tells the agent. A cancelled call gets none.
func (l *ledger) maySend(out *jsonrpc.Response) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	wanted, toolCall := l.wanted[out.ID]
	delete(l.wanted, out.ID)
	var told struct{ StructuredContent action.Result }
	if wanted && json.Unmarshal(out.Result, &told) == nil {
		if r := l.requests.find(told.StructuredContent.RequestID); r != nil {
			r.tell(out.ID, told.StructuredContent.Final())
		}
	}
	return wanted || !toolCall
}
