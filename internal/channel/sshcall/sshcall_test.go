package sshcall

import (
	"bufio"
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/testenv"
)

// A host is a real sshd, and a client with a key for it.
type host struct {
	*testenv.SSHServer
	client *Client
	cred   credential.Credential
	secret credential.Secret
}

func start(t *testing.T, options ...string) *host {
	t.Helper()
	h := &host{SSHServer: testenv.SSHD(t, options...), client: New()}
	t.Cleanup(h.client.Reset)
	account, err := credential.ParseSSHHost(h.Account)
	must(t, err)
	account.HostKeys = h.HostKeys[1:] // not the key that either side prefers
	h.cred = credential.Credential{Name: "box", Kind: credential.SSHKey, SSH: &account}
	h.secret, _, err = ImportKey(read(t, h.KeyFile), nil)
	must(t, err)
	return h
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	return content
}

type result struct {
	code           int
	stdout, stderr string
	err            error
}

func (h *host) run(ctx context.Context, command string, stdin io.Reader) result {
	var stdout, stderr strings.Builder
	code, err := h.client.Run(ctx, Call{Credential: h.cred, Secret: h.secret, Command: command, Stdin: stdin, Stdout: &stdout, Stderr: &stderr})
	return result{code, stdout.String(), stderr.String(), err}
}

// converse starts a command, and returns its input, its output and its end.
func (h *host) converse(ctx context.Context, command string) (*io.PipeWriter, *bufio.Reader, <-chan error) {
	stdin, say := io.Pipe()
	hear, stdout := io.Pipe()
	done := make(chan error, 1)
	go func() {
		_, err := h.client.Run(ctx, Call{Credential: h.cred, Secret: h.secret, Command: command, Stdin: stdin, Stdout: stdout, Stderr: io.Discard})
		_, _ = stdin.Close(), stdout.Close()
		done <- err
	}()
	return say, bufio.NewReader(hear), done
}

func TestRun(t *testing.T) {
	h := start(t)
	endless, unblock := io.Pipe()
	defer unblock.Close()
	bulk := strings.Repeat("0123456789\x00\xff", 1<<19)
	for _, tc := range []struct {
		command string
		stdin   io.Reader
		want    result
	}{
		{"echo out; echo err >&2; exit 3", nil, result{3, "out\n", "err\n", nil}},
		{"cat", nil, result{}},
		{"cat", strings.NewReader(bulk), result{stdout: bulk}},
		{"echo done", endless, result{stdout: "done\n"}},
		{"kill -KILL $$", nil, result{code: 137}},
		{`echo "[$SSH_AUTH_SOCK$SSH_TTY$DISPLAY]"`, nil, result{stdout: "[]\n"}},
	} {
		if got := h.run(t.Context(), tc.command, tc.stdin); got != tc.want {
			t.Errorf("%s: got %d, %.80q, %q, %v", tc.command, got.code, got.stdout, got.stderr, got.err)
		}
	}
	connection := func() string {
		got := h.run(t.Context(), "echo $SSH_CONNECTION", nil)
		must(t, got.err)
		return got.stdout
	}
	var pooled string
	// One that is slow to open a session is passed over.
	testenv.Eventually(t, "a connection to be reused", func() bool {
		pooled = connection()
		return connection() == pooled
	})
	if h.client.Reset(); connection() == pooled {
		t.Error("the connection outlived Reset")
	}
}

func TestGitsDialogueIsNotStalledByTheMask(t *testing.T) {
	h := start(t)
	say, hear, done := h.converse(t.Context(), "cat")
	for b := range 256 {
		_, _ = say.Write([]byte{'.', byte(b)})
		if got, err := hear.Peek(2); err != nil || !bytes.Equal(got, []byte{'.', byte(b)}) {
			t.Fatalf("got %q, %v", got, err)
		}
		_, _ = hear.Discard(2)
	}
	_ = say.Close()
	must(t, <-done)
}

func TestAnyFileOfTheKeyIsMasked(t *testing.T) {
	h := start(t)
	if got := h.run(t.Context(), "cat; cat "+h.KeyFile+" >&2", strings.NewReader(string(h.secret))); len(got.stdout) != len(h.secret) ||
		strings.Count(got.stdout, "*") < len(h.secret)-90 || !mask.HasMask([]byte(strings.ReplaceAll(got.stderr, "\n", ""))) {
		t.Errorf("got %+v", got)
	}
	for kind, numbers := range map[string]int{"rsa": 6, "ecdsa": 1} {
		file, public := testenv.SSHKeygen(t, "-t", kind, "-m", "PEM", "-b", map[string]string{"rsa": "2048", "ecdsa": "256"}[kind])
		h.Authorize(t, public)
		h.secret, _, _ = ImportKey(read(t, file), nil)
		got := h.run(t.Context(), "cat "+file, nil)
		if block, _ := pem.Decode([]byte(got.stdout)); block == nil || bytes.Count(block.Bytes, []byte(mask.Marker)) != numbers {
			t.Errorf("%s: got %+v", kind, got)
		}
	}
}

func TestMoreCallsThanOneConnectionTakes(t *testing.T) {
	for _, limit := range []string{"10", "2"} {
		h := start(t, "MaxSessions "+limit)
		var started, ended sync.WaitGroup
		started.Add(12)
		for range 12 {
			ended.Go(func() {
				say, hear, done := h.converse(t.Context(), "echo up; cat")
				_, _ = hear.ReadString('\n')
				started.Done()
				started.Wait()
				if _ = say.Close(); <-done != nil {
					t.Errorf("a call failed under MaxSessions %s", limit)
				}
			})
		}
		ended.Wait()
	}
}

