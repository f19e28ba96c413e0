package mask

import (
	"errors"
	"io"
	"sync/atomic"
)

// A Stream masks a text that arrives in pieces. It holds back what could be the
// start of a secret. A run from the middle of a key is masked from the piece on in
// which it becomes long enough to count.
type Stream struct {
	masker  *Masker
	patient bool
	// tail is the end of the text so far, unmasked. Its first passed bytes have
	// been given out, and the last mask among them ended at covered.
	tail            []byte
	passed, covered int
	found           bool
	buf             []byte
}

// Stream returns a Stream at the start of a text.
func (m *Masker) Stream() *Stream { return &Stream{masker: m, patient: true} }

// Dialogue is Stream for one side of a protocol such as git's or rsync's, which
// would hang if the last byte of a turn were held back. A secret that straddles two
// pieces may show its first three characters.
func (m *Masker) Dialogue() *Stream { return &Stream{masker: m} }

// Search is Stream for a text that is only searched. Its masks are not counted.
func (m *Masker) Search() *Stream {
	return (&Masker{indexes: m.indexes, count: new(atomic.Int64)}).Stream()
}

// Next takes the next piece and returns as much masked text as is settled, which
// is good until the next call. After a final piece nothing is held back, and a new
// text may begin.
func (s *Stream) Next(piece []byte, final bool) []byte {
	s.buf = append(append(s.buf[:0], s.tail...), piece...)
	return s.settle(s.buf, final)
}

// Found reports whether there has been a secret in any piece so far.
func (s *Stream) Found() bool { return s.found }

// Holds reports whether anything is held back.
func (s *Stream) Holds() bool { return s.passed < len(s.tail) }

// Release gives out what is held back, although the text goes on. Should that turn
// out to begin a secret, the rest of it is masked.
func (s *Stream) Release() []byte {
	s.buf = append(s.buf[:0], s.tail...)
	return s.pass(s.buf, len(s.buf))
}

// settle masks text in place. It starts with s's tail.
func (s *Stream) settle(text []byte, final bool) []byte {
	end := len(text)
	if final {
		out := s.pass(text, end)
		s.tail, s.passed, s.covered = s.tail[:0], 0, 0
		return out
	}
	for _, index := range s.masker.indexes {
		end = min(end, index().unsettled(text, s.patient))
	}
	return s.pass(text, max(end, s.passed))
}

// pass masks and returns text from where s has got to, up to end or the end of a
// secret that crosses it.
func (s *Stream) pass(text []byte, end int) []byte {
	found := s.masker.find(text)
	s.found = s.found || len(found) > 0
	for _, m := range found {
		if m.start < end {
			end = max(end, m.end)
		}
	}
	keep := min(max(len(text)-s.masker.Reach(), 0), end)
	s.tail = append(s.tail[:0], text[keep:]...)

	for _, m := range found {
		if m.end <= s.passed || m.start >= end {
			continue
		}
		if m.start < s.covered { // The start of this mask has been given out.
			fill(text[s.passed:m.end])
		} else {
			if m.start < s.passed {
				m = match{start: s.passed, end: m.end}
			}
			m.cover(text)
			s.masker.count.Add(1)
		}
		s.covered = m.end
	}
	out := text[s.passed:end]
	s.passed, s.covered = end-keep, max(s.covered-keep, 0)
	return out
}

// Reader returns what r does, masked. If r fails, the bytes that were held back
// are dropped, since they may be most of a secret.
func (m *Masker) Reader(r io.Reader) io.Reader {
	return &reader{source: r, stream: Stream{masker: m, patient: true}}
}

type reader struct {
	source io.Reader
	stream Stream
	ready  []byte // masked, and not yet returned
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		buf := p // Bulk data is masked where the caller wants it.
		if need := 2*len(r.stream.tail) + 512; len(p) < need {
			buf = make([]byte, need)
		}
		kept := copy(buf, r.stream.tail)
		var n int
		n, r.err = r.source.Read(buf[kept:])
		r.ready = r.stream.settle(buf[:kept+n], errors.Is(r.err, io.EOF))
	}
	n := copy(p, r.ready)
	if r.ready = r.ready[n:]; len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
