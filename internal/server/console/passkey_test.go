package console_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestPasskeyEnrolsUnlocksApprovesDeniesAndRevokes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := consoletest.Open(t, r.URL) // It downloads a file.
	tab.SignIn("", passphrase)
	record(tab)
	tab.AddAuthenticator(true)
	tab.EnrolPasskey(passphrase)
	tab.Press("Unlock by passkey")
	tab.See("That passkey now unlocks the vault.")
	tab.Press("Unlock by passkey")
	tab.See("already opens the vault")

	tab.Press("Lock")
	tab.See("Vault locked")
	r.want(r.ask("GET /api/early"), action.AwaitingUnlock, "")
	tab.Press("Unlock with a passkey")
	tab.See("Vault open")
	r.Admin = r.SignIn(gatewaytest.Admin)

	read := r.ask("GET /api/customers")
	tab.Go("inbox")
	tab.SeeIn(consoletest.Card(read.ID), "use api?", "verified", "this process, in all of its conversations", "Sandbox")
	tab.Approve(read.ID)
	r.want(read, action.Completed, "")
	minted := r.ask("POST /keys/new {}")
	tab.Approve(minted.ID)
	r.want(minted, action.Completed, "")
	refused := r.ask("DELETE /keys/all")
	tab.Deny(refused.ID)
	r.want(refused, action.Denied, action.Rejected)

	tab.Go("sessions")
	tab.Press("Revoke")
	tab.Press("Revoke")
	tab.SeeIn("main", "revoked")
	r.want(r.ask("GET /api/customers"), action.Denied, action.SessionRevoked)
	r.wantSeen("GET /api/customers", "POST /keys/new")

	tab.Go("activity/" + minted.ID)
	tab.See("It ran, and the target answered 200.", "by passkey", "These records are authentic", "Session revoked")
	wantReceipt(t, r, tab, minted.ID)
	wantPRFOnlyWhereTaken(t, tab)
}

func wantReceipt(t *testing.T, r *rig, tab *consoletest.Tab, id string) {
	t.Helper()
	dir := t.TempDir()
	consoletest.Call(tab, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir})
	tab.Press("Download the receipt")
	want := gatewaytest.Must(t, r.Admin, wire.Receipt, wire.ReceiptQuery{Name: id})
	var got approver.ReceiptFile
	testenv.Eventually(t, "the receipt", func() bool {
		file, err := os.ReadFile(filepath.Join(dir, id+".receipt.json"))
		return err == nil && json.Unmarshal(file, &got) == nil
	})
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the file holds\n%+v\nwant\n%+v", got, want)
	}
}

func wantPRFOnlyWhereTaken(t *testing.T, tab *consoletest.Tab) {
	t.Helper()
	var slot wire.NewSlot
	if err := json.Unmarshal([]byte(sent(tab, "slots/add")[0]), &slot); err != nil || len(slot.PRF) != 32 {
		t.Fatalf("the slot has %d bytes of PRF output: %v", len(slot.PRF), err)
	}
	for _, body := range append(append(sent(tab, "sign-in"), sent(tab, "cards/")...), sent(tab, "passkeys/add")[0], string(slot.Assertion.Response)) {
		if strings.Contains(body, `"prf"`) || strings.Contains(body, "clientExtensionResults") {
			t.Errorf("an assertion carries extension results: %s", body)
		}
	}
}

func TestAssertionIsGoodOnceForOneRequestFromOnePort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	tab.AddAuthenticator(true)
	tab.EnrolPasskey(passphrase)
	first := r.ask("POST /keys/one {}")
	r.Cards(1)
	second := r.ask("POST /keys/two {}")
	cards := r.Cards(2)
	wantRefused := func(what string, card wire.Card, assertion *wire.Assertion) {
		t.Helper()
		_, err := client.Do(t.Context(), r.Admin, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest, Assertion: assertion})
		if !wire.Is(err, wire.WrongProof) {
			t.Fatalf("%s gave %v", what, err)
		}
	}

	forFirst := consoletest.Eval[*wire.Assertion](tab, `async (id) => (await import('/lib/passkey.js')).assert('approve', id)`, first.ID)
	wantRefused("an assertion for another request", cards[1], forFirst)
	gatewaytest.Must(t, r.Admin, wire.Approve, wire.Approval{RequestID: first.ID, Digest: cards[0].Digest, Assertion: forFirst})
	r.want(first, action.Completed, "")

	again := r.ask("POST /keys/one {}")
	if cards = r.Cards(2); cards[1].RequestID != again.ID {
		t.Fatalf("the cards are out of order: %+v", cards)
	}
	wantRefused("an assertion replayed on the same action", cards[1], forFirst)
	signIn := wire.SignInProof{Assertion: consoletest.Eval[*wire.Assertion](tab, `async () => (await import('/lib/passkey.js')).assert('sign-in')`)}
	gatewaytest.Must(t, r.Local, wire.SignIn, signIn)
	if _, err := client.Do(t.Context(), r.Local, wire.SignIn, signIn); !wire.Is(err, wire.WrongProof) {
		t.Fatalf("a replayed sign-in gave %v", err)
	}

	// Another port of localhost shares the passkey, and can have it sign a true challenge.
	signAt := func(url string) *wire.Assertion {
		challenge := gatewaytest.Must(t, r.Admin, wire.NewChallenge, wire.ChallengeFor{Purpose: wire.ForApproval, Subject: second.ID})
		tab.Do(chromedp.Navigate(url))
		return &wire.Assertion{Ticket: challenge.Ticket, Response: json.RawMessage(consoletest.Eval[string](tab,
			`async (options) => JSON.stringify(await navigator.credentials.get({publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options)}))`, challenge.Options))}
	}
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<!doctype html>another app")) }))
	t.Cleanup(other.Close)
	wantRefused("an assertion from another port", cards[0], signAt(strings.Replace(other.URL, "127.0.0.1", "localhost", 1)))
	r.wantSeen("POST /keys/one")
	gatewaytest.Must(t, r.Admin, wire.Approve, wire.Approval{RequestID: second.ID, Digest: cards[0].Digest, Assertion: signAt(r.URL)})
	r.want(second, action.Completed, "")
}

func TestPasskeyThatFailsWidensNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	authenticator := tab.AddAuthenticator(false)
	tab.EnrolPasskey(passphrase)
	tab.Press("Unlock by passkey")
	tab.See("gives no secret (PRF)")
	if slots := gatewaytest.Must(t, r.Admin, wire.Slots, wire.None{}); len(slots) != 1 {
		t.Fatalf("a passkey without PRF got a slot: %+v", slots)
	}

	call := r.ask("POST /keys/new {}")
	card := consoletest.Card(call.ID)
	tab.Go("inbox/" + call.ID)
	consoletest.Call(tab, webauthn.SetUserVerified, webauthn.SetUserVerifiedParams{AuthenticatorID: authenticator})
	tab.PressIn(card, "Approve with passkey")
	tab.SeeIn(card, "No passkey answered, and browsers do not say why.")
	if offers := tab.Text(card + " .decide .actions"); strings.Contains(offers, "click") {
		t.Errorf("a passkey card offers %q", offers)
	}
	tab.Deny(call.ID)
	r.want(call, action.Denied, action.Rejected)
	r.wantSeen()
}
