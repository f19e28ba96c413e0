package gateway

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/secret/vault"
)

// A herald tells people that they are needed. What it sends has a link, and
// never a body, a query or the power to approve.
type herald struct {
	cfg    Config
	sender *notify.Sender
	// The desktop hears of cards and of a locked vault, and routes of a locked
	// vault, at these rates.
	cards, lockedDesktop, lockedRoutes *rate.Limiter

	mu sync.Mutex
	// holders are the routes of those who can unlock, as of the last lock.
	holders map[string]notify.Route
}

func newHerald(cfg Config) herald {
	return herald{
		cfg: cfg, sender: notify.New(), cards: rate.NewLimiter(rate.Every(10*time.Second), 3),
		lockedDesktop: rate.NewLimiter(rate.Every(time.Minute), 1), lockedRoutes: rate.NewLimiter(rate.Every(15*time.Minute), 2),
	}
}

func (h *herald) desktop(limit *rate.Limiter, title, text string) {
	if h.cfg.Desktop != nil && limit.Allow() {
		go h.cfg.Desktop(title, text)
	}
}

func (h *herald) refusedWhileLocked() {
	h.desktop(h.lockedDesktop, "Vault locked", "An agent asked for something, and nothing has started. Unlock at "+h.cfg.URL+" or with `yett unlock`.")
	h.locked()
}

// remember keeps the slot holders' routes, which a lock is about to seal.
func (h *herald) remember(w world) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holders = map[string]notify.Route{}
	for _, slot := range w.slots() {
		if p, _ := people.Get(w.State, slot.Holder); p.Route != nil && slot.Kind != vault.Age {
			h.holders[p.Name] = *p.Route
		}
	}
}

// locked tells those who can unlock a gateway that nobody sits at.
func (h *herald) locked() {
	if h.cfg.Desktop != nil || !h.lockedRoutes.Allow() {
		return
	}
	message := notify.Message{Event: "vault.locked", Title: "Vault locked", Text: "Agents can do nothing until someone who holds a slot unlocks it.", Link: h.cfg.URL, Urgent: true}
	for _, route := range h.cfg.WhenLocked {
		h.sender.Send("the slot holders", route, message)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, route := range h.holders {
		h.sender.Send(name, route, message)
	}
}

// AnnounceLocked tells those who can unlock that the gateway has started locked.
func (g *Gateway) AnnounceLocked() { g.herald.locked() }

// tell notifies the named people once the transaction has committed.
func (t *txn) tell(names []string, event, title, text, link string) {
	t.send(names, notify.Message{Event: event, Title: title, Text: text, Link: link})
}

func (t *txn) send(names []string, m notify.Message) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if p, _ := people.Get(t.State, name); p.Route != nil {
			t.then(func() { t.g.herald.sender.Send(name, *p.Route, m) })
		}
	}
}

// announce tells those above the level told that r's card is theirs to decide.
func (t *txn) announce(r request, a authority, told int) {
	title := "Approval needed: " + r.Service
	deciders := a.between(told, r.Card.level(t.now))
	// A route may be a channel that a whole team reads, so the text says who is meant.
	text := fmt.Sprintf("An agent of %s asks for %s. It is for %s to decide, by %s.",
		action.Visible(r.Requester), r.gist(), list(deciders), r.State.Expires.Format("15:04:05 UTC"))
	t.send(deciders, notify.Message{Event: "approval.pending", Title: title, Text: text, Link: t.g.cardURL(r.ID), Urgent: true})
	if a.incident.Reference != "" && !slices.Contains(deciders, a.owner) {
		t.tell([]string{a.owner}, "incident.card", "Incident "+a.incident.Reference+": "+list(deciders)+" is being asked", text, t.g.cardURL(r.ID))
	}
	if told < 0 {
		here := fmt.Sprintf("An agent of %s asks for %s. Decide by %s, at %s or with `yett watch`.",
			action.Visible(r.Requester), r.gist(), r.State.Expires.Local().Format(time.TimeOnly), t.g.cfg.URL)
		t.then(func() { t.g.herald.desktop(t.g.herald.cards, title, here) })
	}
}

// gist says what a card is about in words that are safe to send out: the
// service's name for the action and where it goes, but no path or command.
func (r request) gist() string {
	a := r.Card.Action
	where := a.Target
	if u, err := url.Parse(a.Target); err == nil && a.Channel != action.SSH {
		where = u.Host
	}
	where = action.Visible(clip(where, 200))
	switch {
	case r.Card.Offer != nil:
		return "a session"
	case a.Channel == action.Change:
		return "a change to Yett's configuration"
	case a.Channel == action.Provide:
		return "a credential for " + where
	case a.Channel == action.Review:
		return "a review of a call to " + where
	case a.Channel == action.SSH:
		return cmp.Or(r.Terms.Name, "a command") + " on " + where
	default:
		return cmp.Or(r.Terms.Name, "one "+clip(a.Operation, 20)) + " on " + where
	}
}
