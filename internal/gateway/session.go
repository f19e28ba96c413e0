package gateway

import (
	"cmp"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

// barredLife is how long a denied or revoked session is remembered when no
// node can see whether its process still runs.
const barredLife = 30 * 24 * time.Hour

// mayAsk reports whether the session may make another request, and counts it.
// A row means that it has made one, perhaps on another node.
func (s *Session) mayAsk(snap state.Snapshot) bool {
	row, known := state.Sessions.Get(snap.State, s.asker.SessionID)
	first := !s.asked.Swap(true) && !known
	return first || s.asker.Door != wire.OneCall && row.Door != wire.OneCall
}

// live reports whether the session is not barred, and its device, if any, stands.
func (s *Session) live(snap state.Snapshot) bool {
	row, known := state.Sessions.Get(snap.State, s.asker.SessionID)
	return (!known || row.State == state.SessionLive) && (s.deviceKey == "" || identity.DeviceStands(snap, s.deviceKey))
}

// requesterOf names the person behind a session.
func requesterOf(snap state.Snapshot, s *Session) string {
	if row, ok := state.Sessions.Get(snap.State, s.asker.SessionID); ok && snap.Open() {
		return row.Requester
	}
	if s.deviceKey != "" {
		d, _ := state.Devices.Get(snap.State, s.deviceKey)
		return cmp.Or(d.Requester, "dev_"+s.deviceKey[:12])
	}
	for _, p := range state.People.All(snap.State) {
		if p.Account != "" && p.Account == s.asker.Process.User {
			return p.Name
		}
	}
	return s.asker.Process.User
}

// machineOf names the machine that a session runs on. A locked vault knows no device.
func machineOf(snap state.Snapshot, s *Session) string {
	if s.deviceKey == "" {
		return snap.Node.Hostname
	}
	d, _ := state.Devices.Get(snap.State, s.deviceKey)
	return d.Name
}

// ensureSession gives the session's row, held by this node's unlock period.
func ensureSession(t *state.Txn, s *Session, term string) state.Session {
	row, known := state.Sessions.Get(t.State, s.asker.SessionID)
	if known {
		return joinSession(t, row, term)
	}
	row = state.Session{Asker: s.asker, State: state.SessionLive, Started: t.Now, Periods: []string{term}, Local: s.local, DeviceKey: s.deviceKey}
	row.Requester = requesterOf(t.Snapshot, s)
	if d, ok := state.Devices.Get(t.State, s.deviceKey); ok {
		row.Device = d.Name
	} else {
		row.Host = t.Node.Hostname
	}
	started := row.Entry("session.started", "through "+string(row.Door))
	started.Process, started.Name, started.Executor = &row.Process, row.Device, t.Node.Executor()
	started.Sandboxed = row.Sandboxed
	row.Record = t.Tx.Record(started)
	state.Sessions.Put(t.Tx, row.SessionID, row)
	return row
}

// joinSession notes that s is present on the node whose unlock period is given.
func joinSession(t *state.Txn, s state.Session, term string) state.Session {
	if !slices.Contains(s.Periods, term) {
		s.Periods = append(slices.Clone(s.Periods), term)
		t.Tx.Record(s.Entry("session.joined", "present on "+t.Node.Executor()))
		state.Sessions.Put(t.Tx, s.SessionID, s)
	}
	return s
}

// reconcileSession ends s once no node holds it. A barred session keeps its row
// for as long as its process might come back.
func (g *Gateway) reconcileSession(t *state.Txn, s state.Session, why string) {
	here := t.Period != nil && g.present(s.SessionID)
	held := slices.DeleteFunc(slices.Clone(s.Periods), func(id string) bool {
		if t.Period != nil && id == t.Period.ID && !here {
			why = "its process exited, or its machine fell silent"
			return true
		}
		return !state.UnlockPeriods.Has(t.State, id)
	})
	if s.State == state.SessionLive && s.DeviceKey != "" && !identity.DeviceStands(t.Snapshot, s.DeviceKey) {
		barSession(t, s, state.SessionRevoked, "its device was revoked or has expired")
		return
	}
	switch {
	case len(held) == 0 && (s.State == state.SessionLive || sessionGone(t, s)):
		for _, r := range state.Requests.All(t.State) {
			if r.Session == s.SessionID && r.State.Phase != approval.Running {
				t.Interrupt(r, action.ByAgent, "the session ended")
			}
		}
		t.Tx.Record(s.Entry("session.ended", why))
		state.Sessions.Delete(t.Tx, s.SessionID)
		return
	case len(held) < len(s.Periods):
		s.Periods = held
		t.Tx.Record(s.Entry("session.left", why))
		state.Sessions.Put(t.Tx, s.SessionID, s)
	case here && s.State == state.SessionLive:
		s = joinSession(t, s, t.Period.ID)
	}
	g.reconcileGrants(t, s)
}

// EndLiveSessions leaves only those that are barred, which stay so.
func EndLiveSessions(t *state.Txn, why string) {
	for id, s := range state.Sessions.All(t.State) {
		if s.State == state.SessionLive {
			t.Tx.Record(s.Entry("session.ended", why))
			state.Sessions.Delete(t.Tx, id)
		}
	}
}

func sessionGone(t *state.Txn, s state.Session) bool {
	if s.Host == t.Node.Hostname {
		return !s.Local.Alive()
	}
	return t.Now.Sub(s.Barred) > barredLife
}

// barSession denies or revokes a session for good, with its grants, cards and streams.
func barSession(t *state.Txn, s state.Session, st, detail string) {
	s.State, s.Barred, s.Grants = st, t.Now, nil
	barred := s.Entry(audit.Event("session."+st), detail)
	barred.Approver = t.By.Name
	t.Tx.Record(barred)
	state.Sessions.Put(t.Tx, s.SessionID, s)
	for _, r := range state.Requests.All(t.State) {
		if r.Session == s.SessionID && r.State.Phase != approval.Running {
			t.Deny(r, action.SessionRevoked, action.Stop, "")
		} else if r.Session == s.SessionID {
			t.Cut(r, action.ByApprover)
		}
	}
}
