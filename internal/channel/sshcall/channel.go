package sshcall

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/filecopy"
	"example.com/yett/internal/channel/gitcall"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

const (
	// maxLoggedOutput is how much of each of a command's outputs the log keeps.
	maxLoggedOutput = 16 << 10
	// defaultTimeout bounds a command that an MCP client asks for.
	defaultTimeout = 10 * time.Minute
)

// Definition is the SSH channel, which also carries git.
var Definition = channel.Definition{
	Name:  action.SSH,
	Kinds: []credential.Kind{credential.SSHKey},
	Tools: []wire.Tool{execTool},
	Forms: forms,
	Check: check,
	New:   func(channel.Host) channel.Channel { return New() },
}

var execTool = wire.Tool{
	Name: "ssh_exec", Title: "SSH command with a held key",
	Description: `Run one command on a host that Yett holds an SSH key for (see access_list), and get its stdout, stderr and exit code. There is no terminal.`,
	Properties: `
		"host": {"type": "string", "description": "The credential's name, or [user@]host."},
		"command": {"type": "string"},
		"stdin": {"type": "string"},
		"timeout_seconds": {"type": "integer", "minimum": 1, "maximum": 28800, "description": "Stop the command after this long: 600 by default."}`,
	Required: []string{"host", "command"},
	Call: func(arguments json.RawMessage) (wire.ToolCall, error) {
		var in struct {
			Host, Command, Stdin string
			Timeout              float64 `json:"timeout_seconds"`
		}
		err := json.Unmarshal(arguments, &in)
		return wire.ToolCall{
			Action: action.Action{Channel: action.SSH, Target: in.Host, Operation: in.Command},
			Body:   []byte(in.Stdin), Timeout: cmp.Or(time.Duration(in.Timeout)*time.Second, defaultTimeout),
		}, err
	},
}

// Describe shows the account, the whole command and its input.
func (*Client) Describe(p channel.Plan, agent string) card.Action {
	a, d := p.Action, p.Detail.(*detail)
	account := card.Line{card.Aside.Of("ssh "), card.Strong.Of(a.Target)}
	blocks := []card.Block{card.Exact(append(account, card.Plain.Of(" "+a.Operation)), "")}
	if strings.Contains(a.Operation, "\n") {
		blocks[0] = card.Exact(account, a.Operation)
	}
	if lines := 1 + strings.Count(strings.TrimRight(a.Operation, "\n"), "\n"); lines > 1 {
		blocks = append(blocks, card.Notice(fmt.Sprintf("This command has %d lines. A shell runs them all.", lines)))
	}
	if d.jump != nil {
		blocks = append(blocks, card.Fact("Through", d.jump.String()+", with the credential "+p.Via))
	}
	switch {
	case d.copy != nil:
		blocks = append(blocks, copyBlocks(a, d)...)
	case p.Conversation && a.Body.Streamed:
		blocks = append(blocks, card.Notice("This is a conversation: what git says in it is not shown here. It can move no branch or tag."))
	default:
		blocks = append(blocks, gitcall.Blocks(p, "Input")...)
	}
	return card.Action{
		Title: "Let " + agent + " run this command?", Blocks: append(blocks, card.Headers(a.Header)),
		Gist: cmp.Or(p.Terms.Name, "a command") + " on " + a.Target,
	}
}

// Perform runs the command, and passes its output on as it comes.
func (c *Client) Perform(ctx context.Context, call *channel.Call) error {
	secret, err := call.Secret.Reveal()
	if err != nil {
		return channel.Unsent(err)
	}
	var via []Login
	if call.Via != "" {
		key, err := call.ViaSecret.Reveal()
		if err != nil || call.ViaCredential.SSH == nil {
			return channel.Unsent(fmt.Errorf("the credential %s, of the jump host, is gone", call.Via))
		}
		via = []Login{{call.Via, *call.ViaCredential.SSH, key}}
	}
	call.Lifetime.Unbounded.Store(true)
	stdout := &loggedOutput{to: call.Unmasked, frame: wire.DataFrame}
	stderr := &loggedOutput{to: call.Unmasked, frame: wire.StderrFrame}
	code, err := c.Run(ctx, Call{
		Credential: call.Credential, Secret: secret, Via: via, Mask: call.Mask,
		Command: call.Action.Operation, GitProtocol: call.Action.Header.Get(gitwire.ProtocolHeader),
		Stdin: call.Body, Stdout: stdout, Stderr: stderr,
	})
	d := call.Detail.(*detail)
	call.LoggedStderr = stderr.kept()
	switch {
	case d.lesson != nil:
		d.lesson.Read([]byte(stdout.kept()), call.Memory.Learn)
	case d.copy != nil && d.copy.Tool == filecopy.Rsync && call.Mask.Count() > 0:
		call.Recovery = "rsync discards a file that has been masked, since its checksum differs: scp can copy it."
	case d.copy == nil && !call.Conversation && !gitwire.Plain(call.Action):
		call.LoggedStdout = stdout.kept()
	}
	if err == nil {
		call.Response = &action.Response{ExitCode: &code}
	}
	return err
}

// A loggedOutput passes on output that is already masked, and keeps its start for the log.
type loggedOutput struct {
	to    channel.Reply
	frame wire.Frame

	mu    sync.Mutex
	start []byte
}

func (o *loggedOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	o.start = append(o.start, p[:min(len(p), maxLoggedOutput+1-len(o.start))]...)
	o.mu.Unlock()
	if err := o.to.Write(o.frame, p); err != nil {
		return 0, err
	}
	return len(p), o.to.Flush()
}

func (o *loggedOutput) kept() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return action.Clip(string(o.start), maxLoggedOutput)
}
