package gateway_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func TestHeadersAreSentAsTheCardShowedThem(t *testing.T) {
	r := newRig(t)
	sent := make(chan http.Header, 1)
	r.handle(func(_ http.ResponseWriter, req *http.Request) { sent <- req.Header })
	call := gatewaytest.HTTP("POST", r.target.URL+"/admin/x", "")
	call.Action.Header = http.Header{}
	for _, name := range strings.Fields("x-to x-tO x-To x-TO X-to X-tO X-To X-TO") {
		call.Action.Header[name] = []string{name}
	}
	for i := range 4 {
		asked := gatewaytest.Ask(t, r.agent, call)
		r.Cards(1)
		// Any change of configuration has the call planned anew.
		r.AddCredential(credential.Credential{Name: fmt.Sprint("other", i), URLs: []string{fmt.Sprint(r.target.URL, "/other", i)}}, secret)
		shown := r.ApproveNext().Headers["X-To"]
		if got := (<-sent)["X-To"]; !slices.Equal(got, shown) {
			t.Fatalf("the card showed %q, and the target got %q", shown, got)
		}
		r.want(asked, action.Completed, "")
	}
}

func (r *rig) propose(route string, input any) *gatewaytest.Call {
	content, _ := json.Marshal(input)
	return gatewaytest.Ask(r.t, r.agent, client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.Change, Target: route}}, Content: content})
}

func TestAProposalsCardHidesNothing(t *testing.T) {
	m := newTeam(t)
	file := service.File{Roles: []*service.Role{{Name: "new-rota", Calendar: calendar(m.turn)}}}
	for want, propose := range map[string]func() *gatewaytest.Call{
		"remove the approver sre-one": func() *gatewaytest.Call {
			return m.propose(wire.RemoveApprover.Name, wire.Named{Name: strings.Repeat(" ", 200) + "sre-one"})
		},
		"comes from the process that asks": func() *gatewaytest.Call {
			return m.propose(wire.RotateCredential.Name, map[string]string{"name": "api", "secret": "the-agents-own"})
		},
		"SUMMARY:sre-two": func() *gatewaytest.Call {
			return m.propose(wire.ApplyServices.Name, wire.Application{File: file, Changes: must(m.rig, m.Local, wire.PlanServices, file).Changes})
		},
	} {
		call := propose()
		card := m.Cards(1)[0]
		if shown := fmt.Sprint(card.Operation, card.Body); !strings.Contains(shown, want) {
			t.Errorf("the card does not say %q: %s", want, shown)
		}
		call.Cancel()
		call.Result(t)
	}
}

func TestSSHCards(t *testing.T) {
	r := newRig(t)
	const hostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
	add := func(name string) {
		host := &credential.SSHHost{User: "deploy", Host: "127.0.0.1", Port: 1, HostKeys: []string{hostKey}}
		must(r, r.Admin, wire.AddCredential, wire.NewCredential{Credential: credential.Credential{Name: name, Kind: credential.SSHKey, SSH: host, PerCall: true}, Generate: true})
	}
	add("first")
	gatewaytest.Ask(t, r.agent, client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.SSH, Target: "first", Operation: "echo done\nreboot"}, Purpose: "a\n\n  b"}})
	if card := r.Cards(1)[0]; !strings.Contains(fmt.Sprint(card.Document.Subject), "2 lines") || card.Operation != "echo done\nreboot" || card.Purpose != "a b" {
		t.Errorf("a command of two lines shows as %q, with the subject %v and the purpose %q", card.Operation, card.Document.Subject, card.Purpose)
	}
	add("second")
	if cards := must(r, r.Admin, wire.Pending, wire.None{}); len(cards) != 1 {
		t.Error("a second key for the same account ended the first one's card")
	}
}

