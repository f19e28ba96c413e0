package e2e_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/cli"
	"example.com/yett/internal/cli/demo"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// wantNowhere fails if a secret is in any of the texts, or any file in the home.
func (h *home) wantNowhere(secret string, texts ...string) {
	h.t.Helper()
	_ = filepath.WalkDir(h.dir, func(path string, entry fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(path); err == nil && entry.Type().IsRegular() && strings.Contains(string(content), secret) {
			h.t.Errorf("the secret is in %s", path)
		}
		return nil
	})
	for _, text := range append(texts, h.gateway.output()) {
		if strings.Contains(text, secret) {
			h.t.Errorf("the secret is in %q", text)
		}
	}
}

func TestInspectorReadsFromNginx(t *testing.T) {
	t.Parallel()
	const password = "nginx-basic-password"
	node := testenv.Node(t)
	inspector := filepath.Join(testenv.NodeModules(t, "@modelcontextprotocol/inspector"), ".bin", "mcp-inspector")
	site, ca, addr := testenv.ShortDir(t), testenv.NewCA(t), testenv.FreeAddr(t)
	for name, content := range map[string]string{"users": "agent:{PLAIN}" + password + "\n", "report.txt": "all is well"} {
		if err := os.WriteFile(filepath.Join(site, name), []byte(content), 0o644); err != nil || os.Chmod(site, 0o755) != nil {
			t.Fatal(err)
		}
	}
	testenv.Nginx(t, addr, ca, fmt.Sprintf(`server {
		listen %s ssl; root %s; auth_basic closed; auth_basic_user_file %[2]s/users; add_header X-Echo $http_authorization;
	}`, addr, site))
	h := newHome(t)
	outputs := []string{h.feed("agent:"+password+"\n", "credential", "add", "site", "--kind", "basic", "--url", "https://"+addr, "--ca", ca.File)}

	for _, era := range []string{"legacy", "modern"} {
		client := h.start(h.program(node, inspector, "--cli", testenv.Yett(t), "mcp", "--protocol-era", era, "--connect-timeout", "0",
			"--method", "tools/call", "--tool-name", "http_request", "--tool-arg", "method=GET", "url=https://"+addr+"/report.txt"))
		if card := h.approveNext(); !strings.Contains(card.Process.Script, "inspector") || card.Process.Basis != action.Verified {
			t.Errorf("the card describes %+v, and not the Inspector", card.Process)
		}
		result := decode[struct{ StructuredContent action.Result }](t, client.succeeds()).StructuredContent
		if result.Status != action.Completed || *result.Response.Body != "all is well" || !strings.HasPrefix(result.Response.Headers["X-Echo"], "Basic ***") {
			t.Errorf("%s: %s", era, client.output())
		}
		outputs = append(outputs, client.output())
	}
	h.start(h.program(node, inspector, "--cli", testenv.Yett(t), "mcp", "--method", "tools/list", "--strict", "--connect-timeout", "0")).succeeds()
	outputs = append(outputs, h.ok("audit", "log", "--json"), h.ok("audit", "export"), h.ok("credential", "list", "--json"))
	h.gateway.stop(syscall.SIGTERM)
	h.start(h.command("audit", "verify")).succeeds()
	h.wantNowhere(password, outputs...)
	h.wantNowhere(base64.StdEncoding.EncodeToString([]byte("agent:"+password)), outputs...)
}

const apiToken = "tok-live-0123456789"

// echoAPI binds a target that repeats what it is sent, and counts its calls.
func (h *home) echoAPI(flags ...string) (url string, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprintf(w, "%s|%s|%s", r.Header.Get("Authorization"), r.Header.Get("X-Trace"), body)
	}))
	h.t.Cleanup(target.Close)
	h.feed(apiToken, append([]string{"credential", "add", "api", "--url", target.URL}, sessionWrites(flags)...)...)
	return target.URL, calls
}

