package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func (w world) serviceWorld() service.World {
	all := service.World{Services: map[string]*service.Service{}, Roles: map[string]*service.Role{}, Credentials: map[string]credential.Credential{}}
	for name, s := range services.All(w.State) {
		all.Services[name] = s
	}
	for name, r := range roles.All(w.State) {
		all.Roles[name] = r
	}
	for name, held := range credentials.All(w.State) {
		all.Credentials[name] = held.Credential
	}
	for _, p := range people.All(w.State) {
		all.People = append(all.People, service.Person{Name: p.Name, Email: p.Email})
	}
	return all
}

func (w world) service(name string) (*service.Service, error) {
	s, ok := services.Get(w.State, name)
	if !ok {
		return nil, wire.Errorf(wire.NotFound, "there is no service named %s: `yett service list` shows them", action.Visible(clip(name, 100)))
	}
	return s, nil
}

func (w world) planFile(file service.File) wire.Plan {
	all := w.serviceWorld()
	plan := wire.Plan{Problems: file.Bind(all)}
	if len(plan.Problems) > 0 {
		return plan
	}
	plan.Changes = file.Diff(all)
	for _, r := range file.Roles {
		plan.Warnings = append(plan.Warnings, r.Warnings(all.People, w.now)...)
	}
	return plan
}

// PlanServices says what applying a file would change.
func (g *Gateway) PlanServices(_ context.Context, _ Caller, file service.File) (wire.Plan, error) {
	if w := g.view(); w.open() {
		return w.planFile(file), nil
	}
	return wire.Plan{}, errLocked
}

func (w world) checkApplication(in wire.Application) (wire.Plan, error) {
	plan := w.planFile(in.File)
	if len(plan.Problems) > 0 {
		return plan, wire.Errorf(wire.Invalid, "%s", plan.Problems[0])
	}
	if !slices.Equal(plan.Changes, in.Changes) {
		return plan, wire.Errorf(wire.Conflict, "the file would no longer change what was shown: apply it again")
	}
	return plan, nil
}

// ApplyServices puts a file's services and roles in place of those of the same
// names, and reads their live schedules anew.
func (g *Gateway) ApplyServices(ctx context.Context, c Caller, in wire.Application) (wire.Plan, error) {
	plan, err := changeTo(g, c, func(t *txn) (wire.Plan, error) {
		plan, err := t.checkApplication(in)
		if err != nil {
			return plan, err
		}
		for _, r := range in.File.Roles {
			if f, ok := feeds.Get(t.State, r.Name); ok && t.hasSource(r) {
				f.Tried = time.Time{}
				feeds.Put(t.tx, r.Name, f)
			} else if ok {
				feeds.Delete(t.tx, r.Name)
			}
			roles.Put(t.tx, r.Name, r)
			t.note("config.role_applied", r.Name, changesTo(r.Name, plan.Changes))
		}
		for _, s := range in.File.Services {
			services.Put(t.tx, s.Name, s)
			t.tx.Record(audit.Entry{Event: "config.service_applied", Service: s.Name, Name: s.Name, Approver: t.by.Name, Detail: changesTo(s.Name, plan.Changes)})
		}
		return plan, nil
	})
	if err == nil {
		g.refreshFeeds(ctx)
		plan.Warnings = append(plan.Warnings, g.view().feedWarnings(in.File.Roles)...)
	}
	return plan, err
}

// feedWarnings says what is amiss with the live schedules of some roles.
func (w world) feedWarnings(of []*service.Role) (warnings []string) {
	for _, r := range of {
		if f, _ := feeds.Get(w.State, r.Name); f.Problem != "" {
			warnings = append(warnings, r.Name+": its schedule cannot be read: "+f.Problem)
		} else if f.Schedule != nil {
			warnings = append(warnings, f.Schedule.Warnings(r.Name, w.catalog().people)...)
		}
	}
	return warnings
}

func changesTo(name string, changes []service.Change) string {
	var texts []string
	for _, change := range changes {
		if slices.Contains(strings.Fields(change.Subject), name) {
			texts = append(texts, change.Text)
		}
	}
	return clip(strings.Join(texts, "; "), 16<<10)
}

