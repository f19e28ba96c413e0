package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
)

// A catalog indexes one version of the configuration, so that a call costs the
// same however many credentials and services there are.
type catalog struct {
	stamp uint64
	urls  *credential.Index
	// sshNames maps each way to name an SSH host to the credentials that fit.
	sshNames  map[string][]string
	serviceOf map[string]string
	people    []service.Person
	// admins have joined, and the first admin is first.
	admins []string

	hintsOnce sync.Once
	hints     wire.RoutingHints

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

func (w world) catalog() *catalog {
	if c := w.g.catalog.Load(); c != nil && c.stamp == w.ConfigStamp() {
		return c
	}
	c := &catalog{
		stamp: w.ConfigStamp(), sshNames: map[string][]string{},
		serviceOf: map[string]string{}, duties: map[string]knownDuty{},
	}
	urls := map[string][]string{}
	for name, held := range credentials.All(w.State) {
		urls[name] = held.URLs
		if h := held.SSH; h != nil {
			for _, alias := range []string{h.String(), h.User + "@" + h.Host, h.Host} {
				c.sshNames[strings.ToLower(alias)] = append(c.sshNames[strings.ToLower(alias)], name)
			}
		}
	}
	c.urls = credential.NewIndex(urls)
	for name, s := range services.All(w.State) {
		for _, owned := range s.Credentials {
			c.serviceOf[owned] = name
		}
	}
	var joined []person
	for _, p := range people.All(w.State) {
		if p.joined() {
			joined = append(joined, p)
		}
	}
	slices.SortStableFunc(joined, func(a, b person) int { return a.Added.Compare(b.Added) })
	for _, p := range joined {
		c.people = append(c.people, service.Person{Name: p.Name, Email: p.Email})
		if p.Admin {
			c.admins = append(c.admins, p.Name)
		}
	}
	w.g.catalog.Store(c)
	return c
}

func (w world) serviceOf(credential string) string {
	return cmp.Or(w.catalog().serviceOf[credential], service.Personal)
}

// sshCredential finds the key for a credential's name, or for [USER@]HOST[:PORT].
func (w world) sshCredential(target string) (heldCredential, bool, error) {
	if held, ok := credentials.Get(w.State, target); ok && held.SSH != nil {
		return held, true, nil
	}
	names := w.catalog().sshNames[strings.ToLower(target)]
	if len(names) > 1 {
		return heldCredential{}, false, fmt.Errorf("%s fits several credentials: name one of %s", action.Visible(target), strings.Join(names, ", "))
	}
	if len(names) == 0 {
		return heldCredential{}, false, nil
	}
	held, ok := credentials.Get(w.State, names[0])
	return held, ok, nil
}

// holder says who holds a role at a time. A role may be an approver's name.
func (w world) holder(role string, at time.Time) service.Duty {
	c := w.catalog()
	r, ok := roles.Get(w.State, role)
	if !ok {
		if p, ok := people.Get(w.State, strings.ToLower(role)); ok && p.joined() {
			return service.Duty{Person: p.Name}
		}
		return service.Duty{Why: role + " is not an approver who has joined"}
	}
	f, _ := feeds.Get(w.State, role)
	if !at.Equal(w.now) {
		return r.At(at, f.Schedule, w.now, c.people)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	known, ok := c.duties[role]
	if !ok || at.Before(known.from) || !at.Before(known.to) {
		known = knownDuty{r.At(at, f.Schedule, at, c.people), at, at.Add(dutyLife)}
		if !known.Until.IsZero() && known.Until.Before(known.to) {
			known.to = known.Until
		}
		c.duties[role] = known
	}
	return known.Duty
}
