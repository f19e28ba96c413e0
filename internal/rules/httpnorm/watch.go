package httpnorm

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
)

const (
	// readAhead is more than a decompressor takes in beyond what it has given out.
	readAhead = 8 << 10
	maxHeld   = 1 << 20
	// maxRatio bounds the work that each compressed byte can cause, past maxHeld of content.
	maxRatio = 200
)

var (
	errStalled = errors.New("the compressed body goes on without giving any content")
	errBomb    = fmt.Errorf("the compressed body expands more than %d times; send it uncompressed", maxRatio)
	errTooLong = errors.New("the body is longer than its stated length")
)

// decompressor returns nil unless the body is compressed, and can be followed. A
// form cannot, since a server that ignores the compression may still find fields in it.
func decompressor(h http.Header) func(io.Reader) (io.ReadCloser, error) {
	if types := Header(h, "Content-Type"); isForm(types) || !isJSON(types) {
		return nil
	}
	switch encodingOf(h) {
	case "gzip", "x-gzip":
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case "deflate":
		return zlib.NewReader
	}
	return nil
}

// Watch passes on a body as it comes, and has check judge each method that
// it asks for. If check fails, so does the reader, short of that field. Length
// is the one stated to the server, or -1.
func Watch(h http.Header, body io.Reader, length int64, check func(method string) error) io.Reader {
	w := &watcher{scanner: newScanner(h), check: check, decompress: decompressor(h), piece: make([]byte, 64<<10)}
	w.raw, w.held.length = io.TeeReader(body, &w.held), length
	return w
}

type watcher struct {
	scanner    *scanner
	check      func(method string) error
	checked    int
	decompress func(io.Reader) (io.ReadCloser, error)
	// What is read of raw, directly or through content, goes into held. The first
	// free bytes of that have been judged.
	raw, content io.Reader
	held         holdBuffer
	free         int
	scanned      int64
	piece        []byte
	err          error
}

type holdBuffer struct {
	bytes.Buffer
	length, written int64
}

func (b *holdBuffer) Write(p []byte) (int, error) {
	// A server would end the last field at the stated length, and so read it otherwise.
	if b.written += int64(len(p)); b.length >= 0 && b.written > b.length {
		return 0, errTooLong
	}
	if b.Len() > maxHeld {
		return 0, errStalled
	}
	return b.Buffer.Write(p)
}

func (w *watcher) Read(p []byte) (int, error) {
	for w.free == 0 && w.err == nil {
		w.err = w.advance()
	}
	if w.free == 0 {
		return 0, w.err
	}
	n := copy(p, w.held.Next(min(len(p), w.free)))
	w.free -= n
	return n, nil
}

func (w *watcher) advance() (err error) {
	if w.content == nil {
		if w.content = w.raw; w.decompress != nil {
			if w.content, err = w.decompress(w.raw); err != nil {
				return fmt.Errorf("the body is not compressed as its Content-Encoding says: %w", err)
			}
		}
	}
	n, err := w.content.Read(w.piece)
	if w.scanned += int64(n); w.scanned > maxHeld+maxRatio*w.held.written {
		return errBomb
	}
	w.scanner.scan(w.piece[:n])
	ended := err == io.EOF //nolint:errorlint // A wrapped EOF is a broken stream, not an end.
	if ended {
		w.scanner.end()
	} else if err != nil {
		return err
	}
	for _, method := range w.scanner.found[w.checked:] {
		if refusal := w.check(method); refusal != nil {
			return refusal
		}
	}
	w.checked = len(w.scanner.found)
	if w.decompress != nil && (ended || w.scanner.object.done) {
		// No field can follow, so the rest passes as it is, with whatever trails the stream.
		w.content, w.decompress, w.scanner.formats, w.free = w.raw, nil, nil, w.held.Len()
		return nil
	}
	switch {
	case ended:
		w.free = w.held.Len()
	case w.decompress != nil:
		w.free = max(w.held.Len()-readAhead, 0)
	default:
		w.free = w.held.Len() - w.scanner.unjudged()
	}
	return err
}
