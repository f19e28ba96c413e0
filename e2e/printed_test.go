package e2e_test

import (
	"bytes"
	"os"
	"sync"
	"syscall"
	"testing"
)

// printed is what a process has written to a pipe. Reading it empties the pipe
// first, so it lacks nothing that was written before an effect that the test has
// seen: the process's exit, an answer, or a line on its other output.
type printed struct {
	pipe syscall.RawConn

	mu   sync.Mutex
	text bytes.Buffer
}

// open gives the end to write to, which the caller closes.
func (p *printed) open(t *testing.T) *os.File {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err == nil {
		p.pipe, err = reader.SyscallConn()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer reader.Close()
		_ = p.pipe.Read(p.drain)
	}()
	return writer
}

// drain takes all that is in the pipe, and reports whether its writers have gone.
func (p *printed) drain(fd uintptr) (ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for buf := make([]byte, 16<<10); ; {
		n, err := syscall.Read(int(fd), buf)
		if n <= 0 {
			return err == nil
		}
		p.text.Write(buf[:n])
	}
}

func (p *printed) String() string {
	if p.pipe != nil {
		_ = p.pipe.Control(func(fd uintptr) { p.drain(fd) }) // It is closed only when empty.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.text.String()
}
