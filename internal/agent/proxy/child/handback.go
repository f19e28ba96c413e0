package child

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// An interactive shell takes the terminal, and on leaving hands it back to the process
// group in which it started. In a sandbox that group has no id, so this file does it
// for the shell.

const (
	// betweenJobs is far longer than a live shell leaves the terminal with a job that has ended.
	betweenJobs = 50 * time.Millisecond
	lookEvery   = 200 * time.Millisecond
)

// endedHolder gives the process group that has the terminal, if no process is left in it.
func endedHolder(tty int) (group int, ended bool) {
	group, err := unix.IoctlGetInt(tty, unix.TIOCGPGRP)
	return group, err == nil && errors.Is(unix.Kill(-group, 0), unix.ESRCH)
}

func takeTerminal(tty int) bool {
	signal.Ignore(unix.SIGTTOU)
	return unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, unix.Getpgrp()) == nil
}

// reclaimTerminal takes standard input's terminal back once the sandbox has ended, so
// that a script which started this process can go on reading from it.
func reclaimTerminal() {
	if _, ended := endedHolder(unix.Stdin); ended {
		takeTerminal(unix.Stdin)
	}
}

// recoverTerminal gives this job a terminal that a shell has left to nobody, and reports
// whether it did.
func recoverTerminal() bool {
	file, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer file.Close()
	tty := int(file.Fd())
	first, ended := endedHolder(tty)
	if !ended {
		return false
	}
	time.Sleep(betweenJobs)
	second, ended := endedHolder(tty)
	return ended && second == first && takeTerminal(tty)
}

// keepTerminal recovers the terminal until ctx ends, so that Ctrl-C reaches a command
// that never reads from it.
func keepTerminal(ctx context.Context) {
	for controllingTerminal().present {
		select {
		case <-ctx.Done():
			return
		case <-time.After(lookEvery):
			if recoverTerminal() {
				resumeJob()
			}
		}
	}
}

// stoppedForTerminal reports whether a process was stopped for using a terminal that it lacked.
func stoppedForTerminal(status syscall.WaitStatus) bool {
	return status.Stopped() && (status.StopSignal() == unix.SIGTTIN || status.StopSignal() == unix.SIGTTOU)
}

func resumeJob() { _ = unix.Kill(0, unix.SIGCONT) }
