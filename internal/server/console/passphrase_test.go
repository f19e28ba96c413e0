package console_test

import (
	"testing"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestChangingAndRecoveringAPassphrase(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	key := gatewaytest.Must(t, r.Admin, wire.AddSlot, wire.NewSlot{Kind: vault.Recovery}).RecoveryKey
	tab := r.signedIn("")
	tab.Go("settings")
	tab.Press("Change: your passphrase")
	tab.Fill("Your passphrase now", passphrase)
	tab.Fill("New passphrase", "password")
	tab.Fill("The same again", "password")
	tab.PressIn("dialog", "Change")
	tab.See("too easy to guess")
	tab.Press("Generate one")
	tab.See("Keep these words")
	look(t, tab, "change-passphrase", "Keep these words")
	if problem := tab.Text(".problem"); problem != "" {
		t.Errorf("the generated passphrase is shown with %q", problem)
	}
	generated := tab.Text(".once")
	tab.Fill("The same again", generated)
	tab.PressIn("dialog", "Change")
	tab.See("signs you in, and opens the vault. The vault has a new key.")
	tab.Press("Change the vault’s key")
	tab.PressIn("dialog", "Change the key")
	tab.Until("the dialog to close", `() => !document.querySelector('dialog[open]')`)
	look(t, tab, "rekeyed", "Vault slots")

	token := consoletest.Eval[string](tab, `async () => (await import('/lib/token.js')).token()`)
	tab.Press("Sign out")
	tab.See("Forgot your passphrase?")
	if _, err := client.Do(t.Context(), r.Local.As(token), wire.ListApprovers, wire.None{}); !wire.Is(err, wire.Unauthenticated) {
		t.Errorf("the token that signed out gave %v", err)
	}
	tab.SignIn("", generated)
	tab.Press("Lock")
	tab.See("Vault locked")
	tab.Press("Use your recovery key")
	look(t, tab, "recover", "Recovery key")
	tab.Fill("Recovery key", key)
	tab.Fill("New passphrase", passphrase)
	tab.Fill("The same again", passphrase)
	tab.Press("Recover")
	tab.See("You are signed in as admin")
	tab.Go("people")
	look(t, tab, "recovered", "Used a recovery key")
}
