package pgserver

import (
	"errors"
	"io"

	"example.com/yett/internal/wire/pgcall"
)

// A splitter follows the server's messages as they stream by, in pieces of any size.
// It passes on all but ReadyForQuery, and holds none but those that see is given.
type splitter struct {
	pass io.Writer
	// see gets each ReadyForQuery, ParameterDescription, RowDescription and NoData.
	see func(kind byte, body []byte)

	// held is the start of a message: part of its header, or part of one for see.
	held []byte
	// passing is how much of the current message has yet to go by.
	passing int
}

func watched(kind byte) bool { return kind == 'Z' || kind == 't' || kind == 'T' || kind == 'n' }

func (s *splitter) midMessage() bool { return len(s.held) > 0 || s.passing > 0 }

func (s *splitter) Write(p []byte) (int, error) {
	total := len(p)
	for len(p) > 0 {
		// Rows come in long runs, which go on in one write.
		for len(s.held) == 0 && s.passing+pgcall.HeaderSize <= len(p) && !watched(p[s.passing]) && pgcall.BodySize(p[s.passing:]) >= 0 {
			s.passing += pgcall.HeaderSize + pgcall.BodySize(p[s.passing:])
		}
		var n int
		var err error
		if s.passing > 0 {
			n, err = s.pass.Write(p[:min(s.passing, len(p))])
			s.passing -= n
		} else {
			n, err = s.hold(p)
		}
		if err != nil {
			return 0, err
		}
		p = p[n:]
	}
	return total, nil
}

// hold takes the next bytes of a header, or of a watched message.
func (s *splitter) hold(p []byte) (n int, err error) {
	want := pgcall.HeaderSize
	if len(s.held) >= pgcall.HeaderSize {
		want += pgcall.BodySize(s.held)
	}
	n = min(want-len(s.held), len(p))
	if s.held = append(s.held, p[:n]...); len(s.held) < pgcall.HeaderSize {
		return n, nil
	}
	kind, size := s.held[0], pgcall.BodySize(s.held)
	switch {
	case size < 0:
		return n, errors.New("the answer is not in PostgreSQL's protocol")
	case !watched(kind):
		s.passing = size
	case len(s.held) < pgcall.HeaderSize+size:
		return n, nil
	default:
		s.see(kind, s.held[pgcall.HeaderSize:])
	}
	if kind != 'Z' {
		_, err = s.pass.Write(s.held)
	}
	s.held = s.held[:0]
	return n, err
}
