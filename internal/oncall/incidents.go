package oncall

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	defaultIncident = time.Hour
	maxIncident     = 4 * time.Hour
)

var incidentReference = regexp.MustCompile(`^[A-Za-z0-9#][A-Za-z0-9#._/-]{0,63}$`)

// mayIntervene checks that the transaction's approver may change who decides for
// the services: by holding a role in each, or as an admin with a passkey. It
// reports whether it took the passkey.
func mayIntervene(t *state.Txn, names []string, assertion *wire.Assertion) (emergency bool, err error) {
	for _, name := range names {
		if _, err := t.FindService(name); err != nil {
			return false, err
		}
		if hasRole(t.Snapshot, t.By.Name, name) {
			continue
		}
		if emergency = true; !t.By.Admin {
			return false, wire.Errorf(wire.Forbidden, "only the owner, backup or escalation of %s can do this", name)
		}
		if assertion == nil {
			return false, wire.Errorf(wire.PasskeyNeeded, "you have no role in %s. In an emergency an admin can do this with a passkey, in the console at %s; its owner, backup and escalation are told at once", name, t.Node.Config.URL)
		}
	}
	if emergency {
		_, err = identity.VerifyAssertion(t, assertion, wire.ForEmergency, "")
	}
	return emergency, err
}

// recordIntervention records a change in who decides for a service, and tells everyone
// who holds a role in it, and also the given people.
func recordIntervention(t *state.Txn, e audit.Entry, emergency bool, also ...string) {
	rota := Rota(t.Snapshot, e.Service)
	e.Approver, e.Owner = t.By.Name, rota.Owner
	title := fmt.Sprintf("%s: %s", e.Service, strings.NewReplacer(".", " ", "_", " ").Replace(string(e.Event)))
	if s, ok := rota.DeciderNamed(t.By.Name, state.TopLevel); ok {
		e.Role = s.Role
	}
	if emergency {
		e.Role, e.Confirm, title = RoleAdmin, action.Passkey, title+" by the admin "+t.By.Name+", as an emergency"
	}
	t.Tx.Record(e)
	told := slices.DeleteFunc(append(rota.Between(-1, state.TopLevel), also...), func(name string) bool { return name == t.By.Name })
	t.Send(told, notify.Message{Event: string(e.Event), Title: title, Text: action.Visible(e.Detail), Link: t.Node.Config.URL + "/#/incidents", Urgent: emergency})
}

func noteIncident(t *state.Txn, event audit.Event, in wire.Incident, emergency bool, detail string) {
	for _, name := range in.Services {
		recordIntervention(t, audit.Entry{Event: event, Service: name, Incident: in.Reference, ExpiresAt: in.ExpiresAt, Detail: in.Reference + ": " + detail}, emergency, in.Commander, in.Delegate)
	}
}

// ListIncidents lists the open incidents.
func (ro *Roster) ListIncidents(_ context.Context, c state.Caller, _ wire.None) ([]wire.ListedIncident, error) {
	snap, list := ro.View(), []wire.ListedIncident{}
	me, _ := snap.PersonOf(c)
	for _, in := range state.Incidents.All(snap.State) {
		list = append(list, wire.ListedIncident{Incident: in, CanClose: mayClose(snap, me, in)})
	}
	return list, nil
}

func mayClose(snap state.Snapshot, p state.Person, in wire.Incident) bool {
	return p.MayDecide() && (p.Admin || slices.Contains([]string{in.Commander, in.Delegate, in.OpenedBy}, p.Name) ||
		slices.ContainsFunc(in.Services, func(svc string) bool { return hasRole(snap, p.Name, svc) }))
}

// OpenIncident changes who decides on some actions, and loosens no rule.
func (ro *Roster) OpenIncident(_ context.Context, c state.Caller, opening wire.NewIncident) (wire.Incident, error) {
	return state.ChangeTo(ro.Node, c, func(t *state.Txn) (wire.Incident, error) {
		in := opening.Incident
		in.Services = slices.Compact(slices.Sorted(slices.Values(in.Services)))
		in.OpenedBy, in.Delegate = t.By.Name, ""
		commander, err := t.FindApprover(cmp.Or(in.Commander, t.By.Name))
		if err != nil {
			return in, err
		}
		in.Commander = commander.Name
		if in.ExpiresAt, err = endWithin(t.Snapshot, cmp.Or(in.ExpiresAt, t.Now.Add(defaultIncident)), maxIncident, "an incident lasts 4 hours at most"); err != nil {
			return in, err
		}
		emergency, err := mayIntervene(t, in.Services, opening.Assertion)
		if err = cmp.Or(err, checkIncident(t.Snapshot, in)); err != nil {
			return in, err
		}
		state.Incidents.Put(t.Tx, in.Reference, in)
		noteIncident(t, "incident.opened", in, emergency, in.Commander+" decides on "+strings.Join(in.Actions, ", "))
		return in, nil
	})
}

