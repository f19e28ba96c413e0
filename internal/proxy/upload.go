package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// lingering is how long a client may go on sending a body that nobody wants.
const lingering = 30 * time.Second

var errCallerGone = errors.New("the client hung up")

// An upload is a request's body, which the call reads on a goroutine of its own.
type upload struct {
	body   io.Reader
	caller *caller
	// held is set while the request waits for a person, whole at the body's end,
	// and closed when the call may read no more.
	held, whole, closed atomic.Bool

	reading sync.Mutex
}

// Read gives nothing of a held request whose caller has gone, though the kernel
// may still have all of it.
func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.closed.Load() || u.held.Swap(false) && u.caller.gone() {
		return 0, errCallerGone
	}
	n, err := u.body.Read(p)
	if err == io.EOF {
		u.whole.Store(true)
	}
	return n, err
}

// close returns once no Read is under way. If the answer is complete, the rest of
// the body is read and dropped: many clients look at no answer until they have
// sent it all, and would report a broken pipe instead.
func (u *upload) close(w http.ResponseWriter, answered bool) {
	if u.closed.Store(true); u.whole.Load() {
		return
	}
	control, until := http.NewResponseController(w), time.Now()
	if answered && control.Flush() == nil {
		until = until.Add(lingering)
	}
	_ = control.SetReadDeadline(until)
	u.reading.Lock()
	defer u.reading.Unlock()
	_, _ = io.Copy(io.Discard, u.body)
}
