package e2e_test

import (
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

const runToken = "tok_live_5f2b8c1d9e7a4630"

// A site is an HTTPS server with a CA of its own. Unless a test adds a route, it
// answers with the Authorization that it got and the size and hash of the body.
type site struct {
	*http.ServeMux
	ca        *testenv.CA
	url, host string

	mu       sync.Mutex
	requests []*http.Request
}

func newSite(t *testing.T) *site {
	s := &site{ServeMux: http.NewServeMux(), ca: testenv.NewCA(t)}
	s.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		hash := sha256.New()
		size, _ := io.Copy(hash, r.Body)
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Set("Alt-Svc", `h3=":443"`)
		w.Header().Set("Yett-Status", "denied")
		fmt.Fprintf(w, `{"authorized": %t, "echo": %q, "size": %d, "sha256": "%x"}`+"\n",
			r.Header.Get("Authorization") == "Bearer "+runToken, r.Header.Get("Authorization"), size, hash.Sum(nil))
	})
	s.url = s.ca.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
		s.ServeHTTP(w, r)
	})).URL
	s.host = "localhost" + s.url[strings.LastIndexByte(s.url, ':'):]
	s.url = "https://" + s.host
	return s
}

func (s *site) seen() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// bindSite binds runToken to a path of s.
func (h *home) bindSite(s *site, name, path string, flags ...string) {
	h.t.Helper()
	h.feed(runToken, append([]string{"credential", "add", name, "--url", s.url + path, "--ca", s.ca.File}, sessionWrites(flags)...)...)
}

// sessionWrites has a session's grant cover a credential's writes, unless its flags say otherwise.
func sessionWrites(flags []string) []string {
	if slices.Contains(flags, "--per-call") {
		return flags
	}
	return append([]string{"--writes", "session"}, flags...)
}

// under starts a command under `yett run`.
func (h *home) under(args ...string) *running {
	h.t.Helper()
	return h.start(h.command(append([]string{"run", "--"}, args...)...))
}

// An agentShell is a shell under `yett run`, and so one session for many commands.
type agentShell struct {
	*running
	stdin io.Writer
	sent  int
}

func (h *home) agentShell(runFlags ...string) *agentShell {
	h.t.Helper()
	curl(h.t)
	cmd := h.command(slices.Concat([]string{"run"}, runFlags, []string{"--", "sh"})...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		h.t.Fatal(err)
	}
	sh := &agentShell{running: h.start(cmd), stdin: stdin}
	h.t.Cleanup(func() {
		_ = stdin.Close()
		if sh.stop(syscall.SIGTERM); h.t.Failed() {
			h.t.Logf("yett run said:\n%s", &sh.stderr)
		}
	})
	sh.ok("true")
	return sh
}

// begin starts a script. The function that it returns waits for all its output.
func (sh *agentShell) begin(format string, args ...any) func() (output string, ok bool) {
	sh.sent++
	start, end := fmt.Sprintf("<%d>", sh.sent), fmt.Sprintf("</%d>", sh.sent)
	fmt.Fprintf(sh.stdin, "printf '%s'; { %s\n} </dev/null 2>&1; echo \"%s$?\"\n", start, fmt.Sprintf(format, args...), end)
	return func() (string, bool) {
		sh.t.Helper()
		testenv.Eventually(sh.t, format, func() bool { return sh.ended() || strings.Contains(sh.stdout.String(), end) })
		_, output, _ := strings.Cut(sh.stdout.String(), start)
		output, status, _ := strings.Cut(output, end)
		return output, strings.HasPrefix(status, "0\n")
	}
}

func (sh *agentShell) expect(wanted bool, wait func() (string, bool)) string {
	sh.t.Helper()
	output, ok := wait()
	if ok != wanted {
		sh.t.Fatalf("success was %t:\n%s", ok, output)
	}
	return output
}

func (sh *agentShell) ok(format string, args ...any) string {
	sh.t.Helper()
	return sh.expect(true, sh.begin(format, args...))
}

func (sh *agentShell) fails(format string, args ...any) string {
	sh.t.Helper()
	return sh.expect(false, sh.begin(format, args...))
}

// approved runs a script that raises one card, and approves that.
func (sh *agentShell) approved(h *home, format string, args ...any) (string, wire.Card) {
	sh.t.Helper()
	wait := sh.begin(format, args...)
	card := h.approveNext()
	return sh.expect(true, wait), card
}

