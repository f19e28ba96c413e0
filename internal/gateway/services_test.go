package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

const billing = `service: billing
active_owner: oncall
backup_owner: backup
escalation: escalation
approval_timeout: 9m
credentials: [api]
approval_rules: {read: session, change: per_call, wipe: per_call, mint: prohibited}
actions:
  read: {match: ["GET /api/"]}
  change: {match: ["PATCH /api/"], risk: bounded, rollback: Patch it back.}
  wipe: {match: ["DELETE /api/"], confirm: click}
  mint: {match: ["POST /api/keys"]}
---
role: oncall
calendar: %s
`

// A team has the billing service. The shift turns from sre-one to sre-two in
// two minutes, and a day later nobody is on call.
type team struct {
	*rig
	one, two, backup, escalation *client.Client
	turn                         time.Time
}

func calendar(turn time.Time) string {
	text := "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:test\r\n"
	for i, name := range []string{"sre-one", "sre-two"} {
		start := turn.Add(time.Duration(i-1) * 24 * time.Hour).UTC()
		text += fmt.Sprintf("BEGIN:VEVENT\r\nUID:%s\r\nDTSTART:%s\r\nDTEND:%s\r\nSUMMARY:%[1]s\r\nEND:VEVENT\r\n",
			name, start.Format("20060102T150405Z"), start.Add(24*time.Hour).Format("20060102T150405Z"))
	}
	return text + "END:VCALENDAR\r\n"
}

func newTeam(t testing.TB, adjust ...func(*server.Options)) *team {
	r := newRig(t, adjust...)
	m := &team{rig: r, one: r.AddApprover("sre-one"), two: r.AddApprover("sre-two"), backup: r.AddApprover("backup"), escalation: r.AddApprover("escalation")}
	m.turn = r.Clock.Now().Add(2 * time.Minute).Truncate(time.Second)
	m.apply(fmt.Sprintf(billing, "oncall.ics"))
	return m
}

func (m *team) apply(yaml string) wire.Plan {
	m.t.Helper()
	dir := m.t.TempDir()
	for name, content := range map[string]string{"billing.yaml": yaml, "oncall.ics": calendar(m.turn)} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			m.t.Fatal(err)
		}
	}
	file, problems := service.Load(filepath.Join(dir, "billing.yaml"))
	if len(problems) > 0 {
		m.t.Fatal(problems)
	}
	return must(m.rig, m.Admin, wire.ApplyServices, wire.Application{File: file, Changes: must(m.rig, m.Admin, wire.PlanServices, file).Changes})
}

func (m *team) turnShift() { m.Clock.Advance(m.turn.Sub(m.Clock.Now())) }

// approve has who approve the one open card.
func (m *team) approve(who *client.Client) wire.Card {
	m.t.Helper()
	card := m.Cards(1)[0]
	must(m.rig, who, wire.Approve, approvalOf(card))
	return card
}

func (m *team) grantBy(who *client.Client) wire.Grant {
	m.t.Helper()
	first := m.ask("GET /api/first")
	m.approve(who)
	m.want(first, action.Completed, "")
	return must(m.rig, m.Local, wire.Sessions, wire.None{})[0].Grants[0]
}

func TestACardClimbsFromOwnerToBackupToEscalation(t *testing.T) {
	m := newTeam(t)
	m.turnShift()
	call := m.ask("PATCH /api/routing")
	card := m.Cards(1)[0]
	if card.Owner != "sre-two" || card.Terms.Rollback != "Patch it back." || len(card.Later) != 2 {
		t.Errorf("the card is %+v", card)
	}
	for _, tooSoon := range []*client.Client{m.Admin, m.one, m.backup, m.escalation} {
		refused(m.rig, wire.Forbidden, tooSoon, wire.Approve, approvalOf(card))
	}
	m.Clock.Advance(3 * time.Minute)
	refused(m.rig, wire.Forbidden, m.escalation, wire.Approve, approvalOf(card))
	m.approve(m.backup)
	m.want(call, action.Completed, "")
	if story := must(m.rig, m.two, wire.TellStory, wire.Named{Name: call.ID}); story.Approver != "backup" || story.Role != "backup" ||
		story.Owner != "sre-two" || story.Credential != "api" || story.Process == nil || !story.Log.OK() {
		t.Errorf("the story is %+v", story)
	}
}