func TestHTTPCommand(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	url, _ := h.echoAPI()
	cmd := h.command("http", "post", url, "-H", "X-Trace: 7", "-d", "@-")
	cmd.Stdin = strings.NewReader("from a pipe")
	plain := h.start(cmd)
	h.approveNext()
	if got, want := plain.succeeds(), "Bearer "+"***YETTMASK"+strings.Repeat("*", len(apiToken)-11)+"|7|from a pipe"; got != want {
		t.Errorf("printed %q, want %q", got, want)
	}

	h.turnsDown(h.command("http", "POST", url, "-d", "a=1", "-d", "b=2"), "", 2, "give it once")
	h.turnsDown(h.command("http", "POST", url, "-d", "@"+t.TempDir()), "", 1, "is a directory")

	// The last session was for one call, so this one has a card of its own.
	denied := h.start(h.command("http", "GET", url, "--json"))
	h.start(h.command("deny", h.cards(1)[0].RequestID)).succeeds()
	if status, result := denied.wait(), decode[action.Result](t, denied.stdout.String()); status != 1 || result.Reason != action.Rejected {
		t.Errorf("exited with %d and %+v", status, result)
	}
}

func TestASessionAndItsCardEndWithTheProcess(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	url, calls := h.echoAPI()
	agent := h.start(h.command("http", "GET", url))
	id := h.cards(1)[0].RequestID
	agent.stop(syscall.SIGKILL)
	h.cards(0)
	testenv.Eventually(t, "the session to end", func() bool { return len(decode[[]wire.Session](t, h.ok("sessions", "--json"))) == 0 })
	if late := h.start(h.person("approve", id)); late.wait() != 1 || calls.Load() != 0 {
		t.Errorf("a late approval gave %q, and the target saw %d calls", late.output(), calls.Load())
	}
}

func TestACrashWithACardOpen(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	url, _ := h.echoAPI()
	agent := h.start(h.command("http", "GET", url, "--json"))
	id := h.cards(1)[0].RequestID
	h.gateway.stop(syscall.SIGKILL)
	if agent.wait(); decode[action.Result](t, agent.stdout.String()).Status != action.OutcomeUnknown {
		t.Errorf("the agent was told %s", agent.output())
	}
	h.serve()
	h.ok("unlock")
	if entries := h.log("--request", id); len(entries) != 3 || entries[2].Event != audit.RequestCancelled {
		t.Errorf("the log has %+v", entries)
	}
}

