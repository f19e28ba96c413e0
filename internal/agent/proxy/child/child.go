// Package child runs the command of `yett run` as if nothing stood between it and
// the person's shell, and tells the person things without spoiling its screen.
package child

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/platform/process"
)

// passed are the signals that this process hands on instead of obeying.
var passed = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGTSTP, unix.SIGCONT,
}

// A Child is a running command. It shares this process's standard files and
// process group, so the terminal and the shell treat the two as one job.
type Child struct {
	process *os.Process
	signals chan os.Signal
}

// Start starts a command, whose descendants stay this process's own.
func Start(args, env []string) (*Child, error) {
	if err := process.Adopt(); err != nil {
		return nil, err
	}
	c := &Child{signals: make(chan os.Signal, len(passed))}
	for _, s := range passed {
		if !signal.Ignored(s) { // What nohup ignores, the command inherits as ignored.
			signal.Notify(c.signals, s)
		}
	}
	// A notice written to a closed pipe must not end the proxy.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)

	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c.process = cmd.Process
	return c, nil
}

// NotStarted is the status that a shell gives for an error of Start.
func NotStarted(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// PID is the command's process id.
func (c *Child) PID() int { return c.process.Pid }

// Wait hands on signals until the command ends, and says how it did.
func (c *Child) Wait() (Ending, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go process.Reap(ctx, c.PID())
	go c.passSignals(ctx)
	for {
		var status unix.WaitStatus
		_, err := unix.Wait4(c.PID(), &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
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
				_ = c.process.Signal(s)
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
