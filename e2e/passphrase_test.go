package e2e_test

import (
	"regexp"
	"testing"
)

func TestASoleAdminGetsBackIn(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	h.turnsDown(h.command("init", "--passphrase-file", h.write("weak", "12345678")), "", 1, "easy to guess")
	k := h.atKeyboard("init").whispers("Choose", "password").sees("easy to guess", "Choose").types("\r").sees("The same again")
	generated := regexp.MustCompile(`    ((?:[a-z-]+ ){5}[a-z-]+)`).FindStringSubmatch(k.shown.String())[1]
	k.types(generated + "\r").sees("Created a vault").exits(0)
	paper := h.write("paper", regexp.MustCompile(`([A-Z2-7]{4}-){7}[A-Z2-7]{4}`).FindString(k.shown.String()))

	h.serve()
	h.turnsDown(h.command("recover", "--passphrase-file", paper), "", 2, "--new-passphrase-file")
	mentions(t, h.ok("recover", "--passphrase-file", paper, "--new-passphrase-file", h.pass), "opens the vault")
	h.turnsDown(h.command("approver", "list", "--passphrase-file", h.write("forgotten", generated)), "", 1, "wrong passphrase")
	h.turnsDown(h.command("approver", "list", "--passphrase-file", paper), "", 1, "`yett recover`")
	h.ok("lock")
	h.atKeyboard("unlock", "--passphrase-file", paper).sees("`yett recover`", "The vault is open").exits(0)

	const next = "otter lantern quarry"
	h.atKeyboard("passphrase").signsIn().whispers("Choose", next).whispers("again", next).sees("opens the vault").exits(0)
	h.turnsDown(h.person("vault", "slot", "add", "recovery"), "", 1, "wrong passphrase")
}
