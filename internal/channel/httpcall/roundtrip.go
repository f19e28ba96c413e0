package httpcall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/channel"
)

// HeaderTimeout bounds the wait for an answer's headers once the request has
// been sent. A body may take as long as it needs.
const HeaderTimeout = 10 * time.Minute

const maxResponseHeader = 1 << 20

// A roundTrip is one request on an HTTP/1.1 connection. That carries one at a time,
// so counting its bytes proves whether the request has left. It is also the answer's Body.
type roundTrip struct {
	pool    *pool
	conn    *conn
	request *http.Request
	// pump is nil unless the request's body streams.
	pump *pump
	body io.Reader
	// unwatch stops watching the request's context, and reports false if that is too late.
	unwatch func() bool
	// keep is set if the answer leaves the connection fit for another request.
	keep bool

	mu                      sync.Mutex
	written, answered, over bool
	// bodyErr is why the request's own body could not be sent.
	bodyErr error
}

// do returns once the answer's headers have come.
func (t *roundTrip) do() (*http.Response, error) {
	ctx := t.request.Context()
	t.conn.begin()
	t.unwatch = context.AfterFunc(ctx, t.abort)
	if t.pump != nil || t.request.ContentLength > smallBody {
		go t.write() // The target may answer before it has read all.
	} else {
		t.write()
	}
	answer, err := t.readHead()
	t.mu.Lock()
	t.answered = true
	bodyErr := t.bodyErr
	t.mu.Unlock()
	if err != nil {
		_ = t.Close()
		if err = cmp.Or(context.Cause(ctx), bodyErr, err); !t.conn.hasWritten() {
			return nil, channel.Unsent(err)
		}
		return nil, fmt.Errorf("the request was sent, and no answer came: %w", unquoted{err})
	}
	_ = t.conn.SetReadDeadline(time.Time{}) // A Read meets the same error.
	t.conn.noteKeepAlive(answer.Header)
	switch t.keep = !answer.Close && answer.StatusCode >= http.StatusOK; {
	case answer.StatusCode == http.StatusSwitchingProtocols:
		answer.Body = upgraded{t.conn}
	case answer.Body == http.NoBody:
		t.finish(true)
	default:
		t.body, answer.Body = answer.Body, t
	}
	return answer, nil
}

func (t *roundTrip) write() {
	err := t.request.Write(t.conn.out)
	if err == nil {
		err = t.conn.out.Flush()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch t.written = err == nil; {
	case err != nil && !t.conn.hasFailed():
		t.bodyErr = err
		_ = t.conn.Close() // The target would wait for the rest.
	case !t.answered:
		// A target that has stopped reading may still have said why.
		_ = t.conn.SetReadDeadline(time.Now().Add(t.pool.headerTimeout))
	}
}

// readHead passes over interim answers.
func (t *roundTrip) readHead() (*http.Response, error) {
	t.conn.allowance.N = maxResponseHeader
	defer func() { t.conn.allowance.N = math.MaxInt64 }()
	for {
		answer, err := http.ReadResponse(t.conn.in, t.request)
		switch {
		case err != nil && t.conn.allowance.N == 0:
			return nil, fmt.Errorf("the answer's headers are over the limit of %d MiB", maxResponseHeader>>20)
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, errors.New("the target closed the connection without answering")
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, fmt.Errorf("the target was silent for %s", t.pool.headerTimeout)
		case err != nil || answer.StatusCode/100 != 1 || answer.StatusCode == http.StatusSwitchingProtocols:
			return answer, err
		}
	}
}

func (t *roundTrip) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	if err != nil {
		whole := errors.Is(err, io.EOF)
		if t.finish(whole); !whole {
			err = cmp.Or(context.Cause(t.request.Context()), err)
		}
	}
	return n, err
}

func (t *roundTrip) Close() error {
	t.finish(false)
	return nil
}

// finish gives up the connection: to the pool, if both messages are whole.
func (t *roundTrip) finish(whole bool) {
	t.mu.Lock()
	over, written := t.over, t.written
	t.over = true
	t.mu.Unlock()
	if over {
		return
	}
	if reusable := t.unwatch() && whole && written && t.keep; !reusable || !t.pool.put(t.conn) {
		t.abort()
	}
}

// abort interrupts every Read and Write.
func (t *roundTrip) abort() {
	_ = t.conn.Close()
	if t.pump != nil {
		_ = t.pump.Close()
	}
}

// upgraded is a connection that has switched to another protocol.
type upgraded struct{ *conn }

func (u upgraded) Read(p []byte) (int, error) { return u.in.Read(p) }

// An unquoted error leaves out what net/http quotes of a malformed answer. That may
// be one word of a secret, which no mask would know.
type unquoted struct{ error }

func (e unquoted) Unwrap() error { return e.error }

func (e unquoted) Error() string {
	text, _, _ := strings.Cut(e.error.Error(), `"`)
	return strings.TrimRight(text, ": [")
}
