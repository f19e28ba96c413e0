package child

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/process"
)

const (
	// quiet is how long the same words are not said again.
	quiet = 10 * time.Second
	// maxKept bounds the lines that wait for a full-screen program to end.
	maxKept   = 20
	maxLength = 1000

	// These move no cursor and print nothing, and a terminal that does not know
	// one ignores it.
	saveTitle, restoreTitle = "\x1b[22;2t", "\x1b[23;2t"
	setTitle                = "\x1b]2;%s\a"
	notifyAndRing           = "\x1b]9;%s\a\a"
)

// Notices speaks to the person on the standard error that it shares with the
// command: in lines where that is safe, and otherwise in the terminal's title.
type Notices struct {
	out *os.File
	fd  int

	mu sync.Mutex
	// said holds what was told since a time, and kept the lines not yet printed.
	said  map[string]bool
	since time.Time
	kept  []string
	// warnings are kept apart, so that no flood of other lines can push one out.
	warnings []string

	waiting   int
	announced time.Time
	titled    bool
}

// NewNotices returns the Notices that go to out.
func NewNotices(out *os.File) *Notices {
	return &Notices{out: out, fd: int(out.Fd()), said: map[string]bool{}}
}

// Await says that something waits for the person, until over is called. Requests
// that come in a burst get one notice: they share a card, or at least an inbox.
func (n *Notices) Await(text string) (over func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waiting++; n.waiting == 1 || time.Since(n.announced) > quiet {
		n.announced = time.Now()
		n.announce(printable(text))
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.waiting--; n.waiting == 0 {
			n.giveTitleBack()
		}
	}
}

func (n *Notices) announce(line string) {
	if !terminalOn(n.fd).raw {
		fmt.Fprintln(n.out, line)
		return
	}
	n.giveTitleBack()
	n.titled = true
	fmt.Fprintf(n.out, saveTitle+setTitle+notifyAndRing, line, line)
}

func (n *Notices) giveTitleBack() {
	if n.titled {
		n.titled = false
		fmt.Fprint(n.out, restoreTitle)
	}
}

// Tell reports something. Under a full-screen program, its line waits for Flush.
func (n *Notices) Tell(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if time.Since(n.since) > quiet {
		n.since = time.Now()
		clear(n.said)
	}
	line := printable(text)
	defer func() { n.said[line] = true }()
	switch {
	case n.said[line]:
	case !terminalOn(n.fd).raw:
		fmt.Fprintln(n.out, line)
	case !slices.Contains(n.kept, line):
		fmt.Fprintf(n.out, notifyAndRing, line)
		n.kept = append(n.kept[max(0, len(n.kept)+1-maxKept):], line)
	}
}

// Warn reports something that the person must not miss. The command could wipe a
// line from a terminal, so there it waits for Flush.
func (n *Notices) Warn(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch line := printable(text); {
	case !terminalOn(n.fd).present:
		fmt.Fprintln(n.out, line)
	case !slices.Contains(n.warnings, line):
		fmt.Fprintf(n.out, notifyAndRing, line)
		n.warnings = append(n.warnings, line)
	}
}

// TellAlso writes a line to a descendant's standard error, unless that is where
// Tell writes.
func (n *Notices) TellAlso(id process.ID, text string) {
	stderr, err := stderrOf(id.PID)
	if err != nil {
		return
	}
	defer stderr.Close()
	ours, _ := n.out.Stat()
	if theirs, err := stderr.Stat(); err == nil && !os.SameFile(ours, theirs) && id.Alive() {
		fmt.Fprintln(stderr, printable(text))
	}
}

func printable(text string) string {
	return "yett: " + action.Visible(fmt.Sprintf("%.*s", maxLength, text))
}

// Flush gives the title back, and prints the lines that had to wait. Call it when
// the command has stopped or ended.
func (n *Notices) Flush() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.giveTitleBack()
	for _, line := range slices.Concat(n.kept, n.warnings) {
		fmt.Fprintln(n.out, line)
	}
	n.kept, n.warnings = nil, nil
}
