package gateway

import (
	"context"
	"slices"
	"sync"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

// A withdrawal is a deny or a revoke. It takes hold on this node even when the
// store cannot record it: what it names is stopped at once, and it then comes
// first in every transaction until one commits.
type withdrawal struct {
	// card is the Group of a card to deny.
	card string
	// session is a session to bar, and state is sessionDenied or sessionRevoked.
	session, state string
	by, detail     string
}

// withdrawals are those that have yet to be recorded.
type withdrawals struct {
	mu   sync.Mutex
	list []withdrawal
}

func (u *withdrawals) add(w withdrawal) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Contains(u.list, w) {
		u.list = append(u.list, w)
	}
}

func (u *withdrawals) remove(w withdrawal) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.list = slices.DeleteFunc(u.list, func(other withdrawal) bool { return other == w })
}

func (u *withdrawals) all() []withdrawal {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.list)
}

// reason says why a request of the given session may not go on, if it may not.
func (u *withdrawals) reason(session string, c *card) action.Reason {
	for _, w := range u.all() {
		if c != nil && w.card == c.Group {
			return action.Rejected
		} else if w.session == session {
			return action.SessionRevoked
		}
	}
	return ""
}

// stateOf gives the state of s once these are recorded.
func (u *withdrawals) stateOf(s session) string {
	for _, w := range u.all() {
		if w.session == s.SessionID && s.State == sessionLive {
			return w.state
		}
	}
	return s.State
}

// Deny refuses a card. Denying a session card bars the session. It always works.
func (g *Gateway) Deny(_ context.Context, c Caller, in wire.Named) (wire.Withdrawn, error) {
	return g.withdraw(c, func(w world) (withdrawal, error) {
		r, err := w.openCard(in.Name)
		if err != nil {
			return withdrawal{}, err
		}
		if r.Card.Offer == nil {
			return withdrawal{card: r.Card.Group}, nil
		}
		return withdrawal{card: r.Card.Group, session: r.Session, state: sessionDenied}, nil
	})
}

// Revoke bars a session.
func (g *Gateway) Revoke(_ context.Context, c Caller, in wire.Named) (wire.Withdrawn, error) {
	return g.withdraw(c, func(w world) (withdrawal, error) {
		if _, ok := sessions.Get(w.State, in.Name); !ok {
			return withdrawal{}, wire.Errorf(wire.NotFound, "there is no session %s: `yett sessions` lists them", action.Visible(in.Name))
		}
		return withdrawal{session: in.Name, state: sessionRevoked}, nil
	})
}

// withdraw carries out the withdrawal that find gives, recorded or not.
func (g *Gateway) withdraw(c Caller, find func(world) (withdrawal, error)) (wire.Withdrawn, error) {
	signed := func(w world) (withdrawal, error) {
		found, err := find(w)
		found.by, found.detail = c.Approver, c.unsigned()
		return found, err
	}
	unrecorded := g.change(c, func(t *txn) error {
		found, err := signed(t.world)
		if err == nil {
			t.withdraw(found)
		}
		return err
	})
	if !wire.Is(unrecorded, wire.Unavailable) {
		return wire.Withdrawn{}, unrecorded
	}
	found, err := signed(g.view())
	if err != nil {
		return wire.Withdrawn{}, unrecorded // Another node may know of it.
	}
	g.withdrawals.add(found)
	g.cutWithdrawn()
	return wire.Withdrawn{Warning: "It holds on this gateway, and goes on the record as soon as it can. For now, " + unrecorded.Error() + "."}, nil
}

// cutWithdrawn stops the calls, waiting or running, that a withdrawal names.
func (g *Gateway) cutWithdrawn() {
	w := g.view()
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, c := range g.calls {
		if r, _ := requests.Get(w.State, id); g.withdrawals.reason(c.session.asker.SessionID, r.Card) != "" {
			c.cut(action.ByApprover)
		}
	}
}

// withdraw does whatever of w is still to do.
func (t *txn) withdraw(w withdrawal) {
	defer func(by person) { t.by = by }(t.by)
	t.by = person{}
	t.by.Name = w.by
	for _, r := range requests.All(t.State) {
		if r.State.Phase != approval.Running && r.Card.Group == w.card {
			t.deny(r, action.Rejected, action.Stop, w.detail)
		}
	}
	if s, ok := sessions.Get(t.State, w.session); ok && s.State == sessionLive {
		t.bar(s, w.state, w.detail)
	}
}

// recordWithdrawals comes before anything else in a transaction.
func (t *txn) recordWithdrawals() {
	if !t.Open() {
		return
	}
	for _, w := range t.g.withdrawals.all() {
		t.withdraw(w)
		t.then(func() { t.g.withdrawals.remove(w) })
	}
}
