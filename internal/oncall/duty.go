package oncall

import (
	"cmp"
	"context"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// Split splits the deciders into those open at a level, and those still to open.
func (a Authority) Split(level int, from time.Time, lasts time.Duration) (now, later []wire.Decider) {
	now = []wire.Decider{}
	for _, s := range a.Deciders {
		if first, _ := a.DeciderNamed(s.Name, state.TopLevel); first != s {
			continue
		}
		if s.Level <= level {
			now = append(now, wire.Decider{Name: s.Name, Role: s.Role})
		} else {
			later = append(later, wire.Decider{Name: s.Name, Role: s.Role, From: from.Add(lasts * time.Duration(s.Level) / 3)})
		}
	}
	return now, later
}

// NextLevel is the first level above the given one at which someone new sits.
func (a Authority) NextLevel(level int) (int, bool) {
	for _, s := range a.Deciders {
		if _, already := a.DeciderNamed(s.Name, level); !already {
			return s.Level, true
		}
	}
	return 0, false
}

// ListServices lists the services, with their rules and who is on call.
func (ro *Roster) ListServices(_ context.Context, c state.Caller, _ wire.None) ([]wire.Service, error) {
	snap, list := ro.View(), []wire.Service{}
	for _, s := range state.Services.All(snap.State) {
		duties := DutiesOf(snap, s, snap.Now)
		list = append(list, wire.Service{
			Name: s.Name, Team: s.Team, Profile: s.Profile, Credentials: s.Credentials, Rules: s.Rules(), Duty: DutyView(duties[:]...),
			CanIntervene: c.Admin || hasRole(snap, c.Approver, s.Name),
		})
	}
	return list, nil
}

// DutyView shows an owner's duty, and those of the backup and escalation if given.
func DutyView(duties ...service.Duty) wire.Duty {
	view := wire.Duty{Why: action.Visible(duties[0].Why)}
	for i, holder := range []**string{&view.Owner, &view.Backup, &view.Escalation}[:len(duties)] {
		if duties[i].Person != "" {
			*holder = &duties[i].Person
		}
	}
	if until := duties[0].Until.UTC(); !until.IsZero() {
		view.Until = &until
	}
	return view
}

// OnCall says who holds a service's roles, or one role.
func (ro *Roster) OnCall(_ context.Context, _ state.Caller, in wire.OnCallQuery) (wire.Duty, error) {
	snap := ro.View()
	if !snap.Unlocked() {
		return wire.Duty{}, state.ErrLocked
	}
	at := cmp.Or(in.At, snap.Now)
	s, err := snap.FindService(in.Name)
	if err == nil {
		duties := DutiesOf(snap, s, at)
		return DutyView(duties[:]...), nil
	}
	if state.Roles.Has(snap.State, in.Name) {
		return DutyView(snap.Holder(in.Name, at)), nil
	}
	return wire.Duty{}, err
}

// DutiesByPerson lists what each person answers for now or next, as in "owner of billing".
func DutiesByPerson(snap state.Snapshot) map[string][]string {
	duties := map[string][]string{}
	for name := range state.Services.All(snap.State) {
		for _, d := range Rota(snap, name).Deciders {
			duties[d.Name] = append(duties[d.Name], d.Role+" of "+name)
		}
		for _, next := range IncomingOwners(snap, name) {
			duties[next] = append(duties[next], "next owner of "+name)
		}
	}
	for _, in := range state.Incidents.All(snap.State) {
		for _, d := range IncidentDeciders(in) {
			duties[d.Name] = append(duties[d.Name], d.Role+" of "+in.Reference)
		}
	}
	return duties
}
