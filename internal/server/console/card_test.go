package console_test

import (
	"context"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/yett/internal/action"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

func TestCardHidesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")

	const markup = `<img src=x onerror="alert(1)"><script>alert(2)</script>`
	hostile := r.call("POST /admin/x " + markup + "\x1b[2J\u202egnp.exe")
	hostile.Purpose, hostile.Action.Header = markup+"\x1b[31m\u2066", http.Header{"X-Note": {markup}}
	call := r.send(hostile)
	shown := []string{markup + `\x1b[2J\u202egnp.exe`, markup + `\x1b[31m\u2066`, "X-Note: " + markup, "own words"}
	wantText := func() {
		t.Helper()
		tab.SeeIn("main", shown...)
		if consoletest.Eval[bool](tab, `() => Boolean(document.querySelector('main img, main script')) || /[\x1b\u202e\u2066]/.test(document.body.textContent)`) {
			t.Errorf("the agent's text took effect:\n%q", tab.Text("main"))
		}
	}
	wantText()
	tab.Deny(call.ID)
	tab.Go("activity/" + call.ID)
	wantText()

	long := r.ask("PUT /admin/y " + strings.Repeat("a line of filler\n", 80_000) + "the sting in the tail")
	tab.Go("inbox")
	tab.PressIn(consoletest.Card(long.ID), "Show all 1.3 MiB")
	tab.PressIn(consoletest.Card(long.ID), "Show more (300 KiB left)")
	tab.Until("the whole body", `(size) => document.querySelector('.body pre').textContent.length === size`, 17*80_000+21)

	for text, want := range map[string]string{
		`{"b":1.0,"a":{ },"b":[12345678901234567890,"x, \" {y}: "]}`: "{\n  \"b\": 1.0,\n  \"a\": { },\n  \"b\": [\n    12345678901234567890,\n    \"x, \\\" {y}: \"\n  ]\n}",
		`{"a":1} {"a":2}`: `{"a":1} {"a":2}`,
	} {
		if got := consoletest.Eval[string](tab, `async (text) => (await import('/lib/text.js')).indented(text)`, text); got != want {
			t.Errorf("%s was indented as\n%s", text, got)
		}
	}
	const odd = "a\x00\t\n\r\x7f\u0085\u00a0\u00ad\u034f\u200b\u2028\u3164\ufe0f\ufeff\U000e0041 é字😀"
	if got := consoletest.Eval[string](tab, `async (text) => (await import('/lib/text.js')).visible(text)`, odd); got != action.Visible(odd) {
		t.Errorf("the page shows %s where the gateway shows %s", got, action.Visible(odd))
	}
}

func TestCardTakesOnlyItsOwnClick(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	record(tab)

	// A click in the very moment that each card appears.
	consoletest.Eval[bool](tab, `() => {
		window.hasty = 0;
		window.clicker = new MutationObserver((changes) => changes.flatMap((c) => [...c.addedNodes]).forEach((card) => {
			card.querySelectorAll('.decide button').forEach((button) => (button.click(), hasty++));
		}));
		clicker.observe(document.querySelector('.cards'), {childList: true});
		return true;
	}`)
	upper := r.ask("POST /admin/upper")
	tab.See("/admin/upper")
	lower := r.ask("POST /admin/lower")
	tab.Until("clicks on both cards' buttons", `() => hasty === 4 && !clicker.disconnect()`)

	card := consoletest.Card(lower.ID)
	x, y := tab.Point(card, "Approve")
	upper.Cancel()
	tab.SeeIn(consoletest.Card(upper.ID), "Cancelled", "The agent withdrew it")
	third := r.ask("POST /admin/third")
	tab.See("/admin/third")
	tab.Until("the button to be still under the pointer", `(x, y, card) => document.elementFromPoint(x, y).matches(card + ' .primary')`, x, y, card)
	if calls := sent(tab, "cards/"); len(calls) != 0 {
		t.Fatalf("a card that had just appeared took a click: %q", calls)
	}
	tab.Point(card, "Approve")
	tab.Do(chromedp.MouseClickXY(x, y), chromedp.MouseClickXY(x, y))
	r.want(lower, action.Completed, "")

	// A link puts the focus on its card, and never on a button. Details comes first.
	tab.Go("inbox/" + third.ID)
	tab.Point(consoletest.Card(third.ID), "Deny")
	tab.Do(chromedp.KeyEvent(kb.Enter + kb.Tab + kb.Tab + kb.Tab + kb.Enter))
	r.want(third, action.Denied, action.Rejected)
	r.wantSeen("POST /admin/lower")
}

func TestExpiredLinkAsksAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Clock.Advance(time.Hour)
	tab := r.signedIn("")
	call := r.ask("POST /admin/late")
	tab.Until("a countdown by the gateway's clock", `() => /^[012]:\d\d left$/.test(document.querySelector('.countdown')?.textContent)`)
	tab.Go("sessions")
	r.Clock.Advance(3 * time.Minute)
	r.want(call, action.Expired, "")

	tab.Go("inbox/" + call.ID)
	tab.See("Expired", "Nobody decided in time")
	tab.Press("Tell the agent to ask again")
	tab.See("Word is left for the agent.")
	if nudges := gatewaytest.Must(t, r.Local, wire.Nudges, wire.NudgeQuery{RequestIDs: []string{call.ID}}); len(nudges) != 1 {
		t.Errorf("the agent has %d nudges", len(nudges))
	}
	tab.Go("inbox/req_unknown")
	tab.See("No card here")
}

