package gateway_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// twoNodes is a rig whose node suffers the faults, and a healthy peer. They keep
// the usual heartbeat: with a quicker one, a busy machine passes for a dead node.
func twoNodes(t *testing.T) (*rig, *gatewaytest.Node, *storetest.Faults) {
	t.Helper()
	faults := new(storetest.Faults)
	r := newRig(t, func(o *server.Options) { o.Location, o.Store = storetest.Postgres(t), faults.Options() })
	t.Cleanup(faults.Heal)
	r.Options.Store.Writer = nil
	return r, r.Peer(), faults
}

func TestACardIsDecidedOnEitherNodeAndRunsOnce(t *testing.T) {
	r, peer, _ := twoNodes(t)
	call := r.ask("POST /admin/x")
	approval := approvalOf(peer.Cards(1)[0])
	var deciding sync.WaitGroup
	for _, admin := range []*client.Client{peer.Admin, r.Admin, peer.Admin, r.Admin} {
		deciding.Go(func() { _, _ = client.Do(t.Context(), admin, wire.Approve, approval) })
	}
	deciding.Wait()
	r.want(call, action.Completed, "")

	again := gatewaytest.HTTP("POST", r.target.URL+"/admin/x", "")
	again.ID = call.ID
	r.want(gatewaytest.Ask(t, peer.Local.Session(wire.MCP, 0), again), action.OutcomeUnknown, "")
	r.wantSeen("POST /admin/x")
	r.wantEvents(call.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished)

	denied := r.ask("POST /admin/y")
	must(r, peer.Local, wire.Deny, wire.Named{Name: peer.CardOf(denied).RequestID})
	r.want(denied, action.Denied, action.Rejected)
}

func TestChangesOnOneNodeHoldOnTheOtherBeforeItsNextAction(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*rig, *gatewaytest.Node)
		status action.Status
		reason action.Reason
	}{
		"lock": {func(r *rig, peer *gatewaytest.Node) { must(r, peer.Local, wire.Lock, wire.None{}) }, action.AwaitingUnlock, ""},
		"lock through a locked node": {func(r *rig, peer *gatewaytest.Node) {
			peer.Restart()
			must(r, peer.Local, wire.Lock, wire.None{})
		}, action.AwaitingUnlock, ""},
		"lock whose first commit is lost": {func(r *rig, peer *gatewaytest.Node) {
			faults := new(storetest.Faults)
			peer.Options.Store.Writer = faults.Options().Writer
			peer.Restart()
			peer.Unlock()
			faults.LoseNext()
			_, _ = client.Do(r.t.Context(), peer.Local, wire.Lock, wire.None{})
		}, action.AwaitingUnlock, ""},
		"revoke": {func(r *rig, peer *gatewaytest.Node) {
			must(r, peer.Local, wire.Revoke, wire.Named{Name: must(r, r.Local, wire.Sessions, wire.None{})[0].SessionID})
		}, action.Denied, action.SessionRevoked},
		"configuration": {func(r *rig, peer *gatewaytest.Node) {
			must(r, peer.Admin, wire.RemoveCredential, wire.Named{Name: "api"})
		}, action.Denied, action.NoCredential},
	} {
		t.Run(name, func(t *testing.T) {
			r, peer, _ := twoNodes(t)
			r.grant()
			c.change(r, peer)
			r.want(r.ask("GET /api/next"), c.status, c.reason)
			r.wantSeen("GET /api/first")
		})
	}
}

func TestDoctorForgetsARouteThatWasReplacedOnTheOtherNode(t *testing.T) {
	r, peer, _ := twoNodes(t)
	fails := func() bool { return len(must(r, r.Local, wire.Doctor, wire.None{}).Problems) > 0 }
	must(r, r.Admin, wire.SetRoute, notify.Route{Kind: notify.Slack, URL: credential.Secret("http://" + testenv.FreeAddr(t) + "/hook")})
	if refused(r, wire.Conflict, r.Admin, wire.ConfirmRoute, wire.None{}); !fails() {
		t.Fatal("doctor does not know of the failed test")
	}
	must(r, peer.Admin, wire.SetRoute, notify.Route{Kind: notify.Slack, URL: credential.Secret(r.target.URL + "/hook")})
	testenv.Eventually(t, "doctor to forget the route", func() bool { return !fails() })
}

