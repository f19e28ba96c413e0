package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/platform/process"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// A slowAgent does not take the news of one status until it is told to go on.
type slowAgent struct {
	quietPort
	at            action.Status
	stalled, goOn chan struct{}
	once          sync.Once
	result        chan action.Result
}

func (a *slowAgent) Progress(r action.Result) {
	if r.Status == a.at {
		a.once.Do(func() { close(a.stalled) })
		<-a.goOn
	}
}

func (a *slowAgent) resume() action.Result {
	close(a.goOn)
	return <-a.result
}

// attach gives a process's session, as the API's server would.
func (r *rig) attach(pid int) *gateway.Session {
	r.t.Helper()
	id, err := process.Find(pid)
	if err != nil {
		r.t.Fatal(err)
	}
	session, err := r.Gateway.Attach(state.Caller{Local: true, Process: id}, wire.Hello{Door: wire.MCP})
	if err != nil {
		r.t.Fatal(err)
	}
	return session
}

func (r *rig) askSlowly(at action.Status, ask wire.Ask, content string) *slowAgent {
	r.t.Helper()
	a := &slowAgent{at: at, stalled: make(chan struct{}), goOn: make(chan struct{}), result: make(chan action.Result, 1)}
	g, session := r.Gateway, r.attach(os.Getpid())
	go func() { a.result <- g.Call(context.Background(), session, ask, []byte(content), a) }()
	return a
}

func (r *rig) httpAsk(method, path string) wire.Ask {
	return wire.Ask{ID: action.NewRequestID(), Action: action.Action{Channel: action.HTTP, Operation: method, Target: r.target.URL + path}}
}

func (r *rig) revoke() {
	must(r, r.Local, wire.Revoke, wire.Named{Name: must(r, r.Local, wire.Sessions, wire.None{})[0].SessionID})
}

func TestAnApprovalCannotBeKeptForLater(t *testing.T) {
	r := newRig(t)
	agent := r.askSlowly(action.Running, r.httpAsk("DELETE", "/admin/x"), "")
	r.ApproveNext()
	<-agent.stalled
	r.Clock.Advance(time.Hour)
	if result := agent.resume(); result.Status != action.Failed {
		t.Errorf("an hour after its approval, the action gave %+v", result)
	}
	r.wantSeen()
}

func TestAChangeThatALockCutIsNotMadeAfterTheUnlock(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Gateway.Config.LockGrace = 0
	ask := wire.Ask{ID: action.NewRequestID(), Action: action.Action{Channel: action.Change, Target: wire.RemoveCredential.Name}}
	agent := r.askSlowly(action.Running, ask, `{"name": "api"}`)
	r.ApproveNext()
	<-agent.stalled
	must(r, r.Local, wire.Lock, wire.None{})
	r.Unlock()
	if result := agent.resume(); len(must(r, r.Local, wire.ListCredentials, wire.None{})) != 2 {
		t.Errorf("the change was made after its last record: %+v", result)
	}
}

func TestACallRunsUnderNoApprovalButItsOwn(t *testing.T) {
	r := newRig(t, func(o *server.Options) { o.Location = storetest.Postgres(t) })
	peer := &rig{Node: r.Peer(), t: t, target: r.target}
	denied, harmless := r.httpAsk("DELETE", "/admin/x"), r.httpAsk("GET", "/admin/x")
	first := r.askSlowly(action.AwaitingHuman, denied, "")
	<-first.stalled
	must(r, r.Local, wire.Deny, wire.Named{Name: denied.ID})
	r.archiveAll(peer) // That is how an id comes to be forgotten.

	harmless.ID = denied.ID
	second := peer.askSlowly(action.AwaitingHuman, harmless, "")
	<-second.stalled
	r.ApproveNext()
	first.resume()
	second.resume()
	r.wantSeen("GET /admin/x")
}

// archiveAll archives every record so far, and signs in again on both nodes.
func (r *rig) archiveAll(peer *rig) {
	r.Clock.Advance(48 * time.Hour)
	r.Admin, peer.Admin = r.SignIn(gatewaytest.Admin), peer.SignIn(gatewaytest.Admin)
	must(r, r.Admin, wire.Archive, wire.Archiving{Before: r.Clock.Now().Add(-25 * time.Hour)})
}

type stalledWriter struct{ until <-chan struct{} }

func (w stalledWriter) Write([]byte) (int, error) {
	<-w.until
	return 0, io.ErrClosedPipe
}

func TestRevokingEndsACallWhoseAgentHasStoppedReading(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.grant()
	var full atomic.Bool
	r.handle(func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			blocked := time.AfterFunc(500*time.Millisecond, func() { full.Store(true) })
			_, err = w.Write(chunk)
			blocked.Stop()
		}
	})
	call := gatewaytest.HTTP("GET", r.target.URL+"/api/endless", "")
	call.Out = stalledWriter{t.Context().Done()}
	asked := gatewaytest.Ask(t, r.agent, call)
	testenv.Eventually(t, "the buffers to fill", full.Load)
	r.revoke()
	r.wantEvents(asked.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionUnknown)
}

// An upload is a body that notes its first Read, and never ends.
type upload struct {
	begun atomic.Bool
	until <-chan struct{}
}

func (u *upload) Read([]byte) (int, error) {
	u.begun.Store(true)
	<-u.until
	return 0, errors.New("the test is over")
}

func (r *rig) upload(path string) (*gatewaytest.Call, *upload) {
	call, body := gatewaytest.HTTP("PUT", r.target.URL+path, ""), &upload{until: r.t.Context().Done()}
	call.Body, call.Length = body, -1
	return gatewaytest.Ask(r.t, r.agent, call), body
}

func TestHeldBodiesAreLimitedAndGiveTheirRoomBack(t *testing.T) {
	r := newRig(t)
	var last *gatewaytest.Call
	for i := range 10 {
		var body *upload
		last, body = r.upload(fmt.Sprint("/admin/", i))
		testenv.Eventually(t, "the body to be asked for", body.begun.Load)
	}
	eleventh, _ := r.upload("/admin/eleventh")
	r.want(eleventh, action.Denied, action.RateLimited)

	last.Cancel()
	r.want(last, action.Cancelled, action.ByAgent)
	r.wantEvents(last.ID, audit.RequestCreated, audit.RequestCancelled)
	_, body := r.upload("/admin/next")
	testenv.Eventually(t, "the next body to be asked for", body.begun.Load)
}

func TestARevokedSessionGetsNoRoomForABody(t *testing.T) {
	r := newRig(t)
	r.grant()
	r.revoke()
	call, body := r.upload("/admin/blob")
	if testenv.Eventually(t, "an answer", func() bool { return call.Ended() || body.begun.Load() }); body.begun.Load() {
		t.Fatal("the gateway asked for the body")
	}
	r.want(call, action.Denied, action.SessionRevoked)
}

func TestQuestionsThatNeedNoCardCannotFloodTheLog(t *testing.T) {
	r := newRig(t)
	call := gatewaytest.HTTP("", r.target.URL+"/api", "")
	call.Action.Channel, call.Purpose = action.Provide, "to read"
	var limited atomic.Bool
	var askers sync.WaitGroup
	for range 16 {
		askers.Go(func() {
			for range 100 {
				if r.agent.Do(t.Context(), call).Reason == action.RateLimited {
					limited.Store(true)
					return
				}
			}
		})
	}
	if askers.Wait(); !limited.Load() {
		t.Error("1,600 requests that nobody approved were all recorded")
	}
	call.Content = []byte(strings.Repeat("x", 100))
	r.want(gatewaytest.Ask(t, r.agent, call), action.Denied, action.InvalidRequest)
}
