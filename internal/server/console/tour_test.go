package console_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"example.com/yett/guard"
	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

var shots = flag.String("shots", "", "a `directory` for screenshots of every page, at both widths and in both schemes")

var namedRoles = []string{"button", "link", "textbox", "searchbox", "combobox", "checkbox", "dialog", "heading"}

// look checks the page for what a screen reader or a phone would trip on.
func look(t *testing.T, tab *consoletest.Tab, name string, texts ...string) {
	t.Helper()
	tab.See(texts...)
	for _, node := range consoletest.Call(tab, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{}).Nodes {
		if !node.Ignored && node.Role != nil && node.Name != nil && string(node.Name.Value) == `""` &&
			slices.Contains(namedRoles, strings.Trim(string(node.Role.Value), `"`)) {
			t.Errorf("%s has a %s with no name", name, node.Role.Value)
		}
	}
	tab.Phone()
	if width := consoletest.Eval[int](tab, `() => document.documentElement.scrollWidth`); width > 390 {
		t.Errorf("%s is %d pixels wide on a phone", name, width)
	}
	shoot(t, tab, name+"-phone")
	tab.Desktop()
	shoot(t, tab, name+"-desktop")
}

func shoot(t *testing.T, tab *consoletest.Tab, name string) {
	t.Helper()
	if *shots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		consoletest.Call(tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		}})
		tab.Until("the page to settle", `() => (scrollTo(0, 0), new Promise((done) => setTimeout(done, 900, true)))`)
		png, err := chromedp.Run(tab.Context, chromedp.FullScreenshot(100))
		if err == nil {
			err = os.WriteFile(filepath.Join(*shots, name+"-"+scheme+".png"), png, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTourAlone(t *testing.T) {
	t.Parallel()
	n := gatewaytest.Start(t)
	tab := chromium.Open(t, n.URL)
	look(t, tab, "sign-in", "You stay signed in")
	tab.Go("join")
	look(t, tab, "join", "New passphrase")
	tab.Go("inbox")
	tab.SignIn("", passphrase)
	for page, text := range map[string]string{
		"inbox": "Start with a credential", "sessions": "No agent is connected", "settings": "You have no passkey yet.",
		"shifts": "No shift is yours", "devices": "No machine is enrolled", "credentials": "The vault is empty",
	} {
		tab.Go(page)
		look(t, tab, "empty-"+page, text)
	}
	tab.Go("credentials")
	tab.Press("Add a credential")
	look(t, tab, "add-credential", "URL prefixes")
	tab.Press("Cancel")
	tab.Press("Lock")
	look(t, tab, "locked", "Vault locked")
}

// The README's picture is this test's readme-desktop-light.png. No card is approved, so nothing is dialled.
func TestTourOfASoloUsersCards(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, Node: gatewaytest.StartAlone(t)}
	tab := r.signedIn("")
	tab.Go("credentials")
	tab.Press("Add a credential")
	fillIn(tab, "Kind", "provider github", "Token", secret)
	tab.Press("Add")
	tab.See("github is in the vault.")
	tab.Go("inbox")
	tab.Until("the toast to go", `() => !document.querySelector('.toast')`)
	r.runAgent()

	merge := gatewaytest.HTTP("PUT", "https://api.github.com/repos/acme/app/pulls/42/merge", `{"merge_method":"squash"}`)
	merge.Purpose = "The checks have passed, and the review is approved."
	call := r.send(merge)
	look(t, tab, "merge", "Merge pull request 42 into acme/app?", "High impact")
	for _, noise := range []string{gatewaytest.Admin, "Executor", "personal", "similar"} {
		if shown := tab.Text(consoletest.Card(call.ID)); strings.Contains(shown, noise) {
			t.Errorf("the card says %q:\n%s", noise, shown)
		}
	}
	tab.Do(chromedp.EmulateViewport(1100, 715, chromedp.EmulateScale(1.5)))
	shoot(t, tab, "readme-desktop")
	tab.Desktop()

	r.send(gatewaytest.HTTP("POST", "https://api.github.com/repos/acme/app/issues/7/comments", `{"body":"Fixed in 42."}`))
	r.send(gatewaytest.HTTP("GET", "https://api.github.com/repos/acme/app/issues", ""))
	look(t, tab, "solo-cards", "Allow similar calls", "Let curl use github?")
}

// runAgent makes the rig's session that of a real program, as `yett run` does.
// It only waits on its standard input.
func (r *rig) runAgent() {
	r.t.Helper()
	agent := exec.Command(testenv.Program(r.t, "curl", "curl"), "--config", "-")
	input, err := agent.StdinPipe()
	if err != nil || agent.Start() != nil {
		r.t.Fatal("the agent did not start")
	}
	r.t.Cleanup(func() { _, _ = input.Close(), agent.Wait() })
	r.agent = r.Local.Session(wire.Run, agent.Process.Pid)
	r.t.Cleanup(r.agent.Close)
}

// None of the tour's cards for other hosts is approved, so nothing is dialled.
func TestTourWithATeam(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *server.Options) { o.Gateway.ApprovalTimeout = 10 * time.Minute })
	const site = "https://billing.example.com"
	owner := r.addBilling(site)["sre-one"]
	r.AddCredential(credential.Credential{Name: "forge", URLs: []string{"https://git.example.com"}}, secret)
	r.runAgent()
	done := r.ask("GET /api/status")
	r.ApproveNext()
	r.want(done, action.Completed, "")
	tab := r.signedIn("sre-one")
	tab.AddAuthenticator(true)
	tab.EnrolPasskey(passphrase)
	tab.Go("inbox")

	change := gatewaytest.HTTP("PATCH", site+"/v1/routing/eu-cards", `{"provider":"backup-psp","weight":100}`)
	change.Purpose = "Card payments in the EU are timing out at the primary provider, so I am moving them to the backup."
	r.send(change)
	tab.Until("the toast to go", `() => !document.querySelector('.toast')`)
	look(t, tab, "inbox", "Change payment routing?")
	r.send(gatewaytest.HTTP("GET", site+"/v1/customers/42", ""))
	tab.See("use billing-admin?", "allows for a session: read customer records.")
	gatewaytest.Must(t, owner, wire.OpenIncident, wire.NewIncident{Incident: wire.Incident{Reference: "INC-482", Services: []string{"billing-api"}, Actions: []string{"change_payment_routing"}}})
	gatewaytest.Must(t, owner, wire.OpenException, wire.NewException{Exception: wire.Exception{
		Service: "billing-api", Approver: "sre-two", Reason: "Covering during the migration", Until: time.Now().Add(time.Hour), ReviewBy: time.Now().AddDate(0, 0, 7),
	}})
	tab.Go("settings")
	tab.Press("Sign out")
	tab.See("You stay signed in")
	tab.SignIn("", passphrase)
	for page, text := range map[string]string{
		"sessions": "Granted by", "activity": "Answered 200", "activity/" + done.ID: "These records are authentic", "credentials": "billing-admin",
		"services": "Prohibited", "shifts": "Open cards", "incidents": "INC-482", "people": "duty-manager@example.com", "settings": "held by admin",
	} {
		tab.Go(page)
		look(t, tab, strings.Replace(page, "/"+done.ID, "-story", 1), text)
	}
	if title := consoletest.Eval[string](tab, `() => document.title`); strings.HasPrefix(title, "(") {
		t.Errorf("someone who may decide no card has the title %q", title)
	}
	tab.Go("shifts")
	tab.See("Incident INC-482: sre-one decides on change payment routing", "Exception: sre-two may also decide")

	tab.Go("inbox")
	r.askOneOfEachKind()
	look(t, tab, "cards", "111111111111 → 222222222222", "possibly forced", "deleted",
		"agent · assistant", "export:bulk", "user-17 · agent · assistant · allowed", `{"format":"csv","name":"\U000e0041"}`, "Remove the credential forge?", "asks for a credential")
}

