package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/wire"
)

// MaxGrant is the longest that a grant lasts, outside an incident.
const MaxGrant = 8 * time.Hour

// A Subject is what approving a card approves: its action, or a grant. A passkey
// signs its digest.
type Subject struct {
	Action     action.Action
	Credential string
	Version    int
	Digest     string
}

// Subject gives what r's card shows, and what a plain approval of it approves.
func (r Request) Subject() Subject { return r.SubjectWith(r.Card.Offer) }

// SubjectWith gives what is approved when r's approval gives the grant g, which may be nil.
func (r Request) SubjectWith(g *Grant) Subject {
	s := Subject{Action: r.Card.Action, Credential: r.Credential, Version: r.Card.Version}
	s.Digest = s.Action.Digest(r.Session, s.Credential, s.Version)
	if g == nil {
		return s
	}
	approves := g.Statement()
	if r.Card.Offer == nil {
		approves = fmt.Sprintf("approve %s (digest %s), and %s", r.Line, s.Digest, approves)
	}
	s = Subject{Action: action.Action{Channel: action.Grant, Target: g.Service, Operation: approves}}
	s.Digest = s.Action.Digest(r.Session, "", 0)
	return s
}

// GrantFor gives the grant that an approval of r with the extent e would give, or nil for none.
func (r Request) GrantFor(e wire.Extent) (*Grant, error) {
	offer := r.Card.Offer
	if e.Similar {
		offer = r.Card.Similar
	}
	switch {
	case e.Similar && offer == nil:
		return nil, wire.Errorf(wire.Conflict, "this card offers no grant for similar calls: approve it by itself")
	case e.Seconds == 0:
		return offer, nil
	case offer == nil:
		return nil, wire.Errorf(wire.Invalid, "a length of time is for a grant, and this approves one call")
	case e.Seconds < 0 || e.Seconds > int(MaxGrant.Seconds()):
		return nil, wire.Errorf(wire.Invalid, "a grant lasts from a second to %s", action.Duration(MaxGrant))
	}
	g := *offer
	g.Lasts = time.Duration(e.Seconds) * time.Second
	return &g, nil
}

// Statement says exactly what g allows, for its digest, its records and the sensor's prompt.
func (g *Grant) Statement() string {
	var may []string
	if len(g.Credentials) > 0 {
		may = append(may, "use "+action.JoinList(g.Credentials, "and"))
	}
	if g.Similar != "" {
		may[0] += " for " + g.Similar
	}
	if len(g.ListingOnly) > 0 {
		may = append(may, g.Preliminary+" with "+action.JoinList(g.ListingOnly, "and"))
	}
	until := "until " + g.Until.UTC().Format("2006-01-02 15:04 MST")
	if g.Lasts > 0 {
		until = "for " + action.Duration(g.Lasts) + ", and at most " + until
	}
	return fmt.Sprintf("let the session %s, in %s, %s", strings.Join(may, ", and "), g.Service, until)
}

// FindGrant gives the session that holds a grant, and its index there, or -1.
func (snap Snapshot) FindGrant(id string) (Session, int) {
	for _, s := range Sessions.All(snap.State) {
		if i := slices.IndexFunc(s.Grants, func(g Grant) bool { return g.ID == id }); i >= 0 {
			return s, i
		}
	}
	return Session{}, -1
}
