package cli

import (
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/platform/progress"
)

func TestProgressIsOneLineOnATerminalAndFewInAFile(t *testing.T) {
	for terminal, want := range map[bool]string{
		false: "Restoring... 10% in 2s\nRestoring... 60% in 12s\n",
		true:  "\r\x1b[KRestoring... 10% in 2s\r\x1b[KRestoring... 15% in 3s\r\x1b[KRestoring... 60% in 12s\r\x1b[K",
	} {
		var out strings.Builder
		p := progressPrinter{to: &out, terminal: terminal}
		for _, seconds := range []uint64{2, 3, 12, 20} {
			p.show(progress.Report{What: "Restoring", Done: seconds, Total: 20, Elapsed: time.Duration(seconds) * time.Second, Ended: seconds == 20})
		}
		if out.String() != want {
			t.Errorf("got %q, want %q", out.String(), want)
		}
	}
}