func TestAStopLeavesTheOtherNodeAlone(t *testing.T) {
	t.Parallel()
	r, peer, _ := twoNodes(t)
	call := r.ask("POST /admin/x")
	r.Cards(1)
	peer.Restart()
	testenv.Eventually(t, "the nodes to see each other", func() bool {
		return r.Gateway.LockedNodes() == 1 && peer.Gateway.OtherIsReady() && !r.Gateway.OtherIsReady()
	})
	r.ApproveNext()
	r.want(call, action.Completed, "")
}

func TestALockDoesNotWaitForAStop(t *testing.T) {
	t.Parallel()
	r, peer, _ := twoNodes(t)
	r.Gateway.Config.LockGrace = time.Second
	running := r.ask("POST /admin/hang")
	r.ApproveNext()
	r.awaitSeen(1)
	var pending sync.WaitGroup
	t.Cleanup(pending.Wait)
	stopping := r.Server
	r.Server = nil
	pending.Go(func() { _ = stopping.Close(t.Context()) })
	testenv.Eventually(t, "the stop to begin", func() bool { return stopping.Gateway.Ready() != nil })

	pending.Go(func() { _, _ = stopping.Admin.Lock(t.Context(), state.Caller{Local: true}, wire.None{}) })
	testenv.Eventually(t, "the other node to lock", func() bool { return peer.Gateway.Ready() != nil })
	r.want(running, action.OutcomeUnknown, action.ByShutdown)
	r.Local.Close()
}

func TestALockThatCouldNotBeRecordedReachesTheOthersLater(t *testing.T) {
	r, peer, faults := twoNodes(t)
	faults.Down()
	refused(r, wire.Unavailable, r.Local, wire.Lock, wire.None{})
	faults.Heal()
	testenv.Eventually(t, "the other node to lock", func() bool { return peer.Gateway.Ready() != nil })

	r.Unlock()
	peer.Unlock()
	r.grant()
}

func TestARunThatCrashedIsNoLockedNode(t *testing.T) {
	r := newRig(t, func(o *server.Options) { o.Location, o.Store.Heartbeat = storetest.Postgres(t), 100*time.Millisecond })
	storetest.Exec(t, r.Options.Location, "INSERT INTO yett_runs VALUES ('crashed', 7)")
	r.Restart()
	must(r, r.Local, wire.Unlock, wire.UnlockProof{Passphrase: gatewaytest.Passphrase})
	if locked := must(r, r.Local, wire.Status, wire.None{}).LockedNodes; locked != 0 {
		t.Errorf("%d nodes are said to be locked", locked)
	}
}

func TestANodeThatFallsSilentHasItsRequestsClosedTruthfully(t *testing.T) {
	t.Parallel()
	r, peer, faults := twoNodes(t)
	running := r.ask("POST /admin/hang")
	r.ApproveNext()
	r.awaitSeen(1)
	card := r.ask("POST /admin/never")
	approval := approvalOf(peer.CardOf(card))

	faults.Down()
	r.want(r.ask("GET /api/refused"), action.Denied, action.AuditUnavailable)
	peer.Cards(0)
	if _, err := client.Do(t.Context(), peer.Admin, wire.Approve, approval); err == nil {
		t.Fatal("a dead node's card was approved")
	}

	faults.Heal()
	testenv.Eventually(t, "the node to recover", func() bool {
		// Until it has caught up, it does not know that its sign-ins ended with its term.
		caughtUp := r.Gateway.Ready() == nil
		_, err := client.Do(t.Context(), r.Admin, wire.ListApprovers, wire.None{})
		return caughtUp && err == nil
	})
	if card.Result(t).ActionStarted {
		t.Fatalf("the card's agent heard %+v", card.Result(t))
	}
	r.want(running, action.OutcomeUnknown, running.Result(t).Reason)
	r.wantEvents(card.ID, audit.RequestCreated, audit.ApprovalPending, audit.RequestCancelled)
	r.wantEvents(running.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalGranted, audit.ActionStarted, audit.ActionUnknown)
	r.grant()
	r.wantSeen("POST /admin/hang", "GET /api/first")
	testenv.Eventually(t, "the peer to hear from it", func() bool { return peer.Gateway.NodeAlive(r.Gateway.RunID()) })
	if lost := r.Log(wire.LogQuery{Search: "vault.node_lost"}); len(lost) != 1 {
		t.Errorf("it was taken for dead %d times", len(lost))
	}
}

