package e2e_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/api"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// Each folder here holds what one release stored. Every later release must open
// them all, so a failure below is mended in the product, never in the folder.
const fixturesDir = "testdata/compat"

// The fixtures' credentials, feed and notification route all name this address.
// A test holds it for as long as a gateway has them open.
const (
	fixtureAddr = "127.0.0.1:19388"
	fixtureURL  = "http://" + fixtureAddr
)

// A manifest says what the gateway that made a folder held and answered.
type manifest struct {
	Made time.Time `json:"made"`
	// Unlocks has a proof for each slot.
	Unlocks []wire.UnlockProof `json:"unlocks"`
	// Sends maps a URL to what its target must receive.
	Sends map[string]string `json:"sends"`
	// Lasting and Passing are the answers of routes. Time changes the second kind.
	Lasting map[string]any `json:"lasting"`
	Passing map[string]any `json:"passing"`
	// Crashed maps each request that was open to the event that must end it.
	Crashed map[string]audit.Event `json:"crashed"`
	// Barred is a revoked session on the machine that has DeviceKey.
	DeviceKey string `json:"device_key"`
	Barred    string `json:"barred"`
	Log       []any  `json:"log"`
}

type fixture struct {
	manifest
	dir string
}

func eachFixture(t *testing.T, test func(*testing.T, fixture)) {
	dirs, _ := filepath.Glob(filepath.Join(testenv.Root(), "e2e", fixturesDir, "v*"))
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range dirs {
		t.Run(filepath.Base(dir), func(t *testing.T) { test(t, loadFixture(t, filepath.Base(dir))) })
	}
}

func loadFixture(t *testing.T, version string) fixture {
	f := fixture{dir: filepath.Join(testenv.Root(), "e2e", fixturesDir, version)}
	text := f.read(t, "manifest.json")
	if version == "v1" { // The one intended change: a write that no rule names asks.
		text = strings.ReplaceAll(text, `"default_rule": "session"`, `"default_rule": "per_call"`)
	}
	f.manifest = decode[manifest](t, text)
	return f
}

func (f fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f fixture) read(t *testing.T, name string) string {
	content, err := os.ReadFile(f.path(name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// home has a copy of the database and, from format 2, of the head that is kept beside it.
func (f fixture) home(t *testing.T) *home {
	h := emptyHome(t)
	stored, _ := filepath.Glob(f.path("yett.*"))
	for _, path := range stored {
		name := filepath.Base(path)
		h.write(".yett/"+name, f.read(t, name))
	}
	return h
}

// homeOnPostgres has the database's tables, in the format that they were stored in.
func (f fixture) homeOnPostgres(t *testing.T) *home {
	h, url := emptyHome(t), testenv.SharedPostgres(t).NewDatabase(t)
	h.env = append(h.env, "YETT_DATABASE="+url)
	from, err := sql.Open("sqlite", h.write("stored.db", f.read(t, "yett.db")))
	if err != nil {
		t.Fatal(err)
	}
	defer from.Close()
	to, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer to.Close(t.Context())
	dialect := strings.NewReplacer("INTEGER", "BIGINT", "BLOB", "BYTEA", "STRICT, WITHOUT ROWID", "", "WITHOUT ROWID", "", "STRICT", "")
	for _, table := range selectAll(t, from, `SELECT name, sql FROM sqlite_schema WHERE type = 'table'`) {
		name := table[0].(string)
		if _, err := to.Exec(t.Context(), dialect.Replace(table[1].(string))); err != nil {
			t.Fatal(err)
		}
		var columns []string
		for _, column := range selectAll(t, from, `SELECT name FROM pragma_table_info('`+name+`')`) {
			columns = append(columns, column[0].(string))
		}
		if _, err := to.CopyFrom(t.Context(), pgx.Identifier{name}, columns, pgx.CopyFromRows(selectAll(t, from, `SELECT * FROM `+name))); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

func selectAll(t *testing.T, db *sql.DB, query string) (all [][]any) {
	rows, err := db.Query(query)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		values, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		all, err = append(all, values), rows.Scan(into...)
	}
	if err = errors.Join(err, rows.Err()); err != nil {
		t.Fatal(err)
	}
	return all
}

func TestStoredProofsVerify(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		h := f.home(t)
		for _, file := range [][]string{nil, {f.path("export.jsonl")}, {f.path("receipt.json")}} {
			h.ok(append([]string{"audit", "verify", "--checkpoint", f.path("checkpoint.json")}, file...)...)
		}
		// An archive is an export, and is read in the same way.
		if exported := h.log(f.path("export.jsonl")); len(exported) < len(f.Log) {
			t.Errorf("the export has %d records, and had %d", len(exported), len(f.Log))
		} else {
			checkKept(t, "export", f.Log, plain(t, exported[:len(f.Log)]))
		}
	})
}

func TestAStoredVaultOpensWhole(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		t.Run("sqlite", func(t *testing.T) { f.checkWhole(t, f.home(t)) })
		t.Run("postgres", func(t *testing.T) { f.checkWhole(t, f.homeOnPostgres(t)) })
	})
}

