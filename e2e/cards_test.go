package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// longBody takes several pages, and ends in a line that a fold would hide.
func longBody() string {
	var body strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&body, "%-80d\n", i)
	}
	return body.String() + "the hidden tail"
}

func TestApproveShowsTheCardAndAsks(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	target := h.bindTally("--per-call")
	call := h.agentCalls("POST", target.URL+"/pay?to=vendor", "-H", "X-Note: plain", "-d", "@"+h.write("body", longBody()), "--purpose", "trust\n  Owner  me\x1b[2J")
	id := h.cards(1)[0].RequestID

	summary := h.start(h.command("pending")).succeeds()
	mentions(t, summary, id, "call", "POST")
	omits(t, summary, "vendor", "trust")
	mentions(t, h.ok("pending"), "/pay?to=vendor", "X-Note: plain", "FOLDED", `│ trust Owner me\x1b[2J`)
	mentions(t, h.ok("pending", id), "the hidden tail")
	h.turnsDown(h.command("approve", id), "y\n", 1, "no terminal")

	h.atKeyboard("approve", id).whispers("Passphrase", "not the passphrase").sees("wrong").exits(1)
	h.atKeyboard("approve", id).signsIn().sees("One call", "agent's own words", "Approve?").types("\r").sees("not approved").exits(1)
	k := h.atKeyboard("approve", id).signsIn().sees("Approve?").types("b\r").sees("the hidden tail", "POST", "Approve?")
	if len(target.reached()) != 0 {
		t.Fatal("the call ran before it was approved")
	}
	k.types("y\r").sees("Approved").exits(0)
	omits(t, k.shown.String(), passphrase, "\x1b")
	call.endsAs(action.Completed)
	h.turnsDown(h.person("approve", id), "", 1, "it is completed")
	mentions(t, h.ok("audit", "explain", id), "admin as admin, with a click", "the target answered 200", "are unchanged")
}

func TestApproveForLimitsAGrant(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	target, sh := h.bindTally(), h.agentShell()
	wait := sh.begin("curl -sf %s/orders", target.URL)
	h.ok("approve", "--for", "20m", h.cards(1)[0].RequestID)
	sh.expect(true, wait)
	grant := decode[[]wire.Session](t, h.ok("sessions", "--json"))[0].Grants[0]
	if left := time.Until(grant.Until); left > 20*time.Minute || left < 15*time.Minute {
		t.Errorf("the grant lasts %v", left)
	}
}

func TestRefusingNeedsNoPassphrase(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	for _, list := range [][]string{{"pending"}, {"sessions"}, {"credential", "list"}, {"service", "list"}, {"shift"}, {"incident"}, {"exception"}} {
		if got := h.ok(append(list, "--json")...); got != "[]\n" {
			t.Errorf("%v printed %q", list, got)
		}
	}
	target, wrong := h.bindTally("--per-call"), h.write("wrong", "not the passphrase")
	for _, flags := range [][]string{nil, {"--passphrase-file", wrong}, {"--passphrase-file", h.pass}} {
		call := h.agentCalls("GET", target.URL)
		h.start(h.command(append(flags, "deny", h.cards(1)[0].RequestID)...)).succeeds()
		call.endsAs(action.Denied)
	}
	if denials := h.events("request.denied"); len(denials) != 3 || denials[1].Approver != "" || denials[2].Approver != "admin" {
		t.Errorf("only the last denial should name its approver: %+v", denials)
	}

	call := h.agentCalls("GET", target.URL)
	session := h.cards(1)[0].SessionID
	mentions(t, h.start(h.command("sessions")).succeeds(), session, "live")
	h.start(h.command("revoke", session)).succeeds()
	if call.wait() != 1 || len(target.reached()) != 0 {
		t.Errorf("a refused call ran: %s", call.output())
	}
	h.ok("lock")
	if got := h.ok("pending", "--json"); got != "[]\n" {
		t.Errorf("a locked vault has the cards %q", got)
	}
}

func TestWatchDecidesOnlyTheCardThatWasMeant(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	target := h.bindTally("--per-call")
	k := h.atKeyboard("watch").signsIn().sees("No card is open")
	var calls []*running
	for i, path := range []string{"/one", "/two", "/three"} {
		calls = append(calls, h.agentCalls("POST", target.URL+path, "-d", "@"+h.write("body"+path, longBody())))
		h.cards(i + 1)
	}

	// Keys typed ahead go nowhere.
	k.sees("card 1 of 3", "/one", "[y] approve").types("y\ry\ry\r").sees("/two", "[y] approve")
	calls[0].endsAs(action.Completed)

	// Nor do those meant for a card that has just gone.
	k.types("y").sees("Approve? Enter")
	calls[1].stop(syscall.SIGINT)
	k.sees("has closed", "Cards waiting: 1").types("\ry\r").sees("/three", "[y] approve")

	k.types("b").sees("bytes 1 to", "[b] the next part").types("b").sees("bytes 262145 to").types(strings.Repeat(" ", 40)).sees("the hidden tail")
	k.types("b").sees("[n] deny").types("n\r").sees("Denied")
	calls[2].endsAs(action.Denied)
	if got := target.reached(); len(got) != 1 || got[0].URL.Path != "/one" {
		t.Errorf("%d calls ran, and only the first was approved", len(got))
	}
	k.types("q").sees("\x1b[?1049l").exits(0)
}

func TestWatchOutlivesALockAndARestart(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	target := h.bindTally()
	signedIn, anonymous := h.start(h.person("watch", "--json")), h.start(h.command("watch"))
	bothPrintTheCard := func() (id string) {
		t.Helper()
		id = h.cards(1)[0].RequestID
		testenv.Eventually(t, "the printed cards", func() bool {
			return strings.Contains(signedIn.stdout.String(), id) && strings.Contains(anonymous.stdout.String(), id)
		})
		return id
	}
	before := h.agentCalls("GET", target.URL+"/before")
	bothPrintTheCard()
	before.stop(syscall.SIGINT)
	h.cards(0)
	k := h.atKeyboard("watch").signsIn().sees("No card is open")

	h.ok("lock")
	k.sees("the vault is locked")
	h.gateway.stop(syscall.SIGTERM)
	k.sees("no gateway is running")
	h.serve()
	h.ok("unlock")
	k.signsIn()

	call := h.agentCalls("GET", target.URL+"/again?key=value")
	id := bothPrintTheCard()
	k.sees("Session", "Supplier", "/again", "[y] approve").types("y\r")
	call.endsAs(action.Completed)
	if anonymous.stop(syscall.SIGINT) != 0 || signedIn.stop(syscall.SIGTERM) != 0 {
		t.Error("a signal is how watch ends, and no error")
	}
	if printed := slices.Collect(strings.Lines(signedIn.stdout.String())); len(printed) != 2 || decode[wire.Card](t, printed[1]).RequestID != id {
		t.Errorf("want each card once, got %s", printed)
	}
	omits(t, anonymous.output(), "key=value")
}

func TestAPasskeyCardPointsToTheConsole(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	h.enrolVirtualPasskey()
	target := h.bindTally("--confirm", "passkey")
	h.agentCalls("GET", target.URL)
	card := h.cards(1)[0]
	h.turnsDown(h.person("approve", card.RequestID), "", 1, card.URL)
	h.atKeyboard("approve", card.RequestID).signsIn().sees("needs a passkey", card.URL).exits(1)
	h.turnsDown(h.person("vault", "slot", "add", "passkey"), "", 1, h.console)
	h.cards(1)
}
