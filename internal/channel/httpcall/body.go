package httpcall

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// smallBody is the size up to which a body of known length is read first, so
// that it leaves together with the headers.
const smallBody = 64 << 10

var errBodyTooLong = errors.New("the body is longer than its stated length")

// A requestBody is a request's body: a source to stream, or else content.
type requestBody struct {
	source  io.Reader
	length  int64
	content []byte
}

// buffer reads the source, if there is one, into content.
func (b *requestBody) buffer(ctx context.Context, limit int64) error {
	if b.source == nil {
		return nil
	}
	source := interruptible(b.source)
	defer source.Close()
	defer context.AfterFunc(ctx, func() { _ = source.Close() })()
	content, err := io.ReadAll(io.LimitReader(source, limit+1))
	switch size := int64(len(content)); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("reading the body: %w", err)
	case size > limit:
		return errBodyTooLong
	case b.length >= 0 && size != b.length:
		return fmt.Errorf("the body has %d bytes, not the stated %d", size, b.length)
	}
	b.source, b.content = nil, content
	return nil
}

// attach gives r its body, and returns the pump if it streams.
func (b *requestBody) attach(r *http.Request) *pump {
	if b.source == nil {
		if len(b.content) > 0 {
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(b.content)), int64(len(b.content))
		}
		return nil
	}
	p := interruptible(b.source)
	r.Body, r.ContentLength = p, b.length
	if b.length < 0 {
		r.TransferEncoding = []string{"chunked"} // or net/http reads ahead to see whether it is empty
	}
	return p
}

var copyBuffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// copyBody is io.Copy in large pieces.
func copyBody(to io.Writer, from io.Reader) (int64, error) {
	buf := copyBuffers.Get().(*[256 << 10]byte)
	defer copyBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{to}, from, buf[:])
}

// A pump reads a source in such a way that Close interrupts a Read. An agent
// that stalls could otherwise hold a call open through a cancellation or a lock.
type pump struct {
	*io.PipeReader
	start func()
}

func interruptible(source io.Reader) *pump {
	r, w := io.Pipe()
	p := &pump{PipeReader: r}
	p.start = sync.OnceFunc(func() {
		go func() {
			_, err := copyBody(w, source)
			w.CloseWithError(err)
		}()
	})
	return p
}

func (p *pump) Read(buf []byte) (int, error) {
	p.start()
	return p.PipeReader.Read(buf)
}
