package gateway

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/rules/service"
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
func (t *txn) mayIntervene(names []string, assertion *wire.Assertion) (emergency bool, err error) {
	for _, name := range names {
		if _, err := t.service(name); err != nil {
			return false, err
		}
		if t.hasRole(t.by.Name, name) {
			continue
		}
		if emergency = true; !t.by.Admin {
			return false, wire.Errorf(wire.Forbidden, "only the owner, backup or escalation of %s can do this", name)
		}
		if assertion == nil {
			return false, wire.Errorf(wire.PasskeyNeeded, "you have no role in %s. In an emergency an admin can do this with a passkey, in the console at %s; its owner, backup and escalation are told at once", name, t.g.cfg.URL)
		}
	}
	if emergency {
		_, err = t.assert(assertion, wire.ForEmergency, "")
	}
	return emergency, err
}

// intervened records a change in who decides for a service, and tells everyone
// who holds a role in it, and also the given people.
func (t *txn) intervened(e audit.Entry, emergency bool, also ...string) {
	rota := t.rota(e.Service)
	e.Approver, e.Owner = t.by.Name, rota.owner
	title := fmt.Sprintf("%s: %s", e.Service, strings.NewReplacer(".", " ", "_", " ").Replace(string(e.Event)))
	if s, ok := rota.seatOf(t.by.Name, topLevel); ok {
		e.Role = s.Role
	}
	if emergency {
		e.Role, e.Confirm, title = roleAdmin, action.Passkey, title+" by the admin "+t.by.Name+", as an emergency"
	}
	t.tx.Record(e)
	told := slices.DeleteFunc(append(rota.between(-1, topLevel), also...), func(name string) bool { return name == t.by.Name })
	t.send(told, notify.Message{Event: string(e.Event), Title: title, Text: action.Visible(e.Detail), Link: t.g.cfg.URL + "/#/incidents", Urgent: emergency})
}

func (t *txn) noteIncident(event audit.Event, in wire.Incident, emergency bool, detail string) {
	for _, name := range in.Services {
		t.intervened(audit.Entry{Event: event, Service: name, Incident: in.Reference, ExpiresAt: in.ExpiresAt, Detail: in.Reference + ": " + detail}, emergency, in.Commander, in.Delegate)
	}
}

// ListIncidents lists the open incidents.
func (g *Gateway) ListIncidents(context.Context, Caller, wire.None) ([]wire.Incident, error) {
	list := []wire.Incident{}
	for _, in := range incidents.All(g.store.View()) {
		list = append(list, in)
	}
	return list, nil
}

// OpenIncident changes who decides on some actions, and loosens no rule.
func (g *Gateway) OpenIncident(_ context.Context, c Caller, opening wire.NewIncident) (wire.Incident, error) {
	return changeTo(g, c, func(t *txn) (wire.Incident, error) {
		in := opening.Incident
		in.Services = slices.Compact(slices.Sorted(slices.Values(in.Services)))
		in.OpenedBy, in.Delegate = t.by.Name, ""
		commander, err := t.approver(cmp.Or(in.Commander, t.by.Name))
		if err != nil {
			return in, err
		}
		in.Commander = commander.Name
		if in.ExpiresAt, err = t.endWithin(cmp.Or(in.ExpiresAt, t.now.Add(defaultIncident)), maxIncident, "an incident lasts 4 hours at most"); err != nil {
			return in, err
		}
		emergency, err := t.mayIntervene(in.Services, opening.Assertion)
		if err = cmp.Or(err, t.checkIncident(in)); err != nil {
			return in, err
		}
		incidents.Put(t.tx, in.Reference, in)
		t.noteIncident("incident.opened", in, emergency, in.Commander+" decides on "+strings.Join(in.Actions, ", "))
		return in, nil
	})
}