// remoteCalls enrols a device, and makes calls of its one process on any node.
func (r *rig) remoteCalls() func(n *gatewaytest.Node, door wire.Door, id, path string) <-chan action.Result {
	key, instance := rand.Text(), rand.Text()
	code := must(r, r.Local, wire.Enrol, wire.Enrolling{Key: key}).Code
	must(r, r.Admin, wire.ConfirmDevice, wire.DeviceCode{Code: code})
	return func(n *gatewaytest.Node, door wire.Door, id, path string) <-chan action.Result {
		caller, err := n.People.Identify(state.Caller{}, "", key, wire.Agents)
		if err != nil {
			r.t.Fatal(err)
		}
		s, err := n.Gateway.Attach(caller, wire.Hello{Door: door, Instance: instance, Process: new(action.Process)})
		if err != nil {
			r.t.Fatal(err)
		}
		ask, result := gatewaytest.HTTP("GET", r.target.URL+path, "").Ask, make(chan action.Result, 1)
		ask.ID = id
		go func() { result <- n.Gateway.Call(r.t.Context(), s, ask, nil, unheard{}) }()
		return result
	}
}

type unheard struct{ quietPort }

func (unheard) Progress(action.Result) {}

func TestARemoteSessionIsOneSessionOnEveryNode(t *testing.T) {
	for door, want := range map[wire.Door]action.Status{wire.MCP: action.Completed, wire.OneCall: action.Denied} {
		r, peer, _ := twoNodes(t)
		call := r.remoteCalls()
		first := call(r.Node, door, action.NewRequestID(), "/api/first")
		peer.ApproveNext()
		if got := <-first; got.Status != action.Completed {
			t.Fatalf("the first call: %+v", got)
		}
		if got := <-call(peer, wire.MCP, action.NewRequestID(), "/api/second"); got.Status != want {
			t.Errorf("after a grant to a session through %s, a call on the other node gave %+v", door, got)
		}
	}
}

func TestAnOldRemoteSessionStaysRevokedAcrossARestart(t *testing.T) {
	r := newRig(t)
	call := r.remoteCalls()
	first := call(r.Node, wire.MCP, action.NewRequestID(), "/api/first")
	session := r.ApproveNext().SessionID
	<-first
	r.Clock.Advance(31 * 24 * time.Hour)
	must(r, r.Local, wire.Revoke, wire.Named{Name: session})
	r.Restart()
	r.Unlock()
	if listed := must(r, r.Local, wire.Sessions, wire.None{}); len(listed) != 1 {
		t.Fatalf("the sessions are %+v", listed)
	}
	if got := <-call(r.Node, wire.MCP, action.NewRequestID(), "/api/second"); got.Reason != action.SessionRevoked {
		t.Errorf("it asked again, and got %+v", got)
	}
}

func TestANodeWithoutItsStoreLeavesAnothersRequestAlone(t *testing.T) {
	r, peer, faults := twoNodes(t)
	call, id := r.remoteCalls(), action.NewRequestID()
	first := call(peer, wire.MCP, id, "/admin/x")
	r.Cards(1)
	faults.Down()
	<-call(r.Node, wire.MCP, id, "/admin/x")
	faults.Heal()
	r.ApproveNext()
	if got := <-first; got.Status != action.Completed {
		t.Fatalf("the request that the other node held: %+v", got)
	}
}

func TestANodeShowsWhatWasJustDoneOnAnother(t *testing.T) {
	t.Parallel()
	r, peer, _ := twoNodes(t)
	if err := peer.Parts.Admin.LockHere("only locked nodes are counted"); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the peer to be seen", func() bool { return r.Gateway.LockedNodes() == 1 })
	peer.Unlock()
	for i := range 10 {
		name := fmt.Sprint("sre-", i)
		must(r, peer.Admin, wire.AddApprover, wire.NewApprover{Name: name})
		if got := must(r, r.Admin, wire.ListApprovers, wire.None{}); !strings.Contains(fmt.Sprint(got), name) {
			t.Fatalf("%s is missing from %v", name, got)
		}
	}
}
