package e2e_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/websocket"

	"example.com/yett/internal/testenv"
)

// noise writes a file that does not compress, and gives its hash.
func (h *home) noise(name string, size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	h.write(name, string(content))
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func TestRunStreamsLargeBodies(t *testing.T) {
	t.Parallel()
	const size, ceiling = 256 << 20, 96 << 20
	h, s, sh := grantedShell(t)
	s.HandleFunc("/v1/large", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.CopyN(w, rand.NewChaCha8([32]byte{}), size)
	})
	mentions(t, sh.ok("curl -sS -o /dev/null -w '%%{size_download}' %s/v1/large", s.url), strconv.Itoa(size))
	mentions(t, sh.ok("head -c %d /dev/zero | curl -sS -T - %s/v1/up", size/2, s.url), authorized, strconv.Itoa(size/2))
	hash := h.noise("body", 3<<20)
	mentions(t, sh.ok("curl -sSi --expect100-timeout 600 -T body %s/v1/up", s.url), "100 Continue", authorized, hash)

	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sh.Process.Pid)); err == nil {
		var peak int
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		if _, err := fmt.Sscan(line, &peak); err != nil || peak<<10 > ceiling {
			t.Errorf("yett run took %d KiB (%v)", peak, err)
		}
	}
}

func TestRunPassesEventsAsTheyCome(t *testing.T) {
	t.Parallel()
	_, s, sh := grantedShell(t)
	for _, path := range []string{"/v1/events", "/events"} {
		next := make(chan struct{})
		s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprintf(w, "data: first of %s\n\n", path)
			w.(http.Flusher).Flush()
			<-next
			fmt.Fprint(w, "data: last\n\n")
		})
		wait := sh.begin("curl -sSN %s%s", s.url, path)
		testenv.Eventually(t, "the first event", func() bool { return strings.Contains(sh.stdout.String(), "first of "+path+"\n\n") })
		close(next)
		mentions(t, sh.expect(true, wait), "data: last")
	}
}

func TestRunWebSocket(t *testing.T) {
	t.Parallel()
	node := testenv.Node(t)
	h, s, sh := grantedShell(t)
	s.Handle("/v1/socket", websocket.Server{Handler: func(ws *websocket.Conn) {
		var text string
		_ = websocket.Message.Receive(ws, &text)
		auth := ws.Request().Header.Get("Authorization")
		_ = websocket.Message.Send(ws, fmt.Sprint(text, " ", auth == "Bearer "+runToken, " ", auth))
	}})
	h.write("ws.js", `const ws = new WebSocket(process.argv[2], {headers: {"User-Agent": process.argv[3] ?? "node"}});
ws.onopen = () => ws.send("hello");
ws.onmessage = m => console.log(m.data);
ws.onerror = () => process.exit(1);`)
	output := sh.ok("%s ws.js wss://%s/v1/socket", node, s.host)
	mentions(t, output, "hello true Bearer ")
	omits(t, output, runToken)
	mentions(t, sh.ok("%s ws.js wss://%s/v1/socket 'kubectl/v1.34.0 (linux/amd64) kubernetes/0'", node, s.host), "hello true") // Its refusals are kept.

	h.bindSite(s, "strict", "/v2", "--per-call")
	sh.fails("%s ws.js wss://%s/v2/socket", node, s.host)
	mentions(t, sh.stderr.String(), "a WebSocket cannot be approved per call")
}

func TestRunNeverPassesAPartForTheWhole(t *testing.T) {
	t.Parallel()
	h, s, sh := grantedShell(t)
	s.HandleFunc("/v1/cut", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(bytes.Repeat([]byte("part\n"), 10_000))
		panic(http.ErrAbortHandler)
	})
	s.HandleFunc("/v1/lost", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	sh.fails("curl -sS -o /dev/null %s/v1/cut", s.url)
	sh.fails("curl -sS -o /dev/null --http1.0 %s/v1/cut", s.url)

	mentions(t, sh.ok("curl -sSi --retry 3 -d x %s/v1/lost", s.url), "424", "Yett-Status: outcome_unknown", `"action_started":true`)
	if len(s.seen()) != 4 {
		t.Errorf("the target got %d requests, and not 4", len(s.seen()))
	}
	closed := "http://" + testenv.FreeAddr(t)
	h.feed(runToken, "credential", "add", "query", "--kind", "query", "--url", closed)
	output, _ := sh.approved(h, "curl -sSi %s/a", closed)
	mentions(t, output, "424", "Yett-Status: failed")
	omits(t, output+sh.stderr.String(), runToken)
}

