package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"example.com/yett/internal/platform/progress"
)

// progressLineEvery spaces the lines that go to a file or a pipe.
const progressLineEvery = 10 * time.Second

// A progressPrinter shows slow work: on a terminal in one line that it rewrites and
// then clears, and elsewhere in a line now and then.
type progressPrinter struct {
	to       io.Writer
	terminal bool

	mu   sync.Mutex
	next time.Duration // when the next line is due
}

// showingProgress returns a context whose slow work is shown on standard error.
func (a *app) showingProgress(ctx context.Context) context.Context {
	p := &progressPrinter{to: a.stderr, terminal: widthOf(a.stderr) > 0 && os.Getenv("TERM") != "dumb"}
	return progress.Watch(ctx, func(r progress.Report) {
		if !a.json {
			p.show(r)
		}
	})
}

func (p *progressPrinter) show(r progress.Report) {
	const clearLine = "\r\x1b[K"
	line := fmt.Sprintf("%s... %s", r.What, r.Elapsed.Round(time.Second))
	if r.Total > 0 {
		line = fmt.Sprintf("%s... %d%% in %s", r.What, r.Done*100/r.Total, r.Elapsed.Round(time.Second))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case r.Ended && p.terminal:
		fmt.Fprint(p.to, clearLine)
	case r.Ended:
		p.next = 0
	case p.terminal:
		fmt.Fprint(p.to, clearLine, line)
	case r.Elapsed >= p.next:
		fmt.Fprintln(p.to, line)
		p.next = r.Elapsed + progressLineEvery
	}
}
