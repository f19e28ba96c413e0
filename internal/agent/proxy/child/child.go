// Package child runs the command of `yett run` as if nothing stood between it and
// the person's shell, and tells the person things without spoiling its screen.
package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/platform/sandbox"
)

// A Child is a running command. It shares this process's standard files and
// process group, so the terminal and the shell treat the two as one job.
type Child struct {
	command
	signals chan os.Signal
}

// A command is a process, in a sandbox or not.
type command interface {
	PID() int
	Signal(os.Signal) error
	// Wait returns when the process next stops, or ends.
	Wait() (syscall.WaitStatus, error)
}

// catchSignals returns a Child with no command yet, so that no signal is missed.
func catchSignals() *Child {
	c := &Child{signals: make(chan os.Signal, len(sandbox.Passed))}
	for _, s := range sandbox.Passed {
		if !signal.Ignored(s) { // What nohup ignores, the command inherits as ignored.
			signal.Notify(c.signals, s)
		}
	}
	// A notice written to a closed pipe must not end the proxy.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return c
}

func (c *Child) releaseSignals() { signal.Stop(c.signals) }

// Start starts a command with no sandbox. Its descendants stay this process's own
// until ctx ends. If it cannot be started, the error is a *sandbox.StartError.
func Start(ctx context.Context, args, env []string) (*Child, error) {
	if err := process.Adopt(); err != nil {
		return nil, err
	}
	c := catchSignals()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, sandbox.NotStarted(err)
	}
	go process.Reap(ctx, cmd.Process.Pid)
	c.command = unconfined{cmd.Process}
	return c, nil
}

type unconfined struct{ *os.Process }

func (u unconfined) PID() int { return u.Pid }

func (u unconfined) Wait() (status syscall.WaitStatus, err error) {
	for {
		if _, err = syscall.Wait4(u.Pid, &status, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}

// Wait hands on signals until the command ends, and says how it did.
func (c *Child) Wait() (Ending, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go c.passSignals(ctx)
	for {
		switch status, err := c.command.Wait(); {
		case err != nil || status.Exited() || status.Signaled():
			return Ending(status), err
		case controllingTerminal().present:
			// The shell takes the terminal back only when its own child stops.
			_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
		}
	}
}

func (c *Child) passSignals(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case s := <-c.signals:
			// The keyboard signals the whole group, and a second Ctrl-C often means more than the first.
			if typed := s == unix.SIGINT || s == unix.SIGQUIT || s == unix.SIGTSTP; !typed || !controllingTerminal().signalsUs {
				_ = c.Signal(s)
			}
		}
	}
}

// An Ending is how a command ended.
type Ending unix.WaitStatus

// Mirror returns the exit status that a shell would report. If the keyboard
// interrupted the command, it ends this process in the same way instead, since a
// shell stops a loop or a script only for that.
func (e Ending) Mirror() int {
	status := unix.WaitStatus(e)
	if !status.Signaled() {
		return status.ExitStatus()
	}
	if status.Signal() == unix.SIGINT && controllingTerminal().signalsUs && !signal.Ignored(unix.SIGINT) {
		signal.Reset(unix.SIGINT)
		_ = unix.Kill(os.Getpid(), unix.SIGINT)
		time.Sleep(time.Second) // Another thread may be the one to take it.
	}
	return 128 + int(status.Signal())
}
