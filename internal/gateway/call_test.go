package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestOneSessionCardCoversTheCallsBehindIt(t *testing.T) {
	r := newRig(t)
	first, second := r.ask("GET /api/a"), r.ask("GET /api/b")
	testenv.Eventually(t, "both calls on one card", func() bool { return len(r.Cards(1)[0].Waiting) == 2 })
	r.wantSeen()
	card := r.ApproveNext()
	if card.Scope != wire.SessionScope || strings.Join(card.Grant.Credentials, " ") != "api" {
		t.Errorf("the card is %+v, want a session card for api alone", card)
	}
	r.want(first, action.Completed, "")
	r.want(second, action.Completed, "")

	third := r.ask("GET /api/c")
	r.want(third, action.Completed, "")
	r.wantEvents(third.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionFinished)
	if got := third.Output(t); strings.Contains(got, secret) || len(got) != len("0 bytes with Bearer "+secret) {
		t.Errorf("the echo came back as %q, want a mask of the same length", got)
	}
}

func TestPerCallApprovalNeedsNoGrantAndGivesNone(t *testing.T) {
	r := newRig(t)
	change := r.ask(`PATCH /admin/x {"a":1}`)
	card := r.ApproveNext()
	if card.Scope != wire.CallScope || card.Body.Text != `{"a":1}` || card.Terms.Risk != action.HighImpact {
		t.Errorf("the card is %+v", card)
	}
	r.want(change, action.Completed, "")
	r.wantEvents(change.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished)
	refused(r, wire.NotFound, r.Admin, wire.Approve, approvalOf(card))

	r.ask(`PATCH /admin/x {"a":1}`)
	r.ask("GET /api/a")
	r.Cards(2)
	r.wantSeen(`PATCH /admin/x {"a":1}`)
}

func TestGrantDoesNotCoverPerCallOrLaterCredentials(t *testing.T) {
	r := newRig(t)
	r.grant()
	r.AddCredential(credential.Credential{Name: "later", URLs: []string{r.target.URL + "/later"}}, secret)
	r.ask("GET /later/x")
	r.ask("GET /admin/x")
	r.Cards(2)
	r.wantSeen("GET /api/first")
}

func TestGrantOutlastsARotationButNotANewTarget(t *testing.T) {
	r := newRig(t)
	r.grant()
	api := must(r, r.Admin, wire.RotateCredential, wire.Rotation{Name: "api", Secret: "another-secret-value"})
	r.want(r.ask("GET /api/a"), action.Completed, "")
	api.URLs = append(api.URLs, r.target.URL+"/wider")
	must(r, r.Admin, wire.EditCredential, api.Credential)
	r.ask("GET /wider/a")
	r.Cards(1)
}

func TestApprovalIsForTheCardThatWasSeen(t *testing.T) {
	r := newRig(t)
	first := r.ask("DELETE /admin/a")
	seen := r.Cards(1)[0]
	second := r.ask("DELETE /admin/b")
	r.Cards(2)
	refused(r, wire.Conflict, r.Admin, wire.Approve, wire.Approval{RequestID: second.ID, Digest: seen.Digest})

	must(r, r.Admin, wire.RotateCredential, wire.Rotation{Name: "admin", Secret: "another-secret-value"})
	r.want(first, action.Cancelled, action.BySystem)
	refused(r, wire.NotFound, r.Admin, wire.Approve, approvalOf(seen))
	r.wantSeen()
}

func TestResendingAnIDNeverRunsTwice(t *testing.T) {
	r := newRig(t)
	r.grant()
	call := gatewaytest.HTTP("POST", r.target.URL+"/api/pay", "")
	call.ID = action.NewRequestID()
	r.want(gatewaytest.Ask(t, r.agent, call), action.Completed, "")
	r.want(gatewaytest.Ask(t, r.agent, call), action.OutcomeUnknown, "")
	r.Restart()
	r.want(gatewaytest.Ask(t, r.agent, call), action.OutcomeUnknown, "")
	r.Unlock()
	r.wantSeen("GET /api/first", "POST /api/pay")
	r.wantEvents(call.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionFinished)
}