func checkIncident(snap state.Snapshot, in wire.Incident) error {
	switch {
	case !incidentReference.MatchString(in.Reference):
		return wire.Errorf(wire.Invalid, "an incident needs a reference such as INC-482")
	case state.Incidents.Has(snap.State, in.Reference):
		return wire.Errorf(wire.Conflict, "%s is already open", in.Reference)
	case len(in.Services) == 0 || len(in.Actions) == 0:
		return wire.Errorf(wire.Invalid, "an incident names its services and its actions (%s for all)", wire.EveryAction)
	}
	for _, name := range in.Actions {
		if name != wire.EveryAction && !slices.ContainsFunc(in.Services, func(svc string) bool { return namesAction(snap, svc, name) }) {
			return wire.Errorf(wire.Invalid, "none of those services has an action named %s", action.Visible(action.Clip(name, 100)))
		}
	}
	for _, other := range state.Incidents.All(snap.State) {
		shared := slices.ContainsFunc(in.Services, func(svc string) bool { return slices.Contains(other.Services, svc) })
		if shared && slices.ContainsFunc(in.Actions, func(name string) bool { return name == wire.EveryAction || coversAction(other, name) }) {
			return wire.Errorf(wire.Conflict, "%s already covers some of that, and an action has one commander", other.Reference)
		}
	}
	return nil
}

func namesAction(snap state.Snapshot, svc, name string) bool {
	s, ok := state.Services.Get(snap.State, svc)
	return ok && slices.ContainsFunc(s.Rules(), func(r service.Rule) bool { return r.Terms.Name == name })
}

func findIncident(snap state.Snapshot, reference string) (wire.Incident, error) {
	in, ok := state.Incidents.Get(snap.State, reference)
	if !ok {
		return in, wire.Errorf(wire.NotFound, "no incident %s is open", action.Visible(action.Clip(reference, 64)))
	}
	return in, nil
}

// DelegateIncident lets the commander name one person who decides as they do.
func (ro *Roster) DelegateIncident(_ context.Context, c state.Caller, d wire.Delegation) (wire.Incident, error) {
	return state.ChangeTo(ro.Node, c, func(t *state.Txn) (wire.Incident, error) {
		in, err := findIncident(t.Snapshot, d.Reference)
		if err != nil {
			return in, err
		}
		if in.Commander != t.By.Name {
			return in, wire.Errorf(wire.Forbidden, "only the commander, %s, can delegate", in.Commander)
		}
		if in.Delegate = ""; d.To != "" {
			to, err := t.FindApprover(d.To)
			if err != nil {
				return in, err
			}
			in.Delegate = to.Name
		}
		state.Incidents.Put(t.Tx, in.Reference, in)
		noteIncident(t, "incident.delegated", in, false, "the delegate is "+cmp.Or(in.Delegate, "nobody"))
		return in, nil
	})
}

// CloseIncident ends an incident, and what was granted under it.
func (ro *Roster) CloseIncident(_ context.Context, c state.Caller, name wire.Named) (wire.None, error) {
	return wire.None{}, ro.Change(c, func(t *state.Txn) error {
		in, err := findIncident(t.Snapshot, name.Name)
		if err != nil {
			return err
		}
		if !mayClose(t.Snapshot, t.By, in) {
			return wire.Errorf(wire.Forbidden, "you have no part in %s", in.Reference)
		}
		closeIncident(t, in, "closed")
		return nil
	})
}

func closeIncident(t *state.Txn, in wire.Incident, why string) {
	state.Incidents.Delete(t.Tx, in.Reference)
	noteIncident(t, "incident.closed", in, false, why)
}

// ReconcileIncidents closes the incidents whose time is up, or whose commander is gone.
func ReconcileIncidents(t *state.Txn) {
	for _, in := range state.Incidents.All(t.State) {
		switch {
		case !t.Now.Before(in.ExpiresAt):
			closeIncident(t, in, "expired")
		case !t.IsDecider(in.Commander):
			closeIncident(t, in, "its commander was removed")
		case in.Delegate != "" && !t.IsDecider(in.Delegate):
			in.Delegate = ""
			state.Incidents.Put(t.Tx, in.Reference, in)
			noteIncident(t, "incident.delegated", in, false, "the delegate was removed")
		}
	}
}
