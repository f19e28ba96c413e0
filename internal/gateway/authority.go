package gateway

import (
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/wire"
)

// The roles in which a person decides.
const (
	roleAdmin      = "admin"
	roleOwner      = "owner"
	roleBackup     = "backup"
	roleEscalation = "escalation"
	roleCommander  = "incident commander"
	roleDelegate   = "incident delegate"
	roleException  = "exception"
)

// topLevel is the escalation's. Each level opens after a third of a card's time.
const topLevel = 2

// A seat is one person's right to decide.
type seat struct {
	Name      string `json:"name"`
	Role      string `json:"role"`
	Level     int    `json:"level,omitempty"`
	Exception string `json:"exception,omitempty"`
}

// An authority says who answers for an action now, and who may decide on it.
type authority struct {
	owner string
	// seats are in order of level.
	seats []seat
	// why explains an owner who is not the active one.
	why      string
	incident wire.Incident
}

func (a authority) seatOf(name string, level int) (seat, bool) {
	i := slices.IndexFunc(a.seats, func(s seat) bool { return s.Name == name && s.Level <= level })
	if i < 0 {
		return seat{}, false
	}
	return a.seats[i], true
}

// between names those whose level is above from and at most to.
func (a authority) between(from, to int) (names []string) {
	for _, s := range a.seats {
		if from < s.Level && s.Level <= to && !slices.Contains(names, s.Name) {
			names = append(names, s.Name)
		}
	}
	return names
}

// inTurn says who may decide, in the order in which a card reaches them.
func (a authority) inTurn() string {
	var turns []string
	for level := range topLevel + 1 {
		var who []string
		for _, s := range a.seats {
			if first, _ := a.seatOf(s.Name, topLevel); s == first && s.Level == level {
				who = append(who, s.Name+" ("+s.Role+")")
			}
		}
		if len(who) > 0 {
			turns = append(turns, list(who))
		}
	}
	return strings.Join(turns, ", then ")
}

// rota is a service's standing authority, with no incident or exception.
func (w world) rota(name string) authority {
	var a authority
	if name == service.Personal {
		for _, admin := range w.catalog().admins {
			a.seats = append(a.seats, seat{Name: admin, Role: roleAdmin})
		}
		if a.owner = "admins"; len(a.seats) == 1 {
			a.owner = a.seats[0].Name
		}
		return a
	}
	s, ok := services.Get(w.State, name)
	if !ok {
		return a
	}
	duties := w.duties(s, w.now)
	for level, role := range []string{roleOwner, roleBackup, roleEscalation} {
		switch who := duties[level].Person; {
		case who == "":
		case a.owner == "":
			a.owner, a.seats = who, append(a.seats, seat{Name: who, Role: role})
		default:
			a.seats = append(a.seats, seat{Name: who, Role: role, Level: level})
		}
	}
	if duties[0].Person == "" {
		a.why = "Nobody is on call as " + s.ActiveOwner + ": " + duties[0].Why
	}
	return a
}

// duties gives the holders of a service's three roles, a handover included.
func (w world) duties(s *service.Service, at time.Time) (duties [topLevel + 1]service.Duty) {
	for level, role := range []string{s.ActiveOwner, s.BackupOwner, s.Escalation} {
		if role != "" {
			duties[level] = w.holder(role, at)
		}
	}
	row, _ := shifts.Get(w.State, s.Name)
	if h := row.Handover; w.holds(h, duties[0].Person, at) {
		until := h.Until
		if next := duties[0].Until; !next.IsZero() && next.Before(until) {
			until = next
		}
		duties[0] = service.Duty{Person: h.To, Until: until}
	}
	return duties
}

// holds reports whether a handover, or the offer of one, is in force.
func (w world) holds(h *handover, scheduled string, at time.Time) bool {
	return h != nil && h.Instead == scheduled && at.Before(h.Until) && people.Has(w.State, h.To)
}

// authority gives who decides on the named action of a service. An incident
// takes the place of everyone else; an exception adds one person.
func (w world) authority(name, actionName string) authority {
	a := w.rota(name)
	if name == service.Personal {
		return a
	}
	for _, in := range incidents.All(w.State) {
		if w.now.Before(in.ExpiresAt) && slices.Contains(in.Services, name) && coversAction(in, actionName) {
			a.incident, a.seats = in, incidentSeats(in)
			return a
		}
	}
	a.seats = append(w.exceptionSeats(name), a.seats...)
	// Someone with a role of their own decides in it, and not by exception.
	slices.SortStableFunc(a.seats, func(x, y seat) int {
		if x.Level != y.Level {
			return x.Level - y.Level
		}
		return len(x.Exception) - len(y.Exception)
	})
	return a
}

func (w world) exceptionSeats(name string) (seats []seat) {
	for _, e := range exceptions.All(w.State) {
		if e.Service == name && !e.Ended && w.now.Before(e.Until) {
			seats = append(seats, seat{Name: e.Approver, Role: roleException, Exception: e.ID})
		}
	}
	return seats
}

func coversAction(in wire.Incident, name string) bool {
	return slices.Contains(in.Actions, wire.EveryAction) || slices.Contains(in.Actions, name)
}

func incidentSeats(in wire.Incident) []seat {
	seats := []seat{{Name: in.Commander, Role: roleCommander}}
	if in.Delegate != "" {
		seats = append(seats, seat{Name: in.Delegate, Role: roleDelegate})
	}
	return seats
}

// hasRole reports whether a person holds one of a service's three roles now.
func (w world) hasRole(name, svc string) bool {
	_, ok := w.rota(svc).seatOf(name, topLevel)
	return ok
}

// concerned reports whether a service's cards and records are a person's
// business: by a role, a coming shift, an incident or an exception.
func (w world) concerned(name, svc string) bool {
	if w.hasRole(name, svc) || w.incoming(svc) == name {
		return true
	}
	others := w.exceptionSeats(svc)
	for _, in := range incidents.All(w.State) {
		if slices.Contains(in.Services, svc) {
			others = append(others, incidentSeats(in)...)
		}
	}
	return slices.ContainsFunc(others, func(s seat) bool { return s.Name == name })
}

// endWithin checks an end that someone chose. Their clock may be a little ahead,
// so one that is just over the limit is brought back to it.
func (w world) endWithin(end time.Time, longest time.Duration, limit string) (time.Time, error) {
	switch life := end.Sub(w.now); {
	case life <= 0:
		return end, wire.Errorf(wire.Invalid, "that end time, %s, has already passed", end.Format(time.RFC3339))
	case life > longest+time.Minute:
		return end, wire.Errorf(wire.Invalid, "%s", limit)
	default:
		return w.now.Add(min(life, longest)), nil
	}
}

// level is how far up a card has gone: by being passed on, or with time.
func (c *card) level(now time.Time) int {
	return max(c.Level, min(topLevel, int(now.Sub(c.Created)*3/c.Lasts)))
}