func TestCancellingEndsTheCommand(t *testing.T) {
	h := start(t)
	say, neighbour, ended := h.converse(t.Context(), "echo; cat") // keeps the connection open
	_, _ = neighbour.ReadByte()
	defer func() { _ = say.Close(); must(t, <-ended) }()
	ctx, cancel := context.WithCancel(t.Context())
	_, hear, done := h.converse(ctx, "while echo $$; do sleep 0.1; done")
	var pid int
	_, err := fmt.Fscanln(hear, &pid)
	must(t, err)
	shell, err := process.Find(pid)
	must(t, err)
	go func() { _, _ = io.Copy(io.Discard, hear) }()
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || channel.NotSent(err) {
		t.Errorf("got %v", err)
	}
	if got := h.run(ctx, "true", nil); !channel.NotSent(got.err) {
		t.Errorf("a call cancelled beforehand gave %+v", got)
	}
	testenv.Eventually(t, "the command to stop", func() bool { return !shell.Alive() })
}

// Which of the two happens depends on the server's version, and on who runs the test.
func TestASilentCommandStopsOrIsSaidToRunOn(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	_, hear, done := start(t).converse(ctx, "echo $$; sleep 600; touch never")
	var pid int
	_, err := fmt.Fscanln(hear, &pid)
	must(t, err)
	shell, err := process.Find(pid)
	must(t, err)
	cancel()
	if err := <-done; strings.Contains(err.Error(), "may still be running") {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
	} else if shell.Alive() {
		t.Errorf("the command runs on, and the call says only: %v", err)
	}
}

func TestBrokenInputOrOutputFailsTheCall(t *testing.T) {
	h := start(t)
	broken := errors.New("broken")
	if got := h.run(t.Context(), "cat", iotest.ErrReader(broken)); !errors.Is(got.err, broken) || channel.NotSent(got.err) {
		t.Errorf("got %+v", got)
	}
	hear, stdout := io.Pipe()
	hear.CloseWithError(broken)
	if _, err := h.client.Run(t.Context(), Call{Credential: h.cred, Secret: h.secret, Command: "yes", Stdout: stdout}); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

// relay puts a connection that the test can cut between h's client and server.
func (h *host) relay(t *testing.T) (cut func()) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	upstream, conns := h.cred.SSH.Addr(), make(chan net.Conn, 16)
	h.cred.SSH.Port = l.Addr().(*net.TCPAddr).Port
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			if far, err := net.Dial("tcp", upstream); err == nil {
				conns <- near
				go func() { _, _ = io.Copy(near, far) }()
				go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			}
		}
	}()
	return func() { _ = (<-conns).Close() }
}

func TestALostConnection(t *testing.T) {
	h := start(t)
	cut := h.relay(t)
	must(t, h.run(t.Context(), "true", nil).err)
	cut()
	_, hear, done := h.converse(t.Context(), "echo up; cat")
	if line, _ := hear.ReadString('\n'); line != "up\n" {
		t.Fatalf("a dead pooled connection was not passed over: %v", <-done)
	}
	cut()
	if err := <-done; !errors.Is(err, errLost) || channel.NotSent(err) {
		t.Errorf("got %v", err)
	}
}

func TestRefusalsRunNothing(t *testing.T) {
	h := start(t)
	must(t, h.run(t.Context(), "true", nil).err) // a pooled connection must not get round a new pin or key
	marker := filepath.Join(t.TempDir(), "ran")
	for _, args := range [][]string{{"-t", "ed25519"}, {"-t", "ecdsa", "-b", "384"}} {
		_, other := testenv.SSHKeygen(t, args...)
		h.cred.SSH.HostKeys = []string{other}
		if got := h.run(t.Context(), "touch "+marker, nil); !channel.NotSent(got.err) || !errors.Is(got.err, ErrHostKeyChanged) {
			t.Errorf("%s: got %+v", args, got)
		}
	}
	h.cred.SSH.HostKeys = nil
	if got := h.run(t.Context(), "touch "+marker, nil); !channel.NotSent(got.err) {
		t.Errorf("no pin: got %+v", got)
	}
	var public string
	h.cred.SSH.HostKeys = h.HostKeys
	h.secret, public, _ = GenerateKey()
	if got := h.run(t.Context(), "touch "+marker, nil); !channel.NotSent(got.err) || !strings.Contains(got.err.Error(), "authorized_keys") {
		t.Errorf("an unknown key: got %+v", got)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("the command ran")
	}
	h.Authorize(t, public)
	must(t, h.run(t.Context(), "true", nil).err)
}

func TestCheck(t *testing.T) {
	for command, ok := range map[string]bool{"ls\nls": true, " ": false, "a\x00b": false, strings.Repeat("a", MaxCommand+1): false} {
		if err := Check(action.Action{Operation: command}); (err == nil) != ok {
			t.Errorf("%.20q: %v", command, err)
		}
	}
}

func TestScanHostKey(t *testing.T) {
	h := start(t)
	key, fingerprint, err := ScanHostKey(t.Context(), *h.cred.SSH)
	must(t, err)
	listed, err := exec.Command("ssh-keygen", "-l", "-f", h.KnownHostsFile).Output()
	if err != nil || key != h.HostKeys[0] || !strings.HasPrefix(string(listed), "256 "+fingerprint+" ") {
		t.Errorf("got %s, %s; ssh-keygen says %s, %v", key, fingerprint, listed, err)
	}
}
