package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const inviteLife = 72 * time.Hour

func (g *Gateway) approverView(p person) wire.Approver {
	view := wire.Approver{Name: p.Name, Email: p.Email, Admin: p.Admin, Keyholder: p.Keyholder, Recovered: p.Recovered, Joined: p.joined(), Passkeys: []wire.Passkey{}}
	usable := g.party.Usable(p.Approver)
	for _, k := range p.Passkeys {
		works := slices.ContainsFunc(usable, func(u approver.Passkey) bool { return slices.Equal(u.ID, k.ID) })
		view.Passkeys = append(view.Passkeys, wire.Passkey{ID: k.ID, Label: k.Label, Created: k.Created, Usable: works})
	}
	if p.Route != nil {
		view.Route = p.Route.String()
	}
	return view
}

// typedName is the approver's name that someone meant by what they typed.
func typedName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// approver finds a person who has joined, by a name as someone typed it.
func (w world) approver(name string) (person, error) {
	p, ok := people.Get(w.State, typedName(name))
	if !ok || !p.joined() {
		return p, wire.Errorf(wire.NotFound, "no approver named %s has joined: `yett approver list` shows who has", action.Visible(name))
	}
	return p, nil
}

// ListApprovers lists everyone, those still invited too.
func (g *Gateway) ListApprovers(context.Context, Caller, wire.None) ([]wire.Approver, error) {
	views := []wire.Approver{}
	for _, p := range people.All(g.store.View()) {
		views = append(views, g.approverView(p))
	}
	return views, nil
}

// AddApprover invites a person.
func (g *Gateway) AddApprover(_ context.Context, c Caller, in wire.NewApprover) (wire.Invite, error) {
	a, err := approver.New(in.Name, in.Email, in.Admin)
	if err != nil {
		return wire.Invite{}, invalid(err)
	}
	return changeTo(g, c, func(t *txn) (wire.Invite, error) {
		if p, ok := people.Get(t.State, a.Name); ok && p.joined() {
			return wire.Invite{}, wire.Errorf(wire.Conflict, "%s is already an approver: `yett approver edit` changes their role or address", a.Name)
		}
		if err := t.checkEmail(a); err != nil {
			return wire.Invite{}, err
		}
		if roles.Has(t.State, a.Name) {
			return wire.Invite{}, wire.Errorf(wire.Conflict, "%s is the name of a role: choose another", a.Name)
		}
		invite := wire.Invite{Invite: "yett-invite-" + strings.ToLower(rand.Text()), ExpiresAt: t.now.Add(inviteLife)}
		p := person{Approver: a, Keyholder: in.Keyholder, Added: t.now, Invite: fingerprint(invite.Invite), InviteExpires: invite.ExpiresAt}
		t.note("config.approver_invited", a.Name, "as "+p.role())
		p.FirstRecord = t.Size()
		people.Put(t.tx, a.Name, p)
		return invite, nil
	})
}

func (w world) checkEmail(a approver.Approver) error {
	for _, p := range people.All(w.State) {
		if p.Name != a.Name && a.Email != "" && p.Email == a.Email {
			return wire.Errorf(wire.Conflict, "%s already has that address, and a calendar could not tell the two apart", p.Name)
		}
	}
	return nil
}

// role says what p is, for a record.
func (p person) role() string {
	switch {
	case p.Admin:
		return "an admin"
	case p.Keyholder:
		return "an approver and keyholder"
	default:
		return "an approver"
	}
}

// checkOtherAdmins refuses to take the last admin away.
func (w world) checkOtherAdmins(name string) error {
	if slices.Equal(w.catalog().admins, []string{name}) {
		return wire.Errorf(wire.Conflict, "%s is the last admin: add another first", name)
	}
	return nil
}

// EditApprover changes a person's role, or the address by which calendars name
// them. Whoever stops being an admin or a keyholder loses their slots.
func (g *Gateway) EditApprover(_ context.Context, c Caller, in wire.ApproverEdit) (wire.Approver, error) {
	return changeTo(g, c, func(t *txn) (wire.Approver, error) {
		old, ok := people.Get(t.State, typedName(in.Name))
		if !ok {
			return wire.Approver{}, wire.Errorf(wire.NotFound, "there is no approver named %s", action.Visible(in.Name))
		}
		p := old
		p.Admin, p.Keyholder = *cmp.Or(in.Admin, &p.Admin), *cmp.Or(in.Keyholder, &p.Keyholder)
		checked, err := approver.New(p.Name, *cmp.Or(in.Email, &p.Email), p.Admin)
		if err != nil {
			return wire.Approver{}, invalid(err)
		}
		p.Email = checked.Email
		return g.approverView(p), t.replacePerson(old, p)
	})
}