func TestPassingOnAndCarryingOver(t *testing.T) {
	m := newTeam(t)
	m.turnShift()
	m.ask("PATCH /api/a")
	refused(m.rig, wire.Forbidden, m.backup, wire.Pass, wire.Named{Name: m.Cards(1)[0].RequestID})
	must(m.rig, m.two, wire.Pass, wire.Named{Name: m.Cards(1)[0].RequestID})
	m.approve(m.backup)

	lapsed := m.ask("PATCH /api/b")
	m.Cards(1)
	m.Clock.Advance(9 * time.Minute)
	m.want(lapsed, action.Expired, "")
	m.ask("PATCH /api/b")
	m.approve(m.escalation)
}

func TestRulesOfAService(t *testing.T) {
	m := newTeam(t)
	m.grantBy(m.one)
	m.want(m.ask("POST /api/keys"), action.Denied, action.IsProhibited)
	m.want(m.ask("POST /api/Keys/"), action.Denied, action.IsProhibited)
	// What is not named is high-impact, and nobody has the passkey for that.
	m.want(m.ask("PUT /api/other"), action.PathUnavailable, "")
	explained := must(m.rig, m.Local, wire.Explain, wire.Trial{Action: action.Action{Channel: action.HTTP, Operation: "PATCH", Target: m.target.URL + "/api/x"}})
	if !strings.Contains(explained.Sentence, "change in billing") || !strings.Contains(explained.Sentence, "sre-one (owner), then backup") {
		t.Errorf("explain says %q", explained.Sentence)
	}
	m.apply(strings.Replace(fmt.Sprintf(billing, "oncall.ics"), "credentials:", "require_purpose: true\ncredentials:", 1))
	if result := m.want(m.ask("GET /api/x"), action.Denied, action.InvalidRequest); !strings.Contains(result.Recovery, "purpose") {
		t.Errorf("the recovery is %q", result.Recovery)
	}
	m.wantSeen("GET /api/first")
}

func TestAStreamedBodyCannotOverrideTheMethod(t *testing.T) {
	m := newTeam(t)
	m.apply(strings.Replace(fmt.Sprintf(billing, "oncall.ics"), `"GET /api/"`, `"GET /api/", "POST /api/search"`, 1))
	m.grantBy(m.one)
	post := func(members string) *gatewaytest.Call {
		call := gatewaytest.HTTP("POST", m.target.URL+"/api/search", "")
		call.Action.Header = http.Header{"Content-Type": {"application/json"}}
		call.Body, call.Length = strings.NewReader(`{"q": "`+strings.Repeat("x", 2<<20)+`"`+members+"}"), -1
		return gatewaytest.Ask(t, m.agent, call)
	}
	if got := post("").Output(t); !strings.HasPrefix(got, "2097161 bytes") {
		t.Errorf("an ordinary body gave %q", got)
	}
	if result := m.want(post(`, "_method": "PUT"`), action.OutcomeUnknown, ""); !strings.Contains(result.Recovery, "send that method itself") {
		t.Errorf("the recovery is %q", result.Recovery)
	}
}

func TestTheShiftTurns(t *testing.T) {
	m := newTeam(t)
	m.grantBy(m.one)
	m.Clock.Advance(time.Minute)
	bounded, high := m.ask("PATCH /api/routing"), m.ask("DELETE /api/all")
	m.Cards(2)
	m.turnShift()
	m.want(high, action.Cancelled, action.ByHandover)
	refused(m.rig, wire.Forbidden, m.one, wire.Approve, approvalOf(m.Cards(1)[0]))
	m.approve(m.two)
	m.want(bounded, action.Completed, "")
	m.wantEvents(bounded.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalRouted, audit.ApprovalRefused,
		audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished)
	m.ask("GET /api/again")
	if card := m.Cards(1)[0]; card.Scope != wire.SessionScope || card.Owner != "sre-two" {
		t.Errorf("after the turn, a read raised %+v", card)
	}
}

