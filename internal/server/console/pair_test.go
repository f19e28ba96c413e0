package console_test

import (
	"testing"

	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestAPageIsSignedInFromTheTerminal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := chromium.Open(t, r.URL+"/#/pair")
	tab.SeeIn(".pairing-code", " ")
	look(t, tab, "pair", "Sign in from your terminal")
	token := gatewaytest.Must(t, r.Local, wire.SignIn, wire.SignInProof{Passphrase: passphrase}).Token
	gatewaytest.Must(t, r.Admin, wire.ConfirmPairing, wire.Pairing{Code: tab.Text(".pairing-code"), Token: token})
	tab.See("Vault open", "Nothing is waiting")
}
