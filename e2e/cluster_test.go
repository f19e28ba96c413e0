package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"
	"github.com/jackc/pgx/v5"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

const teamSecret = "sk-team-0123456789abcdef"

// A team is a served gateway, and a target for it.
type team struct {
	t     *testing.T
	url   string
	ca    *testenv.CA
	nodes []*home
	// addrs are the nodes' own addresses.
	addrs    []string
	db       *testenv.Postgres
	database string
	target   *httptest.Server

	mu   sync.Mutex
	hits map[string]int
}

func newTeam(t *testing.T, front string) *team {
	tm := &team{t: t, url: "https://" + strings.Replace(front, "127.0.0.1", "localhost", 1), ca: testenv.NewCA(t), hits: map[string]int{}}
	tm.target = httptest.NewServer(http.HandlerFunc(tm.answer))
	t.Cleanup(tm.target.Close)
	return tm
}

// answer counts calls by path and echoes the credential. A path that ends in
// /hang gets no answer, and one that ends in /big gets bigAnswer.
func (tm *team) answer(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	tm.mu.Lock()
	tm.hits[r.URL.Path]++
	tm.mu.Unlock()
	switch filepath.Base(r.URL.Path) {
	case "hang":
		<-r.Context().Done()
	case "big":
		_, _ = io.WriteString(w, bigAnswer())
	default:
		fmt.Fprintf(w, "took %d bytes with %s", size, r.Header.Get("Authorization"))
	}
}

// bigAnswer is more than a link buffers, and no two lines of it are alike.
var bigAnswer = sync.OnceValue(func() string {
	var text strings.Builder
	for i := range 600_000 {
		fmt.Fprintln(&text, "line", i)
	}
	return text.String()
})

func (tm *team) hit(path string) int {
	tm.mu.Lock()
	defer tm.mu.Unlock()
	return tm.hits[path]
}

// newCluster starts two locked nodes on PostgreSQL, behind nginx as docs/reference/serving.md
// sets it up. Edits are pairs of old and new text for that configuration, in
// which NODE0 and NODE1 stand for the nodes' addresses.
func newCluster(t *testing.T, edits ...string) *team {
	t.Helper()
	front := testenv.FreeAddr(t)
	tm := newTeam(t, front)
	tm.db = testenv.StartPostgres(t)
	tm.database = tm.db.NewDatabase(t)
	for i := range 2 {
		node := emptyHome(t)
		node.env = []string{"YETT_DATABASE=" + tm.database}
		if tm.nodes, tm.addrs = append(tm.nodes, node), append(tm.addrs, testenv.FreeAddr(t)); i == 0 {
			node.createVault(tm.database)
		}
		tm.serveNode(i)
	}
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "serving.md"))
	if err != nil {
		t.Fatal(err)
	}
	recipe := string(regexp.MustCompile("(?s)```nginx\n(.*?)```").FindSubmatch(manual)[1])
	testenv.Nginx(t, front, nil, strings.NewReplacer(
		"10.0.0.11:9388", tm.addrs[0], "10.0.0.12:9388", tm.addrs[1], "NODE0", tm.addrs[0], "NODE1", tm.addrs[1],
		"listen 443", "listen "+front, "/etc/ssl/yett/cert.pem", tm.ca.CertFile, "/etc/ssl/yett/key.pem", tm.ca.KeyFile,
		"/etc/ssl/yett/ca.pem", tm.ca.File, "yett.example.com", "localhost",
	).Replace(strings.NewReplacer(edits...).Replace(recipe)))
	return tm
}

func (tm *team) serveNode(i int, args ...string) {
	tm.t.Helper()
	tm.nodes[i].serve(append([]string{
		"--url", tm.url, "--listen", tm.addrs[i], "--trusted-proxy", "127.0.0.1", "--tls-cert", tm.ca.CertFile, "--tls-key", tm.ca.KeyFile,
	}, args...)...)
}

// awaitAcquaintance waits until each node has seen the other's heartbeat. A node
// reads the others' after each of its own, and tells nobody while it is locked.
func (tm *team) awaitAcquaintance() {
	tm.t.Helper()
	db, err := pgx.Connect(tm.t.Context(), tm.database)
	if err != nil {
		tm.t.Fatal(err)
	}
	defer db.Close(tm.t.Context())
	beats := func() (all []int64) {
		if err := db.QueryRow(tm.t.Context(), "SELECT array_agg(beat ORDER BY run) FROM yett_runs WHERE beat > 0").Scan(&all); err != nil {
			tm.t.Fatal(err)
		}
		return all
	}
	var first []int64
	testenv.Eventually(tm.t, "both nodes to beat", func() bool { first = beats(); return len(first) == 2 })
	testenv.Eventually(tm.t, "both nodes to beat twice more", func() bool {
		now := beats()
		return now[0] >= first[0]+2 && now[1] >= first[1]+2
	})
}