// grantedShell is a session that may use a site's /v1.
func grantedShell(t *testing.T) (*home, *site, *agentShell) {
	t.Helper()
	h, s := newHome(t), newSite(t)
	h.env = []string{"SSL_CERT_FILE=" + s.ca.File}
	h.bindSite(s, "api", "/v1", "--env", "GH_ENTERPRISE_TOKEN")
	sh := h.agentShell()
	sh.approved(h, "curl -sS %s/v1/first", s.url)
	return h, s, sh
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func omits(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%q is in:\n%s", bad, text)
		}
	}
}

func (h *home) events(event audit.Event) []audit.Entry {
	h.t.Helper()
	return slices.DeleteFunc(h.log(), func(e audit.Entry) bool { return e.Event != event })
}

func curl(t *testing.T) string { return testenv.Program(t, "curl", "curl") }

// python is 3.13 under .ci/run, which is strict about certificates.
func python(t *testing.T) string { return testenv.Program(t, "python3", "python3") }

const authorized, anonymous = `"authorized": true`, `"echo": ""`

func TestRunServesUnmodifiedTools(t *testing.T) {
	t.Parallel()
	h, s, sh := grantedShell(t)
	h.bindSite(s, "gh", "/api/v3")
	sh.approved(h, "curl -sS %s/api/v3/first", s.url)
	h.write("get.go", `package main
import ("io"; "log"; "net/http"; "os")
func main() {
	resp, err := http.Get(os.Args[1])
	if err != nil { log.Fatal(err) }
	io.Copy(os.Stdout, resp.Body)
}`)
	url := s.url + "/v1/me"
	for name, script := range map[string]func(*testing.T) string{
		"curl": func(*testing.T) string { return "curl -sS -H 'Authorization: Bearer placeholder' " + url },
		"wget": func(t *testing.T) string { return testenv.Program(t, "wget", "wget") + " -nv -O- " + url },
		"python": func(t *testing.T) string {
			return python(t) + ` -c 'import ssl, sys, urllib.request as r
c = ssl.create_default_context(); c.verify_flags |= ssl.VERIFY_X509_STRICT
print(r.urlopen(sys.argv[1], context=c).read().decode())' ` + url
		},
		"node": func(t *testing.T) string {
			return testenv.Node(t) + ` -e 'fetch(process.argv[1]).then(r => r.text()).then(console.log)' ` + url
		},
		"go": func(t *testing.T) string {
			if runtime.GOOS == "darwin" {
				t.Skip("Go programs on macOS ignore the CA variables")
			}
			build := exec.Command("go", "build", "-o", filepath.Join(h.dir, "get"), filepath.Join(h.dir, "get.go"))
			if out, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			// Go uses no proxy for the very name "localhost", so only the sandbox catches that.
			if testenv.CanConfine() {
				return "./get " + url
			}
			return "./get " + strings.Replace(url, "localhost", "localhost.", 1)
		},
		"gh with no proxy and no CA": func(t *testing.T) string {
			return "env -u https_proxy -u HTTPS_PROXY -u SSL_CERT_FILE DO_NOT_TRACK=1 GH_TELEMETRY=false GH_NO_UPDATE_NOTIFIER=1 GH_HOST=" + s.host + " " + testenv.Program(t, "gh", "gh") + " api user"
		},
		"yett http": func(*testing.T) string { return "yett http GET " + url },
	} {
		t.Run(name, func(t *testing.T) {
			output, _ := sh.begin("%s", script(t))()
			mentions(t, output, authorized)
			omits(t, output, runToken)
		})
	}
	if sessions := h.events("session.started"); len(sessions) != 1 || filepath.Base(sessions[0].Process.Executable) == "yett" {
		t.Errorf("want one session, which describes the shell: %+v", sessions)
	}
}

func TestRunMasksHeadersAndKeepsConnections(t *testing.T) {
	t.Parallel()
	_, s, sh := grantedShell(t)
	output := sh.ok("curl -sSi %s/v1/a", s.url)
	mentions(t, output, "X-Echo: Bearer ", authorized)
	omits(t, output, runToken, "Alt-Svc", "Yett-Status")
	// net/http gives up a connection whose writer is 50 ms behind the answer.
	testenv.Eventually(t, "two calls in a row to share a connection to the target", func() bool {
		last := len(s.seen()) - 1
		sh.ok("curl -sS %s/v1/b", s.url)
		return s.seen()[last].RemoteAddr == s.seen()[last+1].RemoteAddr
	})

	s.HandleFunc("/v1/stored", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.Copy(w, r.Body)
	})
	sh.ok("seq 100 | gzip > object.gz && curl -sS -T object.gz %s/v1/stored | cmp - object.gz", s.url)
	mentions(t, sh.ok("echo %s | gzip > key.gz && curl -sS -T key.gz %s/v1/stored", runToken, s.url), "***YETTMASK"+strings.Repeat("*", len(runToken)-11))
}

