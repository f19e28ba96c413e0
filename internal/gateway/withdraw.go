package gateway

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

// A Withdrawal is a deny or a revoke. It takes hold on this node even when the
// store cannot record it: what it names is stopped at once, and it then comes
// first in every transaction until one commits.
type Withdrawal struct {
	// Card is the Group of a card to deny.
	Card string
	// Grant is a grant to end.
	Grant string
	// Session is a session to bar, and State is state.SessionDenied or state.SessionRevoked.
	Session, State string
	by, detail     string
}

// Withdrawals are those that have yet to be recorded.
type Withdrawals struct {
	mu   sync.Mutex
	list []Withdrawal
}

func (u *Withdrawals) add(w Withdrawal) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.Contains(u.list, w) {
		u.list = append(u.list, w)
	}
}

func (u *Withdrawals) remove(w Withdrawal) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.list = slices.DeleteFunc(u.list, func(other Withdrawal) bool { return other == w })
}

func (u *Withdrawals) all() []Withdrawal {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.list)
}

// Reason says why r, of the given session, may not go on, if it may not.
func (u *Withdrawals) Reason(session string, r state.Request) action.Reason {
	for _, w := range u.all() {
		if r.Card != nil && w.Card == r.Card.Group || w.Grant != "" && w.Grant == r.Grant {
			return action.Rejected
		} else if w.Session == session {
			return action.SessionRevoked
		}
	}
	return ""
}

// StateOf gives the state of s once these are recorded.
func (u *Withdrawals) StateOf(s state.Session) string {
	for _, w := range u.all() {
		if w.Session == s.SessionID && s.State == state.SessionLive {
			return w.State
		}
	}
	return s.State
}

// Withdraw carries out the withdrawal that find gives, recorded or not.
func (g *Gateway) Withdraw(c state.Caller, find func(state.Snapshot) (Withdrawal, error)) (wire.Withdrawn, error) {
	signed := func(snap state.Snapshot) (Withdrawal, error) {
		found, err := find(snap)
		found.by, found.detail = c.Approver, c.NoProofNote()
		return found, err
	}
	var warning string
	unrecorded := g.Change(c, func(t *state.Txn) error {
		found, err := signed(t.Snapshot)
		if err == nil {
			warning = found.warnOfRunning(t.Snapshot)
			g.applyWithdrawal(t, found)
		}
		return err
	})
	if !wire.Is(unrecorded, wire.Unavailable) {
		return wire.Withdrawn{Warning: warning}, unrecorded
	}
	found, err := signed(g.View())
	if err != nil {
		return wire.Withdrawn{}, unrecorded // Another node may know of it.
	}
	warning = found.warnOfRunning(g.View())
	g.Withdrawals.add(found)
	g.cutWithdrawn()
	return wire.Withdrawn{Warning: strings.TrimSpace("It holds on this gateway, and goes on the record as soon as it can. For now, " + unrecorded.Error() + ". " + warning)}, nil
}

// warnOfRunning names the actions that w comes too late to prevent. It gives only their
// ids, since whoever revokes need not be allowed to see them.
func (w Withdrawal) warnOfRunning(snap state.Snapshot) string {
	var ids []string
	for id, r := range state.Requests.All(snap.State) {
		if r.State.Phase == approval.Running && (r.Session == w.Session || w.Grant != "" && r.Grant == w.Grant) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return ""
	}
	return "Yett has cut off what was under way, but it may still run on its target: " + action.Clip(strings.Join(ids, ", "), 300) +
		". `yett audit log --request ID` says whether a command stopped."
}

// cutWithdrawn stops the calls, waiting or running, that a withdrawal names.
func (g *Gateway) cutWithdrawn() {
	snap := g.View()
	g.mu.Lock()
	defer g.mu.Unlock()
	for id, c := range g.calls {
		if r, _ := state.Requests.Get(snap.State, id); g.Withdrawals.Reason(c.session.asker.SessionID, r) != "" {
			c.cut(action.ByApprover)
		}
	}
}

// applyWithdrawal does whatever of w is still to do.
func (g *Gateway) applyWithdrawal(t *state.Txn, w Withdrawal) {
	defer func(by state.Person) { t.By = by }(t.By)
	t.By = state.Person{}
	t.By.Name = w.by
	for _, r := range state.Requests.All(t.State) {
		if r.State.Phase != approval.Running && r.Card.Group == w.Card {
			t.Deny(r, action.Rejected, action.Stop, w.detail)
		}
	}
	if s, ok := state.Sessions.Get(t.State, w.Session); ok && s.State == state.SessionLive {
		barSession(t, s, w.State, w.detail)
	}
	if s, i := t.FindGrant(w.Grant); i >= 0 {
		g.EndGrant(t, s, s.Grants[i], action.ByApprover, strings.TrimSpace("revoked "+cmp.Or(w.detail, "by "+w.by)))
		s.Grants = slices.Delete(slices.Clone(s.Grants), i, i+1)
		state.Sessions.Put(t.Tx, s.SessionID, s)
	}
}

// recordWithdrawals comes before anything else in a transaction.
func (g *Gateway) recordWithdrawals(t *state.Txn) {
	if !t.Open() {
		return
	}
	for _, w := range g.Withdrawals.all() {
		g.applyWithdrawal(t, w)
		t.AfterCommit(func() { g.Withdrawals.remove(w) })
	}
}
