package sshtools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/wire"
)

// A remote is the command that a tool wants run on a bound account.
type remote struct {
	session                *client.Session
	tool, account, command string
}

// remote joins the run's session. The caller closes that.
func (s *standin) remote(tool, account, command string) remote {
	return remote{s.run.Session(wire.Run, 0), tool, account, command}
}

func (r remote) call(out io.Writer) client.Call {
	return client.Call{
		Ask: wire.Ask{Action: action.Action{Channel: action.SSH, Target: r.account, Operation: r.command}, FromTool: true},
		Out: out, Stderr: os.Stderr,
		Progress: func(result action.Result) {
			// `yett run` tells the person. This tells an agent that reads the tool's output.
			if result.ApprovalURL != "" && !term.IsTerminal(int(os.Stderr.Fd())) {
				tell(r.tool + " is waiting for approval: " + result.ApprovalURL)
			}
		},
	}
}

func tell(text string) { fmt.Fprintln(os.Stderr, "yett:", action.Visible(text)) }

// status is the remote command's exit status, or else why there is none. It passes
// on what Yett has to say of a command that ran, such as that it masked a secret.
func status(result action.Result) (int, error) {
	if result.Status != action.Completed || result.Response == nil || result.Response.ExitCode == nil {
		return 0, errors.New(result.Summary())
	}
	if result.Recovery != "" {
		tell(result.Recovery)
	}
	return *result.Response.ExitCode, nil
}

// whileParentLives ends with the tool that started this process. Nobody is then
// left to hear how a push or a copy went, so it must not run.
func whileParentLives(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if parent, err := process.Self().Parent(); err == nil {
		go func() {
			_ = parent.Wait(ctx)
			cancel()
		}()
	}
	return ctx, cancel
}

// ifHeld calls then if the gateway has neither asked about call nor started it after
// patience. It waits like that only to have all of the input for a card.
func ifHeld(call *client.Call, patience time.Duration, then func()) (stop func() bool) {
	timer, progress := time.AfterFunc(patience, then), call.Progress
	call.Progress = func(result action.Result) {
		timer.Stop()
		progress(result)
	}
	return timer.Stop
}

const holdPatience = 10 * time.Second

// converse makes a call whose input answers its output, and so cannot be held for a
// card. Advice is set if the gateway may not know that, and says how to spell the
// command so that it does.
func (r remote) converse(ctx context.Context, call client.Call, advice string) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stuck := errors.New("this command needs a per-call approval, but its input depends on its output, so no card can show it. " + advice)
	if advice != "" {
		defer ifHeld(&call, holdPatience, func() { cancel(stuck) })()
	}
	call.Body, call.Length = os.Stdin, -1
	result := r.session.Do(ctx, call)
	if errors.Is(context.Cause(ctx), stuck) && !result.ActionStarted {
		return 0, stuck
	}
	return status(result)
}
