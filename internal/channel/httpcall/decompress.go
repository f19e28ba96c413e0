package httpcall

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// A compressed body may grow to freeInflation, and beyond that to maxRatio times
// its size.
const (
	freeInflation = 64 << 20
	maxRatio      = 200
	maxCodings    = 2
	maxZstdWindow = 8 << 20 // RFC 9659
)

var errBomb = fmt.Errorf("the answer was cut off: it decompresses to more than %d MiB and %d times its size", freeInflation>>20, maxRatio)

type decoder func(io.Reader) (io.Reader, error)

var decoders = map[string]decoder{
	"gzip":    gunzip,
	"x-gzip":  gunzip,
	"deflate": inflate,
	"br":      func(r io.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd": func(r io.Reader) (io.Reader, error) {
		// Without concurrency the decoder has no goroutines, and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
	},
}

// labels are what servers put in Content-Encoding for bytes that are as they were.
// S3 clones keep aws-chunked on the decoded object.
var labels = []string{"identity", "none", "binary", "utf-8", "utf8", awsChunked}

func gunzip(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }

// inflate reads "deflate", which servers send both with and without zlib's header.
func inflate(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(2)
	if err != nil {
		return nil, err
	}
	if head[0]&0x0f == 8 && (uint(head[0])<<8|uint(head[1]))%31 == 0 {
		return zlib.NewReader(buffered)
	}
	return flate.NewReader(buffered), nil
}

// decodersFor returns what undoes the content codings that a server applied
// although it was asked for none.
func decodersFor(h http.Header) (steps []decoder, err error) {
	for _, coding := range slices.Backward(codings(h)) {
		if slices.Contains(labels, coding) {
			continue
		}
		if decoders[coding] == nil || len(steps) == maxCodings {
			return nil, errors.New("in a Content-Encoding that Yett cannot decode, and so cannot mask: it reads gzip, deflate, br and zstd")
		}
		steps = append(steps, decoders[coding])
	}
	return steps, nil
}

// codings lists h's content codings in the order in which they were applied.
func codings(h http.Header) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(h["Content-Encoding"], " "), ",", " ")))
}

type inflater struct {
	wire, plain counter
	// packed keeps what follows the compressed stream, since no decoder reads ahead in it.
	packed *bufio.Reader
	steps  []decoder
}

// newInflater reads nothing of body until it is read itself.
func newInflater(body io.Reader, steps ...decoder) *inflater {
	f := &inflater{wire: counter{Reader: body}, steps: steps}
	f.packed = bufio.NewReaderSize(&f.wire, piece)
	return f
}

func (f *inflater) Read(p []byte) (n int, err error) {
	if f.plain.Reader == nil {
		var r io.Reader = f.packed
		for _, step := range f.steps {
			if r, err = step(r); err != nil {
				return 0, err
			}
		}
		f.plain.Reader = r
	}
	if f.plain.n > max(freeInflation, maxRatio*f.wire.n) {
		return 0, errBomb
	}
	return f.plain.Read(p)
}

type counter struct {
	io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.n += int64(n)
	return n, err
}
