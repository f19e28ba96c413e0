package sshtools

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"example.com/yett/internal/channel/filecopy"
)

// ssh runs one command on a bound account. scp and rsync come here too.
func (s *standin) ssh(ctx context.Context, own string, args []string) (int, error) {
	line := parseSSH(args)
	if line.destination == "" || line.options.has("GOQV") { // These connect to nothing.
		return 0, become(own, args)
	}
	toResolve := args[:len(args)-len(line.command)]
	if line.options.has("s") { // `ssh -G` then wants the subsystem too.
		toResolve = args
	}
	account := s.boundAccount(sshCommand(Quote(cmp.Or(own, "/nonexistent/ssh"))), toResolve)
	switch beyond := line.options.first("DLNRWfsw"); {
	case account == "":
		return unbound(own, args)
	case beyond.letter == 's':
		return 0, fmt.Errorf("with the key that Yett holds for %s there is no SFTP, since no card could say what it will do: use scp or rsync", account)
	case beyond.letter != 0:
		return 0, fmt.Errorf("-%c cannot be used with %s: with a key that Yett holds, ssh runs one command in the foreground, with no forwarding", beyond.letter, account)
	case len(line.command) == 0:
		return 0, fmt.Errorf("give a command to run on %s: with a key that Yett holds there is no interactive shell. For a script, use `ssh HOST bash -s < FILE`", account)
	case line.options.has("t") && !line.options.has("q"):
		tell("the command runs without a terminal.")
	}

	command := strings.Join(line.command, " ")
	copying := filecopy.Recognise(command)
	if copying == nil {
		r := s.remote("ssh", account, command)
		defer r.session.Close()
		return r.run(ctx, line.options.has("n"))
	}
	ctx, cancel := whileParentLives(ctx)
	defer cancel()
	r := s.remote(copying.Tool, account, command)
	defer r.session.Close()
	switch {
	case copying.Tool == filecopy.Rsync:
		return r.converse(ctx, r.call(os.Stdout), "")
	case copying.Upload:
		return r.upload(ctx)
	}
	return r.download(ctx)
}

// run runs a command. It sends standard input, unless that is a terminal.
func (r remote) run(ctx context.Context, noInput bool) (int, error) {
	call := r.call(os.Stdout)
	if strings.Contains(r.command, "rsync --server") {
		return r.converse(ctx, call, "Leave out --secluded-args, and any --rsync-path but \"sudo rsync\"")
	}
	input, _ := os.Stdin.Stat()
	null, _ := os.Stat(os.DevNull)
	if !noInput && input != nil && !os.SameFile(input, null) && !term.IsTerminal(int(os.Stdin.Fd())) {
		call.Body, call.Length = os.Stdin, -1
		defer ifHeld(&call, 5*time.Second, func() {
			tell("ssh is waiting for the end of its standard input, which the card will show. If there is none, use `ssh -n`.")
		})()
	}
	return status(r.session.Do(ctx, call))
}