func TestEndsOfACard(t *testing.T) {
	for name, test := range map[string]struct {
		end    func(*rig, *gatewaytest.Call)
		status action.Status
		reason action.Reason
		event  audit.Event
	}{
		"denied":    {func(r *rig, c *gatewaytest.Call) { must(r, r.Local, wire.Deny, wire.Named{Name: c.ID}) }, action.Denied, action.Rejected, audit.RequestDenied},
		"expired":   {func(r *rig, _ *gatewaytest.Call) { r.Clock.Advance(2 * time.Minute) }, action.Expired, "", audit.RequestExpired},
		"cancelled": {func(_ *rig, c *gatewaytest.Call) { c.Cancel() }, action.Cancelled, action.ByAgent, audit.RequestCancelled},
		"revoked": {func(r *rig, _ *gatewaytest.Call) {
			must(r, r.Local, wire.Revoke, wire.Named{Name: r.Cards(1)[0].SessionID})
		}, action.Denied, action.SessionRevoked, audit.RequestDenied},
		"locked":          {func(r *rig, _ *gatewaytest.Call) { must(r, r.Local, wire.Lock, wire.None{}); r.Unlock() }, action.Cancelled, action.ByLock, audit.RequestCancelled},
		"shut down":       {func(r *rig, _ *gatewaytest.Call) { r.Restart(); r.Unlock() }, action.Cancelled, action.ByShutdown, audit.RequestCancelled},
		"clock went back": {func(r *rig, _ *gatewaytest.Call) { r.StepBack(time.Hour) }, action.Cancelled, action.BySystem, audit.RequestCancelled},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			call := r.ask("DELETE /admin/x")
			card := r.Cards(1)[0]
			test.end(r, call)
			if result := r.want(call, test.status, test.reason); result.ActionStarted || result.Recovery == "" {
				t.Errorf("the result is %+v", result)
			}
			refused(r, wire.NotFound, r.Admin, wire.Approve, approvalOf(card))
			r.wantEvents(call.ID, audit.RequestCreated, audit.ApprovalPending, test.event)
			r.wantSeen()
		})
	}
}

func TestDeniedSessionStaysSoAcrossLockAndRestart(t *testing.T) {
	r := newRig(t)
	call := r.ask("GET /api/a")
	must(r, r.Local, wire.Deny, wire.Named{Name: r.Cards(1)[0].RequestID})
	r.want(call, action.Denied, action.Rejected)
	must(r, r.Local, wire.Lock, wire.None{})
	r.Unlock()
	r.want(r.ask("GET /api/a"), action.Denied, action.SessionRevoked)
	r.Restart()
	r.Unlock()
	r.want(r.ask("GET /admin/a"), action.Denied, action.SessionRevoked)
}

func TestAuthorityEnds(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"lock":        func(r *rig) { must(r, r.Local, wire.Lock, wire.None{}); r.Unlock() },
		"restart":     func(r *rig) { r.Restart(); r.Unlock() },
		"eight hours": func(r *rig) { r.Clock.Advance(8 * time.Hour); r.Admin = r.SignIn(gatewaytest.Admin) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.grant()
			before := r.Admin
			end(r)
			r.ask("GET /api/a")
			refused(r, wire.Unauthenticated, before, wire.Approve, approvalOf(r.Cards(1)[0]))
			r.wantSeen("GET /api/first")
		})
	}
}

