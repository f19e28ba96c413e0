package mask

import (
	"bytes"
	"errors"
	"io"
)

// Holding bytes back stalls a reader who waits for them before the writer sends
// more. So a possible match that is no longer than these is let through, and only
// its remainder is masked if it turns out to be one.
const (
	lineLead     = 3 // when it ends a line, counting the line break
	dialogueLead = 4 // anywhere in a dialogue
)

// A Stream masks a text that arrives in pieces.
type Stream struct {
	masker *Masker
	lead   int
	held   []byte // could begin a match
	passed int    // how much of held has been let through
	owed   int
	found  bool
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

// Found reports whether there has been a secret in any piece so far.
func (s *Stream) Found() bool { return s.found }

// settle masks text, which starts with whatever was held.
func (s *Stream) settle(text []byte, final bool) []byte {
	settled, owed, found := s.masker.mask(text, s.owed, final)
	s.owed, s.found = owed, s.found || found
	s.held = append(s.held[:0], text[settled:]...)
	from, to := s.passed, max(settled, s.passed)
	if len(s.held) <= s.lead || len(s.held) <= lineLead && bytes.HasSuffix(s.held, []byte("\n")) {
		fill(text[settled : settled+s.owed])
		to = len(text)
	}
	s.passed = to - settled
	return text[from:to]
}

// Reader returns what r does, masked. If r fails, the bytes that were held back
// are dropped, since they may be most of a secret.
func (m *Masker) Reader(r io.Reader) io.Reader {
	return &reader{source: r, stream: Stream{masker: m}}
}

// Dialogue is Reader for one side of a protocol such as git's or rsync's, which
// would hang if the last byte of a turn were held back. A secret that straddles
// two reads may show its first four bytes, so it suits only long ones.
func (m *Masker) Dialogue(r io.Reader) io.Reader {
	return &reader{source: r, stream: Stream{masker: m, lead: dialogueLead}}
}

type reader struct {
	source io.Reader
	stream Stream
	ready  []byte // masked, and not yet returned
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		buf := p // bulk data is masked where the caller wants it
		if len(p) <= 2*len(r.stream.held) {
			buf = make([]byte, 2*len(r.stream.held)+512)
		}
		held := copy(buf, r.stream.held)
		var n int
		n, r.err = r.source.Read(buf[held:])
		r.ready = r.stream.settle(buf[:held+n], errors.Is(r.err, io.EOF))
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
