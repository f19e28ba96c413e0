package client

import (
	"bytes"
	"os"
	"slices"
	"unicode/utf8"
)

// inMemory is how much of an output stays out of a file.
const inMemory = 32 << 10

// An output is one stream of an answer. All but its start goes to a file that has
// no name, so that large answers cost a front door no memory.
type output struct {
	start []byte
	rest  *os.File
	size  int

	// binary is set once the output is known not to be text, and partial holds
	// the start of a character whose end has not come.
	binary  bool
	partial []byte
}

// add keeps all of p, or else fails.
func (o *output) add(p []byte) error {
	o.checkText(p)
	room := min(len(p), inMemory-len(o.start))
	o.start, o.size, p = append(o.start, p[:room]...), o.size+room, p[room:]
	if len(p) == 0 {
		return nil
	}
	if o.rest == nil {
		file, err := os.CreateTemp("", "yett-answer-")
		if err != nil {
			return err
		}
		o.rest = file
		_ = os.Remove(file.Name())
	}
	n, err := o.rest.Write(p)
	o.size += n
	return err
}

func (o *output) checkText(p []byte) {
	if len(o.partial) > 0 {
		p, o.partial = slices.Concat(o.partial, p), nil
	}
	for back := 1; back < utf8.UTFMax && back <= len(p); back++ {
		if tail := p[len(p)-back:]; utf8.RuneStart(tail[0]) && !utf8.FullRune(tail) {
			p, o.partial = p[:len(p)-back], bytes.Clone(tail)
			break
		}
	}
	o.binary = o.binary || !utf8.Valid(p) || bytes.IndexByte(p, 0) >= 0
}

// isText allows an output that was cut short to end within a character.
func (o *output) isText(cutShort bool) bool { return !o.binary && (cutShort || len(o.partial) == 0) }

// read gives what the output has of the bytes from one offset up to another.
func (o *output) read(from, to int) []byte {
	from, to = min(max(from, 0), o.size), min(max(to, 0), o.size)
	p := make([]byte, to-from)
	n := copy(p, o.start[min(from, len(o.start)):])
	if n < len(p) {
		more, _ := o.rest.ReadAt(p[n:], int64(from+n-len(o.start))) // A failure gives fewer bytes.
		n += more
	}
	return p[:n]
}

func (o *output) close() {
	if o.rest != nil {
		_ = o.rest.Close()
	}
	*o = output{}
}