func TestAStoredBackupRestoresWhole(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		// A card that was open in a backup may have been approved since.
		for id := range f.Crashed {
			f.Crashed[id] = "action.outcome_unknown"
		}
		for name, location := range map[string]func(testing.TB) store.Location{"sqlite": storetest.SQLite, "postgres": storetest.Postgres} {
			t.Run(name, func(t *testing.T) {
				h := emptyHome(t)
				h.env = append(h.env, "YETT_DATABASE="+location(t).DatabaseURL)
				h.ok("restore", f.path("backup.gz"))
				f.checkWhole(t, h)
			})
		}
	})
}

func (f fixture) checkWhole(t *testing.T, h *home) {
	target := serveFixtureTarget(t)
	h.serve()
	local := client.Local(client.Socket(h.state))
	defer local.Close()
	for _, proof := range f.Unlocks {
		h.ok("lock")
		gatewaytest.Must(t, local, wire.Unlock, proof)
	}
	checkAnswers(t, local, f.Lasting)

	log := h.log()
	if len(log) < len(f.Log) {
		t.Fatalf("the log has %d records, and had %d", len(log), len(f.Log))
	}
	checkKept(t, "log", f.Log, plain(t, log[:len(f.Log)]))
	for id, want := range f.Crashed {
		var ends []audit.Entry
		// On PostgreSQL the crashed node counts as alive until it has missed some heartbeats.
		testenv.Eventually(t, "the end of "+id, func() bool {
			ends = slices.DeleteFunc(h.log(), func(e audit.Entry) bool { return e.RequestID != id || !e.Event.Terminal() })
			return len(ends) > 0
		})
		if len(ends) != 1 || ends[0].Event != want {
			t.Errorf("%s ended with %+v, want one %s", id, ends, want)
		}
	}

	agent := local.Session(wire.MCP, 0)
	defer agent.Close()
	for url, want := range f.Sends {
		call := gatewaytest.Ask(t, agent, gatewaytest.HTTP(http.MethodGet, url, ""))
		h.approveNext()
		if result := call.Result(t); result.Status != action.Completed || !target.saw(strings.TrimPrefix(url, fixtureURL), want) {
			t.Errorf("%s did not receive %q: %+v", url, want, result)
		}
	}
	gatewaytest.Must(t, signIn(t, local, "sre-one"), wire.ConfirmRoute, wire.None{})
	if !target.saw("/hook", "") {
		t.Error("the notification route was not called")
	}
	h.ok("audit", "verify", "--checkpoint", f.path("checkpoint.json"))
}

// Format 1 names a session's agent only as it starts, and a request's risk as it is made.
func TestStoredRecordsAreFoundByAgentAndRisk(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		h := f.home(t)
		sessions := decode[[]wire.LoggedSession](t, h.ok("audit", "sessions", "--json", "--agent", "agent"))
		if len(sessions) == 0 {
			t.Fatal("the remote agent's sessions are not listed")
		}
		ended := h.log("--agent", "agent", "--risk", "high_impact", "--outcome", "ok")
		if len(ended) == 0 || ended[0].Machine == "" {
			t.Fatalf("its high-impact calls are %+v", ended)
		}
		if report := decode[wire.SessionReport](t, h.ok("audit", "session", "--json", ended[0].SessionID)); report.Changes == 0 || len(report.Approvals) == 0 {
			t.Errorf("its session is %+v", report)
		}
	})
}

