package mask

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// Marker is the word by which a mask is known: ***YETTMASK*****. It is as long as
// the shortest secret, and no escaping changes it.
const Marker = "YETTMASK"

// ErrMask is why a request that has a mask in it is not sent.
var ErrMask = errors.New("it holds a mask that Yett put in a secret's place, and the target would store that over the secret. " +
	"Change only the part that you mean to, and leave the masked value out, or ask the user to make the change")

// stamp turns text into a mask, and returns it.
func stamp(text []byte) []byte {
	fill(text)
	if spare := len(text) - len(Marker); spare >= 0 {
		copy(text[min(spare, 3):], Marker)
	}
	return text
}

func fill(text []byte) {
	for i := range text {
		text[i] = '*'
	}
}

// markers holds Marker as it is, and in base64, in which many APIs take a file.
var markers = func() (texts [][]byte) {
	plain := Secret{Text: Marker}.plain()
	for _, f := range append(plain.inBase64(), plain) {
		texts = append(texts, []byte(f.text))
	}
	return texts
}()

// HasMask reports whether there is a mask in text.
func HasMask(text []byte) bool {
	return slices.ContainsFunc(markers, func(marker []byte) bool { return bytes.Contains(text, marker) })
}

// RefuseMasks returns what r does, but fails with ErrMask in place of the piece
// that completes a mask.
func RefuseMasks(r io.Reader) io.Reader { return &maskRefuser{source: r} }

type maskRefuser struct {
	source io.Reader
	// tail is the end of what has been read, in which a marker may begin.
	tail []byte
	err  error
}

func (r *maskRefuser) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	const overlap = 2 * len(Marker)
	n, err := r.source.Read(p)
	r.tail = append(r.tail, p[:min(n, overlap)]...)
	if HasMask(r.tail) || HasMask(p[:n]) {
		r.err = ErrMask
		return 0, r.err
	}
	last := r.tail
	if n > overlap {
		last = p[:n]
	}
	r.tail = append(r.tail[:0], last[max(len(last)-overlap, 0):]...)
	return n, err
}
