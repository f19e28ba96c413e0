package channel

import (
	"io"
	"slices"
	"sync/atomic"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/wire"
)

// A Call is an action whose start is on the record, with what is needed to perform it.
type Call struct {
	Plan
	// Secret is the credential's, and nil for a question. It ends when Perform returns.
	Secret *secret.Lease[credential.Secret]
	// ViaCredential and ViaSecret are those of Plan.Via.
	ViaCredential credential.Credential
	ViaSecret     *secret.Lease[credential.Secret]
	// Approver approved the action, or gave the Grant that covers it.
	Approver, Grant string
	FromTool        bool
	// Private is what a Rewriter kept.
	Private any

	// Body is nil if there is none, and Length is -1 if it is unknown. A Read of it may
	// still be under way when the call has ended.
	Body   io.Reader
	Length int64

	// Mask covers every secret in the vault, and counts for the result and the record.
	Mask *mask.Masker
	// Unmasked goes straight to the agent. Write to it only what has passed through Mask;
	// Stdout and Stderr do that for a channel.
	Unmasked Reply
	Memory   *Memory
	Lifetime *Lifetime

	Outcome
	outputs []*maskedOutput
}

// A Reply is a call's way back to its agent. What is written may wait for Flush, or
// for the end of the call.
type Reply interface {
	Head(wire.Head) error
	// Write takes a DataFrame or a StderrFrame, from any goroutine.
	Write(frame wire.Frame, p []byte) error
	Flush() error
}

// Lifetime says how long a call may go on, which decides what cuts it short.
type Lifetime struct {
	// Endless marks a stream with no end of its own, such as a WebSocket. Unbounded also
	// covers a command, and any answer of unknown length.
	Endless, Unbounded atomic.Bool
}

// An Outcome is what Perform has to say of how an action went.
type Outcome struct {
	// Response has the target's status or exit code, which also go on the record.
	Response *action.Response
	// Recovery is a sentence for the agent, and Note one for the record.
	Recovery, Note string
	// LoggedStdout and LoggedStderr are what the record keeps of a command's output.
	LoggedStdout, LoggedStderr string
	// Tail is the last of the answer, masked. It waits for the record, so that an agent
	// cannot have a whole answer of which the log knows nothing.
	Tail []byte
}

// Stdout returns a writer that masks the action's output and passes it on.
func (c *Call) Stdout() io.Writer { return c.output(wire.DataFrame) }

// Stderr is Stdout for a command's errors.
func (c *Call) Stderr() io.Writer { return c.output(wire.StderrFrame) }

func (c *Call) output(frame wire.Frame) io.Writer {
	for _, out := range c.outputs {
		if out.frame == frame {
			return out
		}
	}
	out := &maskedOutput{to: c.Unmasked, frame: frame, stream: c.Mask.Stream()}
	c.outputs = append(c.outputs, out)
	return out
}

// Finish passes on what Stdout and Stderr hold back. The gateway calls it if Perform
// succeeded; after a failure those bytes could be most of a secret.
func (c *Call) Finish() error {
	for _, out := range c.outputs {
		if err := out.pass(nil, true); err != nil {
			return err
		}
	}
	return nil
}

type maskedOutput struct {
	to     Reply
	frame  wire.Frame
	stream *mask.Stream
}

func (o *maskedOutput) Write(p []byte) (int, error) {
	if err := o.pass(p, false); err != nil {
		return 0, err
	}
	return len(p), o.to.Flush()
}

func (o *maskedOutput) pass(p []byte, final bool) error {
	for piece := range slices.Chunk(o.stream.Next(p, final), wire.MaxInline) {
		if err := o.to.Write(o.frame, piece); err != nil {
			return err
		}
	}
	return nil
}