func TestRunRecordsARequestThatTheGatewayDiesIn(t *testing.T) {
	t.Parallel()
	h, s, sh := grantedShell(t)
	s.HandleFunc("/v1/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	wait := sh.begin("curl -sSi %s/v1/slow", s.url)
	testenv.Eventually(t, "the request", func() bool { return len(s.seen()) == 2 })
	h.gateway.stop(syscall.SIGKILL)
	mentions(t, sh.expect(true, wait), "424", "Yett-Status: outcome_unknown")
	h.serve()
	h.ok("unlock")
	testenv.Eventually(t, "the record", func() bool { return len(h.events("action.outcome_unknown")) == 1 })
}

func TestRunCancelsWhenTheClientHangsUp(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1")
	h.bindSite(s, "strict", "/v2", "--per-call")
	hash := h.noise("body", 3<<20)
	sh := h.agentShell()
	for i, args := range []string{
		s.url + "/v1/a",
		"-H Expect: -T body " + s.url + "/v1/unread", // Its FIN waits behind the body.
		"--expect100-timeout 600 -T body " + s.url + "/v1/unsent",
		"-T body " + s.url + "/v2/spooled",
		`--unix-socket "$YETT_RUN_SOCKET" -H Expect: -T body http://` + s.host + "/v1/unread",
	} {
		sh.ok("curl -sS %s &", args)
		h.cards(1)
		sh.ok("kill -9 $!")
		testenv.Eventually(t, "the cancellation of "+args, func() bool {
			return strings.Count(h.ok("audit", "log", "--json"), `"reason":"agent"`) > i && len(h.events("action.started")) == 0
		})
		h.cards(0)
	}
	if len(s.seen()) != 0 {
		t.Fatal("a request ran after its client had gone")
	}
	output, _ := sh.approved(h, "curl -sS -T body %s/v2/spooled", s.url)
	mentions(t, output, authorized, hash)
	output, _ = sh.approved(h, "curl -sS -H Expect: -T body %s/v1/unread", s.url)
	mentions(t, output, authorized, hash)
}

func TestRunRefusalReachesAClientThatIsStillSending(t *testing.T) {
	t.Parallel()
	h, s, sh := grantedShell(t)
	h.ok("lock")
	mentions(t, sh.fails(`%s -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1], bytes(32 << 20))' %s/v1/up`, python(t), s.url), "HTTP Error 403")
}

func TestRunPassesAnEarlyAnswerToAClientThatIsStillSending(t *testing.T) {
	t.Parallel()
	_, s, sh := grantedShell(t)
	s.HandleFunc("/v1/early", func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.WriteHeader(http.StatusUnauthorized)
		_ = control.Flush() // so the answer states no length
	})
	mentions(t, sh.fails(`%s -c 'import sys, urllib.request as r
r.urlopen(r.Request(sys.argv[1], bytes(32 << 20), {"User-Agent": "github-client/1"}))' %s/v1/early`, python(t), s.url), "HTTP Error 401")
}

func TestRunKeepsTheUsersProxy(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1")
	var asked testenv.Output
	theirs := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(&asked, r.Method, r.Host, r.Header.Get("Proxy-Authorization"))
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, "by their proxy")
			return
		}
		conn, tunnel, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, _ = http.ReadRequest(tunnel.Reader)
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nby their tunnel")
	}))
	defer theirs.Close()
	via := strings.Replace(theirs.URL, "//", "//me:pw@", 1)
	h.env = []string{"http_proxy=" + via, "https_proxy=" + via, "no_proxy=localhost,127.0.0.1", "NO_PROXY=*"}
	sh := h.agentShell()
	mentions(t, sh.ok("curl -sS http://plain.test/; curl -sSp http://tunnel.test:8443/"), "by their proxy", "by their tunnel")
	output, _ := sh.approved(h, "curl -sS %s/v1/a", s.url)
	mentions(t, output, authorized)
	if got := asked.String(); got != "GET plain.test Basic bWU6cHc=\nCONNECT tunnel.test:8443 Basic bWU6cHc=\n" {
		t.Errorf("the user's proxy was asked:\n%s", got)
	}
}

func TestRunCutsATunnelToAHostThatBecomesBound(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.env = []string{"SSL_CERT_FILE=" + s.ca.File}
	sh := h.agentShell()
	// curl keeps its connection while it waits for this pipe to be read.
	gate := filepath.Join(h.dir, "gate")
	if err := syscall.Mkfifo(gate, 0o600); err != nil {
		t.Fatal(err)
	}
	wait := sh.begin("curl -sS -D - -o gate %[1]s/before %[1]s/after", s.url)
	testenv.Eventually(t, "the first answer", func() bool { return strings.Contains(sh.stdout.String(), "X-Echo") })
	h.bindSite(s, "api", "")
	before, _ := os.ReadFile(gate)
	h.approveNext()
	mentions(t, string(before), anonymous)
	mentions(t, sh.expect(true, wait), authorized)
}
