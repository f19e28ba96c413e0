package activity

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/store"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	sessionStarted audit.Event = "session.started"
	sessionGranted audit.Event = "session.granted"
	sessionRevoked audit.Event = "session.revoked"
	sessionDenied  audit.Event = "session.denied"
	sessionEnded   audit.Event = "session.ended"

	// maxListed bounds each list in a session's report.
	maxListed = 200
)

func startsOrEndsSession(event audit.Event) bool {
	return event == sessionStarted || event == sessionRevoked || event == sessionDenied || event == sessionEnded
}

// Sessions lists the sessions whose start q selects, past ones too, newest first.
func (r Reader) Sessions(ctx context.Context, q wire.LogQuery) (wire.SessionPage, error) {
	q.Event, q.Backwards = sessionStarted, true
	page, err := r.Page(ctx, q)
	if err != nil {
		return wire.SessionPage{}, err
	}
	out := wire.SessionPage{Sessions: []wire.LoggedSession{}, Next: page.Next, Size: page.Size}
	for _, started := range page.Entries {
		if slices.ContainsFunc(out.Sessions, func(s wire.LoggedSession) bool { return s.SessionID == started.SessionID }) {
			continue
		}
		s, err := r.glanceAt(ctx, started.SessionID)
		if err != nil {
			return out, err
		}
		out.Sessions = append(out.Sessions, s)
	}
	return out, nil
}

// glanceAt tells of a session without reading all of its calls.
func (r Reader) glanceAt(ctx context.Context, id string) (s wire.LoggedSession, err error) {
	err = r.read(ctx, store.Query{Filter: audit.Filter{Session: id, NoRequests: true}}, func(e audit.Entry) bool {
		follow(&s, &e)
		return true
	})
	if err != nil {
		return s, err
	}
	err = r.read(ctx, store.Query{Filter: audit.Filter{Session: id, Kind: audit.Change}}, func(audit.Entry) bool {
		s.Changes++
		return s.Changes < wire.MaxListedChanges
	})
	return s, err
}

// follow brings s up to its next entry. A process that outlasts a lock starts
// again under the same id.
func follow(s *wire.LoggedSession, e *audit.Entry) {
	if s.SessionID == "" {
		s.SessionID, s.Started = e.SessionID, e.Time
	}
	s.Agent, s.Machine, s.Requester = cmp.Or(s.Agent, e.Agent), cmp.Or(s.Machine, e.Machine), cmp.Or(s.Requester, e.Requester)
	switch e.Event {
	case sessionStarted:
		s.Agent, s.Machine, s.Requester, s.Process, s.Sandboxed = e.Agent, e.Machine, e.Requester, e.Process, e.Sandboxed
		s.State, s.SessionEnd = "live", wire.SessionEnd{}
	case sessionRevoked, sessionDenied, sessionEnded:
		if s.Ended.IsZero() {
			s.State, s.SessionEnd = strings.TrimPrefix(string(e.Event), "session."), wire.SessionEnd{Ended: e.Time, Why: says(e)}
		}
	default:
	}
}

// Session sums up what one session did, as far as r may see it.
func (r Reader) Session(ctx context.Context, session wire.Named) (wire.SessionReport, error) {
	id := session.Name
	sum := sessionSum{open: map[string]askedFor{}, credentials: map[string]int{}, hosts: map[string]int{}, grants: map[string]int{}}
	sum.Approvals, sum.Size = []wire.Permission{}, r.Size
	err := r.read(ctx, store.Query{Filter: audit.Filter{Session: id}}, func(e audit.Entry) bool {
		sum.add(&e)
		return id != ""
	})
	if err == nil && (id == "" || sum.SessionID == "") {
		err = wire.Errorf(wire.NotFound, "the log has no session %s that you can see", action.Visible(id))
	}
	if err != nil {
		return wire.SessionReport{}, err
	}
	for i, a := range sum.Approvals {
		if a.Grant != "" {
			sum.Approvals[i].Calls = sum.grants[a.Grant]
		}
	}
	sum.Credentials, sum.Hosts = commonest(sum.credentials), commonest(sum.hosts)
	return sum.SessionReport, nil
}

// A sessionSum takes a session's entries in order.
type sessionSum struct {
	wire.SessionReport
	open map[string]askedFor // by request
	// card is the request whose card was last approved.
	card string
	// These count the calls that ran.
	credentials, hosts, grants map[string]int
}

type askedFor struct{ line, target string }

func (s *sessionSum) add(e *audit.Entry) {
	follow(&s.LoggedSession, e)
	switch kind := e.Kind(); {
	case e.Event == audit.RequestCreated && e.Exact != nil:
		s.open[e.RequestID] = askedFor{e.Action, e.Exact.Target}
	case e.Event == audit.ApprovalGranted && e.Exact != nil: // Those that waited behind a card have no Exact.
		if s.card = e.RequestID; e.Scope != string(wire.SessionScope) {
			s.approved(e, s.open[e.RequestID].line, "")
		}
	case e.Event == sessionGranted:
		s.approved(e, e.Detail, e.Name)
	case kind == audit.Refusal:
		s.Refusals++
	case kind == audit.Read:
		s.Reads++
		s.ran(e)
	case kind == audit.Change:
		s.Changes++
		s.ran(e)
	}
	if e.Event.Terminal() {
		delete(s.open, e.RequestID)
	}
}

func (s *sessionSum) ran(e *audit.Entry) {
	s.credentials[e.Credential]++
	s.hosts[hostOf(s.open[e.RequestID].target)]++
	s.grants[e.Grant]++
}

// approved lists every grant, since calls lead to theirs.
func (s *sessionSum) approved(e *audit.Entry, what, grant string) {
	if s.Approved++; len(s.Approvals) < maxListed || grant != "" {
		s.Approvals = append(s.Approvals, wire.Permission{Time: e.Time, Approver: e.Approver, Role: e.Role, What: what, RequestID: s.card, Grant: grant})
	}
}

// hostOf takes a URL, or USER@HOST:PORT.
func hostOf(target string) string {
	if !strings.Contains(target, "://") && strings.Contains(target, "@") {
		target = "//" + target
	}
	if u, err := url.Parse(target); err == nil {
		return u.Host
	}
	return ""
}

// commonest lists the names that were counted, the most frequent first.
func commonest(counts map[string]int) []wire.Tally {
	delete(counts, "")
	list := []wire.Tally{}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		list = append(list, wire.Tally{Name: name, Count: counts[name]})
	}
	slices.SortStableFunc(list, func(a, b wire.Tally) int { return b.Count - a.Count })
	return list[:min(len(list), maxListed)]
}
