package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// lingering is how long a client may go on sending a body that nobody wants.
	lingering = 30 * time.Second
	// lull is the silence after which it is taken to be waiting for the answer's end.
	lull = time.Second
)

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

// close returns once no Read is under way. The rest of the body is read and
// dropped: many clients look at no answer until they have sent it all, and would
// report a broken pipe instead. An answer of no stated length ends only after that.
func (u *upload) close(w http.ResponseWriter, stated bool) {
	if u.closed.Store(true); u.whole.Load() {
		return
	}
	control, until, patience := http.NewResponseController(w), time.Now().Add(lingering), lull
	if _ = control.Flush(); stated {
		patience = lingering
	}
	wait := func() { _ = control.SetReadDeadline(time.Now().Add(min(patience, time.Until(until)))) }
	wait()
	u.reading.Lock()
	defer u.reading.Unlock()
	_, _ = io.Copy(io.Discard, readerFunc(func(p []byte) (int, error) {
		defer wait()
		return u.body.Read(p)
	}))
}