func TestRunSendsNoCredentialElsewhere(t *testing.T) {
	t.Parallel()
	h, s, sh := grantedShell(t)
	output := sh.ok("curl -sSi -H 'X-Forwarded-For: a' -H 'Yett-Purpose: b' '%s/v1x/a%%2Fb?x=1;y=%%zz'", s.url)
	mentions(t, output, anonymous)
	omits(t, output, "Alt-Svc")
	if r := s.seen()[1]; r.RequestURI != "/v1x/a%2Fb?x=1;y=%zz" || r.Header.Get("X-Forwarded-For") != "a" || r.Header.Get("Yett-Purpose") != "" {
		t.Errorf("an unbound path came as %s with %v", r.RequestURI, r.Header)
	}

	// Only its own CA vouches for another port, so nothing has looked inside.
	other := newSite(t)
	mentions(t, sh.ok("curl -sS --cacert %s %s/v1/a", h.write("other.pem", other.ca.PEM), other.url), anonymous)

	for _, args := range []string{"-H 'Host: other.example' " + s.url + "/v1/a", "--path-as-is " + s.url + "/v1/../admin"} {
		mentions(t, sh.ok("curl -sSi %s", args), "403 Forbidden", "Yett-Status: denied", `"reason":"invalid_request"`)
	}
	if len(s.seen()) != 2 {
		t.Error("a refused request reached the target")
	}
}

func TestRunChecksUnboundPathsAgainstTheUsersRoots(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1")
	sh := h.agentShell()
	mentions(t, sh.ok("curl -sSi %s/public", s.url), "502", "certificate")

	sh.fails("curl -sS --cacert %s %s/v1/a", h.write("ca.pem", s.ca.PEM), s.url)
	testenv.Eventually(t, "the advice", func() bool { return strings.Contains(sh.stderr.String(), "rejected the certificate for "+s.host) })
	if len(s.seen()) != 0 {
		t.Error("a request reached a server that nobody trusts")
	}
}

func TestRunEnvironment(t *testing.T) {
	t.Parallel()
	if roots, err := x509.SystemCertPool(); err != nil || roots.Equal(x509.NewCertPool()) {
		testenv.Missing(t, "the system has no root certificates: they come with ca-certificates")
	}
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1", "--env", "API_TOKEN,UNSET_TOKEN")
	config := h.write(".config/gh/config.yml", "editor: ed\n")
	h.env = []string{"API_TOKEN=" + runToken, "DSN=https://u:" + runToken + "@db", "AWS_CA_BUNDLE=" + s.ca.File}
	sh := h.agentShell()
	output := sh.ok(`env; tr '\0' '\n' </proc/$PPID/environ; cat "$GH_CONFIG_DIR/config.yml"`)
	mentions(t, output, "\nAPI_TOKEN=yett_placeholder", "\nUNSET_TOKEN=yett_placeholder", "editor: ed", "http_unix_socket: /")
	omits(t, output, runToken)
	if own, _ := os.ReadFile(config); string(own) != "editor: ed\n" {
		t.Errorf("gh's own configuration is now %q", own)
	}

	ours := sh.ok(`cat "$NODE_EXTRA_CA_CERTS"`)
	if got := sh.ok(`cat "$AWS_CA_BUNDLE"`); got != s.ca.PEM+ours || strings.Count(ours, "BEGIN") != 1 {
		t.Errorf("want the user's own root and Yett's, got:\n%s", got)
	}
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "DENO_CERT"} {
		if got := sh.ok(`cat "$%s"`, name); !strings.HasSuffix(got, ours) || got == ours || strings.Contains(got, s.ca.PEM) {
			t.Errorf("%s does not hold the system's roots and Yett's", name)
		}
	}
	dir := filepath.Dir(sh.ok(`printf %%s "$YETT_RUN_SOCKET"`))
	sh.fails("grep -rs 'PRIVATE KEY' %s", dir)
	sh.stop(syscall.SIGTERM)
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s is left behind", dir)
	}
}

