package console_test

import (
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

// question is a call that asks a person something, with a body of JSON if any.
func question(t *testing.T, channel action.Channel, operation, target string, body any) client.Call {
	t.Helper()
	call := client.Call{Ask: wire.Ask{Action: action.Action{Channel: channel, Operation: operation, Target: target}}}
	if body != nil {
		var err error
		if call.Content, err = json.Marshal(body); err != nil {
			t.Fatal(err)
		}
	}
	return call
}

func (r *rig) holds(name string) bool {
	return slices.ContainsFunc(gatewaytest.Must(r.t, r.Admin, wire.ListCredentials, wire.None{}), func(c wire.Credential) bool { return c.Name == name })
}

func TestAgentAsksForACredentialAndProposesAChange(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")

	wanted := question(t, action.Provide, "", r.target.URL+"/issues?page=2", nil)
	wanted.Purpose = "list the open issues"
	asked := r.send(wanted)
	tab.SeeIn(consoletest.Card(asked.ID), "asks for a credential", "list the open issues")
	tab.Press("Add the credential")
	tab.See("An agent chose this address. The secret will go to " + strings.TrimPrefix(r.target.URL, "http://") + ":")
	tab.Until("a hidden field that no browser offers to save", `() => {
		const field = document.querySelector('dialog[open] input.masked');
		return field?.type === 'text' && field.autocomplete === 'off' && getComputedStyle(field).webkitTextSecurity === 'disc';
	}`)
	tab.Fill("Name", "tracker")
	tab.Fill("Token", secret)
	tab.Press("Add")
	r.want(asked, action.Completed, "")
	use := r.ask("GET /issues/1")
	tab.Approve(use.ID)
	if got := use.Output(t); got != "carried the secret: true" {
		t.Errorf("the target said %q", got)
	}

	proposed := wire.NewCredential{Credential: credential.Credential{Name: "proposed", URLs: []string{"https://api.example.com/v2"}}, Secret: secret}
	change := r.send(question(t, action.Change, "", wire.AddCredential.Name, proposed))
	tab.SeeIn(consoletest.Card(change.ID), "Add the credential proposed?", "https://api.example.com/v2")
	if strings.Contains(consoletest.Eval[string](tab, `() => document.body.outerHTML`), secret) || r.holds("proposed") {
		t.Fatal("the page shows the secret, or the change came before its approval")
	}
	tab.Approve(change.ID)
	if r.want(change, action.Completed, ""); !r.holds("proposed") {
		t.Error("the approved change was not made")
	}
}

func TestActivityPagesAndSearches(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	oldest := r.ask("GET /api/oldest")
	r.ApproveNext()
	r.want(oldest, action.Completed, "")
	for range 50 {
		r.want(r.ask("GET /api/filler"), action.Completed, "")
	}
	tab := r.signedIn("")
	tab.Press("Activity")
	if tab.See("/api/filler"); strings.Contains(tab.Text("main"), "/api/oldest") {
		t.Error("the first page has the oldest call")
	}
	tab.Press("Older")
	tab.See("/api/oldest", "Vault created")
	tab.Fill("Search the log", "API/OLDEST")
	tab.Until("one match", `() => document.querySelectorAll('.entry').length === 1`)
	tab.Press("Every step")
	tab.See("Asked")
	tab.Press("Verify the log")
	tab.See("The log verifies")
}

func TestEveryKindOfCredential(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	tab.Go("credentials")
	record(tab)
	for _, c := range []struct {
		kind   string
		fields []string
		secret credential.Secret
	}{
		{"github", []string{"Token", secret}, secret},
		{"header", []string{"URL prefixes", "https://a.example.com, https://b.example.com", "Header", "X-Key", "Key", secret}, secret},
		{"query", []string{"URL prefixes", "https://c.example.com", "Key", secret}, secret},
		{"basic", []string{"URL prefixes", "https://d.example.com", "User name", "deploy", "Password", secret}, "deploy:" + secret},
		{"oauth2", []string{
			"URL prefixes", "https://e.example.com", "Token URL", "https://id.example.com/token", "Scopes, if any", "read write",
			"Client ID", "app", "Client secret", secret, "Refresh token, if any", "refresh-0123456789",
		}, "app:" + secret + "\nrefresh-0123456789"},
		{"sigv4", []string{"URL prefixes", "https://s3.eu-west-1.amazonaws.com", "Access key ID", "AKIAEXAMPLE", "Secret access key", secret}, "AKIAEXAMPLE:" + secret},
		{"feed", []string{"The feed’s secret URL", r.target.URL + "/rota.ics"}, credential.Secret(r.target.URL + "/rota.ics")},
	} {
		tab.Press("Add a credential")
		for pair := range slices.Chunk(append([]string{"Name", "my-" + c.kind, "Kind", c.kind}, c.fields...), 2) {
			tab.Fill(pair[0], pair[1])
		}
		tab.Press("Add")
		tab.SeeIn("main", "my-"+c.kind)
		var got wire.NewCredential
		if bodies := sent(tab, "credentials/add"); json.Unmarshal([]byte(bodies[len(bodies)-1]), &got) != nil || got.Secret != c.secret {
			t.Errorf("%s was sent as %s", c.kind, bodies[len(bodies)-1])
		}
	}

	tab.Press("Rotate: api")
	tab.Fill("Token", "another-secret-altogether")
	tab.Press("Rotate")
	tab.See("api has its new secret.")
	use := r.ask("GET /api/x")
	if r.ApproveNext(); use.Output(t) != "carried the secret: false" {
		t.Error("the old secret is still in use")
	}
	tab.Press("Remove: api")
	tab.Press("Remove")
	if tab.See("Done."); r.holds("api") {
		t.Error("the credential is still there")
	}
}

func TestInviteDeviceAndRecoveryKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	shownOnce := func() string {
		tab.See("is not shown again")
		defer tab.Press("Done")
		return tab.Text(".once")
	}
	tab.Go("settings")
	tab.Press("Make a recovery key")
	tab.Press("Make the key")
	recovery := shownOnce()
	if pages := tab.Text("nav"); strings.Contains(pages, "People") || strings.Contains(pages, "Shifts") {
		t.Errorf("a person alone is offered %q", pages)
	}
	tab.Press("People")
	tab.Press("Invite someone")
	tab.Fill("Name", "sre-one")
	tab.Press("Invite")
	invite := shownOnce()
	tab.SeeIn("nav", "People")

	tab.Press("Lock")
	tab.Fill("Passphrase or recovery key", recovery)
	tab.Press("Unlock")
	tab.See("You stay signed in")
	tab.Go(strings.TrimPrefix(invite, r.URL+"/#/"))
	tab.Fill("New passphrase", passphrase+" staple")
	tab.Fill("The same again", passphrase+" staple")
	tab.Until("the invite to leave the address", `() => location.hash === '#/join'`)
	tab.Press("Join")
	tab.See("Nothing is waiting")

	machine := wire.Enrolling{Key: rand.Text(), Name: "laptop"}
	tab.Go("devices")
	tab.Fill("Code from the machine", strings.ToLower(gatewaytest.Must(t, r.Local, wire.Enrol, machine).Code))
	tab.Press("Enrol the machine")
	tab.See("Asks as sre-one")
	if gatewaytest.Must(t, r.Local, wire.Enrol, machine).Device == nil {
		t.Error("the machine was not enrolled")
	}
	tab.Press("Rename: laptop")
	tab.Fill("Name", "desk")
	tab.Press("Rename")
	tab.Press("Revoke: desk")
	tab.Press("Revoke")
	tab.See("No machine is enrolled")

	gatewaytest.Must(t, r.SignIn(gatewaytest.Admin), wire.RemoveApprover, wire.Named{Name: "sre-one"})
	tab.See("You stay signed in")
}

func TestBusyPageLosesNoClick(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	grant := func(name string) {
		r.AddCredential(credential.Credential{Name: name, URLs: []string{r.target.URL + "/" + name}}, secret)
		call := r.ask("GET /" + name)
		r.ApproveNext()
		r.want(call, action.Completed, "")
	}
	grant("earlier")
	tab := r.signedIn("")
	tab.Go("sessions")
	x, y := tab.Point("main", "Revoke")
	mouse := func(event input.DispatchMouseEventType) {
		tab.Do(chromedp.MouseEvent(event, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	}

	mouse(input.DispatchMouseEventTypeMousePressed)
	grant("later")
	tab.Until("the page to hear of the second grant", `async () => JSON.stringify((await import('/lib/live.js')).overview().sessions).includes('later')`)
	mouse(input.DispatchMouseEventTypeMouseReleased)
	tab.See("This process cannot ask again.")
	tab.SeeIn("main", "later")
}
