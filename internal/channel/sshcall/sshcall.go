// Package sshcall runs one command on a host whose key is pinned, and masks what
// the command prints. It asks for no terminal, forwards only through a jump host, and
// refuses every channel that a server opens. It also signs git's commits.
package sshcall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/filecopy"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
)

// MaxCommand is the length in bytes of the longest command. It fits the smallest
// packet that every server must accept.
const MaxCommand = 32_000

// killGrace is how long a cancelled command has to end after each signal.
const killGrace = time.Second

// A Call is an approved command, with what is needed to run it.
type Call struct {
	Credential credential.Credential
	Secret     credential.Secret
	// Via is the jump host, if there is one.
	Via []Login
	// Mask must cover Secret. If it is nil, only Secret is masked.
	Mask    *mask.Masker
	Command string
	// GitProtocol, if set, is offered to the server as $GIT_PROTOCOL.
	GitProtocol string
	// Stdin is nil if there is none. A Read of it may still be under way when Run
	// has returned.
	Stdin io.Reader
	// Stdout and Stderr are written one at a time, and never after Run returns.
	// A Write that blocks must end when Run's context does.
	Stdout, Stderr io.Writer
}

// Check says why a cannot be run, if it cannot.
func Check(a action.Action) error {
	switch {
	case strings.TrimSpace(a.Operation) == "":
		return errors.New("the command is empty: Yett runs one command, and opens no interactive shell")
	case len(a.Operation) > MaxCommand:
		return fmt.Errorf("the command is longer than %d bytes: send a script on standard input", MaxCommand)
	case strings.Contains(a.Operation, "\x00"):
		return errors.New("the command has a zero byte, which no shell can take")
	case len(a.Header) > 0 && !gitwire.AsksVersion2(a):
		return errors.New("an SSH command has no headers")
	}
	return nil
}

// Run runs call's command once and returns its exit code, which is 128 plus the
// number of a signal that ended it. Cancelling ctx signals the command and hangs
// up. Use channel.NotSent to learn whether a call that failed may have run.
func (c *Client) Run(ctx context.Context, call Call) (exitCode int, err error) {
	if err := Check(action.Action{Operation: call.Command}); err != nil {
		return 0, channel.Unsent(err)
	}
	account, err := c.account(call)
	if err != nil {
		return 0, channel.Unsent(err)
	}
	if call.Mask == nil {
		call.Mask = mask.NewIndex(mask.Of(call.Credential.Kind, call.Secret)).Masker()
	}
	s, err := account.open(ctx)
	if err != nil {
		return 0, channel.Unsent(call.Mask.Error(err))
	}
	exitCode, err = s.run(ctx, call)
	// After a failure the session may never close, except with its connection.
	account.release(s.conn, err == nil)
	return exitCode, channel.Masked(call.Mask, err)
}

// A session is an open channel on which no command has been sent.
type session struct {
	ssh.Channel
	requests <-chan *ssh.Request
	conn     *conn
}

type outcome struct {
	exitCode int
	err      error
}

func (s *session) run(ctx context.Context, call Call) (int, error) {
	if ctx.Err() != nil {
		return 0, channel.Unsent(context.Cause(ctx))
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	out := &outputs{mask: call.Mask, fail: cancel}
	out.listening.Store(call.Stdin != nil)
	defer out.shut()

	done := make(chan outcome, 1)
	go func() { done <- s.exec(call, out) }()
	select {
	case o := <-done:
		if cause := out.failure(); cause != nil {
			return 0, cause
		}
		return o.exitCode, o.err
	case <-ctx.Done():
	}
	for _, signal := range []ssh.Signal{ssh.SIGTERM, ssh.SIGKILL} {
		go s.signal(signal)
		select {
		case <-done:
			return 0, context.Cause(ctx)
		case <-time.After(killGrace):
		}
	}
	// OpenSSH ignores signals for a forced command, and 9.2 does for root. Hanging up
	// then ends the command only when it next reads or writes. To send `kill` as a second
	// command would run a forced command twice, and nothing shows that there is one.
	// Other calls may keep the connection open, so the channel is closed for itself.
	go s.Close()
	return 0, fmt.Errorf("%w: the command did not stop when told to, and may still be running", context.Cause(ctx))
}

func (s *session) signal(signal ssh.Signal) {
	_, _ = s.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{string(signal)}))
}

// exec starts the command and returns when the server has closed its channel.
func (s *session) exec(call Call, out *outputs) outcome {
	defer s.Close()
	ended := make(chan outcome, 1)
	go func() { ended <- awaitExit(s.requests) }()
	if call.GitProtocol != "" { // A server that will not set it speaks version 0.
		_, _ = s.SendRequest("env", false, ssh.Marshal(struct{ Name, Value string }{"GIT_PROTOCOL", call.GitProtocol}))
	}
	started, err := s.SendRequest("exec", true, ssh.Marshal(struct{ Command string }{call.Command}))
	if err != nil {
		return outcome{err: errLost}
	}
	if !started {
		return outcome{err: channel.Unsent(errors.New("the server refused to run the command"))}
	}
	var copying sync.WaitGroup
	copying.Go(func() { out.copy(call.Stderr, s.Stderr()) })
	refused := false
	switch c := filecopy.Recognise(call.Command); {
	case c == nil || c.Tool != filecopy.SCP:
		go s.feed(call.Stdin, out)
		out.copy(call.Stdout, s.Channel)
	case c.Upload:
		refused = !s.upload(call.Stdin, call.Stderr, out)
	default:
		s.download(call.Stdout, out)
	}
	copying.Wait()
	o := <-ended
	if refused {
		o.exitCode = max(o.exitCode, 1)
	}
	return o
}

// feed sends stdin. If that cannot be read the command is stopped, rather than
// told that its input is complete.
func (s *session) feed(stdin io.Reader, out *outputs) {
	for buf := make([]byte, 32<<10); stdin != nil; {
		n, err := stdin.Read(buf)
		if _, err := s.Write(buf[:n]); err != nil {
			return // the command has ended
		}
		if err == io.EOF {
			break
		}
		if err != nil {
			out.fail(fmt.Errorf("reading standard input: %w", err))
			return
		}
	}
	out.listening.Store(false)
	_ = s.CloseWrite()
}

var errLost = errors.New("the connection ended before the command's exit status came")

func awaitExit(requests <-chan *ssh.Request) outcome {
	o := outcome{err: errLost}
	for r := range requests {
		var status struct{ Code uint32 }
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		switch {
		case r.Type == "exit-status" && ssh.Unmarshal(r.Payload, &status) == nil:
			o = outcome{exitCode: int(status.Code)}
		case r.Type == "exit-signal" && ssh.Unmarshal(r.Payload, &signal) == nil:
			o = outcome{exitCode: 128 + int(unix.SignalNum("SIG"+signal.Name))}
		}
		_ = r.Reply(false, nil)
	}
	return o
}