// A reader stands in for the hardware: each scan waits for the test's finger.
type reader struct {
	touches chan sensor.State
	scans   *atomic.Int32
}

func (reader) Probe(context.Context) sensor.Reading { return sensor.Reading{State: sensor.Ready} }
func (reader) OwnLockout() bool                     { return false }

func (r reader) Scan(ctx context.Context, _ string) sensor.Reading {
	r.scans.Add(1)
	select {
	case state := <-r.touches:
		return sensor.Reading{State: state, Code: "framework-code"}
	case <-ctx.Done():
		return sensor.Reading{State: sensor.CancelledByApp}
	}
}

func TestFingerprintCard(t *testing.T) {
	t.Parallel()
	finger := reader{make(chan sensor.State, 5), new(atomic.Int32)}
	r := newRig(t, func(o *server.Options) { o.Gateway.Sensor = finger })
	r.AddCredential(credential.Credential{Name: "safe", URLs: []string{r.target.URL + "/safe"}, PerCall: true, Confirm: action.Biometric}, secret)
	tab := r.signedIn("")
	scan := func(call *gatewaytest.Call, then string) {
		t.Helper()
		tab.PressIn(consoletest.Card(call.ID), "Approve with fingerprint")
		tab.SeeIn(consoletest.Card(call.ID), then)
	}

	call := r.ask("POST /safe/one")
	_, y := tab.Point(consoletest.Card(call.ID), "Approve with fingerprint")
	finger.touches <- sensor.Missed
	scan(call, "That finger was not recognised.")
	tab.See("The last scan was not recognised.")
	if _, after := tab.Point(consoletest.Card(call.ID), "Approve with fingerprint"); math.Abs(after-y) > 1 {
		t.Errorf("a notice moved the button under the pointer from %v to %v", y, after)
	}
	testenv.Eventually(t, "the agent to hear of the retry", func() bool { return call.Progress().Reason == action.BiometricRetry })
	finger.touches <- sensor.Matched
	scan(call, "Approved")
	r.want(call, action.Completed, "")

	call = r.ask("POST /safe/two")
	scan(call, "Touch the fingerprint sensor.")
	testenv.Eventually(t, "the third scan to start", func() bool { return finger.scans.Load() == 3 })
	tab.Press("Cancel the scan")
	tab.SeeIn(consoletest.Card(call.ID), "Cancelled")
	r.want(call, action.Cancelled, action.ByApprover)

	call = r.ask("POST /admin/three")
	card := r.Cards(1)[0]
	tab.SeeIn(consoletest.Card(call.ID), "Use fingerprint")
	for range 5 {
		finger.touches <- sensor.Missed
		gatewaytest.Must(t, r.Admin, wire.Scan, wire.Approval{RequestID: card.RequestID, Digest: card.Digest})
	}
	tab.SeeIn(consoletest.Card(call.ID), "locked out. You can still approve with a click.")
	if page := tab.Text("main"); strings.Contains(page, "Use fingerprint") || strings.Contains(page, "framework-code") {
		t.Errorf("after a lockout the page says:\n%s", page)
	}
	tab.Go("settings")
	tab.Press("Restore the sensor")
	tab.Fill("Your passphrase", passphrase)
	tab.Press("Restore")
	tab.See("count of misses is cleared")
	tab.Go("inbox")
	tab.SeeIn(consoletest.Card(call.ID), "Use fingerprint")
	r.wantSeen("POST /safe/one")
}

func TestAClosedCardSaysWhyAndMakesRoom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	first := r.ask("POST /admin/first " + strings.Repeat("line\n", 30))
	tab.See("/admin/first")
	second := r.ask("POST /admin/second")
	tab.See("/admin/second")
	tab.PressIn(consoletest.Card(first.ID), "Approve")
	tab.Until("the next card to come up under a resting pointer", `(card) => {
		const {top} = document.querySelector(card + ' h2').getBoundingClientRect();
		return top > 0 && top < innerHeight / 2;
	}`, consoletest.Card(second.ID))

	tab.Go("inbox/" + second.ID)
	gatewaytest.Must(t, r.Admin, wire.RotateCredential, wire.Rotation{Name: "admin", Secret: "another-secret-value"})
	tab.SeeIn(consoletest.Card(second.ID), "The credential admin was rotated or edited, so it did not run.")
}

func TestAClosedCardStaysUntilItsOutcomeHasShown(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	consoletest.Eval[bool](tab, `() => {
		const real = window.fetch;
		window.fetch = async (path, init) => {
			if (path === '/v1/requests/fate') await new Promise((late) => setTimeout(late, 5000));
			return real(path, init);
		};
		return true;
	}`)
	call := r.ask("POST /admin/broken")
	tab.PressIn(consoletest.Card(call.ID), "Approve")
	tab.SeeIn(consoletest.Card(call.ID), "The target answered 500.")
}
