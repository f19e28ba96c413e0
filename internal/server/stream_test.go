package server_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// A siem takes signed batches of records, unless it is down.
type siem struct {
	route notify.Route

	mu      sync.Mutex
	down    bool
	records []audit.Entry
}

func startSIEM(t *testing.T) *siem {
	const key = "a signing key of some length"
	s := new(siem)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var event struct {
			Data struct{ Records []audit.Entry }
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.down || testenv.VerifyWebhook(r.Header, body, key) != nil || json.Unmarshal(body, &event) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			s.records = append(s.records, event.Data.Records...)
		}
	}))
	t.Cleanup(receiver.Close)
	s.route = notify.Route{Kind: notify.Webhook, URL: credential.Secret(receiver.URL), Key: key}
	return s
}

func (s *siem) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func (s *siem) taken() []audit.Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}

// awaitAll waits for a destination to have records 1 to size, and fails at a gap.
func awaitAll(t *testing.T, size uint64, taken func() []audit.Entry) {
	t.Helper()
	testenv.Eventually(t, "every record", func() bool {
		var last uint64
		for _, e := range taken() {
			if e.Index > last+1 {
				t.Fatalf("record %d came after %d", e.Index, last)
			}
			last = max(last, e.Index)
		}
		return last >= size
	})
}

func logSize(t *testing.T, n *gatewaytest.Node) uint64 {
	return gatewaytest.Must(t, n.Admin, wire.ReadLog, wire.LogQuery{Limit: 1}).Size
}

func awaitStreamProblem(t *testing.T, n *gatewaytest.Node, want bool) {
	t.Helper()
	testenv.Eventually(t, "doctor to know of the stream", func() bool {
		return want == strings.Contains(strings.Join(gatewaytest.Must(t, n.Admin, wire.Doctor, wire.None{}).Problems, ""), "The log is not reaching")
	})
}

func TestTheLogIsStreamedAcrossAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	target := httptest.NewServer(http.NotFoundHandler())
	defer target.Close()
	siem, file := startSIEM(t), filepath.Join(t.TempDir(), "audit.jsonl")
	n := gatewaytest.Start(t, func(o *server.Options) { o.Streams = server.Streams{File: file, Webhooks: []notify.Route{siem.route}} })
	inFile := func() (entries []audit.Entry) {
		content, _ := os.ReadFile(file)
		for line := range strings.Lines(string(content)) {
			if e := (audit.Entry{}); json.Unmarshal([]byte(line), &e) == nil {
				entries = append(entries, e)
			}
		}
		return entries
	}
	awaitAll(t, logSize(t, n), siem.taken)

	siem.setDown(true)
	n.AddCredential(credential.Credential{Name: "api", URLs: []string{target.URL}, PerCall: true}, "sk-0123456789abcdef")
	agent := n.Local.Session(wire.MCP, 0)
	defer agent.Close()
	call := gatewaytest.Ask(t, agent, gatewaytest.HTTP("POST", target.URL+"/orders", "a private body"))
	n.ApproveNext()
	if result := call.Result(t); result.Status != action.Completed {
		t.Fatalf("the call gave %+v", result)
	}
	awaitStreamProblem(t, n, true)
	awaitAll(t, logSize(t, n), inFile)

	n.Stop()
	before, _ := os.ReadFile(file)
	if err := os.WriteFile(file, append(before, `{"cut short`...), 0o600); err != nil {
		t.Fatal(err)
	}
	siem.setDown(false)
	n.Restart()
	n.Unlock()
	for name, taken := range map[string]func() []audit.Entry{"file": inFile, "webhook": siem.taken} {
		awaitAll(t, logSize(t, n), taken)
		entries := taken()
		created := entries[slices.IndexFunc(entries, func(e audit.Entry) bool { return e.Event == audit.RequestCreated })]
		if created.Content != nil || created.Exact.Body.SHA256 == "" || slices.ContainsFunc(entries[1:], func(e audit.Entry) bool { return e.Index == 1 }) {
			t.Errorf("the %s got the body, or began again: %+v", name, created)
		}
	}
	if kept := n.Log(wire.LogQuery{Event: audit.RequestCreated})[0]; string(kept.Content) != "a private body" {
		t.Errorf("the log itself has the body %q", kept.Content)
	}
}

func TestRetentionArchivesOldRecordsOnceTheyAreStreamed(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	siem := startSIEM(t)
	siem.setDown(true)
	var log testenv.Output
	n := gatewaytest.Start(t, func(o *server.Options) {
		o.Retain, o.Streams.Webhooks, o.Gateway.Log = 7*day, []notify.Route{siem.route}, slog.New(slog.NewTextHandler(&log, nil))
	})
	pass := func(d time.Duration) {
		n.Clock.Advance(d)
		n.Admin = n.SignIn(gatewaytest.Admin)
	}
	archives := func() []string {
		files, _ := filepath.Glob(filepath.Join(n.Home(), "audit-through-*"))
		return files
	}
	old := logSize(t, n)
	pass(4 * day)
	pass(5 * day)
	testenv.Eventually(t, "retention to wait", func() bool { return strings.Contains(log.String(), "have yet to be streamed") })
	if len(archives()) > 0 {
		t.Fatal("records were archived that the stream lacks")
	}
	siem.setDown(false)
	awaitAll(t, logSize(t, n), siem.taken)
	// The gateway has then heard that they arrived.
	pass(time.Minute)
	awaitAll(t, logSize(t, n), siem.taken)
	pass(2 * time.Hour)
	testenv.Eventually(t, "an archive", func() bool { return len(n.Log(wire.LogQuery{Event: "audit.archived"})) > 0 })
	file, err := os.Open(archives()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	report, err := audit.VerifyExport(file, nil)
	if first := n.Log(wire.LogQuery{})[0]; err != nil || !report.OK() || report.Records < old || first.Index != report.Records+1 || n.Clock.Now().Sub(first.Time) < 4*day {
		t.Errorf("the archive is %+v (%v), and the log starts with %+v", report, err, first)
	}
	if report := gatewaytest.Must(t, n.Admin, wire.Verify, wire.None{}); !report.OK() {
		t.Error(report.Problem)
	}
	awaitAll(t, logSize(t, n), siem.taken)
}
