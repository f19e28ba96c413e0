package sshtools

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/platform/process"
)

// GitVariable returns the NAME=VALUE that has git run the program at yett for ssh.
// The user's own value goes along as an argument, so that runs can nest.
func GitVariable(yett string) string {
	const name = "GIT_SSH_COMMAND"
	return name + "=" + GitCommand(yett, Quote(os.Getenv(name)))
}

// GitCommand is the value of GitVariable, where own is a word of shell.
func GitCommand(yett, own string) string { return standIn(yett, "git", own) }

// git does what git asks of ssh. Inherited is the user's GIT_SSH_COMMAND.
func (s *standin) git(ctx context.Context, inherited string, args []string) (int, error) {
	// git first tries -G, to learn whether this is OpenSSH. That has no command.
	probe, destination, command := slices.Contains(args, "-G"), args, ""
	if !probe && len(args) > 1 {
		destination, command = args[:len(args)-1], args[len(args)-1]
	}
	own := ownCommand(inherited, command)
	if probe && own.isOpenSSH() {
		return 0, nil
	}
	account := s.boundAccount(own, destination)
	switch {
	case account == "" && probe:
		return 0, own.become(args)
	case account == "":
		argv := own.argv(args...)
		return unbound(argv[0], argv[1:])
	case probe:
		return 0, nil
	}

	ctx, cancel := whileParentLives(ctx)
	defer cancel()
	r := s.remote("git", account, command)
	defer r.session.Close()
	if pushes(command) {
		return r.push(ctx)
	}
	call := r.call(os.Stdout)
	call.Action.Header = http.Header{gitwire.ProtocolHeader: {os.Getenv("GIT_PROTOCOL")}}
	if !gitwire.AsksVersion2(call.Action) {
		call.Action.Header = nil
	}
	if gitwire.Recognise(call.Action) != nil {
		return r.converse(ctx, call, "")
	}
	return r.converse(ctx, call, "Use git's own git-upload-pack and git-receive-pack, and a plainly spelled path")
}

// ownCommand returns the command that git would have run, in git's order of choice.
func ownCommand(inherited, remoteCommand string) sshCommand {
	if inherited == "" {
		inherited = configured(remoteCommand)
	}
	return sshCommand(cmp.Or(inherited, Quote(cmp.Or(os.Getenv("GIT_SSH"), "ssh"))))
}

var commandOption = regexp.MustCompile(`(?is)^(?:--config=|-c)?core\.sshcommand=(.*)$`)

// configured returns core.sshCommand as the calling git sees it. git hides its
// -c options and its repository from ssh, so they are read from its arguments.
func configured(remoteCommand string) string {
	var repository []string
	for id, err := process.Self().Parent(); err == nil; id, err = id.Parent() {
		args := id.Arguments()
		if len(args) == 0 || !strings.HasPrefix(filepath.Base(args[0]), "git") {
			continue
		}
		for _, arg := range slices.Backward(args) {
			if option := commandOption.FindStringSubmatch(arg); option != nil {
				return option[1]
			}
		}
		if repository == nil && slices.Contains(args, "clone") {
			repository = cloneInto(args[len(args)-1], remoteCommand)
		}
	}
	out, _ := exec.Command("git", append(repository, "config", "--get", "core.sshCommand")...).Output()
	return strings.TrimSuffix(string(out), "\n")
}

// cloneInto returns the options that name a clone's new repository, whose place
// may decide what its configuration includes.
func cloneInto(lastArg, remoteCommand string) []string {
	_, source, _ := strings.Cut(remoteCommand, " ")
	for _, dir := range []string{lastArg, strings.TrimSuffix(path.Base(strings.Trim(source, "'")), ".git")} {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return []string{"-C", dir}
		}
	}
	return nil
}
