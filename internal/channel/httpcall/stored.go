package httpcall

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"

	"example.com/yett/internal/secret/mask"
)

// A store returns an object that was saved with a Content-Encoding as it is, and a
// tool expects those very bytes. They are handed on as far as they have been
// unpacked and found to hold no secret.
const (
	// lookAhead is how much is searched before the answer begins. A secret within it
	// is masked in the unpacked body. A later one can only cut the answer.
	lookAhead = 1 << 20
	// decoderLag is more than a decoder can have read and not yet given out: zstd's
	// largest block, and one piece.
	decoderLag = 256 << 10
	piece      = 32 << 10
	maxHeld    = 4 * lookAhead
)

var (
	errPackedSecret = errors.New("the answer was cut off before a secret in its compressed bytes: `yett http` gives it unpacked and masked")
	errPadded       = errors.New("the answer was cut off: it has bytes that are no part of its compressed content")
)

// stored reports whether answer has all of a body that was packed beforehand. One
// that is still being written must not be held up, and a part cannot be unpacked.
func stored(answer *http.Response) bool {
	if answer.StatusCode == http.StatusPartialContent {
		m := contentRange().FindStringSubmatch(answer.Header.Get("Content-Range"))
		if m == nil || number(m[1]) != 0 || number(m[2])+1 != number(m[3]) {
			return false
		}
	}
	return answer.ContentLength > 0 && !strings.HasPrefix(answer.Header.Get("Content-Type"), "text/event-stream")
}

// asStored returns body's own bytes, or if their start cannot be cleared, their
// unpacked form.
func asStored(body io.Reader, step decoder, m *mask.Masker) (_ io.Reader, unpacked bool) {
	v := &vetter{source: body, search: m.Search(), buf: make([]byte, piece)}
	v.plain = newInflater(readerFunc(v.take), step)
	for v.err == nil && v.held.Len() < lookAhead {
		v.err = v.advance()
	}
	if v.err != nil && !errors.Is(v.err, io.EOF) {
		return newInflater(io.MultiReader(&v.held, readerFunc(v.resume)), step), true
	}
	return v, false
}

// A vetter reads packed bytes, each once all that it stands for has been searched.
type vetter struct {
	source    io.Reader
	sourceErr error
	plain     *inflater
	search    *mask.Stream
	buf       []byte

	// held has the bytes taken and not yet read. Those before cleared may be read,
	// and those before next once due unpacked bytes have been searched.
	held                       bytes.Buffer
	taken, read, cleared, next int64
	unpacked, searched, due    int64
	err                        error
}

// take feeds the decoder, which asks only when it has used all that it had.
func (v *vetter) take(p []byte) (int, error) {
	if v.held.Len() > maxHeld {
		return 0, errPadded
	}
	if v.next == v.cleared {
		v.next, v.due = v.taken, v.unpacked+decoderLag
	}
	n, err := v.resume(p)
	v.held.Write(p[:n])
	v.taken += int64(n)
	return n, err
}

// resume reads on from the source, whose failure a second reader must meet too.
func (v *vetter) resume(p []byte) (n int, _ error) {
	if v.sourceErr == nil {
		n, v.sourceErr = v.source.Read(p)
	}
	return n, v.sourceErr
}

// advance searches one piece. It returns io.EOF once every byte is cleared.
func (v *vetter) advance() error {
	n, err := v.plain.Read(v.buf)
	ended := errors.Is(err, io.EOF)
	v.unpacked += int64(n)
	v.searched += int64(len(v.search.Next(v.buf[:n], ended)))
	switch {
	case v.search.Found():
		return errPackedSecret
	case ended:
		if _, err = v.plain.packed.Peek(1); err == nil {
			return errPadded
		} else if errors.Is(err, io.EOF) {
			v.cleared = v.taken
		}
	case v.searched >= v.due:
		v.cleared = v.next
	}
	return err
}

func (v *vetter) Read(p []byte) (int, error) {
	for v.read == v.cleared && v.err == nil {
		v.err = v.advance()
	}
	if v.read == v.cleared {
		return 0, v.err
	}
	n, _ := v.held.Read(p[:min(int64(len(p)), v.cleared-v.read)])
	v.read += int64(n)
	return n, nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
