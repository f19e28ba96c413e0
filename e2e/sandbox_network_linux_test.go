package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// direct is curl as a tool that ignores proxy variables.
const direct = "curl -sS --noproxy '*'"

func TestSandboxCatchesToolsThatIgnoreTheProxy(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1", "--writes", "session")
	h.feed(runToken, "credential", "add", "named", "--url", "https://*.bound.test")
	h.write("Get.java", `class Get { public static void main(String[] a) throws Exception { new java.net.URL(a[0]).openStream().transferTo(System.out); } }`)
	sh := h.agentShell()
	sh.approved(h, "%s %s/v1/first", direct, s.url)
	_, port, _ := net.SplitHostPort(s.host)
	for name, script := range map[string]func(*testing.T) string{
		"stripe": func(t *testing.T) string {
			return fmt.Sprintf(`%s -e 'require("%s/stripe")("sk_test_placeholder", {host: "localhost", port: %s}).balance.retrieve().then(r => console.log(JSON.stringify(r, null, 1)))'`,
				testenv.Node(t), testenv.NodeModules(t, "stripe"), port)
		},
		"slack": func(t *testing.T) string {
			s.HandleFunc("/v1/auth.test", func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintf(w, `{"ok": true, "authorized": %t}`, r.Header.Get("Authorization") == "Bearer "+runToken)
			})
			return fmt.Sprintf(`%s -e 'new (require("%s/@slack/web-api").WebClient)("xoxb-placeholder", {slackApiUrl: "%s/v1/", retryConfig: {retries: 0}}).auth.test().then(r => console.log(JSON.stringify(r, null, 1)))'`,
				testenv.Node(t), testenv.NodeModules(t, "@slack/web-api"), s.url)
		},
		"go": func(t *testing.T) string {
			h.write("get.go", `package main; import ("io"; "net/http"; "os")
				func main() { r, err := http.Get(os.Args[1]); if err != nil { panic(err) }; io.Copy(os.Stdout, r.Body) }`)
			build := exec.Command(testenv.Program(t, "go", "Go"), "build", "get.go")
			build.Dir = h.dir
			h.start(build).succeeds()
			return "./get " + s.url + "/v1/me"
		},
		"java": func(t *testing.T) string {
			return testenv.Program(t, "java", "default-jdk-headless") + " -XX:TieredStopAtLevel=1 Get.java " + s.url + "/v1/me"
		},
	} {
		t.Run(name, func(t *testing.T) {
			output, _ := sh.begin("%s", script(t))()
			mentions(t, output, authorized)
		})
	}
	// With the vault locked, the gateway answers and nothing is dialled.
	h.ok("lock")
	mentions(t, sh.ok("%s https://api.bound.test/a", direct), "awaiting_vault_unlock")
}

// ownProxy is the person's proxy, which answers for every host itself.
func (h *home) ownProxy() (address string, asked *testenv.Output) {
	asked = new(testenv.Output)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fmt.Fprintln(asked, r.Host); r.Method != http.MethodConnect {
			fmt.Fprint(w, "reached ", r.Host)
			return
		}
		conn, tunnel, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = http.ReadRequest(tunnel.Reader)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nreached ", r.Host)
	}))
	h.t.Cleanup(server.Close)
	h.env = append(h.env, "http_proxy="+server.URL, "https_proxy="+server.URL)
	return server.URL, asked
}

func (h *home) hosts(event string) (hosts []string) {
	for _, e := range h.log() {
		if string(e.Event) == event && e.SessionID != "" {
			hosts = append(hosts, e.Name)
		}
	}
	slices.Sort(hosts)
	return hosts
}

func TestSandboxRecordsHostsAndKeepsToEgress(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	proxy, asked := h.ownProxy()
	sh := h.agentShell("--egress", "Allowed.test,*.wild.test:8080", "--egress", "203.0.113.77")
	h.ok("lock") // The records wait.
	for _, target := range []string{"allowed.test:81", "a.wild.test:8080", "203.0.113.77:81"} {
		for _, curl := range []string{"curl -sS", "curl -sSp", direct} {
			mentions(t, sh.ok("%s http://%s/", curl, target), "reached "+target)
		}
	}
	h.ok("unlock")
	before := asked.String()
	mentions(t, sh.ok("curl -sS http://other.test/"), "the sandbox refused other.test:80", "--egress")
	mentions(t, sh.fails("curl -sSp http://other.test/"), "the sandbox refused other.test:80")
	mentions(t, sh.fails("%s http://a.wild.test:81/", direct), "the sandbox refused a.wild.test:81")
	mentions(t, sh.fails("%s http://secret.lookup.test/", direct), "the sandbox refused secret.lookup.test:80")
	sh.ok("getent hosts only.looked.up.test")
	sh.fails("%s http://203.0.113.78/", direct)
	sh.fails("curl -sS --proxy %s http://other.test/", proxy)
	if sh.stop(syscall.SIGTERM); asked.String() != before {
		t.Errorf("a refused host was asked for:\n%s", asked)
	}
	mentions(t, sh.stderr.String(), "the sandbox refused secret.lookup.test")
	if got := h.hosts("session.host_reached"); !slices.Equal(got, []string{"203.0.113.77:81", "a.wild.test:8080", "allowed.test:81"}) {
		t.Errorf("the record has reached %q", got)
	}
	if got := h.hosts("session.host_refused"); !slices.Equal(got, []string{"127.0.0.1", "203.0.113.78", "a.wild.test", "only.looked.up.test", "other.test", "secret.lookup.test"}) {
		t.Errorf("the record has refused %q", got)
	}
}