func TestRunServesOnlyItsOwnTree(t *testing.T) {
	t.Parallel()
	h, s, sh := grantedShell(t)
	h.env = strings.Fields(sh.ok(`env | grep -E '^(https_proxy|CURL_CA_BUNDLE|YETT_RUN_SOCKET)='`))
	for _, copied := range []*exec.Cmd{h.program("curl", "-sS", s.url+"/v1/a"), h.command("http", "GET", s.url+"/v1/a")} {
		if p := h.start(copied); p.wait() == 0 || len(s.seen()) != 1 {
			t.Errorf("%s was served with a copied environment:\n%s", copied.Path, p.output())
		}
	}
	mentions(t, sh.stderr.String(), "not part of the command")
}

func TestRunHoldsAndRefuses(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1", "--per-call")
	sh := h.agentShell("--purpose", "tidy the notes")

	_, card := sh.approved(h, "curl -sS -d one %s/v1/notes?key=hush", s.url)
	mentions(t, sh.stderr.String(), "approval needed: "+h.console, card.RequestID, "POST "+s.host+"/v1/notes")
	omits(t, sh.stderr.String(), "hush")
	sh.approved(h, "curl -sS -H 'Yett-Purpose: mend one note' %s/v1/notes", s.url)
	sh.approved(h, "yett http GET %s/v1/notes", s.url)
	var purposes []string
	for _, e := range h.events("request.created") {
		purposes = append(purposes, e.Purpose)
	}
	if !slices.Equal(purposes, []string{"tidy the notes", "mend one note", "tidy the notes"}) || s.seen()[1].Header.Get("Yett-Purpose") != "" {
		t.Errorf("the purposes were %q, and the target got %v", purposes, s.seen()[1].Header)
	}

	wait := sh.begin("curl -sS -D headers -X DELETE %s/v1/notes", s.url)
	card = h.cards(1)[0]
	h.ok("deny", card.RequestID)
	if r := decode[action.Result](t, sh.expect(true, wait)); r.Reason != action.Rejected || r.RequestID != card.RequestID || len(s.seen()) != 3 {
		t.Errorf("a denied request gave %+v", r)
	}
	mentions(t, sh.ok("cat headers"), "403 Forbidden", "Yett-Status: denied", "application/json")
}

func TestRunAsksOnceForParallelRequests(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1")
	sh := h.agentShell()
	wait := sh.begin("curl -sS -Z --parallel-immediate '%s/v1/[1-8]'", s.url)
	testenv.Eventually(t, "every request", func() bool { return len(h.events("request.created")) == 8 })
	h.approveNext()
	if output := sh.expect(true, wait); strings.Count(output, authorized) != 8 || strings.Count(sh.stderr.String(), "approval needed") == 8 {
		t.Errorf("got:\n%s%s", output, &sh.stderr)
	}
}

func TestRunFollowsTheGateway(t *testing.T) {
	t.Parallel()
	h, s, sh := grantedShell(t)
	mentions(t, sh.ok("curl -sS %s/v2/a", s.url), anonymous)
	h.bindSite(s, "later", "/v2")
	output, _ := sh.approved(h, "curl -sS %s/v2/a", s.url)
	mentions(t, output, authorized)
	h.ok("credential", "remove", "later")
	mentions(t, sh.ok("curl -sS -d four %s/v2/a", s.url), anonymous, `"size": 4`)

	h.ok("lock")
	mentions(t, sh.ok("curl -sSi %s/v1/a", s.url), "403", "Yett-Status: awaiting_vault_unlock")
	mentions(t, sh.ok("curl -sS %s/v2/a", s.url), anonymous)
	h.gateway.stop(syscall.SIGTERM)
	mentions(t, sh.ok("curl -sSi %s/v1/a", s.url), "403", `"reason":"gateway_unavailable"`)
	mentions(t, sh.ok("curl -sS %s/v2/a", s.url), anonymous)
	if p := h.under("echo", "started"); p.wait() != 1 || p.stdout.String() != "" {
		t.Errorf("a command started with no gateway to name its secrets:\n%s", p.output())
	}

	h.serve()
	h.ok("unlock")
	output, _ = sh.approved(h, "curl -sS %s/v1/a", s.url)
	mentions(t, output, authorized)
}
