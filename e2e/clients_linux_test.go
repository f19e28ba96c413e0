package e2e_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// A realClient says how to run one client offline, with its own sandbox on where it has one.
type realClient struct {
	// program is a pattern for its path within .ci/clients/node_modules.
	program string
	api     modelAPI
	// first is what its model must do before it can call Yett's tools.
	first    []toolUse
	httpTool string
	shell    func(command string) toolUse
	// prepare points it at a model, with a dummy key, and gives its arguments.
	prepare func(h *home, model string) []string
}

var realClients = map[string]realClient{
	"claude": {
		program: "@anthropic-ai/claude-code-linux-ARCH/claude", api: anthropicAPI, httpTool: "mcp__yett__http_request",
		first: []toolUse{{"ToolSearch", object{"query": "select:mcp__yett__http_request"}}},
		shell: func(command string) toolUse { return toolUse{"Bash", object{"command": command}} },
		prepare: func(h *home, model string) []string {
			testenv.Program(h.t, "socat", "socat")
			h.env = append(h.env, "ANTHROPIC_BASE_URL="+model, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1")
			h.write(".claude/settings.json", `{"sandbox": {"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false, "network": {"allowedDomains": ["`+testenv.Host+`"]}}}`)
			return []string{"-p", "go", "--allowedTools", "Bash"}
		},
	},
	"codex": {
		program: ".bin/codex", api: responsesAPI, httpTool: "mcp__yett.http_request",
		shell: func(command string) toolUse {
			return toolUse{"exec_command", object{"cmd": command, "login": false, "yield_time_ms": 30_000}}
		},
		prepare: func(h *home, model string) []string {
			h.env = append(h.env, "MODEL_KEY=dummy")
			h.write(".codex/config.toml", `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
[model_providers.scripted]
name = "scripted"
wire_api = "responses"
env_key = "MODEL_KEY"
base_url = "`+model+`/v1"
`)
			return []string{"exec", "--sandbox", "workspace-write", "go"}
		},
	},
	"gemini": {
		program: ".bin/gemini", api: geminiAPI, httpTool: "mcp_yett_http_request",
		shell: func(command string) toolUse { return toolUse{"run_shell_command", object{"command": command}} },
		prepare: func(h *home, model string) []string {
			h.env = append(h.env, "GOOGLE_GEMINI_BASE_URL="+model, "GEMINI_API_KEY=dummy", "GEMINI_CLI_TRUST_WORKSPACE=true")
			h.write(".gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
				"telemetry": {"enabled": false}, "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}`)
			return []string{"-m", "gemini-2.5-flash", "--yolo", "-p", "go"}
		},
	},
	"opencode": {
		program: "opencode-linux-ARCH/bin/opencode", api: chatAPI, httpTool: "yett_http_request",
		shell: func(command string) toolUse {
			return toolUse{"bash", object{"command": command, "description": "Run it"}}
		},
		prepare: func(h *home, model string) []string {
			for _, feature := range strings.Fields("AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD") {
				h.env = append(h.env, "OPENCODE_DISABLE_"+feature+"=1")
			}
			h.write(".config/opencode/opencode.json", `{"share": "disabled", "model": "scripted/model", "provider": {"scripted": {
				"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": "`+model+`/v1", "apiKey": "dummy"}, "models": {"model": {}}}}}`)
			return []string{"run", "go"}
		},
	},
}

// offline reports whether the test is an ordinary user's, with no network but its
// own loopback. If not, it runs the test again in such a place, to its end.
func offline(t *testing.T) bool {
	const marker = "YETT_TEST_OFFLINE"
	if os.Getenv(marker) != "" {
		return true
	}
	bwrap, h := testenv.Program(t, "bwrap", "bubblewrap"), emptyHome(t)
	self, _ := os.Executable()
	confine := slices.Concat([]string{
		"--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--ro-bind", self, h.write("test", ""),
		"--ro-bind", h.write("passwd", "person:x:1000:1000::"+h.dir+":/bin/bash\n"), "/etc/passwd",
		"--ro-bind", h.write("hosts", "127.0.0.1 localhost "+testenv.Host+"\n"), "/etc/hosts",
	}, asOrdinaryUser(h))
	if out, err := exec.Command(bwrap, append(confine, "true")...).CombinedOutput(); err != nil {
		t.Skipf("this kernel gives the test no namespaces: %s", out)
	}
	_, subtests, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	again := exec.Command(bwrap, append(confine, h.dir+"/test", "-test.v", "-test.run=^"+t.Name()+"$/"+subtests)...)
	again.Env = []string{marker + "=1", "PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI"), testenv.BinaryVariable + "=" + testenv.Yett(t)}
	out, err := again.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Fatal(err)
	} else if strings.Contains(string(out), "--- SKIP") {
		t.Skip("a client was skipped")
	}
	return false
}

// asOrdinaryUser ends the arguments of a bwrap that runs as user 1000. Root under
// another name would not do: Yett's sandbox then covers parts of /proc, and a
// client's own cannot mount one. So root shows that user its tools, and steps down.
func asOrdinaryUser(h *home) (args []string) {
	if os.Geteuid() != 0 {
		return []string{"--unshare-user", "--uid", "1000", "--gid", "1000"}
	}
	h.handOver("chmod", "-R", "a+rX", h.dir)
	args = []string{"--tmpfs", "/root"}
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), testenv.Root()) {
		if strings.HasPrefix(dir, "/root/") {
			dir = strings.TrimSuffix(dir, "/bin")
			args = append(args, "--dir", filepath.Dir(dir), "--ro-bind-try", dir, dir)
		}
	}
	return append(args, testenv.Program(h.t, "setpriv", "util-linux"), "--reuid=1000", "--regid=1000", "--clear-groups")
}

