package guard

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// observeWait is the longest that an observed request waits to be identified.
	observeWait = 250 * time.Millisecond
	// maxObserving bounds the requests whose records are still being made.
	maxObserving = 4096
)

// onlyObserved reports whether no rule that the request could fall under is
// enforced for anyone, whatever its body holds.
func (v *visit) onlyObserved() bool {
	enforced := func(r *rule) bool { return r.percent > 0 }
	if !v.enforcing || v.matches == nil {
		return !v.enforcing
	}
	for _, m := range v.matches {
		if enforced(m.Value) {
			return false
		}
	}
	if v.mayCallTool() && (v.enforcesTools || enforced(v.unlisted)) {
		return false
	}
	return !v.bodyMayOverride() || !enforced(v.unlisted) && len(v.methodsTo(enforced)) == 0
}

// serveObserved passes r to the app as it came, but for the Yett-* headers.
func (v *visit) serveObserved(w http.ResponseWriter, r *http.Request, next http.Handler) {
	caller := new(Caller)
	r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
	r.Header = withoutReserved(r.Header)
	var body *bodyCopy
	if r.Body != nil && v.matches != nil && (v.mayCallTool() || v.bodyMayOverride()) {
		body = &bodyCopy{ReadCloser: r.Body, limit: maxPeekBytes, done: make(chan struct{})}
		if v.mayCallTool() {
			body.limit = maxMessageBytes
		}
		defer body.finish()
		r.Body = body
	}
	*caller = v.observe(body)
	caller.SetHeaders(r.Header)
	next.ServeHTTP(w, r)
}

// observe judges and records the request in the background, and returns its Caller
// if that is soon known. If the body could change the rule, the record waits until
// the app has read it. The caller may not use v afterwards.
func (v *visit) observe(body *bodyCopy) Caller {
	if v.observing.Add(1) > maxObserving {
		v.observing.Add(-1)
		v.logLoss(Record{Route: v.rule.pattern}, errBusy)
		return Caller{Actor: unknown}
	}
	v.observed, v.inbound = true, context.WithoutCancel(v.inbound)
	v.r = v.r.Clone(context.WithoutCancel(v.r.Context()))
	v.r.Body = http.NoBody
	identified := make(chan Caller, 1)
	v.background.Go(func() {
		defer v.observing.Add(-1)
		if err := recovering(func() error { v.judgeObserved(body, identified); return nil }); err != nil {
			v.logLoss(Record{Route: v.rule.pattern}, err)
		}
	})
	select {
	case caller := <-identified:
		return caller
	case <-time.After(observeWait):
		return Caller{Actor: unknown}
	}
}

func (v *visit) judgeObserved(body *bodyCopy, identified chan<- Caller) {
	lookup := v.identify()
	caller := v.describeCaller(false)
	if body == nil {
		defer func() { identified <- caller }() // after the record, which is then in its order
	} else {
		identified <- caller
		select {
		case <-body.done:
		case <-v.running.Done():
			body.finish()
		}
		wasOpen := v.rule.open()
		v.r.Body = io.NopCloser(&body.start)
		if v.matchBody(); wasOpen && !v.rule.open() {
			v.credential, lookup = v.findCredential()
		}
	}
	v.noteRequest(v.record(v.examine(lookup), false))
}

// A bodyCopy keeps the start of a body as the app reads it.
type bodyCopy struct {
	io.ReadCloser
	limit int
	done  chan struct{} // closed when start is complete

	mu       sync.Mutex
	start    bytes.Buffer
	finished bool
}

func (b *bodyCopy) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.mu.Lock()
	if !b.finished {
		b.start.Write(p[:n])
	}
	enough := !b.finished && (err != nil || b.start.Len() > b.limit)
	b.mu.Unlock()
	if enough {
		b.finish()
	}
	return n, err
}

func (b *bodyCopy) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.finished {
		b.finished = true
		close(b.done)
	}
}
