// Package e2e_test runs the real binary as its users do.
package e2e_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/yett/internal/admin"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

const passphrase = "correct horse battery"

// A home is one user's machine: a $HOME, and Yett's state inside it.
type home struct {
	t *testing.T
	// dir is $HOME and the working directory; state is $YETT_HOME.
	dir, state string
	// pass is a file that holds the passphrase.
	pass string
	// env is added to every command's environment.
	env []string
	// workDir, user and yett replace dir, this user and the built binary, if set.
	workDir string
	user    *syscall.Credential
	yett    string
	// gateway and console belong to the last serve.
	gateway *running
	console string
}

// emptyHome has no vault.
func emptyHome(t *testing.T) *home {
	t.Helper()
	h := &home{t: t, dir: testenv.ShortDir(t)}
	h.state, h.pass = filepath.Join(h.dir, ".yett"), h.write("passphrase", passphrase+"\n")
	return h
}

// newHome has an open gateway, whose admin is "admin". Its vault is made with a
// cheap scrypt, which `yett init` would not choose, to keep the tests quick.
func newHome(t *testing.T, serveArgs ...string) *home {
	t.Helper()
	h := emptyHome(t)
	h.createVault("")
	h.serve(serveArgs...)
	h.ok("unlock")
	return h
}

func (h *home) createVault(databaseURL string) {
	h.t.Helper()
	at := store.Location{Home: h.state, DatabaseURL: databaseURL}
	if err := admin.Init(h.t.Context(), at, admin.Founder{Name: "admin", Passphrase: passphrase}, 10); err != nil {
		h.t.Fatal(err)
	}
}

// write makes a file in the home and returns its path.
func (h *home) write(name, content string) string {
	h.t.Helper()
	path := filepath.Join(h.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		h.t.Fatal(err)
	}
	return path
}

// executable is write for a program. A child that was forked meanwhile would hold
// the file open, and Linux would then refuse to run it.
func (h *home) executable(name, content string) string {
	h.t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := h.write(name, content)
	if err := os.Chmod(path, 0o755); err != nil {
		h.t.Fatal(err)
	}
	return path
}

// handOver runs any command as the test's own user, then gives the home to h's.
func (h *home) handOver(command ...string) {
	h.t.Helper()
	commands := [][]string{command}
	if h.user != nil {
		commands = append(commands, []string{"chown", "-hR", fmt.Sprintf("%d:%[1]d", h.user.Uid), h.dir})
	}
	for _, args := range slices.DeleteFunc(commands, func(args []string) bool { return args == nil }) {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			h.t.Fatalf("%v: %v\n%s", args, err, out)
		}
	}
}

// program is any program as this user would start it, with no terminal.
func (h *home) program(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir, cmd.WaitDelay, cmd.SysProcAttr = cmp.Or(h.workDir, h.dir), time.Second, &syscall.SysProcAttr{Setsid: true, Credential: h.user}
	cmd.Env = append([]string{"HOME=" + h.dir, "PATH=" + filepath.Dir(h.binary()) + ":" + os.Getenv("PATH")}, h.env...)
	if !testenv.CanConfine() {
		cmd.Env = append(cmd.Env, "YETT_SANDBOX=off")
	}
	return cmd
}

// command is yett with no passphrase, as an agent would run it.
func (h *home) command(args ...string) *exec.Cmd { return h.program(h.binary(), args...) }

func (h *home) binary() string { return cmp.Or(h.yett, testenv.Yett(h.t)) }

// person is yett with the passphrase.
func (h *home) person(args ...string) *exec.Cmd {
	return h.command(append([]string{"--passphrase-file", h.pass}, args...)...)
}

// A running is a started process.
type running struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr printed
	exited         chan struct{}
}

// start starts cmd, and ends it with the test if it is still running.
func (h *home) start(cmd *exec.Cmd) *running {
	h.t.Helper()
	p := &running{Cmd: cmd, t: h.t, exited: make(chan struct{})}
	stdout, stderr := p.stdout.open(h.t), p.stderr.open(h.t)
	defer stdout.Close()
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := cmd.Start(); err != nil {
		h.t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	h.t.Cleanup(func() {
		if !p.ended() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			<-p.exited
		}
	})
	return p
}

func (p *running) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// wait gives the exit status.
func (p *running) wait() int {
	p.t.Helper()
	testenv.Eventually(p.t, strings.Join(p.Args, " ")+" to exit", p.ended)
	return p.ProcessState.ExitCode()
}

// succeeds waits for an exit status of 0, and gives standard output.
func (p *running) succeeds() string {
	p.t.Helper()
	if status := p.wait(); status != 0 {
		p.t.Fatalf("%s exited with %d:\n%s", strings.Join(p.Args, " "), status, p.output())
	}
	return p.stdout.String()
}

func (p *running) output() string { return p.stdout.String() + p.stderr.String() }

// stop sends a signal and waits for the exit.
func (p *running) stop(signal syscall.Signal) int {
	p.t.Helper()
	_ = p.Process.Signal(signal)
	return p.wait()
}

// serve starts the gateway, locked. Unless args say otherwise, its cards outlast a test.
func (h *home) serve(args ...string) {
	h.t.Helper()
	h.gateway = h.start(h.command(append([]string{"serve", "--json", "--listen", "127.0.0.1:0", "--approval-timeout", "10m"}, args...)...))
	testenv.Eventually(h.t, "the gateway", func() bool { return h.gateway.ended() || strings.Contains(h.gateway.stdout.String(), "\n") })
	if h.gateway.ended() {
		h.t.Fatalf("serve exited:\n%s", h.gateway.output())
	}
	h.console = decode[wire.VaultStatus](h.t, h.gateway.stdout.String()).Console
}

// ok runs yett as the person, and gives its standard output.
func (h *home) ok(args ...string) string {
	h.t.Helper()
	return h.start(h.person(args...)).succeeds()
}

// feed is ok with something on standard input.
func (h *home) feed(stdin string, args ...string) string {
	h.t.Helper()
	cmd := h.person(args...)
	cmd.Stdin = strings.NewReader(stdin)
	return h.start(cmd).succeeds()
}

// cards waits until exactly count cards are open.
func (h *home) cards(count int) (cards []wire.Card) {
	h.t.Helper()
	testenv.Eventually(h.t, "the open cards", func() bool {
		cards = decode[[]wire.Card](h.t, h.start(h.command("pending", "--json")).succeeds())
		return len(cards) == count
	})
	return cards
}

// approveNext waits for the one open card, and approves it.
func (h *home) approveNext() wire.Card {
	h.t.Helper()
	card := h.cards(1)[0]
	h.ok("approve", card.RequestID)
	return card
}

// log gives the audit log, filtered by any flags.
func (h *home) log(flags ...string) (entries []audit.Entry) {
	h.t.Helper()
	for line := range strings.Lines(h.ok(append([]string{"audit", "log", "--json"}, flags...)...)) {
		entries = append(entries, decode[audit.Entry](h.t, line))
	}
	return entries
}

func asJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.NewDecoder(bytes.NewReader([]byte(text))).Decode(&v); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return v
}