func TestASessionEndsWithItsProcess(t *testing.T) {
	r := newRig(t)
	agent := exec.CommandContext(t.Context(), "sleep", "600")
	if err := agent.Start(); err != nil {
		t.Fatal(err)
	}
	g, session, carded := r.Gateway, r.attach(agent.Process.Pid), r.httpAsk("DELETE", "/admin/x")
	go g.Call(t.Context(), session, r.httpAsk("GET", "/api/first"), nil, quietPort{})
	r.ApproveNext()
	go g.Call(t.Context(), session, carded, nil, quietPort{})
	r.Cards(1)
	_, _ = agent.Process.Kill(), agent.Wait()
	testenv.Eventually(t, "the session and its grant to end", func() bool { return len(must(r, r.Local, wire.Sessions, wire.None{})) == 0 })
	r.wantEvents(carded.ID, audit.RequestCreated, audit.ApprovalPending, audit.RequestCancelled)
}

func TestTheEndOfAGrantCutsItsStreams(t *testing.T) {
	for reason, end := range map[action.Reason]func(*rig){
		action.ByApprover: func(r *rig) {
			must(r, r.Local, wire.Revoke, wire.Named{Name: must(r, r.Local, wire.Sessions, wire.None{})[0].SessionID})
		},
		action.BySystem: func(r *rig) { r.Clock.Advance(8 * time.Hour); r.Admin = r.SignIn(gatewaytest.Admin) },
		action.ByLock:   func(r *rig) { must(r, r.Local, wire.Lock, wire.None{}); r.Unlock() },
	} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.grant()
			stream := r.ask("GET /api/stream")
			r.awaitSeen(2)
			end(r)
			r.want(stream, action.OutcomeUnknown, reason)
			if last := r.wantEvents(stream.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionUnknown)[2]; last.Unsigned {
				t.Error("the last record was not signed")
			}
		})
	}
}

func TestAStreamIsCutOnceItCouldNoLongerBeOpened(t *testing.T) {
	edit := func(change func(*credential.Credential)) func(*rig) {
		return func(r *rig) {
			listed := must(r, r.Admin, wire.ListCredentials, wire.None{})
			c := listed[slices.IndexFunc(listed, func(c wire.Credential) bool { return c.Name == "api" })].Credential
			change(&c)
			must(r, r.Admin, wire.EditCredential, c)
		}
	}
	for name, tighten := range map[string]func(*rig){
		"removed":       func(r *rig) { must(r, r.Admin, wire.RemoveCredential, wire.Named{Name: "api"}) },
		"made per call": edit(func(c *credential.Credential) { c.PerCall, c.Writes = true, "" }),
		"narrowed":      edit(func(c *credential.Credential) { c.URLs = []string{c.URLs[0] + "/narrow"} }),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.grant()
			stream := r.ask("GET /api/stream")
			r.awaitSeen(2)
			// A body that has not ended, such as a shell's input, can still say anything.
			fed, body := r.upload("/api/input")
			testenv.Eventually(t, "the body to be asked for", body.begun.Load)
			tighten(r)
			r.want(stream, action.OutcomeUnknown, action.BySystem)
			r.want(fed, fed.Result(t).Status, action.BySystem)
		})
	}
}

func TestACallThatHasSaidAllOutlastsAStricterRule(t *testing.T) {
	r := newRig(t)
	r.grant()
	canary := r.ask("GET /api/stream")
	r.awaitSeen(2)
	call := gatewaytest.HTTP("PUT", r.target.URL+"/api/hang", "")
	call.Body, call.Length = strings.NewReader("all"), -1
	sent := gatewaytest.Ask(t, r.agent, call)
	r.awaitSeen(3)
	must(r, r.Admin, wire.EditCredential, credential.Credential{Name: "api", Kind: credential.Bearer, URLs: []string{r.target.URL + "/api"}, PerCall: true, Version: 1})
	r.want(canary, action.OutcomeUnknown, action.BySystem)
	sent.Cancel()
	r.want(sent, action.OutcomeUnknown, action.ByAgent)
}

