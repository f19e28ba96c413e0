package e2e_test

import (
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestRunPassesStatusAndSignals(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	for script, want := range map[string]int{"exit 0": 0, "exit 7": 7, "kill -TERM $$": 143} {
		if p := h.under("sh", "-c", script); p.wait() != want || p.output() != "" {
			t.Errorf("%s gave %d and %q", script, p.wait(), p.output())
		}
	}
	if p := h.under("no-such-program"); p.wait() != 127 {
		t.Errorf("a missing command gave %d: %s", p.wait(), p.output())
	}
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if signal.Ignored(s) { // as under nohup, and so in every child
			continue
		}
		p := h.under("sh", "-c", "trap 'exit 9' INT TERM HUP; echo ready; while :; do sleep 0.05; done")
		testenv.Eventually(t, "the trap", func() bool { return p.stdout.String() != "" })
		if status := p.stop(s); status != 9 {
			t.Errorf("%v gave %d", s, status)
		}
	}
}

// A pane is a real terminal with an interactive shell in it.
type pane struct {
	h            *home
	tmux, socket string
}

func (h *home) pane() *pane {
	p := &pane{h, testenv.Program(h.t, "tmux", "tmux"), filepath.Join(h.dir, "tmux.sock")}
	p.do("new-session", "-d", "-x", "250", "-y", "60", testenv.Program(h.t, "bash", "bash"), "--norc")
	h.t.Cleanup(func() {
		if h.t.Failed() {
			h.t.Log(strings.TrimSpace(p.screen()))
		}
		_ = exec.Command(p.tmux, "-S", p.socket, "kill-server").Run()
	})
	return p
}

func (p *pane) do(args ...string) string {
	return p.h.start(p.h.program(p.tmux, append([]string{"-f", "/dev/null", "-S", p.socket}, args...)...)).succeeds()
}

func (p *pane) screen() string { return p.do("capture-pane", "-p", "-J") }
func (p *pane) title() string  { return p.do("display-message", "-p", "#T") }

// press sends keys, and waits until the screen has text as many times as stated.
func (p *pane) press(text string, times int, keys ...string) {
	p.h.t.Helper()
	p.do(append([]string{"send-keys"}, keys...)...)
	testenv.Eventually(p.h.t, text, func() bool { return strings.Count(p.screen(), text) >= times })
}

func TestRunJobControl(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.write("agent.py", `import os, select, signal
count, line = 0, "nothing"
def interrupted(*_):
    global count
    count += 1
    os.write(1, b"interrupted\n")
signal.signal(signal.SIGINT, interrupted)
signal.signal(signal.SIGCONT, lambda *_: os.write(1, f"resumed after {line}\n".encode()))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
def read():
    # A handler whose signal comes just before a blocking call waits for its end.
    while not select.select([0], [], [], 0.05)[0]:
        pass
    # Signals are passed on in turn, so after these no SIGINT or SIGCONT is on its way.
    for _ in range(2):
        os.kill(os.getppid(), signal.SIGUSR1)
        signal.sigwait([signal.SIGUSR1])
    return input()
print("ready")
while (line := read()) != "quit":
    os.kill(os.getpid(), signal.SIGSTOP) if line == "suspend" else print("count", count, line)
exit(5)`)
	p := h.pane()
	p.press("ready", 1, "yett run -- "+python(t)+" agent.py", "Enter")
	p.press("interrupted", 1, "C-c")
	p.press("Stopped", 1, "C-z")
	p.press("resumed after nothing", 1, "fg", "Enter")
	p.press("count 1 a", 1, "a", "Enter")
	p.press("Stopped", 2, "suspend", "Enter")
	p.press("resumed after suspend", 1, "fg; echo status $?", "Enter")
	p.press("status 5", 1, "quit", "Enter")

	p.press("round 1", 1, `for i in 1 2; do yett run -- sh -c "echo round $i; exec sleep 600"; done`, "Enter")
	p.press("^C", 2, "C-c")
	p.press("status 130", 1, "echo status $?", "C-j")
}

func TestRunLeavesAFullScreenProgramAlone(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1", "--per-call")
	h.write("agent.sh", "stty raw -echo; echo drawn; "+curl(t)+" -so /dev/null $1; echo answered; head -c 1 >/dev/null; stty sane")
	p := h.pane()
	before := p.title()
	p.press("drawn", 1, "yett run -- sh agent.sh "+s.url+"/v1/a", "Enter")
	card := h.cards(1)[0]
	testenv.Eventually(t, "the title", func() bool { return strings.Contains(p.title(), card.RequestID) })
	h.ok("deny", card.RequestID)
	p.press("answered", 1, "")
	if omits(t, p.screen(), "yett:"); p.title() != before {
		t.Errorf("the title is left as %q", p.title())
	}
	p.press("denied, rejected", 1, "q")
}
