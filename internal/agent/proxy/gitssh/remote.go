package gitssh

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/wire"
)

// A remote is the command that git wants run on a bound account.
type remote struct {
	session          *client.Session
	account, command string
}

func (r remote) call(out io.Writer) client.Call {
	return client.Call{
		Ask: wire.Ask{Action: action.Action{Channel: action.SSH, Target: r.account, Operation: r.command}, FromTool: true},
		Out: out, Stderr: os.Stderr,
		Progress: func(result action.Result) {
			// `yett run` tells the person. This tells an agent that reads git's output.
			if result.ApprovalURL != "" && !term.IsTerminal(int(os.Stderr.Fd())) {
				fmt.Fprintln(os.Stderr, "yett: git is waiting for approval:", action.Visible(result.ApprovalURL))
			}
		},
	}
}

// status is the remote command's exit status, or else why there is none.
func status(result action.Result) (int, error) {
	if result.Status != action.Completed || result.Response == nil || result.Response.ExitCode == nil {
		return 0, errors.New(result.Summary())
	}
	return *result.Response.ExitCode, nil
}

// holdPatience is how long the gateway may read a conversation's input without
// starting it, which it does only to hold that input whole for a card.
const holdPatience = 10 * time.Second

var errConversation = errors.New("this command needs a per-call approval, but its input depends on its output, so no card can show it. Use git's own git-upload-pack and git-receive-pack, and a plainly spelled path")

// converse runs a fetch, or any other command that talks with git, as one call.
func (r remote) converse(ctx context.Context) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var heard atomic.Bool
	call := r.call(os.Stdout)
	call.Action.Header = http.Header{gitwire.ProtocolHeader: {os.Getenv("GIT_PROTOCOL")}}
	if !gitwire.AsksVersion2(call.Action) {
		call.Action.Header = nil
	}
	tell := call.Progress
	call.Progress = func(result action.Result) {
		heard.Store(true)
		tell(result)
	}
	defer time.AfterFunc(holdPatience, func() {
		if !heard.Load() && gitwire.Recognise(call.Action) == nil {
			cancel(errConversation)
		}
	}).Stop()
	call.Body, call.Length = os.Stdin, -1
	result := r.session.Do(ctx, call)
	if errors.Is(context.Cause(ctx), errConversation) && !result.ActionStarted {
		return 0, errConversation
	}
	return status(result)
}

var pushes = regexp.MustCompile(`\bgit[- ]receive-pack `).MatchString

// push makes two calls, because git says what it wants only after it has seen the
// remote's refs, and a card must name that before anything moves. The server
// checks each ref's old value, so one that moved in between is refused.
func (r remote) push(ctx context.Context) (int, error) {
	listing := r.call(os.Stdout)
	listing.Content = []byte("0000")
	if code, err := status(r.session.Do(ctx, listing)); code != 0 || err != nil {
		return code, err
	}
	fromGit := bufio.NewReader(os.Stdin)
	if _, err := fromGit.Peek(1); errors.Is(err, io.EOF) {
		return 0, nil // A hook has stopped the push.
	}
	commands, refs, capabilities, err := gitwire.ReadCommands(fromGit)
	if err != nil || len(refs) == 0 {
		return 0, err
	}

	// git closes its output after a pack, and sends no pack with deletions alone.
	hasPack := slices.ContainsFunc(refs, func(ref action.RefUpdate) bool { return ref.New != "" })
	answer, passed := afterAdvertisement(os.Stdout)
	call := r.call(answer)
	if hasPack {
		call.Body, call.Length = io.MultiReader(bytes.NewReader(commands), fromGit), -1
	} else {
		call.Content = commands
	}
	result := r.session.Do(ctx, call)
	_ = answer.Close()
	if err := <-passed; result.Status == action.Completed && err != nil {
		return 0, err
	}
	if result.Status == action.Completed || result.Status == action.OutcomeUnknown {
		return status(result)
	}
	if hasPack {
		_, _ = io.Copy(io.Discard, os.Stdin) // git reads no answer before it has sent it.
	}
	_, err = os.Stdout.Write(gitwire.Refusal(refs, capabilities, "yett: "+result.Summary()))
	return 0, err
}

// afterAdvertisement returns a writer that drops the server's list of refs, which
// git already has, and passes on what follows. Once it is closed, passed yields.
func afterAdvertisement(out io.Writer) (_ io.WriteCloser, passed <-chan error) {
	r, w := io.Pipe()
	done := make(chan error, 1)
	go func() {
		answer := bufio.NewReader(r)
		err := gitwire.SkipAdvertisement(answer)
		if err == nil {
			_, err = io.Copy(out, answer)
		}
		_, _ = io.Copy(io.Discard, r)
		done <- err
	}()
	return w, done
}
