// Package sshtools stands in for ssh, scp, sftp, rsync, ssh-keygen and git's SSH command
// under `yett run`. What needs a key that Yett holds goes through the gateway, and
// the rest goes to the user's own program. It holds no secret.
package sshtools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/wire"
)

// CommandName is the hidden command of yett that calls Run.
const CommandName = "stand-in"

// programs are those that are found on PATH.
var programs = []string{"ssh", "scp", "sftp", "rsync", "ssh-keygen"}

// Install makes the folder dir, with a stand-in for each of the user's programs, and
// one for ssh even if that is not installed. It returns the PATH variable that has
// them first, and command, changed if it names one. Yett is this binary's path.
func Install(dir, yett string, command []string) (_ []string, path string, err error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, "", err
	}
	command = slices.Clone(command)
	for _, name := range programs {
		own, err := exec.LookPath(name)
		if err != nil && name != "ssh" {
			continue
		}
		file := filepath.Join(dir, name)
		if err := os.WriteFile(file, []byte("#!/bin/sh\n"+standIn(yett, name, Quote(own))+` "$@"`+"\n"), 0o700); err != nil {
			return nil, "", err
		}
		if command[0] == name {
			command[0] = file
		}
	}
	return command, "PATH=" + dir + ":" + cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin"), nil
}

// standIn is the line of shell that runs one. Its exec leaves the caller as the parent.
func standIn(yett, tool, own string) string {
	return strings.Join([]string{"exec", Quote(yett), CommandName, tool, own}, " ")
}

// Quote makes text one word of shell.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// A standin is one use of a tool.
type standin struct {
	run *client.Client
	// keys are the SSH credentials.
	keys []wire.Hint
}

// Run does what tool would, on this process's standard files, and returns its exit
// status. Own is the user's program, and run is the way to `yett run`. Where it
// hands over to own, it does not return.
func Run(ctx context.Context, run *client.Client, tool, own string, args []string) (int, error) {
	hints, err := client.Do(ctx, run, wire.Hints, wire.Named{})
	if err != nil && !errors.Is(err, client.ErrNoGateway) { // A process may outlive the run.
		return 0, err
	}
	s := &standin{run: run, keys: slices.DeleteFunc(hints.Hints, func(h wire.Hint) bool { return h.SSH == "" })}
	switch tool {
	case "git":
		return s.git(ctx, own, args)
	case "ssh":
		return s.ssh(ctx, own, args)
	case "ssh-keygen":
		return s.keygen(ctx, own, args)
	case "scp":
		return 0, become(own, s.scpArgs(own, args))
	case "sftp":
		return 0, become(own, sftpArgs(args))
	case "rsync":
		return 0, become(own, s.rsyncArgs(args))
	}
	return 0, fmt.Errorf("there is no stand-in for %s", tool)
}

// unbound runs the user's own ssh, for an account that has no credential. In the sandbox
// that finds no key, which ssh cannot explain.
func unbound(program string, args []string) (int, error) {
	if program == "" || !sandbox.Inside() {
		return 0, become(program, args)
	}
	ssh := exec.Command(program, args...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := ssh.Run(); ssh.ProcessState == nil {
		return 0, err
	} else if status := ssh.ProcessState.ExitCode(); status != 255 && status >= 0 {
		return status, nil
	}
	return 0, errors.New("that account has no credential, and the sandbox hides your own SSH keys: if one was wanted, import it with `yett setup`, outside")
}

// become replaces this process with a program.
func become(program string, args []string) error {
	if program == "" {
		return errors.New("ssh is not installed, and Yett holds no key for that account")
	}
	return syscall.Exec(program, append([]string{program}, args...), os.Environ())
}
