package sshtools

import (
	"cmp"
	"net"
	"os/exec"
	"os/user"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// An sshCommand is a line of shell that takes ssh's arguments.
type sshCommand string

var openSSH = regexp.MustCompile(`^\s*(?:(?:\S*/)?ssh|'(?:[^']*/)?ssh'|"(?:[^"]*/)?ssh")(?:\s|$)`)

// isOpenSSH goes by the program's name, as git does.
func (c sshCommand) isOpenSSH() bool { return openSSH.MatchString(string(c)) }

func (c sshCommand) argv(args ...string) []string {
	return append([]string{"/bin/sh", "-c", string(c) + ` "$@"`, string(c)}, args...)
}

// become replaces this process with c.
func (c sshCommand) become(args []string) error {
	argv := c.argv(args...)
	return become(argv[0], argv[1:])
}

// boundAccount returns the USER@HOST:PORT that ssh's options and destination lead to,
// if Yett holds a key for it. An alias that is the name of one of that account's keys
// chooses that key.
func (s *standin) boundAccount(own sshCommand, args []string) string {
	if len(args) == 0 || len(s.keys) == 0 {
		return ""
	}
	settings := literal(parseSSH(args))
	alias := settings["hostname"]
	if !own.isOpenSSH() {
		own = "ssh"
	}
	// ssh knows the user's aliases. If it is not installed, there are none.
	argv := own.argv(append([]string{"-G"}, args...)...)
	resolved, _ := exec.Command(argv[0], argv[1:]...).Output()
	for line := range strings.Lines(string(resolved)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		settings[name] = value
	}
	host, err := credential.ParseSSHHost(settings["user"] + "@" + net.JoinHostPort(settings["hostname"], settings["port"]))
	if err != nil || !slices.ContainsFunc(s.keys, func(h wire.Hint) bool { return h.SSH == host.String() }) {
		return ""
	}
	if slices.ContainsFunc(s.keys, func(h wire.Hint) bool { return h.SSH == host.String() && h.Name == alias }) {
		return alias
	}
	return host.String()
}

// literal reads an account as it is written, into the words of `ssh -G`.
func literal(line sshLine) map[string]string {
	settings := map[string]string{"hostname": line.destination, "port": cmp.Or(line.options.value('p'), "22"), "user": line.options.value('l')}
	if at := strings.LastIndexByte(line.destination, '@'); at >= 0 {
		settings["user"], settings["hostname"] = line.destination[:at], line.destination[at+1:]
	} else if me, err := user.Current(); err == nil {
		settings["user"] = cmp.Or(settings["user"], me.Username)
	}
	return settings
}
