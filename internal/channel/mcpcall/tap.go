package mcpcall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/channel"
)

// How much a server may say after each time that Yett has asked it something.
const (
	allowedBytes    = 64 << 20
	allowedMessages = 50_000
	// requestCost counts a server's own request, which must be answered, as many messages.
	requestCost = 50
)

var (
	errFlood    = errors.New("the server was stopped, since it sent far more than it was asked for")
	errTooLarge = fmt.Errorf("the server's answer is over the limit of %d MiB", maxMessage>>20)
)

// An exchange is one thing that Yett asks of a server. It travels in the context, to
// the tap and the HTTP transport, which know more of its fate than the SDK tells.
type exchange struct {
	call *channel.Call

	mu sync.Mutex
	// sent is set once a tool call may have left. None leaves after settled is.
	sent, settled bool
	result        json.RawMessage
	// failure is the HTTP transport's last.
	failure error
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// send reports whether x's tool call may leave, and if so notes that it has.
func (x *exchange) send() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.sent = x.sent || !x.settled
	return !x.settled
}

// settle gives the tool's result, if it came, and says whether the call may have run.
func (x *exchange) settle() (result json.RawMessage, sent bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.settled = true
	return x.result, x.sent && !channel.NotSent(x.failure)
}

func (x *exchange) fail(err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.failure = err
}

// cause prefers the transport's own words to what the SDK has made of them.
func (x *exchange) cause(err error) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.failure != nil {
		return x.failure
	}
	return err
}

// A tap stands between the SDK and a transport. It keeps a tool's result as it came,
// since the SDK would round large numbers and refuse content of a type that it does not
// know. It drops notifications, and ends a connection that floods.
type tap struct {
	mcp.Connection
	transport mcp.Transport
	conn      *connection

	bytes, messages atomic.Int64
	// version is the protocol's, once the server has chosen it in answer to initialize.
	version atomic.Pointer[string]

	mu         sync.Mutex
	calls      map[jsonrpc.ID]*exchange
	initialize jsonrpc.ID
}

func newTap(conn *connection) *tap {
	t := &tap{conn: conn, calls: map[jsonrpc.ID]*exchange{}}
	t.renewAllowance()
	return t
}

func (t *tap) renewAllowance() {
	t.bytes.Store(allowedBytes)
	t.messages.Store(allowedMessages)
}

func (t *tap) spend(allowance *atomic.Int64, n int) error {
	if allowance.Add(int64(-n)) >= 0 {
		return nil
	}
	t.conn.end(errFlood)
	return errFlood
}

// metered counts what is read from r against the allowance.
func (t *tap) metered(r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		if flood := t.spend(&t.bytes, n); flood != nil {
			return 0, flood
		}
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Connect makes t an mcp.Transport, and its own connection.
func (t *tap) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	if t.Connection, err = t.transport.Connect(ctx); err != nil {
		return nil, err
	}
	// The SDK closes a connection only once its calls are over.
	context.AfterFunc(t.conn.life, func() { _ = t.Close() })
	return t, nil
}

func (t *tap) Write(ctx context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok {
		x := exchangeOf(ctx)
		if request.Method == "tools/call" && !x.send() {
			return context.Canceled
		}
		t.mu.Lock()
		switch request.Method {
		case "tools/call":
			t.calls[request.ID] = x
		case "initialize":
			t.initialize = request.ID
		}
		t.mu.Unlock()
	}
	return t.Connection.Write(ctx, message)
}

func (t *tap) forget(x *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.calls, func(_ jsonrpc.ID, other *exchange) bool { return other == x })
}

func (t *tap) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := t.Connection.Read(ctx)
		if err == nil {
			err = t.spend(&t.messages, 1)
		}
		if err != nil {
			t.conn.stale.Store(true)
			return nil, err
		}
		switch m := message.(type) {
		case *jsonrpc.Response:
			t.keep(m)
			return m, nil
		case *jsonrpc.Request:
			if m.Method == "notifications/tools/list_changed" {
				t.conn.stale.Store(true)
				return m, t.spend(&t.messages, requestCost) // The SDK may have a list in its cache.
			} else if m.IsCall() {
				return m, t.spend(&t.messages, requestCost)
			}
		}
	}
}

// keep takes the answer to a tool call, and leaves the SDK an empty one.
func (t *tap) keep(response *jsonrpc.Response) {
	t.mu.Lock()
	x, initializes := t.calls[response.ID], response.ID == t.initialize
	t.mu.Unlock()
	var chosen struct{ ProtocolVersion string }
	if initializes && json.Unmarshal(response.Result, &chosen) == nil {
		t.version.Store(&chosen.ProtocolVersion)
	}
	// An error that is not the protocol's is the SDK's own, for a stream that broke.
	refusal, refused := errors.AsType[*jsonrpc.Error](response.Error)
	if x == nil || response.Error != nil && !refused {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case refused:
		x.result = errorResult(fmt.Sprintf("MCP error %d: %s", refusal.Code, refusal.Message))
	case len(response.Result) > maxMessage:
		response.Error = errTooLarge
		return
	default:
		x.result = response.Result
	}
	response.Result, response.Error = json.RawMessage(`{"content": []}`), nil
}
