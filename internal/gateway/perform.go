package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/channel/httpcall"
	"example.com/yett/internal/channel/sshcall"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

const (
	// maxLoggedOutput is how much of each of a command's outputs the log keeps.
	maxLoggedOutput = 16 << 10
	// promptBody is the largest response whose head waits for its body.
	promptBody = 32 << 10
)

// perform hands c to its channel, and notes in end how that went.
func (g *Gateway) perform(ctx context.Context, c *call, end *ending) error {
	if ctx.Err() != nil {
		return channel.Unsent(context.Cause(ctx))
	}
	body, length := c.body()
	if streamed, ok := body.(*streamedBody); ok {
		defer func() { end.entry.Sent = streamed.describe() }()
	}
	switch c.plan.action.Channel {
	case action.HTTP:
		return g.performHTTP(ctx, c, c.plan.watched(body, length), length, end)
	case action.SSH:
		return g.performSSH(ctx, c, body, end)
	case action.Change:
		if refused := c.proposal(ctx, g.View().CallerFor(c.row.By.Name)); refused != nil {
			end.event.Kind, end.recovery = approval.Fail, "The change was approved, but could not be made: "+refused.Error()+"."
			if wire.Is(refused, wire.Unavailable) {
				end.event.Kind = approval.Interrupt
			}
		}
	case action.Provide:
		end.recovery = "A credential is bound to that URL. Make your call."
	}
	return nil
}

func (c *call) body() (io.Reader, int64) {
	switch spooled := c.spooled.Load(); {
	case spooled != nil && c.plan.action.Body.Size > 0:
		return spooled.Open(), c.plan.action.Body.Size
	case c.plan.action.Body.Streamed:
		open := &c.running.Load().fed
		open.Store(true)
		return &streamedBody{from: c.stream.Body(), open: open, hash: sha256.New()}, c.ask.Length
	case len(c.content) > 0:
		return bytes.NewReader(c.content), int64(len(c.content))
	default:
		return nil, 0
	}
}

// A streamedBody hashes what passes, for the action's last record.
type streamedBody struct {
	from io.Reader
	// open is cleared at the body's end.
	open *atomic.Bool

	mu   sync.Mutex
	hash hash.Hash
	size int64
}

func (b *streamedBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if err != nil {
		b.open.Store(false)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hash.Write(p[:n])
	b.size += int64(n)
	return n, err
}

func (b *streamedBody) describe() action.Body {
	b.mu.Lock()
	defer b.mu.Unlock()
	return action.Body{Size: b.size, SHA256: hex.EncodeToString(b.hash.Sum(nil)), Streamed: true}
}

var copyBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func (g *Gateway) performHTTP(ctx context.Context, c *call, body io.Reader, length int64, end *ending) error {
	resp, err := g.HTTP.Do(ctx, httpcall.Call{
		Credential: c.plan.held.Credential, Secret: c.plan.held.Secret, Action: c.plan.action, Body: body, Length: length,
		AsStored: c.ask.FromTool,
	})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	end.entry.StatusCode, end.response = resp.StatusCode, &action.Response{StatusCode: resp.StatusCode}
	end.recovery = botauth.Explain(resp.StatusCode, resp.Header)
	running := c.running.Load()
	running.endless.Store(resp.StatusCode == http.StatusSwitchingProtocols || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream"))
	running.unbounded.Store(resp.Length < 0)

	if err := c.stream.Head(wire.Head{StatusCode: resp.StatusCode, Header: resp.Header, Length: resp.Length}); err != nil {
		return err
	}
	buf := copyBuffers.Get().(*[128 << 10]byte)
	defer copyBuffers.Put(buf)
	for sent := int64(0); ; {
		if sent > 0 || resp.Length < 0 || resp.Length > promptBody {
			if err := c.stream.Flush(); err != nil {
				return err
			}
		}
		n, err := resp.Body.Read(buf[:])
		if sent += int64(n); err == io.EOF || err == nil && sent == resp.Length {
			end.tail = bytes.Clone(buf[:n])
			return nil
		}
		if n > 0 {
			if err := c.stream.Write(wire.DataFrame, buf[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

func (g *Gateway) performSSH(ctx context.Context, c *call, stdin io.Reader, end *ending) error {
	c.running.Load().unbounded.Store(true)
	stdout := &commandOutput{port: c.stream, frame: wire.DataFrame}
	stderr := &commandOutput{port: c.stream, frame: wire.StderrFrame}
	code, err := g.ssh.Run(ctx, sshcall.Call{
		Credential: c.plan.held.Credential, Secret: c.plan.held.Secret,
		Command: c.plan.action.Operation, GitProtocol: c.plan.action.Header.Get(gitwire.ProtocolHeader),
		Stdin: stdin, Stdout: stdout, Stderr: stderr,
	})
	if end.entry.Stderr = stderr.kept(); !gitwire.Plain(c.plan.action) {
		end.entry.Stdout = stdout.kept()
	}
	if err == nil {
		end.entry.ExitCode, end.response = &code, &action.Response{ExitCode: &code}
	}
	return err
}

// A commandOutput passes output on as it comes, and keeps its start for the log.
type commandOutput struct {
	port  CallStream
	frame wire.Frame

	mu    sync.Mutex
	start []byte
}

func (o *commandOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	o.start = append(o.start, p[:min(len(p), maxLoggedOutput+1-len(o.start))]...)
	o.mu.Unlock()
	if err := o.port.Write(o.frame, p); err != nil {
		return 0, err
	}
	return len(p), o.port.Flush()
}

func (o *commandOutput) kept() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return action.Clip(string(o.start), maxLoggedOutput)
}
