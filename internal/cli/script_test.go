package cli

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// yett runs a command line in this process.
func yett(line string) (status int, stdout, stderr string) {
	var out, notes strings.Builder
	status = (&app{stdin: os.Stdin, stdout: &out, stderr: &notes}).main(append([]string{}, strings.Fields(line)...))
	return status, out.String(), notes.String()
}

// scriptHome makes an empty folder the home and the working directory, with the
// files "right" and "wrong" as passphrases.
func scriptHome(t *testing.T, socket string) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("YETT_HOME", ".")
	t.Setenv("YETT_SOCKET", socket)
	for name, text := range map[string]string{"right": gatewaytest.Passphrase, "wrong": "not the passphrase", "role.yaml": "role: desk\nperson: admin\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMistakesOfUsageExitWithTwo(t *testing.T) {
	scriptHome(t, "absent")
	for _, line := range []string{
		"", "frobnicate", "status extra", "lock --nope", "credential", "help nope", "help credential nope", "completion", "completion nope",
		"serve --approval-timeout 1h", "serve --listen 9388", "serve --listen 127.0.0.1:99999", "serve --tls-cert cert.pem", "http -uuser:hunter2",
	} {
		if status, stdout, stderr := yett(line); status != 2 || stdout != "" || stderr == "" || strings.Contains(stderr, "hunter2") {
			t.Errorf("%q exited with %d, printing %q and %q", line, status, stdout, stderr)
		}
	}
	for _, line := range []string{"--help", "help", "help vault slot", "completion bash", "--version"} {
		if status, stdout, _ := yett(line); status != 0 || stdout == "" {
			t.Errorf("%q exited with %d, printing %q", line, status, stdout)
		}
	}
}

func TestScriptsGetResultsAndErrorsAsJSON(t *testing.T) {
	node := gatewaytest.Start(t)
	scriptHome(t, node.Options.Socket)
	prints := func(line, want string) {
		t.Helper()
		if status, stdout, stderr := yett(line + " --json"); status != 0 || !json.Valid([]byte(stdout)) || !strings.Contains(stdout, want) {
			t.Errorf("%s exited with %d, printing %q and %q; want %s", line, status, stdout, stderr, want)
		}
	}
	fails := func(line string, wantStatus int, code wire.Code, hint string) {
		t.Helper()
		var said wire.Error
		status, stdout, stderr := yett(line + " --json")
		if json.Unmarshal([]byte(stderr), &said) != nil || status != wantStatus || stdout != "" || said.Code != code || !strings.Contains(said.Message, hint) {
			t.Errorf("%s exited with %d, printing %q and %q; want %d, %s and %q", line, status, stdout, stderr, wantStatus, code, hint)
		}
	}
	prints("--version", `"version":`)
	prints("vault slot", `"kind":"passphrase"`)
	prints("service apply role.yaml --passphrase-file right", `"ok":true`)
	fails("status --nope", 2, misuse, "--nope")
	fails("revoke ses_none", 1, wire.NotFound, "ses_none")
	fails("approve req_none --passphrase-file right", 1, wire.NotFound, "req_none")
	fails("shift --passphrase-file wrong", 1, wire.WrongProof, "--as NAME")
	fails("shift --passphrase-file right --as sre-nine", 1, wire.WrongProof, "no approver named sre-nine")
	prints("lock", wire.VaultLocked)
	fails("credential list", 1, wire.Locked, "yett unlock")
	node.Stop()
	fails("status", 1, wire.Unavailable, "yett serve")
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	fails("login "+strings.Replace(untrusted.URL, "127.0.0.1", "localhost", 1), 1, wire.Unavailable, "certificate")
}

func TestAResultThatCannotBeWrittenIsAnError(t *testing.T) {
	reader, gone := io.Pipe()
	_ = reader.Close()
	if status := (&app{stdout: gone, stderr: io.Discard}).main([]string{"version"}); status != 1 {
		t.Errorf("it exited with %d", status)
	}
}

func TestASignInWaitsForRoomInTheLine(t *testing.T) {
	node, socket := gatewaytest.Start(t), filepath.Join(testenv.ShortDir(t), "busy.sock")
	onward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host },
		Transport: &http.Transport{Dial: func(_, _ string) (net.Conn, error) { return net.Dial("unix", node.Options.Socket) }},
	}
	var tries atomic.Int32
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	busy := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == wire.SignIn.Path() && tries.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
			_ = writeJSON(w, wire.Error{Code: wire.TooMany})
			return
		}
		onward.ServeHTTP(w, r)
	})}}
	busy.Start()
	defer busy.Close()
	scriptHome(t, socket)
	if status, _, stderr := yett("approver list --passphrase-file right"); status != 0 || tries.Load() != 2 {
		t.Errorf("it exited with %d after %d tries: %s", status, tries.Load(), stderr)
	}
}
