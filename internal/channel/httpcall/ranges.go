package httpcall

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"example.com/yett/internal/platform/lazyregexp"
)

// An agent could fetch an echo of a secret in ranges too short to be recognised.
// So a range is asked for with a margin on both sides, masked, and then cut back.

// rangeHeaders ask for part of a body. Azure's outranks the standard one.
var rangeHeaders = []string{"X-Ms-Range", "Range"}

var (
	byteRange    = lazyregexp.New(`^(?i:bytes)=(\d{0,18})-(\d{0,18})$`)
	contentRange = lazyregexp.New(`^bytes (\d{1,18})-(\d{1,18})/(\d{1,18}|\*)$`)
)

// A window is the range that the agent asked for.
type window struct {
	first, last int64
	// suffix, if not zero, asks for that many bytes at the end instead.
	suffix int64
	margin int64
}

// widen adds margin to both ends of r's range and returns what it was. Anything
// but one plain byte range is dropped, as a server is free to do too. Other
// units are left, and so are other methods, where a range says what to write.
func widen(r *http.Request, margin int) (asked *window) {
	if r.Method != http.MethodGet {
		return nil
	}
	for _, name := range rangeHeaders {
		value := strings.Join(r.Header[name], ",")
		if !strings.Contains(strings.ToLower(value), "bytes") {
			continue
		}
		r.Header.Del(name)
		if m := byteRange().FindStringSubmatch(value); m != nil && asked == nil {
			if asked = newWindow(m[1], m[2]); asked != nil {
				asked.margin = int64(margin)
				r.Header.Set(name, asked.widened())
			}
		}
	}
	return asked
}

func newWindow(first, last string) *window {
	switch {
	case first == "" && number(last) > 0:
		return &window{suffix: number(last)}
	case first != "" && last == "":
		return &window{first: number(first), last: math.MaxInt64}
	case first != "" && number(first) <= number(last):
		return &window{first: number(first), last: number(last)}
	}
	return nil
}

// number reads digits that a pattern has vouched for. Anything else is zero.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

func (w *window) widened() string {
	switch {
	case w.suffix > 0:
		return fmt.Sprintf("bytes=-%d", w.suffix+w.margin)
	case w.last == math.MaxInt64:
		return fmt.Sprintf("bytes=%d-", max(w.first-w.margin, 0))
	default:
		return fmt.Sprintf("bytes=%d-%d", max(w.first-w.margin, 0), w.last+w.margin)
	}
}

var errUnmaskableRange = errors.New("with a part of a body that Yett cannot mask: ask for the whole, or GET one range of uncompressed bytes")

// narrow cuts a masked partial answer back to x's window.
func (x *exchange) narrow(out *Response, body io.Reader, compressed bool) (io.Reader, error) {
	if out.StatusCode != http.StatusPartialContent {
		return body, nil
	}
	stated := out.Header.Get("Content-Range")
	if x.window == nil {
		ranged := x.request.Header.Get("Range")+x.request.Header.Get("X-Ms-Range") != ""
		if ranged && (stated == "" || strings.HasPrefix(strings.ToLower(stated), "bytes")) {
			return nil, errUnmaskableRange
		}
		return body, nil // pages of records, or parts of the server's own choosing
	}
	m := contentRange().FindStringSubmatch(stated)
	if m == nil || compressed {
		return nil, errUnmaskableRange
	}
	start, end, size := number(m[1]), number(m[2]), m[3]
	first, last := x.window.first, min(x.window.last, end)
	if x.window.suffix > 0 {
		first, last = max(end+1-x.window.suffix, 0), end
	}
	if end+1 < number(size) { // A server may cap its parts, and so cut into the margin.
		last = min(last, end-x.window.margin)
	}
	dropChecksums(out.Header)
	switch {
	case first > end && number(size) == end+1:
		out.StatusCode, out.Length = http.StatusRequestedRangeNotSatisfiable, 0
		out.Header.Set("Content-Range", "bytes */"+size)
		return http.NoBody, nil
	case first > last || start > max(first-x.window.margin, 0):
		return nil, errUnmaskableRange
	}
	out.Length = last - first + 1
	out.Header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", first, last, size))
	return &section{source: body, before: first - start, left: out.Length, after: end - last}, nil
}

// A section reads the middle of a source. It also reads the margin after it, so
// that the connection can be used again.
type section struct {
	source              io.Reader
	before, left, after int64
}

func (s *section) Read(p []byte) (int, error) {
	if s.left == 0 {
		return 0, io.EOF
	}
	if s.before > 0 {
		skipped, err := io.CopyN(io.Discard, s.source, s.before)
		if s.before -= skipped; err != nil {
			return 0, unexpected(err)
		}
	}
	n, err := s.source.Read(p[:min(int64(len(p)), s.left)])
	if s.left -= int64(n); s.left > 0 {
		return n, unexpected(err)
	}
	_, _ = io.CopyN(io.Discard, s.source, min(s.after, 1<<20)+1)
	return n, io.EOF
}

// unexpected is err for a reader that was owed more.
func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
