package termcard

import (
	"reflect"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

const (
	// A card takes a decision only once it has been on the screen, with no key
	// pressed, for settling.
	settling = time.Second
	// holding is how long the place of a card that vanished is kept empty, when
	// there is no other.
	holding = 10 * time.Second
)

// A Verb is something that a person has the gateway do about a card.
type Verb string

// The verbs.
const (
	Approve        Verb = "Approve"
	ApproveSimilar Verb = "Allow similar calls"
	Scan           Verb = "Approve by fingerprint"
	Deny           Verb = "Deny"
	Pass           Verb = "Pass on"
	CancelScan     Verb = "Cancel the scan"
	ReadBody       Verb = "Read the body"
)

// An Order is a verb, with the card as the person saw it.
type Order struct {
	Verb Verb
	Card wire.Card
	// Offset is where ReadBody starts.
	Offset int64
}

// An Answer is what came of an Order.
type Answer struct {
	Order
	// Closed is set if the order decided the card.
	Closed  bool
	Message string
	Page    *wire.BodyPage
}

// A Board is the state of `yett watch`: the open cards, and the one that keys
// apply to. It does no I/O.
//
// No key lands on a card that it was not meant for. A card is never displaced by
// another. One that comes up or changes takes no decision until it has settled.
// One that vanishes leaves its place empty. And a decision is a letter, then Enter.
type Board struct {
	overview wire.Overview
	shown    *wire.Card
	// vanished is when the shown card went, without a decision made here.
	vanished time.Time

	// stirred is when the card was first drawn, or a key last went astray. It is
	// zero until the card has been drawn.
	stirred time.Time
	settled bool
	// read is set once the card's last line has been on the screen.
	read bool
	// chosen awaits Enter, and busy awaits its Answer.
	chosen, busy Verb
	message      string

	// page, which starts at offset, is shown in place of the card.
	page   *wire.BodyPage
	offset int64
	// detailed adds each card's details.
	detailed bool
	// top is the first line on the screen, of room.
	top, room int
}

// Update takes the cards as they are now, and reports whether any is new.
func (b *Board) Update(overview wire.Overview, now time.Time) (arrived bool) {
	arrived = slices.ContainsFunc(overview.Cards, func(c wire.Card) bool { return b.find(c.RequestID) < 0 })
	b.lapse(now)
	b.overview = overview
	if b.shown != nil {
		switch i := b.find(b.shown.RequestID); {
		case i < 0:
			b.message, b.vanished = b.shown.RequestID+" has closed: it expired, was withdrawn or was decided elsewhere.", now
			b.show(-1)
		case !reflect.DeepEqual(*b.shown, overview.Cards[i]):
			b.shown, b.read = &overview.Cards[i], false
			b.unsettle(time.Time{})
		}
	} else if arrived && b.vanished.IsZero() {
		b.message = "" // Word of the last card would pass for word of this one.
	}
	b.fill()
	return arrived
}

func (b *Board) find(id string) int {
	return slices.IndexFunc(b.overview.Cards, func(c wire.Card) bool { return c.RequestID == id })
}

func (b *Board) lapse(now time.Time) {
	if len(b.overview.Cards) == 0 && now.Sub(b.vanished) >= holding {
		b.vanished = time.Time{}
	}
}

// fill brings up the oldest card if the place is free.
func (b *Board) fill() {
	if b.shown == nil && b.vanished.IsZero() && len(b.overview.Cards) > 0 {
		b.show(0)
	}
}

// show brings up the card at an index, or none.
func (b *Board) show(i int) {
	b.shown, b.page, b.top, b.read = nil, nil, 0, false
	if b.unsettle(time.Time{}); i >= 0 {
		b.shown, b.vanished = &b.overview.Cards[i], time.Time{}
	}
}

func (b *Board) unsettle(now time.Time) { b.stirred, b.settled, b.chosen = now, false, "" }

// Quiet says that no key was waiting at the given time.
func (b *Board) Quiet(at time.Time) {
	if b.shown != nil && b.busy == "" && !b.stirred.IsZero() && at.Sub(b.stirred) >= settling {
		b.settled = true
	}
}

// Press takes one key, and gives the order that it completes, if any.
func (b *Board) Press(key Key, now time.Time) *Order {
	switch {
	case b.busy == Scan && key == Escape && b.shown != nil:
		return &Order{Verb: CancelScan, Card: *b.shown}
	case b.busy != "":
	case b.shown == nil:
		if key == Enter && len(b.overview.Cards) > 0 {
			b.message = ""
			b.show(0)
		}
	case b.chosen != "" && key == Enter:
		b.busy, b.message = b.chosen, ""
		b.unsettle(now)
		return &Order{Verb: b.busy, Card: *b.shown}
	case b.chosen != "":
		b.unsettle(now)
	case key == "b" && Folds(*b.shown):
		return b.turnPage()
	case b.move(key):
	case b.offered()[key] != "":
		b.chosen = b.offered()[key]
	case !b.stirred.IsZero():
		b.unsettle(now)
	}
	return nil
}

// offered gives the decisions that the shown card takes now.
func (b *Board) offered() map[Key]Verb {
	if !b.settled || b.page != nil {
		return nil
	}
	c, verbs := b.shown, map[Key]Verb{}
	if !b.overview.Me.Auditor {
		verbs["n"] = Deny
	}
	if c.CanPass {
		verbs["p"] = Pass
	}
	switch {
	case !b.read || !c.CanDecide || c.Document.Elsewhere != nil:
	case c.Terms.Confirm == action.Click:
		if verbs["y"] = Approve; b.overview.Sensor.Ready {
			verbs["f"] = Scan
		}
	case c.Terms.Confirm == action.Biometric && b.overview.Sensor.Ready:
		verbs["y"] = Scan
	}
	if verbs["y"] == Approve && c.Similar != "" {
		verbs["s"] = ApproveSimilar
	}
	return verbs
}

// move handles the keys that decide nothing.
func (b *Board) move(key Key) bool {
	switch key {
	case Down, "j":
		b.top++
	case Up, "k":
		b.top--
	case PageDown, " ":
		b.top += b.room
	case PageUp:
		b.top -= b.room
	case "d":
		b.detailed = !b.detailed
	case Escape:
		b.page, b.top = nil, 0
	case Tab:
		b.message = ""
		b.show((b.find(b.shown.RequestID) + 1) % len(b.overview.Cards))
	default:
		return false
	}
	return true
}

// turnPage goes through the body's pages, and then back to the card.
func (b *Board) turnPage() *Order {
	order := &Order{Verb: ReadBody, Card: *b.shown}
	if b.page != nil {
		if order.Offset = b.page.NextOffset; order.Offset == 0 {
			b.page, b.top = nil, 0
			return nil
		}
	}
	b.busy = ReadBody
	return order
}

// Answered takes what came of an order.
func (b *Board) Answered(a Answer) {
	if a.Verb == CancelScan {
		return // The scan itself answers.
	}
	b.busy, b.message = "", a.Message
	b.unsettle(time.Time{})
	if a.Page != nil && b.shown != nil && b.shown.RequestID == a.Card.RequestID {
		b.page, b.offset, b.top = a.Page, a.Offset, 0
	}
	if a.Closed {
		b.overview.Cards = slices.DeleteFunc(slices.Clone(b.overview.Cards), func(c wire.Card) bool { return c.RequestID == a.Card.RequestID })
		b.vanished = time.Time{}
		b.show(-1)
		b.fill()
	}
}