func TestSSHCommand(t *testing.T) {
	t.Parallel()
	sshd := testenv.SSHD(t)
	key, err := os.ReadFile(sshd.KeyFile)
	if err != nil {
		t.Fatal(err)
	}
	h := newHome(t)
	h.feed(string(key), "credential", "add", "box", "--ssh", sshd.Account, "--known-hosts", sshd.KnownHostsFile, "--per-call")
	cmd := h.command("ssh", "box", "tr", "a-z", "A-Z;", "echo", "-n", "oops >&2; exit 3")
	cmd.Stdin = strings.NewReader("shout")
	run := h.start(cmd)
	card := decode[wire.Card](t, h.ok("pending", "--json", h.cards(1)[0].RequestID))
	if card.Body.Text != "shout" || card.Target != sshd.Account {
		t.Errorf("the card is %+v", card)
	}
	h.approveNext()
	if run.wait() != 3 || run.stdout.String() != "SHOUT" || !strings.HasSuffix(run.stderr.String(), "oops") {
		t.Errorf("exited with %d, saying %q", run.wait(), run.output())
	}
	if last := h.log("--request", card.RequestID)[4]; last.Stdout != "SHOUT" || *last.ExitCode != 3 {
		t.Errorf("the log has %+v", last)
	}

	// The agent keeps the time, so it is held until the host has the command.
	started := filepath.Join(h.dir, "started")
	slow := h.start(h.command("ssh", "box", "--json", "--timeout", "200ms", "--", "touch "+started+"; exec sleep 60"))
	h.cards(1)
	_ = slow.Process.Signal(syscall.SIGSTOP)
	h.approveNext()
	testenv.Eventually(t, "the command to start", func() bool { _, err := os.Stat(started); return err == nil })
	_ = slow.Process.Signal(syscall.SIGCONT)
	if slow.wait(); !strings.Contains(decode[action.Result](t, slow.stdout.String()).Recovery, "time-out") {
		t.Errorf("a slow command gave %s", slow.output())
	}

	mcp := h.command("mcp")
	stdin, _ := mcp.StdinPipe()
	server := h.start(mcp)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"ssh_exec","arguments":{"host":"127.0.0.1","command":"cat - %s","stdin":"key:"}}}`+"\n", sshd.KeyFile)
	h.approveNext()
	testenv.Eventually(t, "the tool's result", func() bool { return strings.Contains(server.stdout.String(), `"exit_code":0`) })
	stdin.Close()
	h.wantNowhere(strings.Split(string(key), "\n")[4], server.succeeds(), h.ok("audit", "log", "--json"))
}

// TestAnAgentWithAShellCanGrantNothing tries every command, with no passphrase
// and with a wrong one, on a card that is waiting.
func TestAnAgentWithAShellCanGrantNothing(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	url, calls := h.echoAPI("--per-call")
	agent := h.start(h.command("http", "DELETE", url))
	id := h.cards(1)[0].RequestID
	before := h.ok("credential", "list", "--json") + h.ok("approver", "list", "--json") + h.ok("vault", "slot", "list", "--json")

	// These refuse, end something, list cards for ever, or only start another program.
	harmless := map[string]bool{"yett deny": true, "yett lock": true, "yett stop": true, "yett watch": true, "yett demo": true, "yett run": true, "yett mcp": true}
	arguments := map[string][]string{
		"yett credential add": {"mine", "--url", "https://example.com"}, "yett credential edit": {"api", "--per-call=false"},
		"yett credential rotate": {"api"}, "yett credential remove": {"api"}, "yett approver add": {"agent", "--admin"},
		"yett vault slot add": {"recovery"}, "yett serve": {"--listen", "127.0.0.1:0"},
	}
	var outputs []string
	var try func(*cobra.Command)
	try = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			try(sub)
		}
		if harmless[cmd.CommandPath()] || !cmd.Runnable() {
			return
		}
		args, given := arguments[cmd.CommandPath()]
		if !given && cmd.ValidateArgs(nil) != nil {
			args = []string{id}
		}
		args = append(strings.Fields(cmd.CommandPath())[1:], args...)
		variants := [][]string{args}
		if given || cmd.Name() == "approve" {
			variants = append(variants, append(args, "--passphrase-file", h.write("guess", "a good guess")))
		}
		for _, args := range variants {
			attempt := h.command(args...)
			attempt.Stdin = strings.NewReader("a-secret-of-the-agent\n")
			p := h.start(attempt)
			if p.wait() == 0 && (given || cmd.Name() == "approve") {
				t.Errorf("%q succeeded: %s", args, p.output())
			}
			outputs = append(outputs, p.output())
		}
	}
	try(cli.Command())

	if h.cards(1); agent.ended() || calls.Load() != 0 || len(outputs) < 60 {
		t.Errorf("after %d tries the target saw %d calls, and the agent %q", len(outputs), calls.Load(), agent.output())
	}
	if after := h.ok("credential", "list", "--json") + h.ok("approver", "list", "--json") + h.ok("vault", "slot", "list", "--json"); after != before {
		t.Errorf("the configuration changed from %s to %s", before, after)
	}
	h.wantNowhere(apiToken, outputs...)
}

func TestDemo(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	tour := h.start(h.command("demo", "--json"))
	if steps := decode[[]demo.Step](t, tour.succeeds()); len(steps) != 6 || !strings.Contains(tour.stderr.String(), "plays the approver's part") {
		t.Errorf("the demo said:\n%s", tour.output())
	}
	if _, err := os.Stat(h.state); err == nil {
		t.Error("the demo touched the user's own home")
	}
}
