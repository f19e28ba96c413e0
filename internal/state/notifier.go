package state

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/secret/vault"
)

// A Notifier tells people that they are needed. What it sends has a link, and
// never a body, a query or the power to approve.
type Notifier struct {
	cfg    Config
	Sender *notify.Sender
	// The desktop hears of cards and of a locked vault, and routes of a locked
	// vault, at these rates.
	Cards, lockedDesktop, lockedRoutes *rate.Limiter

	mu sync.Mutex
	// holders are the routes of those who can unlock, as of the last lock.
	holders map[string]*Route
}

func newNotifier(cfg Config) *Notifier {
	return &Notifier{
		cfg: cfg, Sender: notify.New(), Cards: rate.NewLimiter(rate.Every(10*time.Second), 3),
		lockedDesktop: rate.NewLimiter(rate.Every(time.Minute), 1), lockedRoutes: rate.NewLimiter(rate.Every(15*time.Minute), 2),
	}
}

// Desktop shows a notice on the gateway's own machine, if limit allows one.
func (h *Notifier) Desktop(limit *rate.Limiter, title, text string) {
	if h.cfg.Desktop != nil && limit.Allow() {
		go h.cfg.Desktop(title, text)
	}
}

// RefusedWhileLocked tells those who can unlock that an agent is held up.
func (h *Notifier) RefusedWhileLocked() {
	h.Desktop(h.lockedDesktop, "Vault locked", "An agent asked for something, and nothing has started. Unlock at "+h.cfg.URL+" or with `yett unlock`.")
	h.Locked()
}

// Remember keeps the slot holders' routes, which a lock is about to seal.
func (h *Notifier) Remember(snap Snapshot) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holders = map[string]*Route{}
	for _, slot := range snap.Slots() {
		if p, _ := People.Get(snap.State, slot.Holder); p.Route != nil && slot.Kind != vault.Age {
			h.holders[p.Name] = p.Route
		}
	}
}

// Locked tells those who can unlock a gateway that nobody sits at.
func (h *Notifier) Locked() {
	if h.cfg.Desktop != nil || !h.lockedRoutes.Allow() {
		return
	}
	message := notify.Message{Event: "vault.locked", Title: "Vault locked", Text: "Agents can do nothing until someone who holds a slot unlocks it.", Link: h.cfg.URL, Urgent: true}
	for _, route := range h.cfg.WhenLocked {
		h.Sender.Send("the slot holders", route, message)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, route := range h.holders {
		h.Sender.Send(name, route.open(), message)
	}
}

// Try sends m to a person at once, and says whether it went through.
func (h *Notifier) Try(ctx context.Context, name string, route *Route, m notify.Message) error {
	return h.Sender.Try(ctx, name, route.open(), m)
}

// AnnounceLocked tells those who can unlock that the gateway has started locked.
func (n *Node) AnnounceLocked() { n.Notifier.Locked() }

// Tell notifies the named people once the transaction has committed.
func (t *Txn) Tell(names []string, event, title, text, link string) {
	t.Send(names, notify.Message{Event: event, Title: title, Text: text, Link: link})
}

// Send is Tell for a message that is already written.
func (t *Txn) Send(names []string, m notify.Message) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if p, _ := People.Get(t.State, name); p.Route != nil {
			t.AfterCommit(func() { t.Node.Notifier.Sender.Send(name, p.Route.open(), m) })
		}
	}
}

// noteDelivery records that a person's route has begun to fail, or works again, so
// that every node can show it.
func (n *Node) noteDelivery(to string, route notify.Route, failure error) {
	isNews := func(p Person) bool {
		return p.Route != nil && p.Route.open() == route && (p.RouteProblem != "") != (failure != nil)
	}
	if p, _ := People.Get(n.Store.View(), to); !isNews(p) || n.Stopping.Load() {
		return
	}
	// If this cannot be recorded, the next message tries again.
	_ = n.Change(Caller{}, func(t *Txn) error {
		p, _ := People.Get(t.State, to)
		switch {
		case !isNews(p):
			return nil
		case failure != nil:
			p.RouteProblem = action.Visible(action.Clip(failure.Error(), 300))
			t.Note("approver.notifications_failed", to, route.String()+": "+p.RouteProblem)
		default:
			p.RouteProblem = ""
			t.Note("approver.notifications_recovered", to, route.String())
		}
		People.Put(t.Tx, to, p)
		return nil
	})
}