func TestAnAdoptedGrantOutlastsTheShift(t *testing.T) {
	m := newTeam(t)
	grant := m.grantBy(m.one)
	if shift := must(m.rig, m.two, wire.Shifts, wire.None{})[0]; shift.Incoming != "sre-two" || len(shift.Sessions) != 1 {
		t.Fatalf("the incoming owner sees %+v", shift)
	}
	refused(m.rig, wire.Forbidden, m.one, wire.AdoptGrant, wire.Adoption{GrantID: grant.ID})
	must(m.rig, m.two, wire.AdoptGrant, wire.Adoption{GrantID: grant.ID})
	m.turnShift()
	call := m.ask("GET /api/again")
	m.want(call, action.Completed, "")
	if started := m.wantEvents(call.ID, audit.RequestCreated, audit.ActionStarted, audit.ActionFinished)[1]; started.Approver != "sre-two" {
		t.Errorf("it ran in the name of %s", started.Approver)
	}
}

func TestRunningActionsAtAHandover(t *testing.T) {
	m := newTeam(t)
	m.grantBy(m.one)
	highStream := m.ask("DELETE /api/stream")
	m.approve(m.one)
	readStream := m.ask("GET /api/stream")
	m.awaitSeen(3)
	finish := make(chan struct{})
	m.handle(func(http.ResponseWriter, *http.Request) { <-finish })
	read := m.ask("GET /api/slow")
	m.awaitSeen(4)

	must(m.rig, m.one, wire.OfferShift, wire.Offer{Service: "billing", To: "backup"})
	refused(m.rig, wire.Forbidden, m.two, wire.AcceptShift, wire.Named{Name: "billing"})
	must(m.rig, m.backup, wire.AcceptShift, wire.Named{Name: "billing"})
	m.want(highStream, action.OutcomeUnknown, action.ByHandover)
	m.want(readStream, action.OutcomeUnknown, action.ByHandover)
	if running := must(m.rig, m.backup, wire.Shifts, wire.None{})[0].Sessions[0].Running; len(running) != 1 {
		t.Errorf("the new owner sees %q running", running)
	}
	close(finish)
	m.want(read, action.Completed, "")
}

func TestAGapGoesToTheBackupAndNobodyToNoOne(t *testing.T) {
	m := newTeam(t)
	m.Clock.Advance(48 * time.Hour)
	m.Admin, m.backup = m.SignIn(gatewaytest.Admin), m.SignIn("backup")
	m.ask("PATCH /api/a")
	if card := m.approve(m.backup); card.Owner != "backup" || card.Routing == "" {
		t.Errorf("in a gap the card is %+v", card)
	}
	waiting := m.ask("PATCH /api/b")
	m.Cards(1)
	must(m.rig, m.Admin, wire.RemoveApprover, wire.Named{Name: "backup"})
	must(m.rig, m.Admin, wire.RemoveApprover, wire.Named{Name: "escalation"})
	m.want(waiting, action.Denied, action.NoOwner)
	m.want(m.ask("GET /api/c"), action.Denied, action.NoOwner)

	// An admin's way in needs a passkey, and is on the record.
	exception := wire.NewException{Exception: wire.Exception{
		Service: "billing", Approver: gatewaytest.Admin, Reason: "nobody answers", Until: m.Clock.Now().Add(time.Hour), ReviewBy: m.Clock.Now().Add(48 * time.Hour),
	}}
	refused(m.rig, wire.PasskeyNeeded, m.Admin, wire.OpenException, exception)
	exception.Assertion = m.assertion(m.Admin, m.enrol(m.Admin), wire.ForEmergency, "")
	must(m.rig, m.Admin, wire.OpenException, exception)
	m.grantBy(m.Admin)
}

