package redact

import "io"

// A Stream masks a text that arrives in pieces.
type Stream struct {
	masker *Masker
	held   []byte // could begin a match
	owed   int
}

// Stream returns a Stream at the start of a text.
func (m *Masker) Stream() *Stream { return &Stream{masker: m} }

// Next takes the next piece and returns as much masked text as is settled. It
// works in place, so piece is overwritten and the result may be part of it.
// After a final piece nothing is held back, and a new text may begin.
func (s *Stream) Next(piece []byte, final bool) []byte {
	if len(s.held) > 0 {
		piece, s.held = append(s.held, piece...), nil
	}
	return s.settle(piece, final)
}

// settle masks text, which starts with whatever was held.
func (s *Stream) settle(text []byte, final bool) []byte {
	var settled int
	settled, s.owed = s.masker.mask(text, s.owed, final)
	s.held = append(s.held[:0], text[settled:]...)
	return text[:settled]
}

// Reader returns what r does, masked. If r fails, the bytes that were held back
// are dropped, since they may be most of a secret.
func (m *Masker) Reader(r io.Reader) io.Reader {
	return &reader{source: r, stream: Stream{masker: m}}
}

type reader struct {
	source io.Reader
	stream Stream
	ready  []byte // masked, but more than the caller had room for
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		// Bulk data is masked where the caller wants it, without a copy.
		buf, inPlace := p, len(p) > 2*len(r.stream.held)
		if !inPlace {
			buf = make([]byte, 2*len(r.stream.held)+512)
		}
		held := copy(buf, r.stream.held)
		var n int
		n, r.err = r.source.Read(buf[held:])
		out := r.stream.settle(buf[:held+n], r.err == io.EOF)
		if inPlace && len(out) > 0 {
			return len(out), r.err
		}
		r.ready = out
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
