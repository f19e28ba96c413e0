package gateway

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const maxGrant = 8 * time.Hour

// offer is the grant that a session card for p shows: the service's credentials
// as they are now, less those that ask for more than this card does. Personal
// credentials have nothing to do with each other, so there it is p's alone.
func (w world) offer(p plan, a authority) *grant {
	g := &grant{Grant: wire.Grant{
		Service: p.service, Credentials: []string{}, Confirm: p.terms.Confirm,
		Until: w.now.Add(maxGrant).Truncate(time.Minute), Incident: a.incident.Reference,
	}}
	if g.Incident != "" {
		g.Until = a.incident.ExpiresAt
	}
	for name, held := range credentials.All(w.State) {
		if p.service == service.Personal && name != p.held.Name {
			continue
		}
		if w.serviceOf(name) != p.service || held.Kind == credential.Feed || !held.Confirm.Accepts(g.Confirm) {
			continue
		}
		switch {
		case !held.PerCall:
			g.Credentials, g.Bindings = append(g.Credentials, name), append(g.Bindings, held.Binding)
		case name == p.held.Name && p.listing():
			g.ListingOnly, g.ListingBindings = []string{name}, []string{held.Binding}
		default:
			continue
		}
		channel, targets := action.HTTP, held.URLs
		if held.SSH != nil {
			channel, targets = action.SSH, []string{held.SSH.String()}
		}
		if g.Targets = append(g.Targets, targets...); !slices.Contains(g.Channels, channel) {
			g.Channels = append(g.Channels, channel)
		}
	}
	return g
}

// words say what g allows, for its digest, its records and the sensor's prompt.
func (g *grant) words() string {
	var may []string
	if len(g.Credentials) > 0 {
		may = append(may, "use "+phrase(g.Credentials, "and"))
	}
	if len(g.ListingOnly) > 0 {
		may = append(may, "list git refs with "+phrase(g.ListingOnly, "and"))
	}
	return fmt.Sprintf("let the session %s, in %s, until %s", strings.Join(may, ", and "), g.Service, g.Until.UTC().Format("2006-01-02 15:04 MST"))
}

// fits reports whether g, offered or given, is wide enough for p.
func (g *grant) fits(p plan, a authority) bool {
	listed := slices.Contains(g.Bindings, p.held.Binding) || p.listing() && slices.Contains(g.ListingBindings, p.held.Binding)
	return listed && g.Service == p.service && p.terms.Confirm.Accepts(g.Confirm) &&
		(g.Incident == a.incident.Reference || g.Incident == "" && g.ID != "")
}

// covering finds the grant of s that lets p run now.
func (w world) covering(s session, p plan, a authority) (grant, bool) {
	if p.terms.Rule != action.Session {
		return grant{}, false
	}
	for _, g := range s.Grants {
		if g.fits(p, a) {
			if g, ended, _ := w.standing(g); ended == "" {
				return g, true
			}
		}
	}
	return grant{}, false
}

// standing says whether the authority behind g still holds: if not, what ended
// it and why. An adopted grant comes back in its new owner's name.
func (w world) standing(g grant) (_ grant, ended action.Reason, why string) {
	switch {
	case g.Epoch != w.Epoch():
		return g, action.ByLock, "the vault was locked"
	case !w.now.Before(g.Until):
		return g, action.BySystem, "its time ran out"
	case !people.Has(w.State, g.Approver) && g.AdoptedBy == "":
		return g, action.BySystem, g.Approver + " is no longer an approver"
	case g.Incident != "":
		in, open := incidents.Get(w.State, g.Incident)
		if _, seated := (authority{seats: incidentSeats(in)}).seatOf(g.Approver, 0); !open || !seated {
			return g, action.BySystem, "its incident, or its approver's part in it, ended"
		}
		return g, "", ""
	case g.Exception != "":
		if e, ok := exceptions.Get(w.State, g.Exception); !ok || e.Ended {
			return g, action.BySystem, "its exception ended"
		}
		return g, "", ""
	}
	a := w.rota(g.Service)
	if _, seated := a.seatOf(g.Approver, topLevel); seated && (g.Owner == a.owner || g.Service == service.Personal) {
		return g, "", ""
	}
	if g.AdoptedBy == "" || g.AdoptedBy != a.owner {
		return g, action.ByHandover, "the service changed hands, and the new owner had not adopted it"
	}
	g.Owner, g.Approver, g.Role, g.AdoptedBy = a.owner, a.owner, a.seats[0].Role, ""
	return g, "", ""
}

// give turns a session card's offer into a grant, by the given seat.
func (t *txn) give(r request, by seat) {
	g := *r.Card.Offer
	g.ID, g.Epoch, g.Owner = newID("grt"), t.Epoch(), r.Owner
	g.Approver, g.Role, g.Exception = by.Name, by.Role, by.Exception
	if e, ok := exceptions.Get(t.State, by.Exception); ok && e.Until.Before(g.Until) {
		g.Until = e.Until
	}
	s, _ := sessions.Get(t.State, r.Session)
	s.Grants = append(slices.Clone(s.Grants), g)
	sessions.Put(t.tx, s.SessionID, s)
	t.tx.Record(s.grantEntry("session.granted", g, r.subject().action.Operation))
}

func (s session) grantEntry(event audit.Event, g grant, detail string) audit.Entry {
	e := s.entry(event, detail)
	e.Name, e.Service, e.Owner, e.RequesterIsOwner, e.ExpiresAt = g.ID, g.Service, g.Owner, g.Owner == s.Requester, g.Until
	e.Approver, e.Role, e.Incident, e.Exception = g.Approver, g.Role, g.Incident, g.Exception
	return e
}

// reconcileGrants records the grants of s that have ended or changed hands.
func (t *txn) reconcileGrants(s session) {
	var kept []grant
	changed := false
	for _, before := range s.Grants {
		g, ended, why := t.standing(before)
		if ended != "" {
			t.endGrant(s, g, ended, why)
			changed = true
			continue
		}
		if kept = append(kept, g); g.Owner != before.Owner || g.Approver != before.Approver {
			t.tx.Record(s.grantEntry("session.grant_carried_over", g, "adopted from "+before.Approver))
			changed = true
		}
	}
	if changed {
		s.Grants = kept
		sessions.Put(t.tx, s.SessionID, s)
	}
}

// endGrant records the end of g and cuts what runs under it. A lock and a
// handover have their own, gentler terms for that.
func (t *txn) endGrant(s session, g grant, reason action.Reason, why string) {
	t.tx.Record(s.grantEntry("session.grant_ended", g, why))
	for _, r := range requests.All(t.State) {
		switch {
		case r.Grant != g.ID || r.State.Phase != approval.Running || reason == action.ByLock:
		case reason == action.ByHandover:
			r.Inherited = true
			requests.Put(t.tx, r.ID, r)
			t.then(t.g.enforce)
		default:
			t.cut(r, reason)
		}
	}
}