func TestWhatRunsOutIsNobodysDoing(t *testing.T) {
	m := newTeam(t)
	must(m.rig, m.backup, wire.OpenIncident, wire.NewIncident{Incident: wire.Incident{Reference: "INC-1", Services: []string{"billing"}, Actions: []string{"read"}}})
	m.Clock.Advance(time.Hour)
	must(m.rig, m.escalation, wire.SetRoute, notify.Route{})
	if closed := m.Log(wire.LogQuery{Search: "incident.closed"}); len(closed) != 1 || closed[0].Approver != "" {
		t.Errorf("the log says %+v", closed)
	}
}

func TestRemovingAPersonEndsTheirSignInAndGrants(t *testing.T) {
	m := newTeam(t)
	m.grantBy(m.one)
	must(m.rig, m.Admin, wire.RemoveApprover, wire.Named{Name: "sre-one"})
	m.AddApprover("sre-one")
	m.ask("GET /api/again")
	refused(m.rig, wire.Unauthenticated, m.one, wire.Approve, approvalOf(m.Cards(1)[0]))
}

func TestIncident(t *testing.T) {
	m := newTeam(t)
	m.turnShift()
	opening := wire.NewIncident{Incident: wire.Incident{Reference: "INC-482", Services: []string{"billing"}, Actions: []string{"read", "mint"}}}
	refused(m.rig, wire.Forbidden, m.one, wire.OpenIncident, opening)
	tooLong := opening
	tooLong.ExpiresAt = m.Clock.Now().Add(5 * time.Hour)
	refused(m.rig, wire.Invalid, m.escalation, wire.OpenIncident, tooLong)
	opening.ExpiresAt = m.Clock.Now().Add(4*time.Hour + 20*time.Second) // four hours, by a clock that is ahead
	if opened := must(m.rig, m.escalation, wire.OpenIncident, opening); opened.ExpiresAt.After(m.Clock.Now().Add(4 * time.Hour)) {
		t.Errorf("it lasts until %s", opened.ExpiresAt)
	}
	m.want(m.ask("POST /api/keys"), action.Denied, action.IsProhibited)

	m.ask("PATCH /api/not-in-the-incident")
	m.approve(m.two)
	read := m.ask("GET /api/a")
	refused(m.rig, wire.Forbidden, m.two, wire.Approve, approvalOf(m.Cards(1)[0]))
	refused(m.rig, wire.Forbidden, m.one, wire.DelegateIncident, wire.Delegation{Reference: "INC-482", To: "sre-one"})
	must(m.rig, m.escalation, wire.DelegateIncident, wire.Delegation{Reference: "INC-482", To: "sre-one"})
	m.approve(m.one)
	for _, e := range m.wantEvents(read.ID, audit.RequestCreated, audit.ApprovalPending, audit.ApprovalRefused, audit.ApprovalRouted, audit.ApprovalGranted, audit.ActionStarted, audit.ActionFinished) {
		if e.Incident != "INC-482" {
			t.Errorf("%s does not name the incident", e.Event)
		}
	}
	m.want(m.ask("GET /api/b"), action.Completed, "")
	must(m.rig, m.two, wire.CloseIncident, wire.Named{Name: "INC-482"})
	m.ask("GET /api/c")
	if card := m.Cards(1)[0]; card.Incident != "" || card.Deciders[0].Name != "sre-two" {
		t.Errorf("after the incident the card is %+v", card)
	}
}

