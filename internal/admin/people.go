package admin

import (
	"cmp"
	"context"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/oncall"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/state"
	"example.com/yett/internal/wire"
)

// RemovePasskey removes a passkey, and the vault slot that it opens.
func (adm *Admin) RemovePasskey(ctx context.Context, c state.Caller, in wire.PasskeyRemoval) (wire.KeyChange, error) {
	if name := state.TypedName(in.Approver); name == "" || name == c.Approver {
		return adm.thenRekey(adm.people.WithFreshProof(ctx, c, in.Proof, func(t *state.Txn) error { return removePasskey(t, t.By, in.ID) }))
	}
	return adm.changeSlots(c, func(t *state.Txn) error {
		if !t.By.Admin {
			return wire.Errorf(wire.Forbidden, "only an admin can remove another person's passkey")
		}
		p, err := t.FindPerson(in.Approver)
		if err != nil {
			return err
		}
		return removePasskey(t, p, in.ID)
	})
}

func removePasskey(t *state.Txn, p state.Person, id []byte) error {
	i := slices.IndexFunc(p.Passkeys, func(k approver.Passkey) bool { return slices.Equal(k.ID, id) })
	if i < 0 {
		return wire.Errorf(wire.NotFound, "%s has no such passkey", p.Name)
	}
	t.Note("config.passkey_removed", p.Name, p.Passkeys[i].Label)
	p.Passkeys = slices.Delete(slices.Clone(p.Passkeys), i, i+1)
	state.People.Put(t.Tx, p.Name, p)
	return removeSlots(t, func(s vault.Slot) bool { return s.Kind == vault.Passkey && slices.Equal(s.PasskeyID, id) })
}

// ListApprovers lists everyone, those still invited too.
func (adm *Admin) ListApprovers(context.Context, state.Caller, wire.None) ([]wire.Approver, error) {
	snap, views := adm.View(), []wire.Approver{}
	duties := oncall.DutiesByPerson(snap)
	for _, p := range state.People.All(snap.State) {
		view := adm.people.ApproverView(p)
		view.OnCall = duties[p.Name]
		views = append(views, view)
	}
	return views, nil
}

// EditApprover changes a person's role, or the address by which calendars name
// them. Whoever stops being an admin or a keyholder loses their slots.
func (adm *Admin) EditApprover(_ context.Context, c state.Caller, in wire.ApproverEdit) (out wire.EditedApprover, err error) {
	out.KeyChange, err = adm.changeSlots(c, func(t *state.Txn) error {
		old, ok := state.People.Get(t.State, state.TypedName(in.Name))
		if !ok {
			return wire.Errorf(wire.NotFound, "there is no approver named %s", action.Visible(in.Name))
		}
		p := old
		// A role that is given takes the place of one that it excludes.
		if in.Auditor != nil && *in.Auditor {
			p.Admin, p.Keyholder = false, false
		} else if in.Admin != nil && *in.Admin {
			p.Auditor = false
		}
		p.Admin, p.Auditor, p.Keyholder = *cmp.Or(in.Admin, &p.Admin), *cmp.Or(in.Auditor, &p.Auditor), *cmp.Or(in.Keyholder, &p.Keyholder)
		if p.SSO.Subject != "" && (p.Admin != old.Admin || p.Auditor != old.Auditor) {
			return wire.Errorf(wire.Conflict, "the role of %s follows their groups: change those at the issuer", p.Name)
		}
		checked, err := approver.New(p.Name, *cmp.Or(in.Email, &p.Email), p.Admin)
		if err != nil {
			return state.Invalid(err)
		}
		p.Email = checked.Email
		out.Approver = adm.people.ApproverView(p)
		return replacePerson(t, old, p)
	})
	return out, err
}

func replacePerson(t *state.Txn, old, p state.Person) error {
	if err := cmp.Or(identity.CheckRole(p), identity.CheckEmail(t.Snapshot, p.Approver)); err != nil {
		return err
	}
	if err := identity.CheckOtherAdmins(t.Snapshot, p.Name); err != nil && !p.Admin {
		return err
	}
	if p.Email != old.Email {
		t.Note("config.approver_email_set", p.Name, "from "+cmp.Or(old.Email, "none")+" to "+cmp.Or(p.Email, "none"))
		state.People.Put(t.Tx, p.Name, p)
	}
	if identity.Role(p) != identity.Role(old) || p.Keyholder != old.Keyholder {
		t.Note("config.approver_role_set", p.Name, "from "+identity.Role(old)+" to "+identity.Role(p))
		state.People.Put(t.Tx, p.Name, p)
	}
	if old.MayAddSlots() && !p.MayAddSlots() {
		return removeSlots(t, func(s vault.Slot) bool { return s.Holder == p.Name })
	}
	return nil
}

// RemoveApprover ends a person's sign-ins, grants, devices, slots, incidents
// and exceptions along with them.
func (adm *Admin) RemoveApprover(_ context.Context, c state.Caller, in wire.Named) (wire.KeyChange, error) {
	name := state.TypedName(in.Name)
	return adm.changeSlots(c, func(t *state.Txn) error {
		if !state.People.Has(t.State, name) {
			return wire.Errorf(wire.NotFound, "there is no approver named %s", action.Visible(in.Name))
		}
		if err := identity.CheckOtherAdmins(t.Snapshot, name); err != nil {
			return err
		}
		state.People.Delete(t.Tx, name)
		t.Note("config.approver_removed", name, "")
		t.AfterCommit(func() { adm.Notifier.Sender.Forget(name) })
		for key, d := range state.Devices.All(t.State) {
			if d.Requester == name {
				identity.DropDevice(t, key, d)
			}
		}
		return removeSlots(t, func(s vault.Slot) bool { return s.Holder == name })
	})
}
