package console_test

import (
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// signInAtIssuer starts from the sign-in page, and goes by way of the issuer's.
func signInAtIssuer(tab *consoletest.Tab, account string) {
	tab.Press("Use single sign-on")
	tab.Fill("Account", account)
	tab.Press("Continue")
}

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	issuer := testenv.StartIssuer(t, r.URL+"/")
	issuer.SetAccount("audrey", "security")
	admin := r.signedIn("")
	admin.Go("people")
	admin.Press("Set up: single sign-on")
	admin.Fill("Issuer", issuer.URL)
	admin.Fill("Client ID", issuer.ClientID)
	admin.Fill("Client secret", issuer.ClientSecret)
	admin.Fill("Groups of auditors, one a line", "security\n")
	look(t, admin, "sso-set-up", "redirect URL")
	admin.Press("Save")
	admin.See("Auditors: security")

	tab := admin.NewProfile(r.URL + "/#/settings")
	look(t, tab, "sso-sign-in", "Use single sign-on")
	signInAtIssuer(tab, "audrey")
	tab.See("You are signed in as audrey, an auditor.")
	if left := consoletest.Eval[string](tab, `() => location.search + Object.keys(sessionStorage).join()`); left != "" {
		t.Errorf("the sign-in left %q behind", left)
	}
	tab.AddAuthenticator(false)
	tab.Press("Add a passkey")
	tab.Press("Add")
	tab.See("The passkey is enrolled.")
	look(t, admin, "sso-people", "audrey", "single sign-on · 1 passkey")
}

func TestTwoPeopleFromTheIssuerApproveOneCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	issuer := testenv.StartIssuer(t, r.URL+"/")
	gatewaytest.Must(t, r.Admin, wire.SetSSO, wire.NewSSO{
		ClientSecret: credential.Secret(issuer.ClientSecret), SSO: wire.SSO{Issuer: issuer.URL, ClientID: issuer.ClientID, Approvers: []string{"sre"}},
	})
	signedIn := func(tab *consoletest.Tab, name string) *consoletest.Tab {
		issuer.SetAccount(name, "sre")
		signInAtIssuer(tab, name)
		tab.AddAuthenticator(false)
		tab.Press("Add a passkey")
		tab.Press("Add")
		tab.See("The passkey is enrolled.")
		return tab
	}
	first := signedIn(chromium.Open(t, r.URL+"/#/settings"), "sre-one")
	second := signedIn(first.NewProfile(r.URL+"/#/settings"), "sre-two")
	file := service.File{Services: []*service.Service{{
		Name: "billing", ActiveOwner: "sre-one", BackupOwner: "sre-two", Credentials: []string{"api"}, ApprovalTimeout: service.MaxTimeout,
		Actions: []service.Action{{
			Name: "refund", Rule: action.PerCall, Match: []string{"POST /api/refunds"}, TwoPeople: true,
			Risk: action.Bounded, Confirm: action.Passkey, Rollback: "Charge the customer again.",
		}},
	}}}
	gatewaytest.Must(t, r.Admin, wire.ApplyServices, wire.Application{File: file, Changes: gatewaytest.Must(t, r.Admin, wire.PlanServices, file).Changes})

	call := r.ask(`POST /api/refunds {"amount": 120}`)
	first.Go("inbox/" + call.ID)
	look(t, first, "two-people", "Two people")
	first.PressIn(consoletest.Card(call.ID), "Approve with passkey")
	look(t, first, "two-people-first", "sre-one has approved", "Waiting for sre-two")
	r.wantSeen()
	second.Approve(call.ID)
	r.want(call, action.Completed, "")
	r.wantSeen("POST /api/refunds")

	for _, name := range []string{"sre-one", "sre-two"} {
		receipt := gatewaytest.Must(t, r.Admin, wire.Receipt, wire.ReceiptQuery{Name: call.ID, Approver: name})
		if _, err := receipt.Verify(); err != nil || receipt.Receipt.Challenge.Approver != name {
			t.Errorf("the receipt of %s is %+v: %v", name, receipt.Receipt.Challenge, err)
		}
	}
	second.Go("activity/" + call.ID)
	look(t, second, "two-people-story", "And by", "Approved, 1 of 2", "Download sre-one’s receipt")
}