func TestAStreamOutlastsAnUnrelatedChange(t *testing.T) {
	r := newRig(t)
	r.grant()
	stream, canary := r.ask("GET /api/stream"), r.ask("GET /admin/stream")
	r.ApproveNext()
	r.awaitSeen(3)
	must(r, r.Admin, wire.RemoveCredential, wire.Named{Name: "admin"})
	r.want(canary, action.OutcomeUnknown, action.BySystem)
	stream.Cancel()
	r.want(stream, action.OutcomeUnknown, action.ByAgent)
}

func TestAHeaderInLatin1ArrivesUnchanged(t *testing.T) {
	const name = "attachment; filename=caf\xe9.txt"
	r := newRig(t)
	r.grant()
	r.handle(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Disposition", name) })
	call, got := gatewaytest.HTTP("GET", r.target.URL+"/api/file", ""), ""
	call.Head = func(head wire.Head) error { got = head.Header.Get("Content-Disposition"); return nil }
	if r.want(gatewaytest.Ask(t, r.agent, call), action.Completed, ""); got != name {
		t.Errorf("the header came as %q", got)
	}
}

func TestLockRefusesAtOnceAndLetsARunningActionFinish(t *testing.T) {
	r := newRig(t)
	r.Gateway.Config.LockGrace = time.Hour
	r.grant()
	finish := make(chan struct{})
	r.handle(func(http.ResponseWriter, *http.Request) { <-finish })
	running := r.ask("GET /api/slow")
	r.awaitSeen(2)
	go func() { _, _ = client.Do(t.Context(), r.Local, wire.Lock, wire.None{}) }()
	testenv.Eventually(t, "the lock", func() bool { return must(r, r.Local, wire.Status, wire.None{}).Vault == wire.VaultLocked })
	refusedCall := r.ask("GET /api/late")
	r.want(refusedCall, action.AwaitingUnlock, "")
	close(finish)
	r.want(running, action.Completed, "")

	r.Unlock()
	r.Cards(0)
	r.wantEvents(refusedCall.ID, audit.RequestCreated, audit.RequestDenied)
	r.wantSeen("GET /api/first", "GET /api/slow")
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	r.grant()
	withHeader := func(name, value string) client.Call {
		call := gatewaytest.HTTP("GET", r.target.URL+"/api/x", "")
		call.Action.Header = http.Header{name: {value}}
		return call
	}
	for reason, calls := range map[action.Reason][]client.Call{
		action.NoCredential: {gatewaytest.HTTP("GET", r.target.URL+"/apix", "")},
		action.InvalidRequest: {
			gatewaytest.HTTP("GET", "::", ""), gatewaytest.HTTP("GET", r.target.URL+"/api/%2e%2e/admin", ""),
			gatewaytest.HTTP("GET /x", r.target.URL+"/api/x", ""),
			withHeader("X-A", "b\r\nX-C: d"), withHeader("host", "example.com"), withHeader("authorization", "Bearer mine"),
			{Ask: wire.Ask{Action: action.Action{Channel: action.Grant, Target: "personal"}}},
		},
	} {
		for _, call := range calls {
			asked := gatewaytest.Ask(t, r.agent, call)
			r.want(asked, action.Denied, reason)
			r.wantEvents(asked.ID, audit.RequestCreated, audit.RequestDenied)
		}
	}
	r.wantSeen("GET /api/first")
}

func TestTargetFailuresAreToldApart(t *testing.T) {
	r := newRig(t)
	r.AddCredential(credential.Credential{Name: "down", URLs: []string{"http://" + testenv.FreeAddr(t)}}, secret)
	r.grant()
	down := must(r, r.Local, wire.ListCredentials, wire.None{})[2].URLs[0]
	unreachable := gatewaytest.Ask(t, r.agent, gatewaytest.HTTP("POST", down, "x"))
	r.ApproveNext()
	r.want(unreachable, action.Failed, "")

	r.handle(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	r.want(r.ask("GET /api/reset"), action.OutcomeUnknown, "")
	r.wantSeen("GET /api/first", "GET /api/reset")
}

func TestLargePerCallBodyIsHeldShownAndSentWhole(t *testing.T) {
	r := newRig(t)
	body := strings.Repeat("é", 1<<20) + "the end"
	call := gatewaytest.HTTP("PUT", r.target.URL+"/admin/blob", "")
	call.Body, call.Length = io.MultiReader(strings.NewReader("x"), strings.NewReader(body)), -1
	asked := gatewaytest.Ask(t, r.agent, call)

	card := r.Cards(1)[0]
	if card.Body.Body != action.BodyOf([]byte("x"+body)) {
		t.Errorf("the card describes the body as %+v", card.Body.Body)
	}
	var shown bytes.Buffer
	for page := *card.Body; ; page = must(r, r.Admin, wire.CardBody, wire.BodyRange{RequestID: card.RequestID, Offset: page.NextOffset}) {
		if shown.WriteString(page.Text); page.NextOffset == 0 {
			break
		}
	}
	if shown.String() != "x"+body {
		t.Errorf("the card shows %d bytes of %d", shown.Len(), len(body)+1)
	}
	r.ApproveNext()
	if got := asked.Output(t); !strings.HasPrefix(got, fmt.Sprint(len(body)+1, " bytes")) {
		t.Errorf("the target answered %q", got)
	}
}

func TestStreamedBodyIsHashedIntoTheLastRecord(t *testing.T) {
	r := newRig(t)
	r.grant()
	call := gatewaytest.HTTP("PUT", r.target.URL+"/api/blob", "")
	call.Body, call.Length = strings.NewReader("streamed"), -1
	asked := gatewaytest.Ask(t, r.agent, call)
	r.want(asked, action.Completed, "")
	if sent := r.wantEvents(asked.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionFinished)[2].Sent; sent.SHA256 != action.BodyOf([]byte("streamed")).SHA256 {
		t.Errorf("the record says that %+v was sent", sent)
	}
}

func TestCardsAreLimited(t *testing.T) {
	r := newRig(t)
	var calls []*gatewaytest.Call
	for round := range 3 {
		for _, call := range calls {
			call.Cancel()
			call.Result(t)
		}
		for i := range 10 {
			calls = append(calls, r.ask(fmt.Sprintf("DELETE /admin/%d/%d", round, i)))
		}
		r.Cards(10)
		r.want(r.ask("DELETE /admin/eleventh"), action.Denied, action.RateLimited)
	}
	calls[29].Cancel()
	r.Cards(9)
	if result := r.want(r.ask("DELETE /admin/too-soon"), action.Denied, action.RateLimited); !strings.Contains(result.Recovery, "minute") {
		t.Errorf("the recovery is %q", result.Recovery)
	}
	r.Clock.Advance(time.Minute)
	r.ask("DELETE /admin/later")
	r.Cards(10)
}

func TestSessionOfOneCall(t *testing.T) {
	r := newRig(t)
	r.agent = r.Local.Session(wire.OneCall, 0)
	r.grant()
	r.want(r.ask("GET /api/second"), action.Denied, action.InvalidRequest)
}

func TestAgentTextStaysText(t *testing.T) {
	r := newRig(t)
	call := gatewaytest.HTTP("POST", r.target.URL+"/admin/x?key=short-lived", "a\x1b[2Jb\u202e\xff")
	call.Purpose = "safe\rApprove"
	gatewaytest.Ask(t, r.agent, call)
	if card := r.Cards(1)[0]; card.Body.Text != `a\x1b[2Jb\u202e\xff` || card.Purpose != `safe\x0dApprove` {
		t.Errorf("the card shows %q and %q", card.Body.Text, card.Purpose)
	}
	if card := must(r, r.Local, wire.Pending, wire.None{})[0]; card.Body != nil || strings.Contains(card.Action+card.Target, "short-lived") {
		t.Errorf("with no proof, the card shows %+v", card)
	}
}
