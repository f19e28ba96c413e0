package termcard

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

func card(id string) wire.Card {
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
	a, b, changed, tall := card("a"), card("b"), card("a"), card("tall")
	changed.Digest, tall.Headers = "other", http.Header{"X": slices.Repeat([]string{"padding"}, 25)}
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
	d := newDesk(card("a"))
	d.types("y\r")
	d.Answered(Answer{Order: d.orders[0], Closed: true, Message: "Approved a."})
	d.has(card("b"))
	if screen := strings.Join(d.Draw(80, 24, d.now), "\n"); strings.Contains(screen, "Approved") {
		t.Errorf("the screen is:\n%s", screen)
	}
}

func TestAStrongerConfirmationIsNeverAClick(t *testing.T) {
	for confirm, want := range map[action.Confirm]Verb{action.Passkey: "", action.Biometric: Scan} {
		c := card("a")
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

func TestCardsShowWhatIsDecidedInOrder(t *testing.T) {
	process := action.Process{PID: 7, Executable: "/usr/bin/node", Script: "/opt/agent.js", Supplier: "nodejs", Chain: []string{"zsh"}}
	session := wire.Card{Scope: wire.SessionScope, Asker: wire.Asker{Door: wire.MCP, Process: process}, Purpose: "why", Waiting: []string{"GET /x"},
		Grant: &wire.Grant{Service: "billing", Channels: []action.Channel{action.HTTP}, Credentials: []string{"admin"}}}
	push := wire.Card{Scope: wire.CallScope, Channel: action.SSH, Action: "git push repo", Operation: "git-receive-pack 'repo'", Target: "git@host:22",
		Terms: action.Terms{Risk: action.HighImpact}, Body: &wire.BodyPage{Body: action.Body{Size: 4}, Text: "PACK"},
		Git: &action.Git{Repository: "repo", Refs: []action.RefUpdate{{Name: "a", Old: "1"}, {Name: "b", New: "2"}, {Name: "c", Old: "3", New: "4", PossiblyForced: true}}}}
	script := wire.Card{Channel: action.SSH, Action: "cut short…", Operation: "cd /srv\nreboot", Target: "deploy@host:22", Purpose: strings.Repeat("x", 2000)}
	for _, test := range []struct {
		card wire.Card
		want []string
	}{
		{session, []string{"Session", "nodejs", "/opt/agent.js", "pid 7 ← zsh", "whichever conversation", "billing, over http", "admin", "Until", "cannot ask again", "GET /x", "agent's own words", "why"}},
		{script, []string{"ssh deploy@host:22\n", "│ cd /srv\n", "│ reboot\n", "│ " + strings.Repeat("x", purposeColumns-1) + "…"}},
		{push, []string{"One call", "a  DELETED", "b  created", "c  POSSIBLY FORCED  3 → 4", "git-receive-pack 'repo'", "none is stated", "none is stated", "FOLDED: 4 bytes"}},
	} {
		drawn := View{Card: test.card}.String()
		rest := drawn
		for _, want := range test.want {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("%q is missing or out of order in:\n%s", want, drawn)
			}
		}
	}
}
