package client

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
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
	stdout, stderr output
	skipped        int64
	// unkept says why no more output can be kept, if that is so.
	unkept error
	// Paging, if set, is the wire.ToolCall.Page of its output.
	Paging func(response *action.Response, output []byte, offset int64, size int)
}

// Collect sends call's output to a.
func (a *Answer) Collect(call *Call) {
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

func (a *Answer) into(kept *output) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		room := min(len(p), MaxAnswer-a.stdout.size-a.stderr.size)
		if a.unkept == nil {
			a.unkept = kept.add(p[:room])
		}
		if a.unkept != nil {
			room = 0
		}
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
	return a.stdout.size + a.stderr.size
}

// Close drops the output of a call that is over.
func (a *Answer) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stdout.close()
	a.stderr.close()
	a.unkept = errors.New("it made room for newer results")
}

// Page adds to result up to size bytes of output, from offset. A command's
// standard error counts as following its standard output.
func (a *Answer) Page(result action.Result, offset int64, size int) action.Result {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.head == nil && a.stdout.size+a.stderr.size == 0 && result.Response == nil {
		return result
	}
	var response action.Response
	if result.Response != nil {
		response = *result.Response
	}
	if a.Paging == nil {
		a.pageText(&response, offset, size, !result.Final() || a.skipped > 0)
	} else if result.Status == action.Completed {
		a.Paging(&response, a.stdout.read(0, a.stdout.size), offset, size)
	}
	if a.unkept != nil {
		response.Truncated = fmt.Sprintf("The rest of the output could not be kept: %v.", a.unkept)
	} else if a.skipped > 0 {
		response.Truncated = fmt.Sprintf("Only the first %d MiB is kept. For more, use `yett http`, `yett ssh` or `yett run`, which stream.", MaxAnswer>>20)
	}
	result.Response = &response
	return result
}

func (a *Answer) pageText(response *action.Response, offset int64, size int, cutShort bool) {
	total := a.stdout.size + a.stderr.size
	encode := func(p []byte) *string { return new(string(p)) }
	if !a.stdout.isText(cutShort) || !a.stderr.isText(cutShort) {
		response.Encoding, size = "base64", size/4*3
		encode = func(p []byte) *string { return new(base64.StdEncoding.EncodeToString(p)) }
	}
	start := int(min(max(offset, 0), int64(total)))
	end := min(start+size, total)
	for response.Encoding == "" && end < total && end > start+1 && !a.startsRune(end) {
		end--
	}
	split := a.stdout.size
	stdout, stderr := a.stdout.read(start, end), a.stderr.read(start-split, end-split)
	if a.head == nil {
		response.Stdout, response.Stderr = encode(stdout), encode(stderr)
	} else {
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
}

// startsRune reports whether a character starts at offset i of the two outputs.
func (a *Answer) startsRune(i int) bool {
	split := a.stdout.size
	return !slices.ContainsFunc(append(a.stdout.read(i, i+1), a.stderr.read(i-split, i+1-split)...), func(b byte) bool { return !utf8.RuneStart(b) })
}