// The binary's clock cannot be set, so what ends with time is checked in here.
func TestStoredAuthorityHoldsAtItsOwnTime(t *testing.T) {
	eachFixture(t, func(t *testing.T, f fixture) {
		serveFixtureTarget(t)
		h, clock := f.home(t), new(gatewaytest.Clock)
		clock.Advance(time.Until(f.Made))
		node, err := server.Start(t.Context(), server.Options{
			Location: store.Location{Home: h.state}, Socket: client.Socket(h.state), Listen: "127.0.0.1:0",
			Store: store.Options{Now: clock.Now}, Gateway: state.Config{Now: clock.Now},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer node.Close(t.Context())
		local := client.Local(client.Socket(h.state))
		defer local.Close()
		gatewaytest.Must(t, local, wire.Unlock, f.Unlocks[0])
		checkAnswers(t, local, f.Passing)
		_, result := attachRemote(t, node.Parts, f.DeviceKey, f.Barred).ask(http.MethodGet, "/bearer", "")
		if got := <-result; got.Reason != action.SessionRevoked {
			t.Errorf("the revoked session got %+v", got)
		}
	})
}

func signIn(t *testing.T, local *client.Client, name string) *client.Client {
	return local.As(gatewaytest.Must(t, local, wire.SignIn, wire.SignInProof{Approver: name, Passphrase: passphrase}).Token)
}

func answer(t *testing.T, admin *client.Client, route string) any {
	return gatewaytest.Must(t, admin, wire.Route[wire.None, any]{Name: route}, wire.None{})
}

func checkAnswers(t *testing.T, local *client.Client, answers map[string]any) {
	admin := signIn(t, local, "admin")
	for route, want := range answers {
		checkKept(t, route, want, answer(t, admin, route))
	}
}

// checkKept compares two JSON values. A later release may add fields.
func checkKept(t *testing.T, where string, was, is any) {
	t.Helper()
	switch was := was.(type) {
	case map[string]any:
		is, _ := is.(map[string]any)
		for key := range was {
			checkKept(t, where+"."+key, was[key], is[key])
		}
	case []any:
		is, _ := is.([]any)
		if len(is) != len(was) {
			t.Errorf("%s is %v, and was %v", where, is, was)
			return
		}
		for i := range was {
			checkKept(t, fmt.Sprintf("%s[%d]", where, i), was[i], is[i])
		}
	default:
		if was != is {
			t.Errorf("%s is %v, and was %v", where, is, was)
		}
	}
}

// plain is v as JSON's maps and slices.
func plain(t *testing.T, v any) any {
	text, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return decode[any](t, string(text))
}

// A fixtureTarget is every server that the fixtures name.
type fixtureTarget struct {
	mu       sync.Mutex
	received map[string][]string
	// release ends the requests to /hang.
	release chan struct{}
}

const rota = `BEGIN:VCALENDAR
VERSION:2.0
PRODID:fixture
BEGIN:VEVENT
UID:rota
DTSTART;TZID=Europe/London:20200106T090000
DTEND;TZID=Europe/London:20200113T090000
RRULE:FREQ=WEEKLY
SUMMARY:%s
END:VEVENT
END:VCALENDAR
`

func serveFixtureTarget(t *testing.T) *fixtureTarget {
	target := &fixtureTarget{received: map[string][]string{}, release: make(chan struct{})}
	s := &httptest.Server{Config: &http.Server{Handler: target}}
	testenv.Eventually(t, fixtureAddr+" to be free", func() bool {
		var err error
		s.Listener, err = net.Listen("tcp", fixtureAddr)
		return err == nil
	})
	s.Start()
	t.Cleanup(s.Close)
	return target
}

func (f *fixtureTarget) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	f.mu.Lock()
	f.received[r.URL.Path] = append(f.received[r.URL.Path], fmt.Sprint(r.URL.RawQuery, r.Header, string(body)))
	f.mu.Unlock()
	switch {
	case strings.HasSuffix(r.URL.Path, "/hang"):
		<-f.release
	case r.URL.Path == "/feed":
		fmt.Fprintf(w, rota, "sre-two")
	case r.URL.Path == "/token":
		// The token is made from the client's secret, and so shows that it came.
		_, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "token-for-%s", "token_type": "Bearer", "expires_in": 3600}`, secret)
	}
}

func (f *fixtureTarget) saw(path, text string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.received[path], func(request string) bool { return strings.Contains(request, text) })
}

// A remoteAgent is a session that declares its process, as one on another
// machine does. It is its own front door, and drops what targets answer.
type remoteAgent struct {
	t       *testing.T
	gateway *gateway.Gateway
	session *gateway.Session
}

func attachRemote(t *testing.T, node api.Parts, deviceKey, instance string) remoteAgent {
	g := node.Gateway
	caller, err := node.People.Identify(state.Caller{Source: "192.0.2.10"}, "", deviceKey, wire.Agents)
	if err != nil {
		t.Fatal(err)
	}
	process := &action.Process{PID: 100, User: "sre-one", Executable: "/usr/bin/agent", Chain: []string{"sh"}}
	session, err := g.Attach(caller, wire.Hello{Door: wire.MCP, Instance: instance, Process: process})
	if err != nil {
		t.Fatal(err)
	}
	return remoteAgent{t, g, session}
}

func (a remoteAgent) ask(method, path, body string) (id string, result <-chan action.Result) {
	ask := gatewaytest.HTTP(method, fixtureURL+path, body).Ask
	ask.ID, ask.Purpose, ask.Length, ask.Inline = action.NewRequestID(), "Make a fixture", int64(len(body)), body != ""
	done := make(chan action.Result, 1)
	go func() { done <- a.gateway.Call(a.t.Context(), a.session, ask, []byte(body), a) }()
	return ask.ID, done
}

func (remoteAgent) Body() io.Reader                { return http.NoBody }
func (remoteAgent) Progress(action.Result)         {}
func (remoteAgent) Head(wire.Head) error           { return nil }
func (remoteAgent) Write(wire.Frame, []byte) error { return nil }
func (remoteAgent) Flush() error                   { return nil }
func (remoteAgent) Abort()                         {}
