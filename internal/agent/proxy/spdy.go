package proxy

import (
	"net/http"
	"strings"
	"sync"
)

// maxRefusal bounds the body that a spdyFallback keeps.
const maxRefusal = 16 << 10

// A spdyFallback keeps the last answer that refused kubectl a WebSocket. kubectl then tries
// SPDY, and prints only how that ended, so it is given the same answer again: the person's
// refusal, or the cluster's own error.
type spdyFallback struct {
	mu                  sync.Mutex
	target, contentType string
	code                int
	body                []byte
}

// answer reports whether r is such a second try, which it has then answered.
func (f *spdyFallback) answer(w http.ResponseWriter, r *http.Request) bool {
	if !strings.HasPrefix(r.Header.Get("Upgrade"), "SPDY/") {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.target != r.Host+r.RequestURI {
		return false
	}
	f.target = ""
	w.Header().Set("Content-Type", f.contentType)
	w.WriteHeader(f.code)
	_, _ = w.Write(f.body)
	return true
}

// watch returns the writer through which to answer r.
func (f *spdyFallback) watch(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	if !opensWebSocket(r) || !fromKubernetesTool(r) {
		return w
	}
	return &refusalWriter{w, f, r.Host + r.RequestURI}
}

// A refusalWriter sees only a refusal, since a WebSocket that opens takes the connection over.
// It keeps each part before the client can have it.
type refusalWriter struct {
	http.ResponseWriter
	kept   *spdyFallback
	target string
}

func (w *refusalWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *refusalWriter) WriteHeader(code int) {
	f := w.kept
	f.mu.Lock()
	f.target, f.contentType, f.code, f.body = w.target, w.Header().Get("Content-Type"), code, nil
	f.mu.Unlock()
	w.ResponseWriter.WriteHeader(code)
}

func (w *refusalWriter) Write(p []byte) (int, error) {
	f := w.kept
	f.mu.Lock()
	if f.target == w.target {
		f.body = append(f.body, p[:min(len(p), maxRefusal-len(f.body))]...)
	}
	f.mu.Unlock()
	return w.ResponseWriter.Write(p)
}
