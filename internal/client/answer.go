package client

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

const (
	// MaxAnswer is how much output an Answer keeps. It reads past more, so that
	// the action can finish, until maxSkipped shows that it never will.
	MaxAnswer  = 16 << 20
	maxSkipped = 256 << 20
)

// An Answer collects a call's output, for a front door that returns it inside
// the result. It may be read while the call runs.
type Answer struct {
	mu             sync.Mutex
	head           *wire.Head
	command        bool
	stdout, stderr []byte
	skipped        int64
}

// Collect sends call's output to a.
func (a *Answer) Collect(call *Call) {
	a.command = call.Action.Channel == action.SSH
	call.Out, call.Stderr = a.into(&a.stdout), a.into(&a.stderr)
	call.Head = func(head wire.Head) error {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.head = &head
		return nil
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (a *Answer) into(kept *[]byte) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		room := min(len(p), MaxAnswer-len(a.stdout)-len(a.stderr))
		*kept = append(*kept, p[:room]...)
		if a.skipped += int64(len(p) - room); a.skipped > maxSkipped {
			return 0, errors.New("the output does not end")
		}
		return len(p), nil
	})
}

// Size is how many bytes a holds.
func (a *Answer) Size() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.stdout) + len(a.stderr)
}

// Page adds to result up to size bytes of output, from offset. A command's
// standard error counts as following its standard output.
func (a *Answer) Page(result action.Result, offset int64, size int) action.Result {
	a.mu.Lock()
	defer a.mu.Unlock()
	total := len(a.stdout) + len(a.stderr)
	if a.head == nil && total == 0 && result.Response == nil {
		return result
	}
	var response action.Response
	if result.Response != nil {
		response = *result.Response
	}
	cutShort := !result.Final() || a.skipped > 0
	encode := func(p []byte) *string { return new(string(p)) }
	if !readable(a.stdout, cutShort) || !readable(a.stderr, cutShort) {
		response.Encoding, size = "base64", size/4*3
		encode = func(p []byte) *string { return new(base64.StdEncoding.EncodeToString(p)) }
	}
	start := int(min(max(offset, 0), int64(total)))
	end := min(start+size, total)
	for response.Encoding == "" && end < total && end > start+1 && !utf8.RuneStart(a.byteAt(end)) {
		end--
	}
	split := len(a.stdout)
	stdout, stderr := a.stdout[min(start, split):min(end, split)], a.stderr[max(start-split, 0):max(end-split, 0)]
	if a.command {
		response.Stdout, response.Stderr = encode(stdout), encode(stderr)
	} else if a.head != nil {
		response.StatusCode, response.Body, response.Headers = a.head.StatusCode, encode(stdout), map[string]string{}
		for name, values := range a.head.Header {
			response.Headers[name] = strings.Join(values, ", ")
		}
	}
	if end < total {
		response.NextOffset = int64(end)
	}
	if end-start < total {
		response.TotalBytes = int64(total)
	}
	if a.skipped > 0 {
		response.Truncated = fmt.Sprintf("Only the first %d MiB is kept. For more, use `yett http`, `yett ssh` or `yett run`, which stream.", MaxAnswer>>20)
	}
	result.Response = &response
	return result
}

func (a *Answer) byteAt(i int) byte {
	if i < len(a.stdout) {
		return a.stdout[i]
	}
	return a.stderr[i-len(a.stdout)]
}

// readable reports whether p is text. If it was cut short, its last character may be too.
func readable(p []byte, cutShort bool) bool {
	for back := 1; cutShort && back < utf8.UTFMax && back <= len(p); back++ {
		if tail := p[len(p)-back:]; utf8.RuneStart(tail[0]) && !utf8.FullRune(tail) {
			p = p[:len(p)-back]
			break
		}
	}
	return utf8.Valid(p) && bytes.IndexByte(p, 0) < 0
}
