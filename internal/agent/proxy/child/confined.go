package child

import (
	"context"
	"syscall"

	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/platform/sandbox/watch"
)

// StartIn starts a command in a sandbox. The person is warned of whatever it
// changes that could run outside.
func StartIn(ctx context.Context, box *sandbox.Sandbox, command sandbox.Command, person *Notices) (*Child, error) {
	watcher := watch.New(command.Layout, person.Warn)
	c := catchSignals()
	if err := box.Start(command); err != nil {
		c.releaseSignals()
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	go watcher.Follow(ctx)
	c.command = confined{box, watcher, person, stop}
	return c, nil
}

type confined struct {
	*sandbox.Sandbox
	watcher       *watch.Watcher
	person        *Notices
	stopFollowing context.CancelFunc
}

// Wait looks at the watched files before the shell can show its prompt, which may
// run git.
func (c confined) Wait() (syscall.WaitStatus, error) {
	status := c.Sandbox.Wait()
	if status.Stopped() {
		c.watcher.Check()
		c.person.Flush()
		return status, nil
	}
	c.Close()
	c.stopFollowing()
	c.watcher.Finish()
	return status, nil
}
