package console_test

import (
	"testing"

	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/testenv"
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