func TestAStoryShowsEveryRequestThatHadItsID(t *testing.T) {
	r := newRig(t)
	ran := r.ask("DELETE /admin/x")
	r.ApproveNext()
	r.want(ran, action.Completed, "")
	r.Stop()
	s, err := store.Open(t.Context(), r.Options.Location, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	slots, _ := s.Log().Slots(t.Context())
	key, err := slots[0].Unwrap(t.Context(), vault.Proof{Passphrase: gatewaytest.Passphrase})
	if err != nil {
		t.Fatal(err)
	}
	// Only a restore, or a spoilt index, can let an id be used again.
	if err := errors.Join(s.Unlock(key, func(tx *store.Tx, _ audit.Range) error {
		tx.Record(audit.Entry{Event: audit.RequestCreated, RequestID: ran.ID})
		tx.Record(audit.Entry{Event: audit.RequestDenied, RequestID: ran.ID})
		return nil
	}), s.Close()); err != nil {
		t.Fatal(err)
	}
	r.Restart()
	r.Unlock()

	story := must(r, r.Admin, wire.TellStory, wire.Named{Name: ran.ID})
	if !slices.ContainsFunc(story.Entries, func(e audit.Entry) bool { return e.Event == audit.ActionFinished }) || !strings.Contains(story.Outcome, "Several") {
		t.Errorf("the story of an action that ran is %q, in %d records", story.Outcome, len(story.Entries))
	}
}

func TestRecordsThatAnyoneCouldWriteDoNotChangeAStory(t *testing.T) {
	r := newRig(t)
	call := gatewaytest.HTTP("DELETE", r.target.URL+"/admin/x", "")
	call.ID = action.NewRequestID()
	addWhileLocked := func(event audit.Event, count int) {
		r.Stop()
		s, err := store.Open(t.Context(), r.Options.Location, store.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(s.Update(func(tx *store.Tx) error {
			for range count {
				tx.Record(audit.Entry{Event: event, RequestID: call.ID, Action: "GET /harmless", Status: action.Denied, Reason: action.Rejected})
			}
			return nil
		}), s.Close()); err != nil {
			t.Fatal(err)
		}
		r.Restart()
		r.Unlock()
	}
	wantTruth := func() {
		t.Helper()
		story := must(r, r.Admin, wire.TellStory, wire.Named{Name: call.ID})
		if !strings.HasPrefix(story.Outcome, "It ran, and the target answered 200.") || story.Action != call.Action.Line() || story.Approver != gatewaytest.Admin {
			t.Fatalf("%s, approved by %q: %s", story.Action, story.Approver, story.Outcome)
		}
	}
	addWhileLocked(audit.RequestCreated, 1001)
	ran := gatewaytest.Ask(t, r.agent, call)
	r.ApproveNext()
	r.want(ran, action.Completed, "")
	wantTruth()
	addWhileLocked(audit.RequestDenied, 1)
	wantTruth()
}

func TestAGrantIsRecordedInPlainWords(t *testing.T) {
	r := newRig(t)
	r.AddCredential(credential.Credential{Name: "docs", URLs: []string{r.target.URL + "/docs"}}, secret)
	r.grant()
	granted := r.Log(wire.LogQuery{Search: "session.granted"})[0]
	if want := "let the session use api, in personal, until " + granted.ExpiresAt.Format("2006-01-02 15:04") + " UTC"; granted.Detail != want {
		t.Errorf("got %q, want %q", granted.Detail, want)
	}
}

func TestAFloodOfRefusedCallsDoesNotHideARefusedProof(t *testing.T) {
	r := newRig(t)
	for range 320 {
		r.agent.Do(t.Context(), gatewaytest.HTTP("GET", r.target.URL+"/unbound", ""))
	}
	refused(r, wire.WrongProof, r.Local, wire.SignIn, wire.SignInProof{Passphrase: "a wrong guess"})
	if len(r.Log(wire.LogQuery{Search: "approver.proof_refused"})) != 1 {
		t.Error("the wrong passphrase is not on the record")
	}
}

func TestAnAdminCannotDropTheirOwnPasskeyWithoutIt(t *testing.T) {
	r := newRig(t)
	r.enrol(r.Admin)
	id := must(r, r.Admin, wire.ListApprovers, wire.None{})[0].Passkeys[0].ID
	for _, name := range []string{"", "admin", "Admin", " admin"} {
		refused(r, wire.PasskeyNeeded, r.Admin, wire.RemovePasskey, wire.PasskeyRemoval{Approver: name, ID: id})
	}
}

func TestACallerAdmittedBeforeALockIsSignedOutByIt(t *testing.T) {
	r := newRig(t)
	token := must(r, r.Local, wire.SignIn, wire.SignInProof{Passphrase: gatewaytest.Passphrase}).Token
	caller, err := r.People.Identify(state.Caller{}, token, "", wire.Admins)
	if err != nil {
		t.Fatal(err)
	}
	must(r, r.Local, wire.Lock, wire.None{})
	r.Unlock()
	if _, err := r.Parts.Admin.RemoveCredential(t.Context(), caller, wire.Named{Name: "api"}); !wire.Is(err, wire.Unauthenticated) {
		t.Errorf("a change whose body arrived after the next unlock gave %v", err)
	}
}
