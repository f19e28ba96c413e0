package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
)

// A keyboard is a command on a real terminal, and the person at it.
type keyboard struct {
	*running
	tty   *os.File
	shown testenv.Output
	// read is how much of shown the person has got past.
	read int
}

// atKeyboard starts yett on a terminal of its own, with no passphrase file.
func (h *home) atKeyboard(args ...string) *keyboard { return h.onPty(h.command(args...)) }

func (h *home) onPty(cmd *exec.Cmd) *keyboard {
	h.t.Helper()
	tty, err := pty.StartWithAttrs(cmd, &pty.Winsize{Cols: 160, Rows: 50}, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1})
	if err != nil {
		h.t.Fatal(err)
	}
	k := &keyboard{running: &running{Cmd: cmd, t: h.t, exited: make(chan struct{})}, tty: tty}
	go func() {
		defer close(k.exited)
		_, _ = io.Copy(&k.shown, tty)
		_ = cmd.Wait()
	}()
	h.t.Cleanup(func() {
		if !k.ended() {
			_ = cmd.Process.Kill()
			<-k.exited
		}
		if _ = tty.Close(); h.t.Failed() {
			shown := k.shown.String()
			h.t.Logf("%v ended with:\n%s", cmd.Args[1:], action.VisibleLines(strings.ReplaceAll(shown[max(len(shown)-3000, 0):], "\r", "")))
		}
	})
	return k
}

// sees waits for each text in turn.
func (k *keyboard) sees(texts ...string) *keyboard {
	k.t.Helper()
	for _, text := range texts {
		testenv.Eventually(k.t, "the terminal to show "+text, func() bool {
			ended := k.ended()
			i := strings.Index(k.shown.String()[k.read:], text)
			if i >= 0 {
				k.read += i + len(text)
			} else if ended {
				k.t.Fatalf("the command ended without showing %q", text)
			}
			return i >= 0
		})
	}
	return k
}

func (k *keyboard) types(keys string) *keyboard {
	k.t.Helper()
	if _, err := k.tty.WriteString(keys); err != nil {
		k.t.Fatal(err)
	}
	return k
}

// whispers answers a prompt, once the terminal has stopped echoing.
func (k *keyboard) whispers(prompt, secret string) *keyboard {
	k.t.Helper()
	k.sees(prompt)
	testenv.Eventually(k.t, "the echo to stop", func() bool {
		stty := exec.Command("stty", "-a")
		stty.Stdin = k.tty
		settings, _ := stty.Output()
		return slices.Contains(strings.Fields(string(settings)), "-echo")
	})
	return k.types(secret + "\r")
}

func (k *keyboard) signsIn() *keyboard { return k.whispers("Passphrase", passphrase) }

func (k *keyboard) exits(status int) {
	k.t.Helper()
	if got := k.wait(); got != status {
		k.t.Fatalf("%v exited with %d, want %d", k.Args[1:], got, status)
	}
}

// turnsDown runs a command that must end with status, saying want.
func (h *home) turnsDown(cmd *exec.Cmd, stdin string, status int, want string) string {
	h.t.Helper()
	cmd.Stdin = strings.NewReader(stdin)
	p := h.start(cmd)
	if p.wait() != status || !strings.Contains(p.output(), want) {
		h.t.Errorf("%v exited with %d, saying %q; want %d and %q", cmd.Args[1:], p.wait(), p.output(), status, want)
	}
	return p.output()
}

// A tally is a plain HTTP target that keeps the requests that reach it.
type tally struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func newTally(t *testing.T) *tally {
	s := new(tally)
	s.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *tally) reached() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

const tallyToken = "tally-token-5c1e9a77"

// bindTally gives a new target, behind the credential "api".
func (h *home) bindTally(flags ...string) *tally {
	s := newTally(h.t)
	h.feed(tallyToken, append([]string{"credential", "add", "api", "--url", s.URL}, sessionWrites(flags)...)...)
	return s
}

// agentCalls starts `yett http`, whose result is its standard output.
func (h *home) agentCalls(args ...string) *running {
	return h.start(h.command(append([]string{"http", "--json"}, args...)...))
}

func (p *running) endsAs(status action.Status) {
	p.t.Helper()
	if p.wait(); decode[action.Result](p.t, p.stdout.String()).Status != status {
		p.t.Fatalf("want %s, got:\n%s", status, p.output())
	}
}
