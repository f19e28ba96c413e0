package admin

import (
	"context"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/service"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

func serviceWorld(snap state.Snapshot) service.World {
	all := service.World{Services: map[string]*service.Service{}, Roles: map[string]*service.Role{}, Credentials: map[string]credential.Credential{}}
	for name, s := range state.Services.All(snap.State) {
		all.Services[name] = s
	}
	for name, r := range state.Roles.All(snap.State) {
		all.Roles[name] = r
	}
	for name, held := range state.Credentials.All(snap.State) {
		all.Credentials[name] = held.Credential
	}
	for _, p := range state.People.All(snap.State) {
		all.People = append(all.People, service.Person{Name: p.Name, Email: p.Email})
	}
	return all
}

func planFile(snap state.Snapshot, file service.File) wire.Plan {
	all := serviceWorld(snap)
	plan := wire.Plan{Problems: file.Bind(all)}
	if len(plan.Problems) > 0 {
		return plan
	}
	plan.Changes = file.Diff(all)
	for _, r := range file.Roles {
		plan.Warnings = append(plan.Warnings, r.Warnings(all.People, snap.Now)...)
	}
	var holders []string
	for _, p := range state.People.All(snap.State) {
		if len(p.Passkeys) > 0 {
			holders = append(holders, p.Name)
		}
	}
	plan.Warnings = append(plan.Warnings, file.PasskeyWarnings(all, holders)...)
	return plan
}

// PlanServices says what applying a file would change.
func (adm *Admin) PlanServices(_ context.Context, _ state.Caller, file service.File) (wire.Plan, error) {
	if snap := adm.View(); snap.Unlocked() {
		return planFile(snap, file), nil
	}
	return wire.Plan{}, state.ErrLocked
}

func checkApplication(snap state.Snapshot, in wire.Application) (wire.Plan, error) {
	plan := planFile(snap, in.File)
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
func (adm *Admin) ApplyServices(ctx context.Context, c state.Caller, in wire.Application) (wire.Plan, error) {
	plan, err := state.ChangeTo(adm.Node, c, func(t *state.Txn) (wire.Plan, error) {
		plan, err := checkApplication(t.Snapshot, in)
		if err != nil {
			return plan, err
		}
		for _, r := range in.File.Roles {
			if f, ok := state.Feeds.Get(t.State, r.Name); ok && oncall.HasSource(t.Snapshot, r) {
				f.Tried = time.Time{}
				state.Feeds.Put(t.Tx, r.Name, f)
			} else if ok {
				state.Feeds.Delete(t.Tx, r.Name)
			}
			state.Roles.Put(t.Tx, r.Name, r)
			t.Note("config.role_applied", r.Name, changesTo(r.Name, plan.Changes))
		}
		for _, s := range in.File.Services {
			state.Services.Put(t.Tx, s.Name, s)
			t.Tx.Record(audit.Entry{Event: "config.service_applied", Service: s.Name, Name: s.Name, Approver: t.By.Name, Detail: changesTo(s.Name, plan.Changes)})
		}
		return plan, nil
	})
	if err == nil {
		adm.roster.RefreshFeeds(ctx)
		plan.Warnings = append(plan.Warnings, oncall.FeedWarnings(adm.View(), in.File.Roles)...)
	}
	return plan, err
}

func changesTo(name string, changes []service.Change) string {
	var texts []string
	for _, change := range changes {
		if slices.Contains(strings.Fields(change.Subject), name) {
			texts = append(texts, change.Text)
		}
	}
	return action.Clip(strings.Join(texts, "; "), 16<<10)
}

// RemoveService removes a service, or else a role. It refuses while a service's
// credentials would fall to looser rules.
func (adm *Admin) RemoveService(_ context.Context, c state.Caller, in wire.Named) (wire.None, error) {
	return wire.None{}, adm.Change(c, func(t *state.Txn) error {
		s, err := t.FindService(in.Name)
		if err != nil && state.Roles.Has(t.State, in.Name) {
			return removeRole(t, in.Name)
		} else if err != nil {
			return err
		}
		if i := slices.IndexFunc(s.Credentials, func(name string) bool { return state.Credentials.Has(t.State, name) }); i >= 0 {
			return wire.Errorf(wire.Conflict, "%s still owns %s: remove that credential, or move it with `yett service apply`", s.Name, s.Credentials[i])
		}
		state.Services.Delete(t.Tx, s.Name)
		state.Shifts.Delete(t.Tx, s.Name)
		t.Note("config.service_removed", s.Name, "")
		return nil
	})
}

func removeRole(t *state.Txn, name string) error {
	for _, s := range state.Services.All(t.State) {
		if slices.Contains([]string{s.ActiveOwner, s.BackupOwner, s.Escalation}, name) {
			return wire.Errorf(wire.Conflict, "%s still names the role %s: change that with `yett service apply`", s.Name, name)
		}
	}
	state.Roles.Delete(t.Tx, name)
	state.Feeds.Delete(t.Tx, name)
	t.Note("config.role_removed", name, "")
	return nil
}
