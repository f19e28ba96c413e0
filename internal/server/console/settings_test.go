package console_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/webauthn"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestRunnerTokenNotificationsAndSlots(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")

	tab.Go("devices")
	tab.Press("New runner token")
	tab.Fill("Name", "deploy")
	tab.Fill("Lasts", "2160")
	tab.Press("Make the token")
	tab.See("is not shown again")
	runner := gatewaytest.Must(t, r.Local, wire.Enrol, wire.Enrolling{Key: rand.Text(), Name: "runner", Token: tab.Text(".once")}).Device
	if runner == nil || runner.Requester != "ci:deploy" {
		t.Fatalf("the token enrolled %+v", runner)
	}
	tab.Press("Done")

	var notified atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { notified.Add(1) }))
	t.Cleanup(receiver.Close)
	tab.Go("settings")
	tab.Press("Set up: notifications")
	tab.Fill("URL", receiver.URL+"/topic")
	tab.Press("Save")
	tab.Press("Send a test")
	tab.See("It went through.")
	tab.Press("Change: notifications")
	tab.Fill("Send by", "webhook")
	tab.Fill("URL", receiver.URL+"/hook")
	tab.Press("Save")
	tab.See("is not shown again")
	if key := tab.Text(".once"); !strings.HasPrefix(key, "whsec_") {
		t.Errorf("the signing key is %q", key)
	}
	tab.Press("Done")
	tab.Press("Remove: your notification route")
	tab.Press("Remove")
	if tab.See("Nothing is sent"); notified.Load() == 0 {
		t.Error("no notification came")
	}

	const another = "a second way to open it"
	first := gatewaytest.Must(t, r.Admin, wire.Slots, wire.None{})[0].Name
	tab.Press("Add a passphrase")
	tab.Fill("New passphrase", another)
	tab.Fill("The same again", another)
	tab.Press("Add")
	tab.Press("Remove: the slot " + first)
	tab.Press("Remove")
	tab.Until("one slot", `() => !document.querySelector('[aria-label^="Remove: the slot"], dialog')`)
	tab.Press("Lock")
	tab.Fill("Passphrase or recovery key", another)
	tab.Press("Unlock")
	tab.See("Leave it empty if you set Yett up.")
	if slots := gatewaytest.Must(t, r.Local, wire.Slots, wire.None{}); len(slots) != 1 || slots[0].Name == first {
		t.Errorf("the slots are %+v", slots)
	}
}

func TestSecondPasskeyPassingOnAndRemovals(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.addBilling(r.target.URL)
	tab := r.signedIn("sre-one")
	laptop := tab.AddAuthenticator(false)
	tab.EnrolPasskey(passphrase)

	// The first passkey vouches, and only then is the second device plugged in.
	consoletest.Eval[bool](tab, `() => {
		const create = navigator.credentials.create.bind(navigator.credentials);
		navigator.credentials.create = (options) => new Promise((go) => (window.go = go)).then(() => create(options));
		return true;
	}`)
	tab.Press("Add a passkey")
	tab.Fill("Name it", "Spare key")
	tab.Press("Add")
	tab.Until("the second prompt", `() => window.go`)
	consoletest.Call(tab, webauthn.RemoveVirtualAuthenticator, webauthn.RemoveVirtualAuthenticatorParams{AuthenticatorID: laptop})
	tab.AddAuthenticator(false)
	consoletest.Eval[bool](tab, `() => (go(), true)`)
	tab.SeeIn("main", "Spare key")
	tab.Press("Remove: Test key")
	tab.Press("Remove")
	tab.See("The passkey is removed.")

	change := r.ask("PATCH /v1/routing/cards {}")
	tab.Go("inbox")
	tab.PressIn(consoletest.Card(change.ID), "Pass on")
	tab.See("The next in line can decide now.")
	card := gatewaytest.Must(t, r.SignIn("duty-manager"), wire.Pending, wire.None{})[0]
	gatewaytest.Must(t, r.SignIn("duty-manager"), wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest})
	r.want(change, action.Completed, "")

	admin := tab.NewProfile(r.URL)
	admin.SignIn("", passphrase)
	admin.Go("people")
	admin.Press("Passkeys")
	admin.Press("Remove: sre-one’s passkey Spare key")
	admin.Press("Remove")
	admin.Press("Remove: sre-two")
	admin.Press("Remove")
	admin.Until("sre-two to go", `() => !document.querySelector('main').innerText.includes('sre-two')`)
	if people := gatewaytest.Must(t, r.Admin, wire.ListApprovers, wire.None{}); slices.ContainsFunc(people, func(p wire.Approver) bool {
		return p.Name == "sre-two" || len(p.Passkeys) > 0
	}) {
		t.Errorf("the people are %+v", people)
	}
}

func TestWhatIsCancelledOrRefusedLeavesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.AddApprover("sre-one")
	tab := r.signedIn("")
	authenticator := tab.AddAuthenticator(true)
	tab.Go("settings")
	consoletest.Eval[bool](tab, `() => {
		const real = window.fetch;
		window.fetch = async (path, init) => {
			if (path !== '/v1/slots/add') return real(path, init);
			await new Promise((closed) => document.querySelector('dialog').addEventListener('close', closed));
			return real(path, init).finally(() => (window.ended = true));
		};
	}`)
	tab.Press("Add a passphrase")
	tab.Fill("New passphrase", passphrase+" staple")
	tab.Fill("The same again", passphrase+" staple")
	tab.Press("Add")
	tab.Press("Cancel")
	tab.Until("the slow call to end", `() => window.ended`)
	if slots := gatewaytest.Must(t, r.Admin, wire.Slots, wire.None{}); len(slots) != 1 {
		t.Errorf("after Cancel the slots are %+v", slots)
	}

	tab.Press("Add a passkey")
	tab.Fill("Your passphrase", "not the passphrase")
	tab.Press("Add")
	tab.See("Wrong passphrase")
	if made := consoletest.Call(tab, webauthn.GetCredentials, webauthn.GetCredentialsParams{AuthenticatorID: authenticator}).Credentials; len(made) != 0 {
		t.Error("a wrong passphrase left a passkey in the authenticator")
	}
	tab.Fill("Your passphrase", passphrase)
	tab.Press("Add")
	tab.Press("Sign out")
	tab.See("Sign in with a passkey")
	if first := tab.Text(".gate .primary"); first != "Sign in" {
		t.Errorf("while someone has no passkey, the page leads with %q", first)
	}
}