// install puts c on the home's PATH, under its usual name.
func (c realClient) install(h *home, name string) {
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	path := filepath.Join(testenv.Root(), ".ci", "clients", "node_modules", strings.Replace(c.program, "ARCH", arch, 1))
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(h.t, name+" is not installed: run `npm ci --prefix .ci/clients --ignore-scripts`")
	}
	bin := filepath.Dir(h.write("bin/.keep", ""))
	if err := os.Symlink(path, filepath.Join(bin, name)); err != nil {
		h.t.Fatal(err)
	}
	h.env = append(h.env, "PATH="+strings.Join([]string{bin, filepath.Dir(testenv.Yett(h.t)), os.Getenv("PATH")}, ":"))
}

func TestRealClients(t *testing.T) {
	t.Parallel()
	testenv.Node(t)
	testenv.Program(t, "gh", "gh")
	if !offline(t) {
		return
	}
	for name, c := range realClients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.doesATask(t, name)
		})
	}
}

// doesATask has a client, with no set-up, meet an approval, a denial and an interrupt.
func (c realClient) doesATask(t *testing.T, name string) {
	h, s := gitHome(t), newSite(t)
	c.install(h, name)
	// A client's sandbox sends nothing for localhost to a proxy.
	s.url, s.host = strings.Replace(s.url, "localhost", testenv.Host, 1), strings.Replace(s.host, "localhost", testenv.Host, 1)
	h.serveGit(s)
	h.bindSite(s, "api", "/", "--kind", "github", "--env", "GH_ENTERPRISE_TOKEN")
	h.bindSite(s, "pay", "/pay", "--per-call")
	// Codex reads a public repository when it starts, which must raise no card.
	h.feed(runToken, "credential", "add", "github", "--kind", "github")
	overSSH := overSSH(h)

	m := newModel(t, c.api, append(slices.Clone(c.first),
		toolUse{c.httpTool, object{"method": "GET", "url": s.url + "/by-tool", "wait_for_previous": true}},
		c.shell(fmt.Sprintf(`curl -sS %[1]s/by-curl; yett http GET %[1]s/by-yett; GH_TELEMETRY=false GH_NO_UPDATE_NOTIFIER=1 GH_HOST=%[2]s gh api by-gh;`+
			` git ls-remote %[1]s/git/app.git HEAD && printf 'https %%s\n' worked; git ls-remote %[3]s HEAD && printf 'ssh %%s\n' worked`, s.url, s.host, overSSH)),
		c.shell("curl -s -d 1 "+s.url+"/pay/denied 2>/dev/null"),
		toolUse{c.httpTool, object{"method": "POST", "url": s.url + "/pay/interrupted", "body": object{"amount": 1}}},
	))
	h.start(h.program("git", "init", "-q", "work")).succeeds()
	arguments := c.prepare(h, m.url)
	cmd := h.command(append([]string{"run", "--", name}, arguments...)...)
	cmd.Dir = filepath.Join(h.dir, "work")
	run := h.start(cmd)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s said:\n%s\nIts model read:\n%s", name, run.output(), m.results())
		}
	})

	first := h.cardFor(run, "/by-tool")
	h.ok("approve", first.RequestID)
	h.ok("approve", h.cardFor(run, "git-upload-pack").RequestID)
	denied := h.cardFor(run, "/pay/denied")
	link := h.console + "/#/inbox/" + denied.RequestID
	testenv.Eventually(t, "the person to be told", func() bool { return strings.Contains(run.stderr.String(), link) })
	h.ok("deny", denied.RequestID)
	h.cardFor(run, "/pay/interrupted")
	_ = syscall.Kill(-run.Process.Pid, syscall.SIGINT)
	run.wait()
	h.cards(0)

	mentions(t, m.results(), "https worked", "ssh worked", "waiting for a person's approval at "+link, "rejected")
	omits(t, m.results(), runToken)
	for _, path := range []string{"/by-tool", "/by-curl", "/by-yett", "/api/v3/by-gh"} {
		if !slices.ContainsFunc(s.seen(), func(r *http.Request) bool {
			return r.URL.Path == path && r.Header.Get("Authorization") == "Bearer "+runToken
		}) {
			t.Errorf("%s did not arrive with its credential", path)
		}
	}
	if slices.ContainsFunc(s.seen(), func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasPrefix(r.URL.Path, "/pay")
	}) {
		t.Error("a payment that nobody approved was sent")
	}
	if sessions := h.events("session.started"); len(sessions) != 1 || sessions[0].Process.SHA256 == "" {
		t.Errorf("want one session, with the client's hash: %s", asJSON(sessions))
	}
}

// cardFor waits for a command to raise the one open card, which must be for action.
func (h *home) cardFor(p *running, action string) wire.Card {
	h.t.Helper()
	var cards []wire.Card
	testenv.Eventually(h.t, "a card for "+action, func() bool {
		cards, _ = client.Do(h.t.Context(), client.Local(client.Socket(h.state)), wire.Pending, wire.None{})
		return len(cards) > 0 || p.ended()
	})
	if len(cards) != 1 || !strings.Contains(asJSON(cards[0]), action) {
		h.t.Fatalf("want one card, for %s, and got %s", action, asJSON(cards))
	}
	return cards[0]
}
