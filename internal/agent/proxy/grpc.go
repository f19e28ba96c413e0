package proxy

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/grpcwire"
)

// streamPause is the silence after which a gRPC client that has not closed its side
// is taken to be waiting for the server.
const streamPause = 500 * time.Millisecond

// readAheadGRPC finds out which kind of call r is, since gRPC states no length. A small
// one that ends gets its length, and one that pauses is marked as an open stream.
func readAheadGRPC(r *http.Request) {
	if r.ContentLength >= 0 || !grpcwire.Is(r.Header) {
		return
	}
	// Reflection is a two-way stream, and comes before each of grpcurl's calls.
	if grpcwire.IsReflection(grpcwire.Method(r.URL.Path)) {
		r.Header.Set(grpcwire.OpenStreamHeader, "true")
		return
	}
	start, body := new(bytes.Buffer), r.Body
	r.Body = io.NopCloser(io.MultiReader(start, body))
	for start.Len() <= smallBody {
		piece, read := make([]byte, 16<<10), make(chan error, 1)
		go func() {
			n, err := body.Read(piece)
			piece = piece[:n]
			read <- err
		}()
		select {
		case err := <-read:
			if start.Write(piece); errors.Is(err, io.EOF) {
				r.ContentLength = int64(start.Len())
			}
			if err != nil {
				return // The body gives the same error again.
			}
		case <-time.After(streamPause):
			awaited := sync.OnceValue(func() io.Reader { <-read; return bytes.NewReader(piece) })
			r.Body = io.NopCloser(io.MultiReader(start, readerFunc(func(p []byte) (int, error) { return awaited().Read(p) }), body))
			r.Header.Set(grpcwire.OpenStreamHeader, "true")
			return
		}
	}
}

// refuseGRPC ends a call with its result as gRPC's status, since a client drops the
// body of an HTTP error. Neither code is one that clients retry.
func (a *reply) refuseGRPC(result action.Result) {
	const permissionDenied, failedPrecondition = "7", "9"
	code, prefix := permissionDenied, http.TrailerPrefix
	if result.Status == action.Failed || result.Status == action.OutcomeUnknown {
		code = failedPrecondition
	}
	header := a.w.Header()
	if !a.sent {
		prefix, a.sent = "", true
		header.Set("Content-Type", "application/grpc")
	}
	header.Set(prefix+statusHeader, string(result.Status))
	header.Set(prefix+"Grpc-Status", code)
	header.Set(prefix+"Grpc-Message", url.PathEscape("yett: "+result.Summary()))
}

// statusToTrailer keeps a gRPC status that came with no message at the stream's end,
// where a client looks for it once the headers have been flushed.
func statusToTrailer(answer *http.Response) {
	for _, name := range []string{"Grpc-Status", "Grpc-Message", "Grpc-Status-Details-Bin"} {
		if values := answer.Header[name]; values != nil && grpcwire.Is(answer.Header) {
			if answer.Trailer == nil {
				answer.Trailer = http.Header{}
			}
			answer.Trailer[name] = values
			delete(answer.Header, name)
		}
	}
}
