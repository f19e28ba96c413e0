package e2e_test

import (
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
)

// homeWithReader has a gateway that uses a real fprintd, with one finger enrolled.
func homeWithReader(t *testing.T, serveArgs ...string) (*home, *testenv.Fprintd) {
	reader, h := testenv.StartFprintd(t), emptyHome(t)
	reader.Enrol()
	h.env = reader.Env()
	h.createVault("")
	h.serve(serveArgs...)
	h.ok("unlock")
	return h, reader
}

func TestApprovingWithAFingerInTheTerminal(t *testing.T) {
	t.Parallel()
	h, reader := homeWithReader(t)
	target := h.bindTally("--per-call", "--confirm", "biometric")
	ask := func() (*running, string) { return h.agentCalls("GET", target.URL), h.cards(1)[0].RequestID }

	call, id := ask()
	k := h.atKeyboard("approve", id).signsIn().sees("a fingerprint", "Approve?").types("y\r").sees("Touch")
	reader.Touch(testenv.WrongFinger)
	k.sees("Try again", "Touch")
	reader.Touch(testenv.RightFinger)
	k.exits(0)
	call.endsAs(action.Completed)

	call, id = ask()
	k = h.atKeyboard("approve", id, "--passphrase-file", h.pass).sees("Touch")
	reader.AwaitScan()
	k.types("\x03").sees("Cancelled").exits(1)
	call.endsAs(action.Cancelled)

	call, id = ask()
	k = h.atKeyboard("approve", id, "--passphrase-file", h.pass)
	for range 5 {
		k.sees("Touch")
		reader.Touch(testenv.WrongFinger)
	}
	k.sees("yett sensor restore").exits(1)
	call.endsAs(action.PathUnavailable)
	h.turnsDown(h.command("doctor"), "", 1, "Five scans")
	mentions(t, h.ok("sensor", "restore"), "ready")

	h.ok("credential", "edit", "api", "--confirm", "click")
	call, id = ask()
	approval := h.start(h.person("approve", id, "--fingerprint"))
	reader.Touch(testenv.RightFinger)
	approval.succeeds()
	call.endsAs(action.Completed)

	call, _ = ask()
	h.atKeyboard("watch").signsIn().sees("[f] approve by fingerprint").types("f\r").sees("Touch")
	reader.Touch(testenv.RightFinger)
	call.endsAs(action.Completed)
	for _, granted := range h.events("approval.granted") {
		if granted.Confirm != action.Biometric {
			t.Errorf("a card was approved by %s", granted.Confirm)
		}
	}
}

func TestDeskTests(t *testing.T) {
	t.Parallel() // It waits for a card to expire.
	h, reader := homeWithReader(t, "--approval-timeout", "30s")
	k := h.atKeyboard("doctor", "--desk").signsIn()
	enter := func(question string) { k.sees(question, "> ").types("\r") }

	enter("Enter denies it")
	reader.Touch(testenv.RightFinger)
	k.sees("PASSED", "Close the lid", "> ").types("\r").sees("still says", "> ")
	reader.Unplug()
	k.types("\r")
	enter("Enter approves it")

	k.sees("PASSED", "connect the reader", "> ")
	reader.Replug()
	k.types("\r").sees("Unplug", "> ")
	reader.Unplug()
	k.types("\r").sees("PASSED", "connect the reader", "> ")
	reader.Replug()
	k.types("\r")

	enter("Enter starts")
	for i := range 5 {
		if i > 0 {
			k.sees("Try again")
		}
		reader.Touch(testenv.WrongFinger)
	}
	k.sees("PASSED", "Leave card")
	enter("Enter approves it")
	k.sees("PASSED", "passed", "passed", "passed", "passed", "passed").exits(0)
	if left := h.ok("credential", "list", "--json"); left != "[]\n" {
		t.Errorf("credentials were left: %s", left)
	}
}

func TestDeskTestsFailSkipAndCleanUp(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	k := h.atKeyboard("doctor", "--desk").signsIn().sees("Enter denies it", "> ").types("\r").sees("Enter approves it", "> ")
	h.ok("deny", h.cards(1)[0].RequestID)
	k.types("\r").sees("FAILED", "Enter approves it", "> ").types("s\r").sees("SKIPPED", "> ").types("\x03").sees("interrupted").exits(1)
	if left := h.ok("credential", "list", "--json"); left != "[]\n" {
		t.Errorf("credentials were left: %s", left)
	}
	h.cards(0)
}
