// Package spool holds a request's body between its card and its run, so that
// what runs is what was approved.
package spool

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"example.com/yett/internal/action"
)

// HeadSize is how much of a body stays in memory.
const HeadSize = 1 << 20

var (
	// ErrTooLarge means that a body is over the limit given to Fill.
	ErrTooLarge = errors.New("the request body is too large")
	// ErrDisk means that a body could not be written out.
	ErrDisk = errors.New("the request body could not be stored")
	// ErrDamaged means that a body cannot be read back as it was written.
	ErrDamaged = errors.New("the stored request body was changed or lost")
)

// A Body is an immutable request body, safe for concurrent use. Its head is in
// memory, and any more is in an encrypted file that has no name.
type Body struct {
	described action.Body
	head      []byte
	tail      *sealedFile // nil if head is all of it
}

// Fill reads r to its end, using dir if it holds more than HeadSize. It stops
// with ErrTooLarge at the first byte past limit. An error leaves nothing behind.
func Fill(dir string, r io.Reader, limit int64) (*Body, error) {
	hash := sha256.New()
	src := &source{r: io.TeeReader(r, hash), limit: limit}
	head, err := io.ReadAll(io.LimitReader(src, HeadSize+1))
	if err != nil {
		return nil, err
	}
	b := &Body{head: head}
	if len(head) > HeadSize {
		b.head = head[:HeadSize]
		if b.tail, err = seal(dir, io.MultiReader(bytes.NewReader(head[HeadSize:]), src)); err != nil {
			return nil, err
		}
	}
	if src.size > 0 {
		b.described = action.Body{Size: src.size, SHA256: hex.EncodeToString(hash.Sum(nil))}
	}
	return b, nil
}

// A source counts what it reads, and enforces the limit.
type source struct {
	r           io.Reader
	size, limit int64
}

func (s *source) Read(p []byte) (int, error) {
	if left := max(s.limit-s.size, 0); int64(len(p)) > left {
		p = p[:left+1]
	}
	n, err := s.r.Read(p)
	s.size += int64(n)
	switch {
	case s.size > s.limit:
		return 0, fmt.Errorf("%w: the limit is %d bytes; send it in smaller parts", ErrTooLarge, s.limit)
	case err != nil && err != io.EOF: //nolint:errorlint // A wrapped EOF is a broken stream, not an end.
		return 0, fmt.Errorf("reading the request body: %w", err)
	}
	return n, err
}

// Describe returns the body's size and hash, as action.BodyOf would.
func (b *Body) Describe() action.Body { return b.described }

// Head returns a copy of the body's first n bytes, or of as many as are in
// memory. It does no I/O.
func (b *Body) Head(n int) []byte {
	return slices.Clone(b.head[:min(max(n, 0), len(b.head))])
}

// Open returns a new reader of the whole body. It gives no byte that Fill did
// not read, and io.EOF only after the last. If the file has been edited it stops
// there with ErrDamaged, which must never be passed on as an ordinary end.
func (b *Body) Open() io.Reader {
	if b.tail == nil {
		return bytes.NewReader(b.head)
	}
	return io.MultiReader(bytes.NewReader(b.head), &unsealer{from: b.tail})
}

// Check reads the body through. Called just before an action starts, it keeps
// even the sound beginning of an edited body from reaching the target.
func (b *Body) Check() error {
	_, err := io.Copy(io.Discard, b.Open())
	return err
}

// Close frees the body's disk space; readers that still need it fail. It may be
// called more than once.
func (b *Body) Close() error {
	if b.tail == nil {
		return nil
	}
	return b.tail.close()
}
