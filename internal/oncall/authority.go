package oncall

import (
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// The roles in which a person decides.
const (
	RoleAdmin      = "admin"
	roleOwner      = "owner"
	roleBackup     = "backup"
	roleEscalation = "escalation"
	roleCommander  = "incident commander"
	roleDelegate   = "incident delegate"
	roleException  = "exception"
)

// An Authority says who answers for an action now, and who may decide on it.
type Authority struct {
	Owner string
	// deciders are in order of level.
	Deciders []state.Decider
	// Why explains an owner who is not the active one.
	Why      string
	Incident wire.Incident
}

// DeciderNamed gives the role in which a person may decide a card that has reached level.
func (a Authority) DeciderNamed(name string, level int) (state.Decider, bool) {
	i := slices.IndexFunc(a.Deciders, func(s state.Decider) bool { return s.Name == name && s.Level <= level })
	if i < 0 {
		return state.Decider{}, false
	}
	return a.Deciders[i], true
}

// Between names those whose level is above from and at most to.
func (a Authority) Between(from, to int) (names []string) {
	for _, s := range a.Deciders {
		if from < s.Level && s.Level <= to && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

// InOrder says who may decide, in the order in which a card reaches them.
func (a Authority) InOrder() string {
	var turns []string
	for level := range state.TopLevel + 1 {
		var who []string
		for _, s := range a.Deciders {
			if first, _ := a.DeciderNamed(s.Name, state.TopLevel); s == first && s.Level == level {
				who = append(who, s.Name+" ("+s.Role+")")
			}
		}
		if len(who) > 0 {
			turns = append(turns, action.OrList(who))
		}
	}
	return strings.Join(turns, ", then ")
}

// Rota is a service's standing authority, with no incident or exception.
func Rota(snap state.Snapshot, name string) Authority {
	var a Authority
	if name == service.Personal {
		for _, admin := range snap.Catalog().Admins {
			a.Deciders = append(a.Deciders, state.Decider{Name: admin, Role: RoleAdmin})
		}
		if a.Owner = "admins"; len(a.Deciders) == 1 {
			a.Owner = a.Deciders[0].Name
		}
		return a
	}
	s, ok := state.Services.Get(snap.State, name)
	if !ok {
		return a
	}
	duties := DutiesOf(snap, s, snap.Now)
	for level, role := range []string{roleOwner, roleBackup, roleEscalation} {
		switch who := duties[level].Person; {
		case who == "":
		case a.Owner == "":
			a.Owner, a.Deciders = who, append(a.Deciders, state.Decider{Name: who, Role: role})
		default:
			a.Deciders = append(a.Deciders, state.Decider{Name: who, Role: role, Level: level})
		}
	}
	if duties[0].Person == "" {
		a.Why = "Nobody is on call as " + s.ActiveOwner + ": " + duties[0].Why
	}
	return a
}

// DutiesOf gives the holders of a service's three roles, a handover included.
func DutiesOf(snap state.Snapshot, s *service.Service, at time.Time) (duties [state.TopLevel + 1]service.Duty) {
	for level, role := range []string{s.ActiveOwner, s.BackupOwner, s.Escalation} {
		if role != "" {
			duties[level] = snap.Holder(role, at)
		}
	}
	row, _ := state.Shifts.Get(snap.State, s.Name)
	if h := row.Handover; handoverHolds(snap, h, duties[0].Person, at) {
		until := h.Until
		if next := duties[0].Until; !next.IsZero() && next.Before(until) {
			until = next
		}
		duties[0] = service.Duty{Person: h.To, Until: until}
	}
	return duties
}

// handoverHolds reports whether a handover, or the offer of one, is in force.
func handoverHolds(snap state.Snapshot, h *state.Handover, scheduled string, at time.Time) bool {
	return h != nil && h.Instead == scheduled && at.Before(h.Until) && snap.IsDecider(h.To)
}

// Who gives who decides on the named action of a service. An incident
// takes the place of everyone else; an exception adds one person.
func Who(snap state.Snapshot, name, actionName string) Authority {
	a := Rota(snap, name)
	if name == service.Personal {
		return a
	}
	for _, in := range state.Incidents.All(snap.State) {
		if snap.Now.Before(in.ExpiresAt) && slices.Contains(in.Services, name) && coversAction(in, actionName) {
			a.Incident, a.Deciders = in, IncidentDeciders(in)
			return a
		}
	}
	a.Deciders = append(exceptionDeciders(snap, name), a.Deciders...)
	// Someone with a role of their own decides in it, and not by exception.
	slices.SortStableFunc(a.Deciders, func(x, y state.Decider) int {
		if x.Level != y.Level {
			return x.Level - y.Level
		}
		return len(x.Exception) - len(y.Exception)
	})
	return a
}

func exceptionDeciders(snap state.Snapshot, name string) (seats []state.Decider) {
	for _, e := range state.Exceptions.All(snap.State) {
		if e.Service == name && !e.Ended && snap.Now.Before(e.Until) {
			seats = append(seats, state.Decider{Name: e.Approver, Role: roleException, Exception: e.ID})
		}
	}
	return seats
}

func coversAction(in wire.Incident, name string) bool {
	return slices.Contains(in.Actions, wire.EveryAction) || slices.Contains(in.Actions, name)
}

// IncidentDeciders gives an incident's commander and delegate.
func IncidentDeciders(in wire.Incident) []state.Decider {
	seats := []state.Decider{{Name: in.Commander, Role: roleCommander}}
	if in.Delegate != "" {
		seats = append(seats, state.Decider{Name: in.Delegate, Role: roleDelegate})
	}
	return seats
}

// hasRole reports whether a person holds one of a service's three roles now.
func hasRole(snap state.Snapshot, name, svc string) bool {
	_, ok := Rota(snap, svc).DeciderNamed(name, state.TopLevel)
	return ok
}

// Concerned reports whether a service's cards and records are a person's
// business: by a role, a coming shift, an incident or an exception.
func Concerned(snap state.Snapshot, name, svc string) bool {
	if hasRole(snap, name, svc) || slices.Contains(IncomingOwners(snap, svc), name) {
		return true
	}
	others := exceptionDeciders(snap, svc)
	for _, in := range state.Incidents.All(snap.State) {
		if slices.Contains(in.Services, svc) {
			others = append(others, IncidentDeciders(in)...)
		}
	}
	return slices.ContainsFunc(others, func(s state.Decider) bool { return s.Name == name })
}

// endWithin checks an end that someone chose. Their clock may be a little ahead,
// so one that is just over the limit is brought back to it.
func endWithin(snap state.Snapshot, end time.Time, longest time.Duration, limit string) (time.Time, error) {
	switch life := end.Sub(snap.Now); {
	case life <= 0:
		return end, wire.Errorf(wire.Invalid, "that end time, %s, has already passed", end.Format(time.RFC3339))
	case life > longest+time.Minute:
		return end, wire.Errorf(wire.Invalid, "%s", limit)
	default:
		return snap.Now.Add(min(life, longest)), nil
	}
}
