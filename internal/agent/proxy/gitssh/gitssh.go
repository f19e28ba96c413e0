// Package gitssh is the command that git runs in place of ssh under `yett run`.
// It takes a remote that has a key in Yett through the gateway, and hands any
// other to the user's own command.
package gitssh

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/wire"
)

// CommandName is the hidden command of yett that calls Run.
const CommandName = "git-ssh"

// Variable returns the NAME=VALUE that has git run the program at yett. The
// user's own value goes along as an argument, so that runs can nest; exec leaves
// git as the parent.
func Variable(yett string) string {
	const name = "GIT_SSH_COMMAND"
	return name + "=" + Command(yett, Quote(os.Getenv(name)))
}

// Command is the value of Variable, where own is a word of shell.
func Command(yett, own string) string { return "exec " + Quote(yett) + " " + CommandName + " " + own }

// Quote makes text one word of shell.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Run does what git asks of ssh, on this process's standard files, and returns
// ssh's exit status. Inherited is the user's GIT_SSH_COMMAND, and run is the
// socket of `yett run`. For a remote that is not bound it does not return.
func Run(ctx context.Context, run *client.Client, inherited string, args []string) (int, error) {
	// git first tries -G, to learn whether this is OpenSSH. That has no command.
	probe, destination, command := slices.Contains(args, "-G"), args, ""
	if !probe && len(args) > 1 {
		destination, command = args[:len(args)-1], args[len(args)-1]
	}
	own := ownCommand(inherited, command)
	if probe && own.isOpenSSH() {
		return 0, nil
	}
	hints, err := client.Do(ctx, run, wire.Hints, wire.Named{})
	if err != nil && !errors.Is(err, client.ErrNoGateway) { // A process may outlive the run.
		return 0, err
	}
	account := boundAccount(hints.Hints, own, destination)
	switch {
	case account == "":
		return 0, own.become(args)
	case probe:
		return 0, nil
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if git, err := process.Self().Parent(); err == nil {
		go func() {
			_ = git.Wait(ctx)
			cancel() // Nobody is left to hear how a push went, so it must not run.
		}()
	}
	r := remote{session: run.Session(wire.Run, 0), account: account, command: command}
	defer r.session.Close()
	if pushes(command) {
		return r.push(ctx)
	}
	return r.converse(ctx)
}
