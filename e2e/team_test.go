package e2e_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// splitRoutes sends agents to the first node and browsers to the second. Only an
// unlock goes to both.
var splitRoutes = []string{"proxy_pass https://yett", "proxy_pass https://$node", "upstream yett {", `
upstream first { server NODE0; }
upstream second { server NODE1; }
map "$uri $http_yett_device" $node { "~^/v1/unlock" yett; "~ ." first; default second; }
upstream yett {`}

// pager takes notifications, and gives their links.
func pager(t *testing.T) (url string, next func() string) {
	var mu sync.Mutex
	var links []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Click string }
		_ = json.NewDecoder(r.Body).Decode(&message) // A bad message has no link.
		mu.Lock()
		defer mu.Unlock()
		links = append(links, message.Click)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/topic", func() (link string) {
		testenv.Eventually(t, "a notification", func() bool {
			mu.Lock()
			defer mu.Unlock()
			if len(links) > 0 {
				link, links = links[0], links[1:]
			}
			return link != ""
		})
		return link
	}
}

func (tm *team) phone(url string) *consoletest.Tab {
	pair, err := tls.LoadX509KeyPair(tm.ca.CertFile, tm.ca.KeyFile)
	if err != nil {
		tm.t.Fatal(err)
	}
	pin := sha256.Sum256(pair.Leaf.RawSubjectPublicKeyInfo)
	tab := consoletest.Open(tm.t, url, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(pin[:])))
	tab.Phone()
	return tab
}

func (h *home) vaultStatus() wire.VaultStatus {
	h.t.Helper()
	return decode[wire.VaultStatus](h.t, h.ok("status", "--json"))
}

func TestTeamApprovesOnAPhoneThroughTheOtherNode(t *testing.T) {
	t.Parallel()
	tm := newCluster(t, splitRoutes...)
	topic, nextLink := pager(t)
	tm.nodes[1].gateway.stop(syscall.SIGTERM)
	tm.serveNode(1, "--notify-locked", tm.nodes[1].write("routes", "ntfy "+topic+"\n"))
	tm.awaitAcquaintance()

	phone := tm.phone(nextLink())
	phone.Fill("Passphrase or recovery key", passphrase)
	phone.Press("Unlock")
	phone.See("Vault open")
	for _, node := range tm.nodes {
		if node.vaultStatus().Vault != wire.VaultOpen {
			t.Fatal("one unlock from the phone left a node locked")
		}
	}
	phone.AddAuthenticator(false)
	phone.EnrolPasskey(passphrase)
	tm.stock("--confirm", "passkey")
	local := client.Local(client.Socket(tm.nodes[0].state))
	admin := local.As(gatewaytest.Must(t, local, wire.SignIn, wire.SignInProof{Passphrase: passphrase}).Token)
	gatewaytest.Must(t, admin, wire.SetRoute, notify.Route{Kind: notify.Ntfy, URL: credential.Secret(topic)})

	agent := tm.login(func(code string) {
		phone.Go("devices")
		phone.Fill("Code from the machine", code)
		phone.Press("Enrol the machine")
	})
	call := agent.start(agent.command("http", "--json", "POST", tm.target.URL+"/admin/deploy", "-d", "{}"))
	id, linked := strings.CutPrefix(nextLink(), tm.url+"/#/inbox/")
	if card := tm.nodes[1].cards(1)[0]; !linked || card.RequestID != id || card.Process.Basis != action.Declared || card.Device != "laptop" || card.Requester != "admin" {
		t.Fatalf("the link is to %s, and the card is %+v", id, card)
	}
	phone.Go("inbox/" + id)
	phone.SeeIn(consoletest.Card(id), "/admin/deploy", "laptop")
	if consoletest.Eval[bool](phone, `() => document.documentElement.scrollWidth > 390`) {
		t.Error("the card is wider than the phone")
	}
	phone.Approve(id)
	if out := call.succeeds(); !strings.Contains(out, "took 2 bytes") || strings.Contains(out, teamSecret) || tm.hit("/admin/deploy") != 1 {
		t.Fatalf("after %d calls, the agent got %s", tm.hit("/admin/deploy"), out)
	}
	for _, e := range tm.nodes[1].log("--request", id) {
		if _, node, _ := strings.Cut(e.Executor, "/"); !strings.Contains(tm.nodes[0].gateway.stderr.String(), `"node":"`+node+`"`) {
			t.Errorf("%s names the executor %q, which is not the first node", e.Event, e.Executor)
		}
		if e.Event == audit.ApprovalGranted && e.Confirm != action.Passkey {
			t.Errorf("it was approved by %s", e.Confirm)
		}
	}
}

