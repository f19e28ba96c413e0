package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// barredLife is how long a denied or revoked session is remembered when no
// node can see whether its process still runs.
const barredLife = 30 * 24 * time.Hour

// mayAsk reports whether the session may make another request, and counts it.
// A row means that it has made one, perhaps on another node.
func (s *Session) mayAsk(w world) bool {
	row, known := sessions.Get(w.State, s.asker.SessionID)
	first := !s.asked.Swap(true) && !known
	return first || s.asker.Door != wire.OneCall && row.Door != wire.OneCall
}

// live reports whether the session is not barred, and its device, if any, stands.
func (s *Session) live(w world) bool {
	row, known := sessions.Get(w.State, s.asker.SessionID)
	return (!known || row.State == sessionLive) && (s.deviceKey == "" || w.deviceStands(s.deviceKey))
}

// requester names the person behind a session.
func (w world) requester(s *Session) string {
	if row, ok := sessions.Get(w.State, s.asker.SessionID); ok && w.Open() {
		return row.Requester
	}
	if s.deviceKey != "" {
		d, _ := devices.Get(w.State, s.deviceKey)
		return cmp.Or(d.Requester, "dev_"+s.deviceKey[:12])
	}
	for _, p := range people.All(w.State) {
		if p.Account != "" && p.Account == s.asker.Process.User {
			return p.Name
		}
	}
	return s.asker.Process.User
}

// ensureSession gives the session's row, held by this node's term.
func (t *txn) ensureSession(s *Session, term string) session {
	row, known := sessions.Get(t.State, s.asker.SessionID)
	if known {
		return t.hold(row, term)
	}
	row = session{Asker: s.asker, State: sessionLive, Started: t.now, Terms: []string{term}, Local: s.local, DeviceKey: s.deviceKey}
	row.Requester = t.requester(s)
	if d, ok := devices.Get(t.State, s.deviceKey); ok {
		row.Device = d.Name
	} else {
		row.Host = t.g.name
	}
	started := row.entry("session.started", "through "+string(row.Door))
	started.Process, started.Name, started.Executor = &row.Process, row.Device, t.g.executor()
	row.Record = t.tx.Record(started)
	sessions.Put(t.tx, row.SessionID, row)
	return row
}

// hold notes that s is present on the node whose term is given.
func (t *txn) hold(s session, term string) session {
	if !slices.Contains(s.Terms, term) {
		s.Terms = append(slices.Clone(s.Terms), term)
		t.tx.Record(s.entry("session.joined", "present on "+t.g.executor()))
		sessions.Put(t.tx, s.SessionID, s)
	}
	return s
}

func (s session) entry(event audit.Event, detail string) audit.Entry {
	return audit.Entry{Event: event, SessionID: s.SessionID, Requester: s.Requester, Detail: detail}
}

// reconcileSession ends s once no node holds it. A barred session keeps its row
// for as long as its process might come back.
func (t *txn) reconcileSession(s session, why string) {
	here := t.term != nil && t.g.present(s.SessionID)
	held := slices.DeleteFunc(slices.Clone(s.Terms), func(id string) bool {
		if t.term != nil && id == t.term.ID && !here {
			why = "its process exited, or its machine fell silent"
			return true
		}
		return !terms.Has(t.State, id)
	})
	if s.State == sessionLive && s.DeviceKey != "" && !t.deviceStands(s.DeviceKey) {
		t.bar(s, sessionRevoked, "its device was revoked or has expired")
		return
	}
	switch {
	case len(held) == 0 && (s.State == sessionLive || t.gone(s)):
		for _, r := range requests.All(t.State) {
			if r.Session == s.SessionID && r.State.Phase != approval.Running {
				t.interrupt(r, action.ByAgent, "the session ended")
			}
		}
		t.tx.Record(s.entry("session.ended", why))
		sessions.Delete(t.tx, s.SessionID)
		return
	case len(held) < len(s.Terms):
		s.Terms = held
		t.tx.Record(s.entry("session.left", why))
		sessions.Put(t.tx, s.SessionID, s)
	case here && s.State == sessionLive:
		s = t.hold(s, t.term.ID)
	}
	t.reconcileGrants(s)
}

// endLiveSessions leaves only those that are barred, which stay so.
func (t *txn) endLiveSessions(why string) {
	for id, s := range sessions.All(t.State) {
		if s.State == sessionLive {
			t.tx.Record(s.entry("session.ended", why))
			sessions.Delete(t.tx, id)
		}
	}
}

func (t *txn) gone(s session) bool {
	if s.Host == t.g.name {
		return !s.Local.Alive()
	}
	return t.now.Sub(s.Barred) > barredLife
}

// bar denies or revokes a session for good, with its grants, cards and streams.
func (t *txn) bar(s session, state, detail string) {
	s.State, s.Barred, s.Grants = state, t.now, nil
	barred := s.entry(audit.Event("session."+state), detail)
	barred.Approver = t.by.Name
	t.tx.Record(barred)
	sessions.Put(t.tx, s.SessionID, s)
	for _, r := range requests.All(t.State) {
		if r.Session == s.SessionID && r.State.Phase != approval.Running {
			t.deny(r, action.SessionRevoked, action.Stop, "")
		} else if r.Session == s.SessionID {
			t.cut(r, action.ByApprover)
		}
	}
}

// cut has the executing node stop r. The caller has recorded why.
func (t *txn) cut(r request, reason action.Reason) {
	r.Cut = reason
	requests.Put(t.tx, r.ID, r)
	t.then(t.g.enforce)
}

// Sessions lists the sessions, oldest first.
func (g *Gateway) Sessions(_ context.Context, c Caller, _ wire.None) ([]wire.Session, error) {
	return g.view().sessionList(c, ""), nil
}

// sessionList gives every session, or those with a part in the named service.
// An approver is shown only the running calls that they may see.
func (w world) sessionList(c Caller, svc string) []wire.Session {
	running := map[string][]string{}
	for _, r := range requests.All(w.State) {
		if r.State.Phase == approval.Running && (svc == "" || r.Service == svc) && (c.Approver == "" || w.maySee(c, r)) {
			running[r.Session] = append(running[r.Session], summary(r.Line))
		}
	}
	list := []wire.Session{}
	for _, s := range sessions.All(w.State) {
		view := wire.Session{Asker: visibleAsker(s.Asker), State: w.g.withdrawals.stateOf(s), Started: s.Started, Grants: []wire.Grant{}, Running: running[s.SessionID]}
		for _, g := range s.Grants {
			if view.State == sessionLive && (svc == "" || g.Service == svc) {
				view.Grants = append(view.Grants, g.Grant)
			}
		}
		if svc == "" || len(view.Grants)+len(view.Running) > 0 {
			list = append(list, view)
		}
	}
	slices.SortStableFunc(list, func(a, b wire.Session) int { return a.Started.Compare(b.Started) })
	return list
}
