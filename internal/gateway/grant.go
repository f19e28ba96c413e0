package gateway

import (
	"cmp"
	"slices"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/state/approval"
	"example.com/yett/internal/wire"
)

// newOffer starts a grant that a card for p offers.
func newOffer(snap state.Snapshot, p *plan, a oncall.Authority) *state.Grant {
	g := &state.Grant{Grant: wire.Grant{
		Service: p.Service, Credentials: []string{}, Confirm: p.Terms.Confirm,
		Until: snap.Now.Add(state.MaxGrant).Truncate(time.Minute), Incident: a.Incident.Reference,
	}}
	if g.Incident != "" {
		g.Until = a.Incident.ExpiresAt
	}
	return g
}

// serviceWords says what a session grant to a service covers.
func serviceWords(snap state.Snapshot, name string) string {
	words := "make the calls that " + name + " allows for a session"
	s, ok := state.Services.Get(snap.State, name)
	if !ok {
		return words
	}
	var covered []string
	for _, a := range s.Actions {
		if a.Rule == action.Session {
			covered = append(covered, action.Words(a.Name))
		}
	}
	if s.Profile != "" {
		covered = append(covered, "what is routine on "+s.Profile)
	}
	if len(covered) == 0 {
		return words
	}
	return words + ": " + action.JoinList(covered, "and")
}

// offerGrant is the grant that a session card for p shows: the service's credentials
// as they are now, less those that ask for more than this card does. Personal
// credentials have nothing to do with each other, so there it is p's alone.
func offerGrant(snap state.Snapshot, p *plan, a oncall.Authority) *state.Grant {
	g := newOffer(snap, p, a)
	for name, held := range state.Credentials.All(snap.State) {
		if p.Service == service.Personal && name != p.Credential.Name {
			continue
		}
		if snap.ServiceOf(name) != p.Service || len(held.Targets()) == 0 || !held.Confirm.Accepts(g.Confirm) {
			continue
		}
		switch {
		case !held.PerCall:
			g.Credentials, g.Bindings = append(g.Credentials, name), append(g.Bindings, held.Binding)
		case name == p.Credential.Name && p.Preliminary != "":
			g.ListingOnly, g.ListingBindings, g.Preliminary = []string{name}, []string{held.Binding}, p.Preliminary
		default:
			continue
		}
		g.Targets = append(g.Targets, held.Targets()...)
		if over := channel.Of(held.Kind); !slices.Contains(g.Channels, over) {
			g.Channels = append(g.Channels, over)
		}
	}
	switch {
	case len(g.Credentials) == 0:
		g.Words = "only " + g.Preliminary
	case p.Service != service.Personal:
		g.Words = serviceWords(snap, p.Service)
	default:
		g.Words = cmp.Or(p.Covers, "make any call that needs no card of its own")
	}
	g.Words = "With " + action.JoinList(slices.Concat(g.Credentials, g.ListingOnly), "and") + ", it may " + g.Words
	return g
}

// offerSimilar is the grant for similar calls that a call card for p also offers.
func offerSimilar(snap state.Snapshot, p *plan, a oncall.Authority) *state.Grant {
	g, c := newOffer(snap, p, a), p.Credential
	g.Credentials, g.Bindings, g.Targets, g.Channels = []string{c.Name}, []string{c.Binding}, c.Targets(), []action.Channel{p.Action.Channel}
	g.SimilarKey, g.Similar, g.Lasts = p.Similar.Key, action.Visible(p.Similar.Words), p.Similar.Lasts
	g.Words = "With " + c.Name + ", it is allowed " + g.Similar
	return g
}

// fits reports whether g, offered or given, is wide enough for p.
func fits(g *state.Grant, p *plan, a oncall.Authority) bool {
	listed := slices.Contains(g.Bindings, p.Credential.Binding) || p.Preliminary != "" && slices.Contains(g.ListingBindings, p.Credential.Binding)
	return listed && g.SimilarKey == p.Similar.Key && g.Service == p.Service && p.Terms.Confirm.Accepts(g.Confirm) &&
		(g.Incident == a.Incident.Reference || g.Incident == "" && g.ID != "")
}

// coveringGrant finds the grant of s that lets p run now.
func coveringGrant(snap state.Snapshot, s state.Session, p *plan, a oncall.Authority) (state.Grant, bool) {
	if p.Terms.Rule != action.Session && p.Similar.Key == "" {
		return state.Grant{}, false
	}
	for _, g := range s.Grants {
		if fits(&g, p, a) {
			if g, ended, _ := grantStanding(snap, g); ended == "" {
				return g, true
			}
		}
	}
	return state.Grant{}, false
}

