package state

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
)

// A Catalog indexes one version of the configuration, so that a call costs the
// same however many credentials and services there are.
type Catalog struct {
	stamp     uint64
	serviceOf map[string]string
	People    []service.Person
	// Admins have joined, and the first admin is first.
	Admins []string

	HintsOnce sync.Once
	Hints     wire.RoutingHints

	mu     sync.Mutex
	duties map[string]knownDuty
}

// dutyLife bounds how long a calendar's answer is reused, since a feed goes
// stale with no change to any row.
const dutyLife = 10 * time.Second

type knownDuty struct {
	service.Duty
	from, to time.Time
}

// Catalog gives the catalog of the snapshot's configuration, building it if need be.
func (snap Snapshot) Catalog() *Catalog {
	if c := snap.Node.catalog.Load(); c != nil && c.stamp == snap.ConfigStamp() {
		return c
	}
	c := &Catalog{
		stamp: snap.ConfigStamp(), serviceOf: map[string]string{}, duties: map[string]knownDuty{},
	}
	for name, s := range Services.All(snap.State) {
		for _, owned := range s.Credentials {
			c.serviceOf[owned] = name
		}
	}
	var joined []Person
	for _, p := range People.All(snap.State) {
		if p.MayDecide() {
			joined = append(joined, p)
		}
	}
	slices.SortStableFunc(joined, func(a, b Person) int { return a.Added.Compare(b.Added) })
	for _, p := range joined {
		c.People = append(c.People, service.Person{Name: p.Name, Email: p.Email})
		if p.Admin {
			c.Admins = append(c.Admins, p.Name)
		}
	}
	snap.Node.catalog.Store(c)
	return c
}

// ServiceOf names the service that owns a credential.
func (snap Snapshot) ServiceOf(credential string) string {
	return cmp.Or(snap.Catalog().serviceOf[credential], service.Personal)
}

// Holder says who holds a role at a time. A role may be an approver's name.
func (snap Snapshot) Holder(role string, at time.Time) service.Duty {
	c := snap.Catalog()
	r, ok := Roles.Get(snap.State, role)
	if !ok {
		if p, ok := People.Get(snap.State, strings.ToLower(role)); ok && p.MayDecide() {
			return service.Duty{Person: p.Name}
		} else if ok && p.Joined() {
			return service.Duty{Why: role + " is an auditor, or is suspended"}
		}
		return service.Duty{Why: role + " is not an approver who has joined"}
	}
	f, _ := Feeds.Get(snap.State, role)
	if !at.Equal(snap.Now) {
		return r.At(at, f.Schedule, snap.Now, c.People)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known, ok := c.duties[role]
	if !ok || at.Before(known.from) || !at.Before(known.to) {
		known = knownDuty{r.At(at, f.Schedule, at, c.People), at, at.Add(dutyLife)}
		if !known.Until.IsZero() && known.Until.Before(known.to) {
			known.to = known.Until
		}
		c.duties[role] = known
	}
	return known.Duty
}
