package child

import (
	"context"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/platform/sandbox/watch"
)

// StartIn starts a command in a sandbox. The person is warned of whatever it
// changes that could run outside.
func StartIn(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command, person *Notices) (*Child, error) {
	watcher := watch.New(command.Layout, person.Warn)
	// A shell that takes the terminal hands it back to the process group in which it
	// started, and from inside it could not name this one.
	hadTerminal := terminalOn(int(command.Stdin.Fd())).foreground
	command.Foreground = hadTerminal && isInteractiveShell(command.Args)
	c := catchSignals()
	if err := box.Start(command); err != nil {
		if command.Foreground {
			reclaimTerminal()
		}
		c.releaseSignals()
		return nil, err
	}
	// This process stops when it hears that the command has. If the terminal stopped it
	// too, it would hear only after `fg`, and stop again.
	signal.Ignore(syscall.SIGTTIN, syscall.SIGTTOU)
	ctx, stop := context.WithCancel(ctx)
	go watcher.Follow(ctx)
	go keepTerminal(ctx)
	c.command = confined{box, watcher, person, stop, hadTerminal}
	return c, nil
}

func isInteractiveShell(args []string) bool {
	isShell := slices.Contains([]string{"sh", "dash", "ash", "bash", "zsh", "ksh", "mksh", "fish"}, filepath.Base(args[0]))
	return isShell && !slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
}

type confined struct {
	*sandbox.Sandbox
	watcher       *watch.Watcher
	person        *Notices
	stopFollowing context.CancelFunc
	hadTerminal   bool
}

// Wait looks at the watched files before the shell can show its prompt, which may
// run git.
func (c confined) Wait() (syscall.WaitStatus, error) {
	status := c.Sandbox.Wait()
	for stoppedForTerminal(status) && (recoverTerminal() || controllingTerminal().foreground) {
		resumeJob()
		status = c.Sandbox.Wait()
	}
	if status.Stopped() {
		c.watcher.Check()
		c.person.Flush()
		return status, nil
	}
	c.Close()
	if c.hadTerminal {
		reclaimTerminal()
	}
	c.stopFollowing()
	c.watcher.Finish()
	return status, nil
}