func TestException(t *testing.T) {
	m := newTeam(t)
	m.turnShift()
	now := m.Clock.Now()
	opening := wire.NewException{Exception: wire.Exception{Service: "billing", Approver: "sre-one", Reason: "migration", Until: now.Add(time.Hour)}}
	refused(m.rig, wire.Invalid, m.two, wire.OpenException, opening)
	opening.ReviewBy = now.Add(72 * time.Hour)
	refused(m.rig, wire.Forbidden, m.one, wire.OpenException, opening)
	e := must(m.rig, m.two, wire.OpenException, opening)
	explained := must(m.rig, m.Local, wire.Explain, wire.Trial{Action: action.Action{Channel: action.HTTP, Operation: "PATCH", Target: m.target.URL + "/api/x"}})
	if !strings.Contains(explained.Sentence, "sre-two (owner) or sre-one (exception), then backup") {
		t.Errorf("explain says %q", explained.Sentence)
	}
	m.grantBy(m.one)
	m.want(m.ask("POST /api/keys"), action.Denied, action.IsProhibited)

	m.Clock.Advance(time.Hour)
	m.ask("GET /api/again")
	refused(m.rig, wire.Forbidden, m.one, wire.Approve, approvalOf(m.Cards(1)[0]))
	if listed := must(m.rig, m.one, wire.ListExceptions, wire.None{}); len(listed) != 1 || !listed[0].Ended {
		t.Errorf("before its review the list is %+v", listed)
	}
	refused(m.rig, wire.Forbidden, m.one, wire.ReviewException, wire.ExceptionReview{ID: e.ID})
	must(m.rig, m.backup, wire.ReviewException, wire.ExceptionReview{ID: e.ID, Note: "fine"})
	if listed := must(m.rig, m.one, wire.ListExceptions, wire.None{}); len(listed) != 0 {
		t.Errorf("after its review the list is %+v", listed)
	}
}

func TestALiveFeedThatGoesStaleFallsToTheBackup(t *testing.T) {
	m := newTeam(t)
	var down atomic.Bool
	feed := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = io.WriteString(w, calendar(m.turn))
	}))
	defer feed.Close()
	m.AddCredential(credential.Credential{Name: "rota", Kind: credential.Feed}, credential.Secret(feed.URL+"/secret-path.ics"))
	m.apply(fmt.Sprintf(billing, "{credential: rota}"))
	if duty := must(m.rig, m.Local, wire.OnCall, wire.OnCallQuery{Name: "billing"}); *duty.Owner != "sre-one" || !duty.Until.Equal(m.turn) {
		t.Fatalf("on call: %+v", duty)
	}

	// A lock outlasts what the feed gave, which is no reason to end a handover.
	m.turnShift()
	must(m.rig, m.two, wire.OfferShift, wire.Offer{Service: "billing", To: "escalation"})
	must(m.rig, m.escalation, wire.AcceptShift, wire.Named{Name: "billing"})
	must(m.rig, m.Local, wire.Lock, wire.None{})
	m.Clock.Advance(2 * time.Hour)
	m.Unlock()
	testenv.Eventually(t, "the handover to hold again", func() bool {
		owner := must(m.rig, m.Local, wire.OnCall, wire.OnCallQuery{Name: "billing"}).Owner
		return owner != nil && *owner == "escalation"
	})
	if turns := m.Log(wire.LogQuery{Search: "to backup"}); len(turns) > 0 {
		t.Errorf("while the feed was on its way, the log says %+v", turns)
	}

	down.Store(true)
	if warnings := m.apply(fmt.Sprintf(billing, "{credential: rota}")).Warnings; !strings.Contains(strings.Join(warnings, "\n"), "answered 502") {
		t.Errorf("applying a dead feed warns of %q", warnings)
	}
	m.Clock.Advance(2 * time.Hour)
	m.backup = m.SignIn("backup")
	m.ask("PATCH /api/a")
	m.approve(m.backup)
	if problems := strings.Join(must(m.rig, m.Local, wire.Doctor, wire.None{}).Problems, "\n"); !strings.Contains(problems, "backup decides") || strings.Contains(problems, "secret-path") {
		t.Errorf("doctor says %q", problems)
	}

	refused(m.rig, wire.Conflict, m.Admin, wire.RemoveService, wire.Named{Name: "oncall"})
	m.apply(strings.NewReplacer("active_owner: oncall", "active_owner: SRE-One", "calendar: %s", "person: SRE-Two").Replace(billing))
	must(m.rig, m.Admin, wire.RemoveService, wire.Named{Name: "oncall"})
	refused(m.rig, wire.NotFound, m.Local, wire.OnCall, wire.OnCallQuery{Name: "oncall"})
}

