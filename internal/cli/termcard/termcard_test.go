package termcard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/card"
	"example.com/yett/internal/wire"
)

func cardOf(id string) wire.Card {
	return wire.Card{RequestID: id, Scope: wire.CallScope, Action: "GET /" + id, CanDecide: true, Terms: action.Terms{Confirm: action.Click}}
}

// A desk is a Board, its clock, and the orders that it has given.
type desk struct {
	Board
	now    time.Time
	orders []Order
}

func newDesk(cards ...wire.Card) *desk {
	d := &desk{now: time.Unix(1e9, 0)}
	d.has(cards...)
	d.wait(settling)
	return d
}

func (d *desk) draw() { d.Draw(80, 24, d.now) }

func (d *desk) has(cards ...wire.Card) {
	d.Update(wire.Overview{Cards: slices.Clone(cards)}, d.now)
	d.draw()
}

func (d *desk) wait(quiet time.Duration) {
	d.draw()
	d.now = d.now.Add(quiet)
	d.Quiet(d.now)
}

func (d *desk) types(keys string) {
	for _, key := range keys {
		if order := d.Press(Key(key), d.now); order != nil {
			d.orders = append(d.orders, *order)
		}
	}
}

func TestKeysLandOnlyOnTheCardThatWasMeant(t *testing.T) {
	a, b, changed, tall := cardOf("a"), cardOf("b"), cardOf("a"), cardOf("tall")
	changed.Digest, tall.Document.Subject = "other", []card.Block{card.Quote("Headers", strings.Repeat("padding\n", 25))}
	for name, test := range map[string]struct {
		act  func(*desk)
		want string
	}{
		"a settled card":            {func(d *desk) { d.types("y\r") }, "[Approve a]"},
		"a card that joins it":      {func(d *desk) { d.has(b, a); d.types("n\r") }, "[Deny a]"},
		"a word in the wrong pane":  {func(d *desk) { d.types("yett deny\r") }, "[]"},
		"a card that replaces it":   {func(d *desk) { d.has(b); d.wait(time.Hour); d.types("y\r") }, "[]"},
		"one that comes soon after": {func(d *desk) { d.has(); d.wait(holding / 2); d.has(b); d.wait(time.Hour); d.types("y\r") }, "[]"},
		"one that comes long after": {func(d *desk) { d.has(); d.wait(holding); d.has(b); d.wait(settling); d.types("y\r") }, "[Approve b]"},
		"a change before Enter":     {func(d *desk) { d.types("y"); d.has(changed); d.wait(time.Hour); d.types("\r") }, "[]"},
		"a change just now":         {func(d *desk) { d.has(changed); d.wait(settling / 2); d.types("y\r") }, "[]"},
		"a card not read to its end": {func(d *desk) {
			d.has(a, tall)
			d.types("\t")
			d.wait(settling)
			d.types("y\r")
		}, "[]"},
		"a card read to its end": {func(d *desk) {
			d.has(a, tall)
			d.types("\t")
			d.draw()
			d.types(" ")
			d.wait(settling)
			d.types("y\r")
		}, "[Approve tall]"},
		"keys held down": {func(d *desk) {
			d.has(a, b)
			d.types("y\ry\r")
			d.Answered(Answer{Order: d.orders[0], Closed: true})
			for range 100 {
				d.wait(settling / 2)
				d.types("y\r")
			}
		}, "[Approve a]"},
	} {
		d := newDesk(a)
		test.act(d)
		var got []string
		for _, order := range d.orders {
			got = append(got, string(order.Verb)+" "+order.Card.RequestID)
		}
		if fmt.Sprint(got) != test.want {
			t.Errorf("%s: gave %v, want %s", name, got, test.want)
		}
	}
}

func TestANewCardDoesNotCarryWordOfTheLast(t *testing.T) {
	d := newDesk(cardOf("a"))
	d.types("y\r")
	d.Answered(Answer{Order: d.orders[0], Closed: true, Message: "Approved a."})
	d.has(cardOf("b"))
	if screen := strings.Join(d.Draw(80, 24, d.now), "\n"); strings.Contains(screen, "Approved") {
		t.Errorf("the screen is:\n%s", screen)
	}
}

func TestAStrongerConfirmationIsNeverAClick(t *testing.T) {
	for confirm, want := range map[action.Confirm]Verb{action.Passkey: "", action.Biometric: Scan} {
		c := cardOf("a")
		c.Terms.Confirm = confirm
		d := newDesk()
		d.Update(wire.Overview{Cards: []wire.Card{c}, Sensor: wire.Sensor{Ready: true}}, d.now)
		d.wait(settling)
		if got := d.offered()["y"]; got != want {
			t.Errorf("y on a %s card is %q", confirm, got)
		}
	}
}

func TestTextCannotLeaveItsColumnOrLoseACharacter(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{" ", "    ", "Owner", "界", "\n", "\r", "\t", "\x1b[H", "\u202e", "\xff"}
	for range 300 {
		var text strings.Builder
		for range 1 + random.IntN(100) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		s := &Sheet{Width: 20 + random.IntN(60)}
		s.Quote("", text.String())
		var shown string
		for _, line := range s.Lines {
			rest, indented := strings.CutPrefix(line, strings.Repeat(" ", 2+labelWidth)+quoted)
			if shown += rest; !indented || columns(line) > s.Width || action.Visible(line) != line {
				t.Fatalf("%q at width %d gave the line %q", text.String(), s.Width, line)
			}
		}
		if want := strings.NewReplacer("\n", "", "\t", `\t`).Replace(action.VisibleLines(text.String())); shown != want {
			t.Fatalf("%q shows as %q", want, shown)
		}
	}
}

func TestEveryFormOfADocumentIsDrawnInOrder(t *testing.T) {
	refs := []action.RefUpdate{{Name: "a", Old: "1"}, {Name: "b", New: "2"}, {Name: "c", Old: "3", New: "4", PossiblyForced: true}}
	purpose := card.Block{Form: card.PurposeForm, Label: "Unchecked", Lines: []card.Line{{card.Plain.Of(strings.Repeat("x", 2000))}}}
	c := wire.Card{Body: &wire.BodyPage{Body: action.Body{Size: 4}, Text: "PACK"}, Document: card.Document{
		Kind: "Review", Title: "Let it?", Tags: card.Line{card.Bad.Of("High impact")},
		Subject: []card.Block{card.Exact(card.Line{card.Plain.Of("ssh host")}, "cd /srv\nreboot"), card.Refs(refs), card.Body("Pack", action.Body{Size: 4}, card.ShowNone)},
		Context: []card.Block{card.List("Waiting", card.Code, []string{"GET /x", "GET /y"}), card.Notice("Mind."), purpose},
		Details: card.Process(action.Process{PID: 7, Executable: "/usr/bin/node", Script: "/opt/agent.js", Supplier: "nodejs", Chain: []string{"zsh"}}),
	}}
	drawn := View{Card: c, Detailed: true}.String()
	rest := drawn
	for _, want := range []string{
		"Review · High impact", "Let it?", "ssh host\n", "│ cd /srv\n", "│ reboot\n", "a  DELETED", "b  created", "c  POSSIBLY FORCED 3 → 4", "FOLDED: 4 bytes",
		"GET /x\n", "GET /y\n", "Mind.", "│ " + strings.Repeat("x", purposeColumns-1) + "…", "nodejs", "/opt/agent.js", "pid 7 ← zsh",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", want, drawn)
		}
	}
	if folded := (View{Card: c}).String(); strings.Contains(folded, "nodejs") {
		t.Errorf("the details show unasked:\n%s", folded)
	}
}