// RemoveService removes a service, or else a role. It refuses while a service's
// credentials would fall to looser rules.
func (g *Gateway) RemoveService(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		s, err := t.service(in.Name)
		if err != nil && roles.Has(t.State, in.Name) {
			return t.removeRole(in.Name)
		} else if err != nil {
			return err
		}
		if i := slices.IndexFunc(s.Credentials, func(name string) bool { return credentials.Has(t.State, name) }); i >= 0 {
			return wire.Errorf(wire.Conflict, "%s still owns %s: remove that credential, or move it with `yett service apply`", s.Name, s.Credentials[i])
		}
		services.Delete(t.tx, s.Name)
		shifts.Delete(t.tx, s.Name)
		t.note("config.service_removed", s.Name, "")
		return nil
	})
}

func (t *txn) removeRole(name string) error {
	for _, s := range services.All(t.State) {
		if slices.Contains([]string{s.ActiveOwner, s.BackupOwner, s.Escalation}, name) {
			return wire.Errorf(wire.Conflict, "%s still names the role %s: change that with `yett service apply`", s.Name, name)
		}
	}
	roles.Delete(t.tx, name)
	feeds.Delete(t.tx, name)
	t.note("config.role_removed", name, "")
	return nil
}

// ListServices lists the services, with their rules and who is on call.
func (g *Gateway) ListServices(context.Context, Caller, wire.None) ([]wire.Service, error) {
	w, list := g.view(), []wire.Service{}
	for _, s := range services.All(w.State) {
		duties := w.duties(s, w.now)
		list = append(list, wire.Service{Name: s.Name, Team: s.Team, Credentials: s.Credentials, Rules: s.Rules(), Duty: dutyView(duties[:]...)})
	}
	return list, nil
}

// dutyView shows an owner's duty, and those of the backup and escalation if given.
func dutyView(duties ...service.Duty) wire.Duty {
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
func (g *Gateway) OnCall(_ context.Context, _ Caller, in wire.OnCallQuery) (wire.Duty, error) {
	w := g.view()
	if !w.open() {
		return wire.Duty{}, errLocked
	}
	at := cmp.Or(in.At, w.now)
	s, err := w.service(in.Name)
	if err == nil {
		duties := w.duties(s, at)
		return dutyView(duties[:]...), nil
	}
	if roles.Has(w.State, in.Name) {
		return dutyView(w.holder(in.Name, at)), nil
	}
	return wire.Duty{}, err
}

// Explain says which rule an action meets, and who would be asked.
func (g *Gateway) Explain(_ context.Context, _ Caller, in action.Action) (wire.Explanation, error) {
	w := g.view()
	if !w.open() {
		return wire.Explanation{}, errLocked
	}
	p := w.plan(wire.Ask{Action: in}, nil, nil)
	line := action.Visible(p.line())
	if p.invalid != nil {
		return wire.Explanation{Sentence: fmt.Sprintf("%s would be refused: %v.", line, p.invalid)}, nil //nolint:nilerr // The refusal is the answer.
	}
	if !p.bound {
		return wire.Explanation{Sentence: line + " has no credential, so the gateway would refuse it and `yett run` would send it on untouched."}, nil
	}
	a := w.authority(p.service, p.terms.Name)
	out := wire.Explanation{Credential: p.held.Name, Service: p.service, Terms: &p.terms}
	out.Deciders, _ = a.deciders(topLevel, w.now, 0)

	what := "is " + p.terms.Name + " in " + p.service
	if p.service == service.Personal {
		what = "is in personal"
	} else if p.terms.Name == "" {
		what = "is not named by " + p.service
	}
	asked := a.inTurn()
	switch {
	case p.terms.Rule == action.Prohibited:
		asked = "prohibited, so nobody is asked"
	case asked == "":
		asked = string(p.terms.Rule) + ", but nobody is on call, so it would be denied"
	case p.terms.Rule == action.Session:
		asked = fmt.Sprintf("session, so %s would be asked once for the session, by %s", asked, p.terms.Confirm)
	default:
		asked = fmt.Sprintf("per_call, so %s would be asked each time, by %s", asked, p.terms.Confirm)
	}
	out.Sentence = fmt.Sprintf("%s uses %s and %s: its rule is %s.", line, p.held.Name, what, asked)
	if a.why != "" {
		out.Sentence += " " + action.Visible(a.why) + "."
	}
	return out, nil
}