func (w world) checkIncident(in wire.Incident) error {
	switch {
	case !incidentReference.MatchString(in.Reference):
		return wire.Errorf(wire.Invalid, "an incident needs a reference such as INC-482")
	case incidents.Has(w.State, in.Reference):
		return wire.Errorf(wire.Conflict, "%s is already open", in.Reference)
	case len(in.Services) == 0 || len(in.Actions) == 0:
		return wire.Errorf(wire.Invalid, "an incident names its services and its actions (%s for all)", wire.EveryAction)
	}
	for _, name := range in.Actions {
		if name != wire.EveryAction && !slices.ContainsFunc(in.Services, func(svc string) bool { return w.namesAction(svc, name) }) {
			return wire.Errorf(wire.Invalid, "none of those services has an action named %s", action.Visible(clip(name, 100)))
		}
	}
	for _, other := range incidents.All(w.State) {
		shared := slices.ContainsFunc(in.Services, func(svc string) bool { return slices.Contains(other.Services, svc) })
		if shared && slices.ContainsFunc(in.Actions, func(name string) bool { return name == wire.EveryAction || coversAction(other, name) }) {
			return wire.Errorf(wire.Conflict, "%s already covers some of that, and an action has one commander", other.Reference)
		}
	}
	return nil
}

func (w world) namesAction(svc, name string) bool {
	s, ok := services.Get(w.State, svc)
	return ok && slices.ContainsFunc(s.Rules(), func(r service.Rule) bool { return r.Terms.Name == name })
}

func (w world) incident(reference string) (wire.Incident, error) {
	in, ok := incidents.Get(w.State, reference)
	if !ok {
		return in, wire.Errorf(wire.NotFound, "no incident %s is open", action.Visible(clip(reference, 64)))
	}
	return in, nil
}

// DelegateIncident lets the commander name one person who decides as they do.
func (g *Gateway) DelegateIncident(_ context.Context, c Caller, d wire.Delegation) (wire.Incident, error) {
	return changeTo(g, c, func(t *txn) (wire.Incident, error) {
		in, err := t.incident(d.Reference)
		if err != nil {
			return in, err
		}
		if in.Commander != t.by.Name {
			return in, wire.Errorf(wire.Forbidden, "only the commander, %s, can delegate", in.Commander)
		}
		if in.Delegate = ""; d.To != "" {
			to, err := t.approver(d.To)
			if err != nil {
				return in, err
			}
			in.Delegate = to.Name
		}
		incidents.Put(t.tx, in.Reference, in)
		t.noteIncident("incident.delegated", in, false, "the delegate is "+cmp.Or(in.Delegate, "nobody"))
		return in, nil
	})
}

// CloseIncident ends an incident, and what was granted under it.
func (g *Gateway) CloseIncident(_ context.Context, c Caller, name wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		in, err := t.incident(name.Name)
		if err != nil {
			return err
		}
		if !t.by.Admin && !slices.Contains([]string{in.Commander, in.Delegate, in.OpenedBy}, t.by.Name) &&
			!slices.ContainsFunc(in.Services, func(svc string) bool { return t.hasRole(t.by.Name, svc) }) {
			return wire.Errorf(wire.Forbidden, "you have no part in %s", in.Reference)
		}
		t.closeIncident(in, "closed")
		return nil
	})
}

func (t *txn) closeIncident(in wire.Incident, why string) {
	incidents.Delete(t.tx, in.Reference)
	t.noteIncident("incident.closed", in, false, why)
}

func (t *txn) reconcileIncidents() {
	for _, in := range incidents.All(t.State) {
		switch {
		case !t.now.Before(in.ExpiresAt):
			t.closeIncident(in, "expired")
		case !people.Has(t.State, in.Commander):
			t.closeIncident(in, "its commander was removed")
		case in.Delegate != "" && !people.Has(t.State, in.Delegate):
			in.Delegate = ""
			incidents.Put(t.tx, in.Reference, in)
			t.noteIncident("incident.delegated", in, false, "the delegate was removed")
		}
	}
}
