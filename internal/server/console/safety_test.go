package console_test

import (
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/wire"
)

func TestUnseenCardTakesNoDecision(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	tab.Do(chromedp.EmulateViewport(390, 720, chromedp.EmulateMobile))
	const body = ` {"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8,"i":9}`
	first := r.ask("POST /admin/first" + body)
	tab.See("/admin/first")
	second := r.ask("POST /admin/second" + body)
	card := consoletest.Card(second.ID)
	tab.Point(card, "Approve") // Having once been read is not enough for a card that then moves.
	tab.PressIn(consoletest.Card(first.ID), "Approve")
	tab.SeeIn(consoletest.Card(first.ID), "The target answered 200.")
	record(tab)

	// The second card takes the first's place, with only its foot in view, and gets a late tap.
	consoletest.Eval[bool](tab, `async (card) => {
		document.querySelector('.dismiss')?.click();
		document.body.style.paddingBottom = '100vh';
		const approve = document.querySelector(card + ' .primary');
		approve.scrollIntoView({block: 'center'});
		await new Promise((settled) => setTimeout(settled, 1200));
		approve.click();
		return true;
	}`, card)
	if calls := sent(tab, "cards/approve"); len(calls) != 0 {
		t.Fatalf("a card was approved unseen: %q", calls)
	}
	tab.Until("the tap to bring the action into view", `(card) => document.querySelector(card + ' h2').getBoundingClientRect().top > 0`, card)
	tab.PressIn(card, "Approve")
	r.want(second, action.Completed, "")
}

func TestClosedCardClaimsOnlyWhatWasSeen(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	broken := r.ask("POST /admin/broken")
	tab.Approve(broken.ID)
	tab.SeeIn(consoletest.Card(broken.ID), "it met an error", "The target answered 500.")

	review := r.send(question(t, action.Review, "POST", "https://app.example.com/exports", map[string]any{}))
	tab.Approve(review.ID)
	tab.SeeIn(consoletest.Card(review.ID), "only if its sender tries again")
}

func TestChangingKindKeepsTheOtherChoices(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	tab := r.signedIn("")
	tab.Go("credentials")
	tab.Press("Add a credential")
	tab.Press("Ask me about every call, even reads")
	for pair := range slices.Chunk([]string{
		"Name", "strict", "URL prefixes", "https://a.example.com", "Approve with", "passkey", "Environment variables", "A_KEY",
		"Kind", "feed", "Kind", "header", "Key", secret,
	}, 2) {
		tab.Fill(pair[0], pair[1])
	}
	tab.Press("Add")
	tab.See("strict is in the vault.")
	all := gatewaytest.Must(t, r.Admin, wire.ListCredentials, wire.None{})
	got := all[slices.IndexFunc(all, func(c wire.Credential) bool { return c.Name == "strict" })]
	if !got.PerCall || got.Confirm != action.Passkey || !slices.Equal(got.Env, []string{"A_KEY"}) {
		t.Errorf("the credential became %+v", got)
	}
}