func (t *txn) replacePerson(old, p person) error {
	if err := t.checkEmail(p.Approver); err != nil {
		return err
	}
	if err := t.checkOtherAdmins(p.Name); err != nil && !p.Admin {
		return err
	}
	if p.Email != old.Email {
		t.note("config.approver_email_set", p.Name, "from "+cmp.Or(old.Email, "none")+" to "+cmp.Or(p.Email, "none"))
		people.Put(t.tx, p.Name, p)
	}
	if p.Admin != old.Admin || p.Keyholder != old.Keyholder {
		t.note("config.approver_role_set", p.Name, "from "+old.role()+" to "+p.role())
		people.Put(t.tx, p.Name, p)
	}
	if old.mayAddSlots() && !p.mayAddSlots() {
		return t.removeSlots(func(s vault.Slot) bool { return s.Holder == p.Name })
	}
	return nil
}

// Join redeems an invite.
func (g *Gateway) Join(ctx context.Context, c Caller, in wire.Joining) (wire.SignedIn, error) {
	// The console hands an invite out as a link that ends in it.
	invite := fingerprint(path.Base(strings.ToLower(strings.TrimSpace(in.Invite))))
	invited := func(w world) (person, bool) {
		for _, p := range people.All(w.State) {
			if p.Invite == invite && w.now.Before(p.InviteExpires) {
				return p, true
			}
		}
		return person{}, false
	}
	errInvite := wire.Errorf(wire.WrongProof, "that invite is wrong, used or expired: ask an admin for a new one")
	if !g.view().open() {
		return wire.SignedIn{}, errLocked
	}
	err := g.guess(ctx, c, audit.Entry{Event: "approver.proof_refused"}, func() bool { _, ok := invited(g.view()); return ok })
	if wire.Is(err, wire.WrongProof) {
		return wire.SignedIn{}, errInvite
	} else if err != nil {
		return wire.SignedIn{}, err
	}
	verifier, err := approver.NewVerifier(approver.CleanPassphrase(in.Passphrase))
	if err != nil {
		return wire.SignedIn{}, invalid(err)
	}
	return changeTo(g, Caller{}, func(t *txn) (wire.SignedIn, error) {
		var ok bool
		if t.by, ok = invited(t.world); !ok {
			return wire.SignedIn{}, errInvite
		}
		t.by.Verifier, t.by.Invite, t.by.InviteExpires = verifier, "", time.Time{}
		people.Put(t.tx, t.by.Name, t.by)
		t.note("config.approver_joined", t.by.Name, "from "+c.Source)
		return t.signIn(t.by, false), nil
	})
}

// RemoveApprover ends a person's sign-ins, grants, devices, slots, incidents
// and exceptions along with them.
func (g *Gateway) RemoveApprover(_ context.Context, c Caller, in wire.Named) (wire.None, error) {
	name := typedName(in.Name)
	return wire.None{}, g.change(c, func(t *txn) error {
		if !people.Has(t.State, name) {
			return wire.Errorf(wire.NotFound, "there is no approver named %s", action.Visible(in.Name))
		}
		if err := t.checkOtherAdmins(name); err != nil {
			return err
		}
		people.Delete(t.tx, name)
		t.note("config.approver_removed", name, "")
		t.then(func() { g.herald.sender.Forget(name) })
		for key, d := range devices.All(t.State) {
			if d.Requester == name {
				t.dropDevice(key, d)
			}
		}
		return t.removeSlots(func(s vault.Slot) bool { return s.Holder == name })
	})
}

// SetRoute says where the caller's notifications go.
func (g *Gateway) SetRoute(_ context.Context, c Caller, in notify.Route) (wire.None, error) {
	return wire.None{}, g.change(c, func(t *txn) error {
		t.by.Route, t.by.RouteConfirmed = nil, time.Time{}
		detail := "none"
		if in.URL != "" {
			if err := in.Check(); err != nil {
				return invalid(err)
			}
			t.by.Route, detail = &in, in.String()
		}
		people.Put(t.tx, t.by.Name, t.by)
		t.note("config.notifications_set", t.by.Name, detail)
		t.then(func() { g.herald.sender.Forget(t.by.Name) })
		return nil
	})
}

// ConfirmRoute tries the caller's route.
func (g *Gateway) ConfirmRoute(ctx context.Context, c Caller, _ wire.None) (wire.None, error) {
	route := g.view().named(c.Approver).Route
	if route == nil {
		return wire.None{}, wire.Errorf(wire.Conflict, "you have no notification route: set one with `yett approver notify`")
	}
	message := notify.Message{Event: "shift.route_confirmed", Title: "Yett can reach you here", Text: "Cards for " + c.Approver + " will be announced this way.", Link: g.cfg.URL}
	if err := g.herald.sender.Try(ctx, c.Approver, *route, message); err != nil {
		return wire.None{}, wire.Errorf(wire.Conflict, "the notification did not go through: %v", err)
	}
	return wire.None{}, g.change(c, func(t *txn) error {
		t.by.RouteConfirmed = t.now
		people.Put(t.tx, t.by.Name, t.by)
		t.note("shift.route_confirmed", t.by.Name, route.String())
		return nil
	})
}