func TestPagerDutyNamesTheOwner(t *testing.T) {
	m := newTeam(t)
	pagerDuty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Token token=pagerduty-key" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		_, _ = io.WriteString(w, `{"more": false, "oncalls": [{"escalation_level": 1, "schedule": {"id": "PABC123"}, "start": null, "end": null, "user": {"email": "sre-two@example.com"}}]}`)
	}))
	defer pagerDuty.Close()
	m.AddCredential(credential.Credential{Name: "pd", Kind: credential.Header, Field: "Authorization", URLs: []string{pagerDuty.URL}, PerCall: true}, "Token token=pagerduty-key")
	m.apply(strings.Replace(billing, "calendar: %s", "pagerduty: {schedule: PABC123, credential: pd, url: \""+pagerDuty.URL+"\"}", 1))
	if duty := must(m.rig, m.Local, wire.OnCall, wire.OnCallQuery{Name: "oncall"}); duty.Owner == nil || *duty.Owner != "sre-two" {
		t.Errorf("on call: %+v; doctor: %v", duty, must(m.rig, m.Local, wire.Doctor, wire.None{}).Problems)
	}

	address := wire.ApproverEdit{Name: gatewaytest.Admin, Email: new("SRE-Two@example.com")}
	refused(m.rig, wire.Conflict, m.Admin, wire.EditApprover, address)
	must(m.rig, m.Admin, wire.EditApprover, wire.ApproverEdit{Name: "sre-two", Email: new("")})
	refused(m.rig, wire.Forbidden, m.one, wire.EditApprover, address)
	must(m.rig, m.Admin, wire.EditApprover, address)
	if duty := must(m.rig, m.Local, wire.OnCall, wire.OnCallQuery{Name: "oncall"}); duty.Owner == nil || *duty.Owner != gatewaytest.Admin {
		t.Errorf("once the address has moved, on call: %+v", duty)
	}
}

func TestNotificationsGoToWhoCanDecideAndCarryNoBody(t *testing.T) {
	m := newTeam(t)
	m.turnShift()
	received, stall := make(chan string, 16), make(chan struct{})
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "approval.pending") {
			received <- r.URL.Path + " " + string(body)
			<-stall
		}
	}))
	defer hook.Close()
	defer close(stall)
	for name, c := range map[string]*client.Client{"/two": m.two, "/backup": m.backup} {
		must(m.rig, c, wire.SetRoute, notify.Route{Kind: notify.Webhook, URL: credential.Secret(hook.URL + name), Key: "a-signing-key-of-some-length"})
	}
	call := m.ask("PATCH /api/private-path?key=private-query private-body")
	if first := <-received; !strings.HasPrefix(first, "/two") || !strings.Contains(first, call.ID) || !strings.Contains(first, "for sre-two to decide") || strings.Contains(first, "private") {
		t.Errorf("first sent: %s", first)
	}
	m.Clock.Advance(3 * time.Minute)
	if second := <-received; !strings.HasPrefix(second, "/backup") {
		t.Errorf("then sent: %s", second)
	}
	// Both endpoints are still stalling.
	m.approve(m.two)
	m.want(call, action.Completed, "")
}

func TestADeadRouteShowsInDoctorUntilItIsReplaced(t *testing.T) {
	r := newRig(t)
	fails := func() bool {
		return strings.Contains(strings.Join(must(r, r.Local, wire.Doctor, wire.None{}).Problems, ""), "Notifications to admin")
	}
	dead := notify.Route{Kind: notify.Slack, URL: credential.Secret("http://" + testenv.FreeAddr(t) + "/hook")}
	must(r, r.Admin, wire.SetRoute, dead)
	if refused(r, wire.Conflict, r.Admin, wire.ConfirmRoute, wire.None{}); !fails() {
		t.Error("doctor does not know of the failed test")
	}
	if must(r, r.Admin, wire.SetRoute, dead); fails() {
		t.Error("doctor names a route that was replaced")
	}
	r.grant()
	testenv.Eventually(t, "doctor to name the route", fails)
}
