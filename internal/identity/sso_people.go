package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/approver"
	"example.com/yett/internal/identity/oidc"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/secret"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/wire"
)

const (
	// checkEvery lets two checks fail before state.SSOTrust runs out.
	checkEvery     = 4 * time.Minute
	parallelChecks = 16
)

// roleFor sets p's role from their groups, and reports whether they have one.
func (s ssoConfig) roleFor(p *state.Person, groups []string) bool {
	in := func(mapped []string) bool {
		return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(mapped, group) })
	}
	p.Admin = in(s.Admins)
	p.Auditor = !p.Admin && in(s.Auditors)
	return p.Admin || p.Auditor || in(s.Approvers)
}

// admitMember signs in someone whom the issuer has just vouched for.
func (dir *Directory) admitMember(t *state.Txn, issuer string, m oidc.Member, source string) (wire.SignedIn, error) {
	s, _ := ssoSettings.Get(t.State, ssoRow)
	if s.Issuer != issuer {
		return wire.SignedIn{}, errNoSSO
	}
	old, err := personFor(t, issuer, m)
	if err != nil {
		return wire.SignedIn{}, err
	}
	p := old
	if !s.roleFor(&p, m.Groups) {
		return wire.SignedIn{}, wire.Errorf(wire.Forbidden, "the issuer's %q claim puts you in none of the groups that have a role in Yett", s.GroupsClaim)
	}
	// Or a sign-in that an agent had started earlier could ride on the person's own.
	if !m.AuthTime.After(old.SSO.AuthTime) {
		return wire.SignedIn{}, wire.Errorf(wire.WrongProof, "that login at the issuer has been used already: try again")
	}
	p.Invite, p.InviteExpires = "", time.Time{}
	p.SSO = state.SSOLink{Issuer: issuer, Subject: m.Subject, RefreshToken: secret.Seal(credential.Secret(m.RefreshToken)), AuthTime: m.AuthTime, SignedIn: t.Now, Confirmed: t.Now}
	t.By = p
	if old.SSO.Subject == "" {
		t.Note("config.approver_joined", p.Name, fmt.Sprintf("by single sign-on as %q, and as %s", action.Clip(m.Subject, 100), Role(p)))
		if p.Added.IsZero() {
			p.Added, p.FirstRecord = t.Now, t.Size()
		}
	} else {
		noteStanding(t, old, p)
	}
	state.People.Put(t.Tx, p.Name, p)
	t.Note("approver.signed_in", p.Name, "by single sign-on, from "+source)
	return dir.IssueSignIn(t, p, false), nil
}

// personFor finds a member by their subject, or else by an address that the issuer
// has verified, or else makes a new person. A name alone never finds anyone.
func personFor(t *state.Txn, issuer string, m oidc.Member) (state.Person, error) {
	var email string
	if checked, err := approver.New("x", m.Email, false); err == nil && m.EmailVerified {
		email = checked.Email
	}
	var sameEmail state.Person
	for _, p := range state.People.All(t.State) {
		if p.SSO.Issuer == issuer && p.SSO.Subject == m.Subject {
			return p, nil
		}
		if email != "" && p.Email == email {
			sameEmail = p
		}
	}
	switch {
	case sameEmail.ID == "":
		a, err := approver.New(freeName(t.Snapshot, cmp.Or(m.Username, m.Email)), email, false)
		return state.Person{Approver: a}, state.Invalid(err)
	case sameEmail.SSO.Subject != "":
		return sameEmail, wire.Errorf(wire.Forbidden, "your address belongs to %s, who has another account at the issuer: an admin can remove them", sameEmail.Name)
	case CheckOtherAdmins(t.Snapshot, sameEmail.Name) != nil:
		return sameEmail, wire.Errorf(wire.Forbidden, "your address belongs to %s, the one admin who can get in without the issuer: sign in with that passphrase", sameEmail.Name)
	}
	return sameEmail, nil
}

var notInNames = regexp.MustCompile(`[^a-z0-9._-]+`)

// freeName makes a name from a username or an address. People may choose those
// at the issuer, so it is never one to which a service or role still points.
func freeName(snap state.Snapshot, wanted string) string {
	local, _, _ := strings.Cut(strings.ToLower(wanted), "@")
	base := notInNames.ReplaceAllString(local, "-")
	base = cmp.Or(strings.Trim(base[:min(len(base), 48)], "._-"), "person")
	taken := map[string]bool{}
	for _, s := range state.Services.All(snap.State) {
		for _, name := range []string{s.ActiveOwner, s.BackupOwner, s.Escalation} {
			taken[strings.ToLower(name)] = true
		}
	}
	for _, r := range state.Roles.All(snap.State) {
		taken[strings.ToLower(r.Name)], taken[strings.ToLower(r.Person)] = true, true
	}
	name := base
	for n := 2; taken[name] || state.People.Has(snap.State, name); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}

