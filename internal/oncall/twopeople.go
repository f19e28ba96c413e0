package oncall

import (
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/state"
)

// WhoFor gives who decides on a call with the given terms, made by requester's agent.
func WhoFor(snap state.Snapshot, service string, terms action.Terms, requester string) Authority {
	if terms.TwoPeople {
		return whichTwo(snap, service, requester)
	}
	return Who(snap, service, terms.Name)
}

// WhoDecides is WhoFor, for a request.
func WhoDecides(snap state.Snapshot, r state.Request) Authority {
	return WhoFor(snap, r.Service, r.Terms, r.Requester)
}

// whichTwo gives the holders of the service's roles, all at once and less the
// requester, or nobody if they are fewer than two. An incident or an exception
// has no say: either can be opened by one person.
func whichTwo(snap state.Snapshot, service, requester string) Authority {
	a := Rota(snap, service)
	var people []state.Decider
	for _, d := range a.Deciders {
		if d.Name != requester && !slices.ContainsFunc(people, func(other state.Decider) bool { return other.Name == d.Name }) {
			people = append(people, state.Decider{Name: d.Name, Role: d.Role})
		}
	}
	if a.Deciders = people; len(people) < 2 {
		a.Deciders, a.Why = nil, "This needs two people with a role in "+service+", other than the requester, and fewer are on call"
	}
	return a
}
