// Package desktop reaches the person at this machine: it shows notifications,
// opens the browser, and notices when the machine sleeps or the screen locks.
package desktop

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"time"

	"example.com/yett/internal/action"
)

const (
	notifyLimit = 5 * time.Second
	maxTitle    = 100
	maxBody     = 400
	// openerGrace is how long an opener has to fail. One that is still running
	// by then has become the browser.
	openerGrace = 2 * time.Second
)

// Notify shows a notification. Both texts may hold an agent's words: they are
// shown as plain text, and cut short if long.
func Notify(ctx context.Context, title, body string) error {
	ctx, cancel := context.WithTimeout(ctx, notifyLimit)
	defer cancel()
	if err := notify(ctx, clip(action.Visible(title), maxTitle), clip(action.VisibleLines(body), maxBody)); err != nil {
		return fmt.Errorf("cannot show a desktop notification: %w", err)
	}
	return nil
}

func clip(s string, limit int) string {
	for i := range s {
		if limit--; limit < 0 {
			return s[:i] + "…"
		}
	}
	return s
}

// OpenBrowser shows an http or https address in the person's browser. Other
// processes can see the address, so it must hold no secret.
func OpenBrowser(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("cannot open a browser: the address is not an http or https URL")
	}
	if err := open(u.String()); err != nil {
		return fmt.Errorf("cannot open a browser: %w", err)
	}
	return nil
}

func launch(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		return err
	case <-time.After(openerGrace):
		return nil
	}
}
