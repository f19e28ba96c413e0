package console_test

import (
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestMainFlowsInFirefox(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.mainFlows(consoletest.OpenFirefox(t, r.URL))
}

func TestMainFlowsByKeyboardAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := chromium.Open(t, r.URL)
	tab.AddAuthenticator(false)
	tab.PutMouseAway()
	r.mainFlows(tab)
}

// mainFlows is a working day, which reaches each page by its link.
func (r *rig) mainFlows(tab *consoletest.Tab) {
	owner := r.addBilling("https://billing.example.com")["sre-one"]
	decide := func(call *gatewaytest.Call, button string, want action.Status, why action.Reason) {
		tab.PressIn(consoletest.Card(call.ID), button)
		r.want(call, want, why)
	}
	tab.SignIn("", passphrase)
	tab.Press("Credentials")
	tab.Press("Add a credential")
	tab.Fill("Name", "tracker")
	tab.Fill("URL prefixes", r.target.URL+"/issues")
	tab.Fill("Token", secret)
	tab.Press("Add")
	tab.SeeIn("main", r.target.URL+"/issues")

	tab.Press("Inbox")
	decide(r.ask("GET /issues/1"), "Approve", action.Completed, "")
	decide(r.ask("DELETE /admin/all"), "Deny", action.Denied, action.Rejected)
	tab.Press("Settings")
	tab.Press("Add a passkey")
	tab.Fill("Your passphrase", passphrase)
	tab.Press("Add")
	tab.See("The passkey is enrolled.")
	tab.Press("Inbox")
	decide(r.ask("POST /keys/new {}"), "Approve with passkey", action.Completed, "")
	r.wantSeen("GET /issues/1", "POST /keys/new")
	tab.Press("See its record")
	tab.See("the target answered 200")

	tab.Press("Sessions")
	tab.Press("Revoke")
	tab.Press("Revoke")
	tab.SeeIn("main", "revoked")
	gatewaytest.Must(r.t, owner, wire.OfferShift, wire.Offer{Service: "billing-api", To: gatewaytest.Admin})
	tab.Press("Shifts")
	tab.Press("Accept the shift")
	tab.Press("Accept")
	tab.Press("Hand over")
	tab.Fill("To", "duty-manager")
	tab.Press("Offer")
	tab.See("duty-manager by offer", "sre-two by the schedule")
	tab.Press("Withdraw the offer")
	tab.See("The offer to duty-manager is withdrawn.")
	tab.Press("Incidents")
	tab.Press("Open an incident")
	tab.Fill("Reference", "INC-7")
	tab.Press("billing-api")
	tab.Press("change payment routing")
	tab.Press("Open")
	tab.See("Commander admin")

	tab.Press("Lock")
	tab.Fill("Passphrase or recovery key", passphrase)
	tab.Press("Unlock")
	tab.Press("Settings")
	tab.Press("Sign out")
	tab.Press("Sign in with a passkey")
	tab.See("Vault open")
}