func (r *rig) askOneOfEachKind() {
	line := func(old, next, ref string) string {
		command := strings.Repeat(old, 40) + " " + strings.Repeat(next, 40) + " " + ref
		return fmt.Sprintf("%04x%s", len(command)+4, command)
	}
	push := gatewaytest.HTTP("POST", "https://git.example.com/payments/billing.git/git-receive-pack",
		line("1", "2", "refs/heads/main\x00report-status")+line("3", "0", "refs/heads/old-routing")+"0000")
	push.Action.Header = http.Header{"Content-Type": {"application/x-git-receive-pack-request"}}
	r.send(push)
	actor := guard.Actor{Class: "agent", Basis: "verified", Name: "assistant"}
	r.send(question(r.t, action.Review, "POST", "https://app.example.com/exports", map[string]any{
		"scope": "export:bulk", "body": "{\"format\":\"csv\",\"name\":\"\U000e0041\"}", "actor": actor,
		"credential": guard.Credential{Type: "oauth", Subject: "user-17", Client: "assistant", Scopes: []string{"projects:read"}},
		"similar":    []guard.Record{{Time: time.Now().Add(-26 * time.Hour), Actor: actor, Subject: "user-17", Outcome: "allowed"}},
	}))
	r.send(question(r.t, action.Change, "", wire.RemoveCredential.Name, wire.Named{Name: "forge"}))
	wanted := question(r.t, action.Provide, "", "https://api.tracker.example.com/v2", nil)
	wanted.Purpose = "To link the incident to its ticket."
	r.send(wanted)
}
