package sshtools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/gitwire"
)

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
