// Package desktop reaches the person at this machine: it shows notifications,
// and notices when the machine sleeps or the screen locks.
package desktop

import (
	"context"
	"fmt"
	"time"

	"example.com/yett/internal/action"
)

const (
	notifyLimit = 5 * time.Second
	maxTitle    = 100
	maxBody     = 400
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