func TestSandboxSharesLoopback(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	machine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the machine's") }))
	defer machine.Close()
	sh, own := h.agentShell(), testenv.FreeAddr(t)
	mentions(t, sh.ok("%s %s", direct, machine.URL), "the machine's")
	mentions(t, sh.ok("%s http://%s; echo status $?", direct, own), "status 7") // refused, and not accepted then reset

	h.write("index.html", "the agent's")
	sh.ok("%s -m http.server -b %s >/dev/null 2>&1 &", python(t), strings.Replace(own, ":", " ", 1))
	mentions(t, sh.ok("until %s http://%s; do sleep 0.02; done; curl -sS http://%[2]s", direct, own), "the agent'sthe agent's")
	testenv.Eventually(t, "the server to be reachable from outside", func() bool {
		answer, err := http.Get("http://" + own)
		if err != nil {
			return false
		}
		defer answer.Body.Close()
		page, _ := io.ReadAll(answer.Body)
		return string(page) == "the agent's"
	})
	sh.stop(syscall.SIGTERM)
	if listens(own) {
		t.Error("the server outlived the run")
	}
}

func TestSandboxAcceptsNoProof(t *testing.T) {
	asEachUser(t, func(t *testing.T, h *home) {
		// A port from the system's range could pass to another test while the gateway is down.
		h.gateway.stop(syscall.SIGTERM)
		h.serve("--listen", testenv.FreeAddr(t))
		h.ok("unlock")
		s := newSite(t)
		ca := h.write("ca.pem", s.ca.PEM)
		h.handOver()
		h.feed(runToken, "credential", "add", "api", "--url", s.url, "--ca", ca)
		local := testenv.FreeAddr(t)
		h.feed(apiToken, "credential", "add", "local", "--url", "http://"+local)
		sh := h.shellIn("project")
		sh.ok("curl -sS %s/a >/dev/null 2>&1 &", s.url)
		card := h.cards(1)[0]

		// The agent has the right passphrase.
		mentions(t, sh.ok("cat %s", h.pass), passphrase)
		for _, command := range []string{"approve " + card.RequestID, "credential remove api"} {
			mentions(t, sh.fails("yett --passphrase-file %s %s", h.pass, command), "no passphrase or other proof is accepted from inside")
		}
		for _, route := range []string{wire.SignIn.Path(), wire.Unlock.Path()} {
			mentions(t, sh.ok(`curl -sS --unix-socket "$YETT_RUN_SOCKET" -d '{"passphrase": "%s"}' http://yett%s`, passphrase, route), "no passphrase or other proof")
		}
		sh.fails("test -S ~/.yett/yett.sock")
		mentions(t, sh.fails("yett stop"), "from inside the sandbox")
		tryConsole := func() {
			_, port, _ := strings.Cut(h.console, "localhost:")
			mentions(t, h.shell("curl -sS %s/healthz", h.console), "ok\n")
			for _, curl := range []string{"curl -sS", "curl -sSp", direct} {
				output, _ := sh.begin("%s %s/healthz http://127.0.0.1:%s/healthz http://0.0.0.0:0%[3]s/healthz", curl, h.console, port)()
				omits(t, output, "ok\n")
			}
		}
		tryConsole()
		mentions(t, sh.ok("env -i HOME=$HOME %s pending", h.yett), card.RequestID)
		if len(s.seen()) != 0 {
			t.Error("the request ran")
		}

		sessions := decode[[]wire.Session](t, h.ok("sessions", "--json"))
		if started := h.events("session.started"); card.Sandboxed != action.Verified || sessions[0].Sandboxed != action.Verified || started[0].Sandboxed != action.Verified {
			t.Errorf("the card says %q, the list %q and the record %q", card.Sandboxed, sessions[0].Sandboxed, started[0].Sandboxed)
		}
		h.ok("deny", card.RequestID)
		h.agentShell("--no-sandbox").ok("curl -sS %s/a >/dev/null 2>&1 &", s.url)
		if card := h.cards(1)[0]; card.Sandboxed != "" {
			t.Errorf("with no sandbox, the card says %q", card.Sandboxed)
		}

		// While the gateway is down, the agent cannot take its port, or a target's. It comes back on another.
		h.gateway.stop(syscall.SIGTERM)
		old, marker := strings.Replace(h.console, "http://localhost", "127.0.0.1", 1), testenv.FreeAddr(t)
		sh.ok(`perl -MIO::Socket::INET -e 'for (@ARGV) {
			select undef, undef, undef, 0.02 until $held{$_} = IO::Socket::INET->new(LocalAddr => $_, Listen => 9, ReuseAddr => 1)
		} sleep 600' %s %s %s >/dev/null 2>&1 &`, old, local, marker)
		testenv.Eventually(t, "the agent's other server", func() bool { return listens(marker) })
		if listens(old) || listens(local) {
			t.Error("the agent serves the console's port, or a bound one")
		}
		h.serve("--listen", testenv.FreeAddr(t))
		tryConsole()
	})
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}