// noteStanding records what the issuer has changed about a person.
func noteStanding(t *state.Txn, old, p state.Person) {
	note := func(event audit.Event, detail string) {
		t.Tx.Record(audit.Entry{Event: event, Name: p.Name, Detail: detail})
	}
	switch {
	case p.SSO.Suspended != "" && p.SSO.Suspended != old.SSO.Suspended:
		note("config.approver_suspended", p.SSO.Suspended)
		EndSignIns(t, p, "")
	case p.SSO.Suspended == "" && old.SSO.Suspended != "":
		note("config.approver_reinstated", "the issuer vouches for them again")
	}
	if Role(p) != Role(old) {
		note("config.approver_role_set", "from "+Role(old)+" to "+Role(p)+", by their groups")
	}
}

func (dir *Directory) watchMembers() {
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-dir.Life.Done():
			return
		case <-ticker.C:
		case <-dir.membersDue:
		}
		if err := dir.CheckMembers(dir.Life); err != nil && !wire.Is(err, wire.Locked) {
			dir.Config.Log.Warn("the issuer's answers could not be recorded", "error", err)
		}
	}
}

// CheckMembersSoon has CheckMembers run now, in the background.
func (dir *Directory) CheckMembersSoon() {
	select {
	case dir.membersDue <- struct{}{}:
	default:
	}
}

// A memberCheck is one person as they were, and what the issuer then said of them.
type memberCheck struct {
	person state.Person
	member oidc.Member
	err    error
}

// dueChecks lists everyone to ask about, if it is time to.
func dueChecks(snap state.Snapshot) (s ssoConfig, checks []memberCheck) {
	s, on := ssoSettings.Get(snap.State, ssoRow)
	if !on || !snap.Unlocked() || snap.Now.Sub(s.Checked).Abs() < checkEvery {
		return s, nil
	}
	for _, p := range state.People.All(snap.State) {
		if p.SSO.Issuer == s.Issuer && !p.SSO.RefreshToken.IsZero() {
			checks = append(checks, memberCheck{person: p})
		}
	}
	return s, checks
}

// CheckMembers asks the issuer about everyone who signs in there, if that is due.
func (dir *Directory) CheckMembers(ctx context.Context) error {
	dir.checkingMembers.Lock()
	defer dir.checkingMembers.Unlock()
	s, checks := dueChecks(dir.View())
	if len(checks) == 0 {
		return nil
	}
	// One node claims the round: an issuer revokes a refresh token that is used twice.
	err := dir.Change(state.Caller{}, func(t *state.Txn) error {
		if s, checks = dueChecks(t.Snapshot); len(checks) > 0 {
			s.Checked = t.Now
			ssoSettings.Put(t.Tx, ssoRow, s)
			t.Tx.Record(audit.Entry{Event: "sso.check_started", Count: len(checks)})
		}
		return nil
	})
	if err != nil || len(checks) == 0 {
		return err
	}
	s.ask(ctx, checks)
	return dir.Change(state.Caller{}, func(t *state.Txn) error {
		t.Tx.Record(audit.Entry{Event: "sso.check_ended", Count: len(checks)})
		for _, check := range checks {
			s.apply(t, check)
		}
		return nil
	})
}

func (s ssoConfig) ask(ctx context.Context, checks []memberCheck) {
	ctx, cancel := context.WithTimeout(ctx, checkEvery/2)
	defer cancel()
	issuer, turns := s.client(), make(chan struct{}, parallelChecks)
	var asking sync.WaitGroup
	for i := range checks {
		turns <- struct{}{}
		asking.Go(func() {
			defer func() { <-turns }()
			link := checks[i].person.SSO
			checks[i].member, checks[i].err = issuer.Refresh(ctx, link.Subject, forIssuer(link.RefreshToken), s.GroupsClaim)
		})
	}
	asking.Wait()
}

func (s ssoConfig) apply(t *state.Txn, check memberCheck) {
	old, _ := state.People.Get(t.State, check.person.Name)
	if old.ID != check.person.ID || !old.SSO.AuthTime.Equal(check.person.SSO.AuthTime) {
		return // They signed in again, or were removed, meanwhile.
	}
	p := old
	p.SSO.RefreshToken, p.SSO.Problem = secret.Seal(credential.Secret(check.member.RefreshToken)), ""
	switch _, refused := errors.AsType[oidc.Invalid](check.err); {
	case refused:
		p.SSO.RefreshToken, p.SSO.Refused, p.SSO.Suspended = secret.Sealed[credential.Secret]{}, true, "the issuer no longer vouches for them"
	case check.err != nil:
		p.SSO.Problem = action.Visible(action.Clip(check.err.Error(), 300))
		if !p.Active(t.Now) {
			p.SSO.Suspended = cmp.Or(p.SSO.Suspended, "the issuer cannot be asked about them")
		}
	case s.roleFor(&p, check.member.Groups):
		p.SSO.Confirmed, p.SSO.Refused, p.SSO.Suspended = t.Now, false, ""
	default:
		p.SSO.Refused, p.SSO.Suspended = true, "they are in no group that has a role"
	}
	noteStanding(t, old, p)
	state.People.Put(t.Tx, p.Name, p)
}