// stock adds the credentials: /api needs a session grant, and /admin a card a call.
func (tm *team) stock(adminFlags ...string) {
	tm.t.Helper()
	tm.nodes[0].feed(teamSecret, "credential", "add", "api", "--url", tm.target.URL+"/api", "--writes", "session")
	tm.nodes[0].feed(teamSecret+"-admin", append([]string{"credential", "add", "admin", "--url", tm.target.URL + "/admin", "--per-call"}, adminFlags...)...)
}

// unlockKey adds an age slot, and gives the file that opens it.
func (tm *team) unlockKey() string {
	tm.t.Helper()
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		tm.t.Fatal(err)
	}
	tm.nodes[0].ok("vault", "slot", "add", "age", identity.Recipient().String())
	return tm.nodes[0].write("unlock.key", identity.String()+"\n")
}

// login enrols a new home. Confirm is given the code that it shows.
func (tm *team) login(confirm func(code string)) *home {
	tm.t.Helper()
	agent := emptyHome(tm.t)
	login := agent.start(agent.command("login", tm.url, "--ca", tm.ca.File, "--name", "laptop"))
	var code string
	testenv.Eventually(tm.t, "the login's code", func() bool {
		code = regexp.MustCompile(`\b[A-Z2-7]{4}-[A-Z2-7]{4}\b`).FindString(login.stderr.String())
		return code != "" || login.ended()
	})
	if code != "" {
		confirm(code)
	}
	login.succeeds()
	return agent
}

func (tm *team) adminLogin() *home {
	tm.t.Helper()
	return tm.login(func(code string) { tm.nodes[0].ok("device", "confirm", code) })
}

// session is a long-lived session of an enrolled home, as `yett mcp` holds one.
func (tm *team) session(agent *home) *client.Session {
	tm.t.Helper()
	c, err := client.Open(agent.state)
	if err != nil {
		tm.t.Fatal(err)
	}
	s := c.Session(wire.MCP, 0)
	tm.t.Cleanup(s.Close)
	return s
}

func (tm *team) ask(s *client.Session, path string) *gatewaytest.Call {
	return gatewaytest.Ask(tm.t, s, gatewaytest.HTTP("POST", tm.target.URL+path, "{}"))
}

func (tm *team) want(c *gatewaytest.Call, status action.Status, reason action.Reason) {
	tm.t.Helper()
	if got := c.Result(tm.t); got.Status != status || got.Reason != reason {
		tm.t.Fatalf("got %+v, want %s (%s)", got, status, reason)
	}
}

// fails runs yett as an agent, and gives the result that it prints with status 1.
func (tm *team) fails(agent *home, path string) action.Result {
	tm.t.Helper()
	p := agent.start(agent.command("http", "--json", "GET", tm.target.URL+path))
	if p.wait() != 1 {
		tm.t.Fatalf("the call did not fail:\n%s", p.output())
	}
	return decode[action.Result](tm.t, p.stdout.String())
}

// A wireRelay is the network between an agent and a gateway, and can be cut.
type wireRelay struct {
	net.Listener
	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func newWireRelay(t *testing.T, to string) *wireRelay {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &wireRelay{Listener: l}
	t.Cleanup(func() { l.Close(); r.setDown(true) })
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			r.join(near, to)
		}
	}()
	return r
}

func (r *wireRelay) join(near net.Conn, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		near.Close()
		return
	}
	far, err := net.Dial("tcp", to)
	if err != nil {
		near.Close()
		return
	}
	r.conns = append(r.conns, near, far)
	go func() { _, _ = io.Copy(far, near); far.Close() }()
	go func() { _, _ = io.Copy(near, far); near.Close() }()
}

// setDown drops every connection, and says whether new ones get through.
func (r *wireRelay) setDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.down, r.conns = down, nil
}

// newRelayedTeam is one open node on SQLite, with its own TLS, behind a relay.
func newRelayedTeam(t *testing.T) (*team, *wireRelay) {
	t.Helper()
	addr := testenv.FreeAddr(t)
	relay := newWireRelay(t, addr)
	tm := newTeam(t, relay.Addr().String())
	tm.nodes = []*home{newHome(t, "--url", tm.url, "--listen", addr, "--tls-cert", tm.ca.CertFile, "--tls-key", tm.ca.KeyFile)}
	tm.stock()
	return tm, relay
}
