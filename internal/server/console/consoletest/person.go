package consoletest

import (
	"github.com/chromedp/cdproto/webauthn"
)

// SignIn signs in with a passphrase. An empty name is the first admin's.
func (tab *Tab) SignIn(name, passphrase string) {
	tab.t.Helper()
	tab.Fill("Name", name)
	tab.Fill("Passphrase", passphrase)
	tab.Press("Sign in")
	tab.See("Vault open")
}

// AddAuthenticator plugs in a virtual authenticator that verifies its user at
// once, and has PRF if asked. It lasts as long as the tab.
func (tab *Tab) AddAuthenticator(prf bool) webauthn.AuthenticatorID {
	tab.t.Helper()
	Call(tab, webauthn.Enable, webauthn.EnableParams{})
	return Call(tab, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: webauthn.AuthenticatorProtocolCtap2, Ctap2version: webauthn.Ctap2versionCtap21, Transport: webauthn.AuthenticatorTransportInternal,
		HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true, HasPrf: prf,
	}}).AuthenticatorID
}

// EnrolPasskey gives the signed-in person their first passkey, on an
// authenticator that the tab already has. It leaves the tab at Settings.
func (tab *Tab) EnrolPasskey(passphrase string) {
	tab.t.Helper()
	tab.Go("settings")
	tab.Press("Add a passkey")
	tab.Fill("Name it", "Test key")
	tab.Fill("Your passphrase", passphrase)
	tab.Press("Add")
	tab.SeeIn("main", "Test key")
}

// Card is the selector of a request's card.
func Card(requestID string) string { return "#" + requestID }

// Approve opens a request's card and takes its first offer: the passkey if the
// person has one, else a click. It returns once the card says so.
func (tab *Tab) Approve(requestID string) {
	tab.t.Helper()
	tab.Go("inbox/" + requestID)
	first := Card(requestID) + " .decide .primary"
	tab.SeeIn(first, "Approve")
	tab.PressIn(Card(requestID), tab.Text(first))
	tab.SeeIn(Card(requestID)+" .fate", "Approved")
}

// Deny opens a request's card and denies it.
func (tab *Tab) Deny(requestID string) {
	tab.t.Helper()
	tab.Go("inbox/" + requestID)
	tab.PressIn(Card(requestID), "Deny")
	tab.SeeIn(Card(requestID)+" .fate", "Denied")
}
