package e2e_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

var crashes = flag.Int("crashes", 4, "how often TestCrashes kills the gateway; its long form is 200")

// A crashTarget is a real server on one channel, which counts the request ids that reach it.
type crashTarget struct {
	// callers each make one call after another. Some are covered by a grant, and some have cards.
	callers []func(id string) client.Call
	// seen waits until the server has nothing under way.
	seen func() map[string]int
}

func httpCrashTarget(h *home) crashTarget {
	var mu sync.Mutex
	seen := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen[path.Base(r.URL.Path)]++
	}))
	h.t.Cleanup(server.Close)
	h.feed(apiToken, "credential", "add", "api", "--url", server.URL+"/session", "--writes", "session")
	h.feed(apiToken, "credential", "add", "admin", "--url", server.URL+"/call", "--per-call")
	granted := func(id string) client.Call { return gatewaytest.HTTP("POST", server.URL+"/session/"+id, "body") }
	carded := func(id string) client.Call { return gatewaytest.HTTP("POST", server.URL+"/call/"+id, "body") }
	return crashTarget{
		callers: []func(string) client.Call{granted, granted, granted, granted, granted, granted, carded, carded},
		seen:    func() map[string]int { server.Close(); return seen },
	}
}

// grpcCrashTarget speaks HTTP/2, on which calls share a connection.
func grpcCrashTarget(h *home) crashTarget {
	var mu sync.Mutex
	seen := map[string]int{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		seen[r.Header.Get("Call-Id")]++
		mu.Unlock()
		serveNotes(w, r)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	h.t.Cleanup(server.Close)
	h.feed(apiToken, "credential", "add", "notes", "--url", server.URL)
	method := func(name string) func(string) client.Call {
		return func(id string) client.Call {
			const emptyMessage = "\x00\x00\x00\x00\x00"
			call := gatewaytest.HTTP("POST", server.URL+"/shop.Notes/"+name, emptyMessage)
			call.Action.Header = http.Header{"Content-Type": {"application/grpc"}, "Te": {"trailers"}, "Call-Id": {id}}
			call.FromTool = true
			return call
		}
	}
	granted, carded := method("GetNote"), method("DeleteNote")
	return crashTarget{
		callers: []func(string) client.Call{granted, granted, granted, carded, carded},
		seen:    func() map[string]int { server.Close(); return seen },
	}
}

func sshCrashTarget(h *home) crashTarget {
	calls := h.write("calls", "")
	on := func(name string, flags ...string) func(string) client.Call {
		server := testenv.SSHD(h.t)
		add := []string{"credential", "add", name, "--ssh", server.Account, "--known-hosts", server.KnownHostsFile}
		h.feed(h.contentOf(server.KeyFile), append(add, flags...)...)
		return func(id string) client.Call {
			return client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.SSH, Target: name, Operation: "echo " + id + " >>" + calls}}}
		}
	}
	granted, carded := on("granted", "--writes", "session"), on("carded")
	return crashTarget{callers: []func(string) client.Call{granted, granted, carded}, seen: func() map[string]int { return requestsIn(h.contentOf(calls)) }}
}

// requestsIn counts the request ids in a target's log.
func requestsIn(log string) map[string]int {
	seen := map[string]int{}
	for _, id := range regexp.MustCompile(`req_\w{20}`).FindAllString(log, -1) {
		seen[id]++
	}
	return seen
}

// TestCrashes kills the real gateway at random moments under load, and then
// holds the log against what the targets saw and what the agents were told.
func TestCrashes(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(*home) crashTarget{
		"mcp over http": mcpOverHTTPCrashTarget, "mcp over stdio": mcpOverStdioCrashTarget,
		"http": httpCrashTarget, "grpc": grpcCrashTarget, "ssh": sshCrashTarget, "postgres": postgresCrashTarget,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHome(t)
			crashUnderLoad(t, h, target(h))
		})
	}
}

func crashUnderLoad(t *testing.T, h *home, target crashTarget) {
	var mu sync.Mutex
	told := map[string]action.Result{}
	local := client.Local(client.Socket(h.state))
	agent := local.Session(wire.MCP, 0)
	defer agent.Close()
	moments := rand.New(rand.NewPCG(1, 2))

	for range *crashes {
		admin := local.As(gatewaytest.Must(t, local, wire.SignIn, wire.SignInProof{Passphrase: passphrase}).Token)
		round, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		load.Go(func() { approveAll(round, admin) })
		flowing := make(chan struct{}, 1)
		for _, caller := range target.callers {
			load.Go(func() {
				for round.Err() == nil {
					id := action.NewRequestID()
					call := caller(id)
					call.ID = id
					result := agent.Do(t.Context(), call)
					mu.Lock()
					told[id] = result
					mu.Unlock()
					if result.Status != action.Completed {
						return
					}
					select {
					case flowing <- struct{}{}:
					default:
					}
				}
			})
		}
		<-flowing
		time.Sleep(time.Duration(moments.IntN(150_000)) * time.Microsecond)
		h.gateway.stop(syscall.SIGKILL)
		stop()
		load.Wait()
		local.Close()
		h.serve()
		gatewaytest.Must(t, local, wire.Unlock, wire.UnlockProof{Passphrase: passphrase})
	}

	seen := target.seen()
	events := map[string]map[audit.Event]int{}
	ends := map[audit.Event]int{}
	for _, e := range h.log() {
		if e.RequestID != "" && events[e.RequestID] == nil {
			events[e.RequestID] = map[audit.Event]int{}
		}
		if e.Event.Terminal() {
			ends[e.Event]++
			events[e.RequestID]["terminal"]++
		} else if e.RequestID != "" {
			events[e.RequestID][e.Event]++
		}
	}
	for id, has := range events {
		if has[audit.RequestCreated] != 1 || has["terminal"] != 1 || has[audit.ActionStarted] > 1 {
			t.Errorf("%s has the events %v", id, has)
		}
	}
	for id, times := range seen {
		if status := told[id].Status; times != 1 || events[id][audit.ActionStarted] != 1 || status != action.Completed && status != action.OutcomeUnknown {
			t.Errorf("%s reached the target %d times, with the events %v, and its agent was told %s", id, times, events[id], status)
		}
	}
	for id, result := range told {
		if result.Status == action.Completed && seen[id] != 1 {
			t.Errorf("%s was reported as completed, and never ran", id)
		}
	}
	h.gateway.stop(syscall.SIGTERM)
	h.start(h.command("audit", "verify")).succeeds()
	t.Logf("%d kills; %d requests recorded; %d seen by the target; terminal events: %v", *crashes, len(events), len(seen), ends)
}

func approveAll(ctx context.Context, admin *client.Client) {
	for ctx.Err() == nil {
		cards, _ := client.Do(ctx, admin, wire.Pending, wire.None{})
		for _, card := range cards {
			_, _ = client.Do(ctx, admin, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest})
		}
		time.Sleep(2 * time.Millisecond)
	}
}
