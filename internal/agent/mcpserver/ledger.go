package mcpserver

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A toolCall is one tools/call message, from its arrival to its answer.
type toolCall struct {
	// extra reaches the tool's handler, which finds its toolCall by it.
	extra *mcp.RequestExtra
	// over is set once the client has cancelled the call or been sent its answer.
	over atomic.Bool
	// onAnswer, if the handler sets it, runs when the answer is really sent.
	onAnswer func()
}

// A ledger is a transport that follows each tool call, in the order of the
// messages. Handlers run concurrently, so they cannot tell by themselves whether
// a call was cancelled before its answer, or before the next call came.
type ledger struct {
	mcp.Connection
	transport mcp.Transport

	mu       sync.Mutex
	underWay map[jsonrpc.ID]*toolCall
}

func (l *ledger) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	l.underWay = map[jsonrpc.ID]*toolCall{}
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

// received ignores a cancellation that follows the answer: some clients send one
// after every call.
func (l *ledger) received(in *jsonrpc.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var cancelled mcp.CancelledParams
	switch {
	case in.Method == "tools/call" && in.IsCall():
		call := &toolCall{extra: new(mcp.RequestExtra)}
		l.underWay[in.ID], in.Extra = call, call.extra
	case in.Method == "notifications/cancelled" && json.Unmarshal(in.Params, &cancelled) == nil:
		id, _ := jsonrpc.MakeID(cancelled.RequestID) // A malformed one matches no call.
		if call := l.underWay[id]; call != nil {
			call.over.Store(true)
		}
	}
}

// callOf gives a handler its tool call.
func (l *ledger) callOf(req *mcp.CallToolRequest) *toolCall {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, call := range l.underWay {
		if call.extra == req.Extra {
			return call
		}
	}
	return new(toolCall) // The client used an id twice.
}

func (l *ledger) Write(ctx context.Context, message jsonrpc.Message) error {
	if out, ok := message.(*jsonrpc.Response); ok && !l.maySend(out.ID) {
		return nil
	}
	return l.Connection.Write(ctx, message)
}

// maySend ends a call. One that was cancelled gets no answer.
func (l *ledger) maySend(id jsonrpc.ID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	call := l.underWay[id]
	delete(l.underWay, id)
	switch {
	case call == nil:
		return true
	case call.over.Load():
		return false
	case call.onAnswer != nil:
		call.onAnswer()
	}
	call.over.Store(true)
	return true
}
