package identity

import (
	"context"
	"crypto/rand"
	"path"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const inviteLife = 72 * time.Hour

// ApproverView is what others may see of p.
func (dir *Directory) ApproverView(p state.Person) wire.Approver {
	view := wire.Approver{
		Name: p.Name, Email: p.Email, Admin: p.Admin, Auditor: p.Auditor, Keyholder: p.Keyholder, Joined: p.Joined(),
		SSO: p.SSO.Subject != "", Suspended: p.SSO.Suspended, Recovered: p.Recovered, Passkeys: []wire.Passkey{},
	}
	usable := dir.RelyingParty.Usable(p.Approver)
	for _, k := range p.Passkeys {
		works := slices.ContainsFunc(usable, func(u approver.Passkey) bool { return slices.Equal(u.ID, k.ID) })
		view.Passkeys = append(view.Passkeys, wire.Passkey{ID: k.ID, Label: k.Label, Created: k.Created, Usable: works})
	}
	if p.Route != nil {
		view.Route, view.RouteProblem = p.Route.String(), p.RouteProblem
	}
	return view
}

// AddApprover invites a person.
func (dir *Directory) AddApprover(_ context.Context, c state.Caller, in wire.NewApprover) (wire.Invite, error) {
	a, err := approver.New(in.Name, in.Email, in.Admin)
	if err != nil {
		return wire.Invite{}, state.Invalid(err)
	}
	return state.ChangeTo(dir.Node, c, func(t *state.Txn) (wire.Invite, error) {
		if p, ok := state.People.Get(t.State, a.Name); ok && p.Joined() {
			return wire.Invite{}, wire.Errorf(wire.Conflict, "%s is already an approver: `yett approver edit` changes their role or address", a.Name)
		}
		if err := CheckEmail(t.Snapshot, a); err != nil {
			return wire.Invite{}, err
		}
		if state.Roles.Has(t.State, a.Name) {
			return wire.Invite{}, wire.Errorf(wire.Conflict, "%s is the name of a role: choose another", a.Name)
		}
		invite := wire.Invite{Invite: "yett-invite-" + strings.ToLower(rand.Text()), ExpiresAt: t.Now.Add(inviteLife)}
		p := state.Person{Approver: a, Auditor: in.Auditor, Keyholder: in.Keyholder, Added: t.Now, Invite: state.HashKey(invite.Invite), InviteExpires: invite.ExpiresAt}
		if err := CheckRole(p); err != nil {
			return wire.Invite{}, err
		}
		t.Note("config.approver_invited", a.Name, "as "+Role(p))
		p.FirstRecord = t.Size()
		state.People.Put(t.Tx, a.Name, p)
		return invite, nil
	})
}

// CheckEmail refuses an address that another person has.
func CheckEmail(snap state.Snapshot, a approver.Approver) error {
	for _, p := range state.People.All(snap.State) {
		if p.Name != a.Name && a.Email != "" && p.Email == a.Email {
			return wire.Errorf(wire.Conflict, "%s already has that address, and a calendar could not tell the two apart", p.Name)
		}
	}
	return nil
}

// CheckRole refuses roles that do not go together.
func CheckRole(p state.Person) error {
	if p.Auditor && (p.Admin || p.Keyholder) {
		return wire.Errorf(wire.Invalid, "an auditor only reads, and so cannot also be an admin or a keyholder")
	}
	return nil
}

// CheckOtherAdmins refuses to take away the last admin who can get in without
// single sign-on.
func CheckOtherAdmins(snap state.Snapshot, name string) error {
	admins := slices.DeleteFunc(slices.Clone(snap.Catalog().Admins), func(admin string) bool { return snap.PersonNamed(admin).SSO.Subject != "" })
	if slices.Equal(admins, []string{name}) {
		return wire.Errorf(wire.Conflict, "%s is the last admin who joined with a passphrase: invite another first", name)
	}
	return nil
}

// Role says what p is, for a record.
func Role(p state.Person) string {
	switch {
	case p.Admin:
		return "an admin"
	case p.Auditor:
		return "an auditor"
	case p.Keyholder:
		return "an approver and keyholder"
	default:
		return "an approver"
	}
}

// Join redeems an invite.
func (dir *Directory) Join(ctx context.Context, c state.Caller, in wire.Joining) (wire.SignedIn, error) {
	// The console hands an invite out as a link that ends in it.
	invite := state.HashKey(path.Base(strings.ToLower(strings.TrimSpace(in.Invite))))
	invited := func(snap state.Snapshot) (state.Person, bool) {
		for _, p := range state.People.All(snap.State) {
			if p.Invite == invite && snap.Now.Before(p.InviteExpires) {
				return p, true
			}
		}
		return state.Person{}, false
	}
	errInvite := wire.Errorf(wire.WrongProof, "that invite is wrong, used or expired: ask an admin for a new one")
	if !dir.View().Unlocked() {
		return wire.SignedIn{}, state.ErrLocked
	}
	err := dir.CheckGuess(ctx, c, audit.Entry{Event: "approver.proof_refused"}, func() bool { _, ok := invited(dir.View()); return ok })
	if wire.Is(err, wire.WrongProof) {
		return wire.SignedIn{}, errInvite
	} else if err != nil {
		return wire.SignedIn{}, err
	}
	verifier, err := approver.NewVerifier(approver.CleanPassphrase(in.Passphrase))
	if err != nil {
		return wire.SignedIn{}, state.Invalid(err)
	}
	return state.ChangeTo(dir.Node, state.Caller{}, func(t *state.Txn) (wire.SignedIn, error) {
		var ok bool
		if t.By, ok = invited(t.Snapshot); !ok {
			return wire.SignedIn{}, errInvite
		}
		t.By.Verifier, t.By.Invite, t.By.InviteExpires = verifier, "", time.Time{}
		state.People.Put(t.Tx, t.By.Name, t.By)
		t.Note("config.approver_joined", t.By.Name, "from "+c.Source)
		return dir.IssueSignIn(t, t.By, false), nil
	})
}

// SetRoute says where the caller's notifications go.
func (dir *Directory) SetRoute(_ context.Context, c state.Caller, in notify.Route) (wire.None, error) {
	return wire.None{}, dir.Change(c, func(t *state.Txn) error {
		t.By.Route, t.By.RouteConfirmed, t.By.RouteProblem = nil, time.Time{}, ""
		detail := "none"
		if in.URL != "" {
			if err := in.Check(); err != nil {
				return state.Invalid(err)
			}
			t.By.Route, detail = state.SealRoute(in), in.String()
		}
		state.People.Put(t.Tx, t.By.Name, t.By)
		t.Note("config.notifications_set", t.By.Name, detail)
		t.AfterCommit(func() { dir.Notifier.Sender.Forget(t.By.Name) })
		return nil
	})
}

// ConfirmRoute tries the caller's route.
func (dir *Directory) ConfirmRoute(ctx context.Context, c state.Caller, _ wire.None) (wire.None, error) {
	route := dir.View().PersonNamed(c.Approver).Route
	if route == nil {
		return wire.None{}, wire.Errorf(wire.Conflict, "you have no notification route: set one with `yett approver notify`")
	}
	message := notify.Message{Event: "shift.route_confirmed", Title: "Yett can reach you here", Text: "Cards for " + c.Approver + " will be announced this way.", Link: dir.Config.URL}
	if err := dir.Notifier.Try(ctx, c.Approver, route, message); err != nil {
		return wire.None{}, wire.Errorf(wire.Conflict, "the notification did not go through: %v", err)
	}
	return wire.None{}, dir.Change(c, func(t *state.Txn) error {
		t.By.RouteConfirmed = t.Now
		state.People.Put(t.Tx, t.By.Name, t.By)
		t.Note("shift.route_confirmed", t.By.Name, route.String())
		return nil
	})
}