// A teamLoad is calls with a path each, made until it is stopped.
type teamLoad struct {
	stop      func()
	completed atomic.Int64
	results   sync.Map // path → action.Result
	ids       sync.Map
}

func (tm *team) load(s *client.Session, workers int) *teamLoad {
	l := new(teamLoad)
	ctx, cancel := context.WithCancel(tm.t.Context())
	var working sync.WaitGroup
	for worker := range workers {
		working.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				path := fmt.Sprintf("/api/%d-%d", worker, n)
				result := s.Do(tm.t.Context(), gatewaytest.HTTP("POST", tm.target.URL+path, "{}"))
				l.ids.Store(result.RequestID, true)
				if l.results.Store(path, result); result.Status == action.Completed {
					l.completed.Add(1)
				}
				time.Sleep(20 * time.Millisecond) // This keeps the log short enough to read whole.
			}
		})
	}
	l.stop = func() { cancel(); working.Wait() }
	return l
}

func (l *teamLoad) progress(t *testing.T, when string) {
	t.Helper()
	goal := l.completed.Load() + 200
	testenv.Eventually(t, "calls to complete "+when, func() bool { return l.completed.Load() >= goal })
}

func TestTeamOutlivesANodeAndItsDatabaseUnderLoad(t *testing.T) {
	t.Parallel()
	tm := newCluster(t)
	doomed, survivor := tm.nodes[0], tm.nodes[1]
	doomed.ok("unlock")
	tm.stock()
	// The sessions start on the node that dies, since the other is locked.
	agent := tm.adminLogin()
	s, idle := tm.session(agent), tm.session(agent)
	before := tm.ask(idle, "/api/before")
	doomed.approveNext()
	tm.want(before, action.Completed, "")
	hanging := tm.ask(s, "/api/hang")
	doomed.approveNext()
	waiting := tm.ask(s, "/admin/never")
	doomed.cards(1)
	checkpoints := filepath.Join(survivor.dir, "checkpoints")
	survivor.gateway.stop(syscall.SIGTERM)
	tm.serveNode(1, "--unlock-with", tm.unlockKey(), "--checkpoint-file", checkpoints, "--checkpoint-every", "1s")

	load := tm.load(s, 12)
	load.progress(t, "on two nodes")
	doomed.gateway.stop(syscall.SIGKILL)
	tm.want(hanging, action.OutcomeUnknown, "")
	tm.want(waiting, action.OutcomeUnknown, "")
	load.progress(t, "after the kill")
	tm.db.Restart(t)
	load.progress(t, "after the database's restart")
	load.stop()

	events := tm.settledEvents(survivor)
	if got := events[hanging.ID]; got[audit.ActionUnknown] != 1 || tm.hit("/api/hang") != 1 {
		t.Errorf("the action that was running has %v", got)
	}
	if got := events[waiting.ID]; got[audit.RequestCancelled] != 1 || tm.hit("/admin/never") != 0 {
		t.Errorf("the card that was open has %v", got)
	}
	// Only its lease can have carried this session's grant to the other node.
	tm.want(tm.ask(idle, "/api/after"), action.Completed, "")
	executors := map[string]int{}
	for _, e := range survivor.log() {
		if _, ofLoad := load.ids.Load(e.RequestID); ofLoad && e.Event == audit.ActionStarted {
			executors[e.Executor]++
		}
	}
	if len(executors) != 2 {
		t.Errorf("the load ran on %v, and not on both nodes", executors)
	}
	tally := map[action.Status]int{}
	for path, value := range load.results.Range {
		result, hits := value.(action.Result), tm.hit(path.(string))
		tally[result.Status]++
		got := events[result.RequestID]
		truthful := result.Status == action.OutcomeUnknown || (result.Status == action.Completed) == (hits == 1)
		if hits > 1 || got[audit.ActionStarted] > 1 || hits > got[audit.ActionStarted] || !truthful || got[audit.ApprovalPending] > 0 {
			t.Errorf("%s ran %d times, the agent heard %+v, and the log has %v", path, hits, result, got)
		}
	}
	t.Log(tally, executors)
	survivor.ok("audit", "verify", "--checkpoint", checkpoints)
	tm.restoreElsewhere(survivor)
}

