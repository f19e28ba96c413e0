package gitssh

import (
	"cmp"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// An sshCommand is a line of shell that takes ssh's arguments.
type sshCommand string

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

var openSSH = regexp.MustCompile(`^\s*(?:(?:\S*/)?ssh|'(?:[^']*/)?ssh'|"(?:[^"]*/)?ssh")(?:\s|$)`)

// isOpenSSH goes by the program's name, as git does.
func (c sshCommand) isOpenSSH() bool { return openSSH.MatchString(string(c)) }

func (c sshCommand) argv(args ...string) []string {
	return append([]string{"/bin/sh", "-c", string(c) + ` "$@"`, string(c)}, args...)
}

// become replaces this process with c.
func (c sshCommand) become(args []string) error {
	argv := c.argv(args...)
	return syscall.Exec(argv[0], argv, os.Environ())
}

// boundAccount returns the USER@HOST:PORT that ssh's arguments lead to, if a hint has
// it. An alias that is the name of one of that account's keys chooses that key.
func boundAccount(hints []wire.Hint, own sshCommand, destination []string) string {
	if len(destination) == 0 || !slices.ContainsFunc(hints, func(h wire.Hint) bool { return h.SSH != "" }) {
		return ""
	}
	settings := literal(destination)
	alias := settings["hostname"]
	if !own.isOpenSSH() {
		own = "ssh"
	}
	// ssh knows the user's aliases. If it is not installed, there are none.
	argv := own.argv(append([]string{"-G"}, destination...)...)
	resolved, _ := exec.Command(argv[0], argv[1:]...).Output()
	for line := range strings.Lines(string(resolved)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
	}
	host, err := credential.ParseSSHHost(settings["user"] + "@" + net.JoinHostPort(settings["hostname"], settings["port"]))
	if err != nil || !slices.ContainsFunc(hints, func(h wire.Hint) bool { return h.SSH == host.String() }) {
		return ""
	}
	if slices.ContainsFunc(hints, func(h wire.Hint) bool { return h.SSH == host.String() && h.Name == alias }) {
		return alias
	}
	return host.String()
}

// literal reads [OPTIONS] [USER@]HOST, into the words of `ssh -G`.
func literal(destination []string) map[string]string {
	last := len(destination) - 1
	settings := map[string]string{"hostname": destination[last], "port": "22"}
	if at := strings.LastIndexByte(destination[last], '@'); at >= 0 {
		settings["user"], settings["hostname"] = destination[last][:at], destination[last][at+1:]
	} else if me, err := user.Current(); err == nil {
		settings["user"] = me.Username
	}
	if i := slices.IndexFunc(destination[:last], func(arg string) bool { return strings.EqualFold(arg, "-p") }); i >= 0 {
		settings["port"] = destination[i+1]
	}
	return settings
}
