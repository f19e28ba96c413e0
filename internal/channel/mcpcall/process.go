package mcpcall

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/mcpcall/stdio"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
)

const (
	// keptErrors is how much of the end of a program's standard error is kept, and
	// quotedErrors how much of that explains its failure.
	keptErrors, quotedErrors = 8 << 10, 600
	// maxWarnings keeps a program, which can write such lines too, from filling the gateway's output.
	maxWarnings = 50
	// lastWords is how long a failure waits for the program's exit, which says more.
	lastWords = time.Second
)

// overStdio starts a server's program, which ends with conn.
func (c *Channel) overStdio(conn *connection, call *channel.Call, secret credential.Secret) (mcp.Transport, error) {
	program, err := programOf(call.Credential)
	if err != nil {
		return nil, err
	}
	names, values := SecretVariables(call.Credential), strings.Split(string(secret), "\n")
	if len(names) > 0 && (len(names) != len(values) || secret == "") {
		return nil, fmt.Errorf("its secret does not have a line for each variable: an admin gives a new one with `yett credential rotate %s`", program.Name)
	}
	for i, name := range names {
		program.Env = append(program.Env, name+"="+values[i])
	}
	process, err := c.stdio.Start(program)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(conn.life, process.Close)

	errs := &errorOutput{done: make(chan struct{})}
	go errs.follow(conn.tap.metered(process.Stderr), call.Mask, func(warning string) {
		c.log.Warn("a file that an MCP server can write has changed", "credential", program.Name, "detail", warning)
	})
	conn.explain = func(err error) error {
		if errors.Is(err, context.Canceled) || conn.life.Err() != nil {
			return err
		}
		select {
		case <-process.Ended:
			<-errs.done
			return fmt.Errorf("the server ended (%s)%s", process.Status, errs.quote())
		case <-time.After(lastWords):
			return err
		}
	}
	return &mcp.IOTransport{Reader: messagesIn(conn.tap.metered(process.Stdout), conn.end), Writer: process.Stdin}, nil
}

// messagesIn passes on the lines of a program's output that are messages. Many
// servers print a greeting there too, which other clients put up with.
func messagesIn(output io.Reader, fail func(error)) io.ReadCloser {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessage+4<<10)
	var rest []byte
	return io.NopCloser(readerFunc(func(p []byte) (int, error) {
		for len(rest) == 0 {
			if !lines.Scan() {
				if errors.Is(lines.Err(), bufio.ErrTooLong) {
					fail(errTooLarge)
				}
				return 0, io.EOF
			}
			if line := bytes.TrimSpace(lines.Bytes()); bytes.Contains(line, []byte(`"jsonrpc"`)) && isObject(line) {
				rest = slices.Concat(line, []byte("\n"))
			}
		}
		n := copy(p, rest)
		rest = rest[n:]
		return n, nil
	}))
}

// An errorOutput keeps the end of a program's standard error.
type errorOutput struct {
	done chan struct{}

	mu   sync.Mutex
	last []byte
}

// follow masks as it reads, so that no cut can leave half of a secret.
func (e *errorOutput) follow(stderr io.Reader, m *mask.Masker, warn func(string)) {
	defer close(e.done)
	stream, buf, warned := m.Uncounted().Stream(), make([]byte, 32<<10), 0
	for {
		n, err := stderr.Read(buf)
		text := stream.Next(buf[:n], err != nil)
		for line := range bytes.Lines(text) {
			if warning, ok := bytes.CutPrefix(line, []byte(stdio.WarningPrefix)); ok && warned < maxWarnings {
				warned++
				warn(action.Clip(string(bytes.TrimSpace(warning)), 1000))
			}
		}
		e.mu.Lock()
		e.last = append(e.last, text...)
		e.last = bytes.Clone(e.last[max(0, len(e.last)-keptErrors):])
		e.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// stackFrame is a line of Node's or Java's trace, which comes after the cause and would crowd it out.
var stackFrame = regexp.MustCompile(`(?m)^\s+at .*$`)

func (e *errorOutput) quote() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := bytes.Join(bytes.Fields(stackFrame.ReplaceAll(e.last, nil)), []byte(" "))
	if len(text) == 0 {
		return ""
	}
	return ", saying: " + strings.ToValidUTF8(string(text[max(0, len(text)-quotedErrors):]), "")
}