// settledEvents waits until every request has ended, and counts each one's events.
func (tm *team) settledEvents(node *home) (events map[string]map[audit.Event]int) {
	testenv.Eventually(tm.t, "every request's terminal event", func() bool {
		events = map[string]map[audit.Event]int{}
		ends := map[string]int{}
		for _, e := range node.log() {
			if e.RequestID == "" {
				continue
			}
			if events[e.RequestID] == nil {
				events[e.RequestID] = map[audit.Event]int{}
			}
			if events[e.RequestID][e.Event]++; e.Event.Terminal() {
				if ends[e.RequestID]++; ends[e.RequestID] > 1 {
					tm.t.Fatalf("%s ended twice: %v", e.RequestID, events[e.RequestID])
				}
			}
		}
		return len(ends) == len(events)
	})
	return events
}

// restoreElsewhere backs up a running node, and uses the backup on SQLite in a new home.
func (tm *team) restoreElsewhere(node *home) {
	t, before := tm.t, node.log()
	backup := filepath.Join(node.dir, "backup")
	node.start(node.command("backup", backup)).succeeds()
	fresh := emptyHome(t)
	fresh.ok("restore", backup)
	fresh.serve()
	fresh.ok("unlock")
	for _, list := range []string{"credential", "approver", "device"} {
		if got, want := fresh.ok(list, "list", "--json"), node.ok(list, "list", "--json"); got != want {
			t.Errorf("%s list gives %s, want %s", list, got, want)
		}
	}
	after := fresh.log()
	last := len(before) - 1
	if len(after) <= last || !after[last].Time.Equal(before[last].Time) || !strings.Contains(fmt.Sprint(after[last:]), "vault.restored") {
		t.Errorf("the restored log has %d records of %d, or none of the restore", len(after), len(before))
	}
	call := fresh.start(fresh.command("http", "GET", tm.target.URL+"/api/restored"))
	fresh.approveNext()
	call.succeeds()
	fresh.ok("audit", "verify")
}

func TestTeamBehindOneAddress(t *testing.T) {
	t.Parallel()
	tm := newCluster(t)
	first, second := tm.nodes[0], tm.nodes[1]
	first.ok("unlock")
	tm.stock()
	invite := decode[wire.Invite](t, first.ok("approver", "add", "sre-one", "--admin", "--json")).Invite
	first.ok("approver", "join", invite)
	agent := tm.login(func(code string) { first.ok("--as", "sre-one", "device", "confirm", code) })

	// While one node is locked, the other takes everything.
	s := tm.session(agent)
	granted := tm.ask(s, "/api/first")
	agent.ok("approve", first.cards(1)[0].RequestID)
	tm.want(granted, action.Completed, "")
	for _, e := range agent.log("--request", granted.ID) {
		if e.Requester != "sre-one" || e.Event == audit.ApprovalGranted && e.Approver != "sre-one" {
			t.Errorf("the machine's owner neither asked nor approved: %+v", e)
		}
	}
	burst := func() {
		t.Helper()
		var calls []*gatewaytest.Call
		for range 8 {
			calls = append(calls, tm.ask(s, "/api/burst"))
		}
		for _, call := range calls {
			tm.want(call, action.Completed, "")
		}
	}
	burst()
	testenv.Eventually(t, "the locked node to be counted", func() bool { return agent.vaultStatus().LockedNodes == 1 })
	agent.ok("unlock")
	if second.vaultStatus().Vault != wire.VaultOpen {
		t.Fatal("a remote unlock left a node locked")
	}

	// After a lock, streams to a node that stays locked give way to the open one.
	agent.ok("lock")
	if got := tm.fails(agent, "/api/locked"); got.Status != action.AwaitingUnlock {
		t.Fatalf("with every node locked: %+v", got)
	}
	second.ok("unlock")
	first.ok("status") // A node catches up before it answers, and so learns that the other is open.
	again := tm.ask(s, "/api/again")
	second.approveNext()
	tm.want(again, action.Completed, "")
	burst()

	card := tm.ask(s, "/admin/never")
	second.cards(1)
	second.gateway.stop(syscall.SIGTERM)
	tm.want(card, action.Cancelled, action.ByShutdown)
	first.gateway.stop(syscall.SIGKILL)
	if got := tm.fails(agent, "/api/down"); got.Reason != action.GatewayUnavailable || got.Next != action.Resubmit {
		t.Fatalf("with every node down: %+v", got)
	}
	tm.want(tm.ask(s, "/api/down"), action.Denied, action.GatewayUnavailable)

	// A node that starts before its database waits for it.
	tm.db.Stop(t)
	early := first.start(first.command("serve", "--listen", "127.0.0.1:0"))
	testenv.Eventually(t, "the node to wait", func() bool { return strings.Contains(early.output(), "waiting for the database") || early.ended() })
	tm.db.Start(t)
	testenv.Eventually(t, "the node to start", func() bool { return strings.Contains(early.output(), "Yett is running") || early.ended() })
	first.ok("status")
}
