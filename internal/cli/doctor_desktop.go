package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"

	"example.com/yett/internal/platform/desktop"
	"example.com/yett/internal/platform/process"
)

// checkMacOS reports on what a Mac withholds in silence.
func (d *diagnosis) checkMacOS(ctx context.Context, binary string) {
	if runtime.GOOS != "darwin" {
		return
	}
	d.add("desktop", advisory, "macOS hides Yett's notifications until they are allowed, and does not say so. `yett doctor --notify` tries one.")
	if process.Hardened(ctx, binary) {
		d.add("signature", healthy, "The binary has the hardened runtime, so other programs cannot read the gateway's memory.")
	} else {
		d.add("signature", advisory, "The binary lacks the hardened runtime, so a debugger could read the gateway's memory. "+
			"Run `codesign --force --sign - --options runtime %s`, and restart the gateway.", shellWord(binary))
	}
}

// proveNotification has the person read a number from a notification, since a desktop
// that hides one still reports success.
func (a *app) proveNotification(ctx context.Context) error {
	tty, err := terminal()
	if err != nil {
		return errors.New("trying a notification needs a person at a terminal")
	}
	defer tty.Close()
	number := fmt.Sprint(1000 + rand.IntN(9000)) //nolint:gosec // It guards nothing.
	if err := desktop.Notify(ctx, "Yett can reach you here", "The number is "+number+"."); err != nil {
		return fmt.Errorf("%w. %s", err, desktop.NotifyAdvice)
	}
	if ask(tty, "A notification was sent. Type its number, or just Enter if none showed:") != number {
		return fmt.Errorf("the notification was not seen, so you would miss cards. %s", desktop.NotifyAdvice)
	}
	return a.say(done, "Notifications show on this desktop.")
}