// grantStanding says whether the authority behind g still holds: if not, what ended
// it and why. An adopted grant comes back in its new owner's name.
func grantStanding(snap state.Snapshot, g state.Grant) (_ state.Grant, ended action.Reason, why string) {
	switch {
	case g.Epoch != snap.Epoch():
		return g, action.ByLock, "the vault was locked"
	case !snap.Now.Before(g.Until):
		return g, action.BySystem, "its time ran out"
	case !state.People.Has(snap.State, g.Approver) && len(g.Adopters) == 0:
		return g, action.BySystem, g.Approver + " is no longer an approver"
	case g.Incident != "":
		in, open := state.Incidents.Get(snap.State, g.Incident)
		if _, mayDecide := (oncall.Authority{Deciders: oncall.IncidentDeciders(in)}).DeciderNamed(g.Approver, 0); !open || !mayDecide {
			return g, action.BySystem, "its incident, or its approver's part in it, ended"
		}
		return g, "", ""
	case g.Exception != "":
		if e, ok := state.Exceptions.Get(snap.State, g.Exception); !ok || e.Ended {
			return g, action.BySystem, "its exception ended"
		}
		return g, "", ""
	}
	a := oncall.Rota(snap, g.Service)
	if _, mayDecide := a.DeciderNamed(g.Approver, state.TopLevel); mayDecide && (g.Owner == a.Owner || g.Service == service.Personal) {
		return g, "", ""
	}
	if !slices.Contains(g.Adopters, a.Owner) {
		return g, action.ByHandover, "the service changed hands, and the new owner had not adopted it"
	}
	g.Owner, g.Approver, g.Role = a.Owner, a.Owner, a.Deciders[0].Role
	return g.WithoutAdopter(a.Owner), "", ""
}

// giveGrant turns an offer on r's card into a grant, by the given decider.
func giveGrant(t *state.Txn, r state.Request, g state.Grant, by state.Decider) state.Grant {
	statement := g.Statement()
	if end := t.Now.Add(g.Lasts); g.Lasts > 0 && end.Before(g.Until) {
		g.Until = end
	}
	g.ID, g.Epoch, g.Owner = state.NewID("grt"), t.Epoch(), r.Owner
	g.Approver, g.Role, g.Exception = by.Name, by.Role, by.Exception
	if e, ok := state.Exceptions.Get(t.State, by.Exception); ok && e.Until.Before(g.Until) {
		g.Until = e.Until
	}
	s, _ := state.Sessions.Get(t.State, r.Session)
	s.Grants = append(slices.Clone(s.Grants), g)
	state.Sessions.Put(t.Tx, s.SessionID, s)
	t.Tx.Record(s.GrantEntry("session.granted", g, statement))
	return g
}

// reconcileGrants records the grants of s that have ended or changed hands.
func (g *Gateway) reconcileGrants(t *state.Txn, s state.Session) {
	var kept []state.Grant
	changed := false
	for _, before := range s.Grants {
		grant, ended, why := grantStanding(t.Snapshot, before)
		if ended != "" {
			g.EndGrant(t, s, grant, ended, why)
			changed = true
			continue
		}
		if kept = append(kept, grant); grant.Owner != before.Owner || grant.Approver != before.Approver {
			t.Tx.Record(s.GrantEntry("session.grant_carried_over", grant, "adopted from "+before.Approver))
			changed = true
		}
	}
	if changed {
		s.Grants = kept
		state.Sessions.Put(t.Tx, s.SessionID, s)
	}
}

// EndGrant records the end of g and cuts what runs under it. A lock and a
// handover have their own, gentler terms for that.
func (g *Gateway) EndGrant(t *state.Txn, s state.Session, grant state.Grant, reason action.Reason, why string) {
	t.Tx.Record(s.GrantEntry("session.grant_ended", grant, why))
	for _, r := range state.Requests.All(t.State) {
		switch {
		case r.Grant != grant.ID || r.State.Phase != approval.Running || reason == action.ByLock:
		case reason == action.ByHandover:
			r.Inherited = true
			state.Requests.Put(t.Tx, r.ID, r)
			t.AfterCommit(g.Enforce)
		default:
			t.Cut(r, reason)
		}
	}
}
