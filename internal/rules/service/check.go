package service

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/oncall/ical"
	"example.com/yett/internal/platform/lazyregexp"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
)

const maxText = 2000

var (
	validName     = lazyregexp.New(`^[A-Za-z0-9][\w.-]{0,79}$`)
	validSchedule = lazyregexp.New(`^[A-Z0-9]{1,40}$`)
)

// check finds the mistakes that show without a gateway.
func (r *report) check() {
	if len(r.file.Services)+len(r.file.Roles)+len(r.problems) == 0 {
		r.atLine(0, "the file has no service and no role")
	}
	services, roles, holders := map[string]bool{}, map[string]bool{}, map[string]string{}
	for i, s := range r.file.Services {
		at := servicePlace(i)
		r.checkName(at.in("service"), "service", s.Name, services)
		r.checkService(at, s)
		for j, name := range s.Credentials {
			if other, taken := holders[name]; taken {
				r.at(at.in("credentials", strconv.Itoa(j)), "the credential %.80q is already in the service %.80s; it can be in only one", name, other)
			}
			holders[name] = s.Name
		}
	}
	for i, role := range r.file.Roles {
		r.checkName(rolePlace(i).in("role"), "role", role.Name, roles)
		r.checkRole(rolePlace(i), role)
	}
}

func (r *report) checkName(at place, what, name string, seen map[string]bool) {
	switch folded := strings.ToLower(name); {
	case !validName().MatchString(name):
		r.at(at, `the %s name %.80q is not allowed; use up to 80 letters, digits, "-", "_" and "."`, what, name)
	case seen[folded]:
		r.at(at, "there is already a %s named %s in this file", what, name)
	default:
		seen[folded] = true
	}
}

func (r *report) checkText(at place, text string) {
	if len(text) > maxText {
		r.at(at, "this text is longer than %d bytes", maxText)
	}
}

func (r *report) checkService(at place, s *Service) {
	if strings.EqualFold(s.Name, Personal) {
		r.at(at.in("service"), "the name %s is kept for credentials that are in no service", Personal)
	}
	if s.ActiveOwner == "" {
		r.at(at.in("active_owner"), "the service needs an active_owner: a role or an approver")
	}
	if s.ApprovalTimeout != 0 && s.ApprovalTimeout < time.Second || s.ApprovalTimeout > MaxTimeout {
		r.at(at.in("approval_timeout"), "approval_timeout must be from 1s to 10m")
	}
	if p, err := profile.Lookup(s.Profile); s.Profile != "" && (err != nil || p.Name != s.Profile) {
		r.at(at.in("profile"), "there is no profile named %.80q; see `yett profile list`", s.Profile)
	}
	r.checkText(at.in("team"), s.Team)
	names, patterns := map[string]bool{}, new(match.Set)
	for i, a := range s.Actions {
		r.checkName(at.in("approval_rules", a.Name), "rule", a.Name, names)
		if !slices.Contains(rules, a.Rule) {
			r.at(at.in("approval_rules", a.Name), "the rule of %.80s must be session, per_call or prohibited", a.Name)
		}
		r.checkAction(at.in("actions", a.Name), a)
		if a.TwoPeople && s.BackupOwner == "" && s.Escalation == "" {
			r.at(at.in("actions", a.Name, "approvers"), "two approvers need two roles: give the service a backup_owner or an escalation")
		}
		for j, text := range a.Match {
			if len(r.problems) >= maxProblems {
				return
			}
			if err := patterns.Add(text, i); err != nil {
				r.at(at.in("actions", a.Name, "match", strconv.Itoa(j)), "bad pattern %.80q: %v", text, err)
			}
		}
	}
}

func (r *report) checkAction(at place, a Action) {
	switch {
	case a.Risk != "" && !slices.Contains(risks, a.Risk):
		r.at(at.in("risk"), "risk must be routine, bounded or high_impact")
	case a.Risk == action.HighImpact && a.Rule == action.Session:
		r.at(at.in("risk"), "a high_impact action can never be session; make %.80s per_call", a.Name)
	case a.Risk == action.Bounded && strings.TrimSpace(a.Rollback) == "":
		r.at(at.in("risk"), "a bounded action needs a rollback, which says how to undo it")
	}
	if a.TwoPeople && a.Rule == action.Session {
		r.at(at.in("approvers"), "two people approve one call, and never a session; make %.80s per_call", a.Name)
	}
	if a.Confirm != "" && !a.Confirm.Valid() {
		r.at(at.in("confirm"), "confirm must be click, passkey or biometric")
	}
	r.checkText(at.in("impact"), a.Impact)
	r.checkText(at.in("rollback"), a.Rollback)
}

func (r *Role) sources() (n int) {
	for _, set := range []bool{r.Person != "", r.Calendar != "", r.Feed != "", r.PagerDuty != nil} {
		if set {
			n++
		}
	}
	return n
}

func (r *report) checkRole(at place, role *Role) {
	if role.sources() != 1 && !slices.Contains(r.explained, at) {
		r.at(at, "a role needs exactly one of person, calendar and pagerduty")
	}
	switch {
	case role.TimeZone != "" && !ical.IsZone(role.TimeZone):
		r.at(at.in("time_zone"), "unknown time zone %.60q; use a name such as Europe/Berlin", role.TimeZone)
	case role.TimeZone != "" && (role.Person != "" || role.PagerDuty != nil):
		r.at(at.in("time_zone"), "time_zone is only for a role with a calendar")
	case role.Calendar != "":
		if _, err := role.parsed(); err != nil {
			r.at(at.in("calendar"), "bad calendar: %v", err)
		}
	}
	p := role.PagerDuty
	if p == nil {
		return
	}
	if !validSchedule().MatchString(p.Schedule) {
		r.at(at.in("pagerduty", "schedule"), "pagerduty needs a schedule: the id at the end of the schedule's URL, such as PI7DH85")
	}
	if p.Credential == "" {
		r.at(at.in("pagerduty", "credential"), "pagerduty needs a credential: the name of the one that holds the API key")
	}
	if _, err := credential.ParseURL(p.endpoint()); err != nil || strings.ContainsAny(p.URL, "?#") {
		r.at(at.in("pagerduty", "url"), "url is the root of the API, such as https://api.eu.pagerduty.com")
	}
}

type owner struct{ key, name string }

// owners lists all three, stated or not.
func (s *Service) owners() []owner {
	return []owner{{"active_owner", s.ActiveOwner}, {"backup_owner", s.BackupOwner}, {"escalation", s.Escalation}}
}

// Unbound lists what the file leaves open, a sentence each.
func (f File) Unbound() (open []string) {
	roles := f.after(World{}).Roles
	for _, s := range f.Services {
		for _, o := range s.owners() {
			if o.name != "" && roles[o.name] == nil {
				open = append(open, fmt.Sprintf("%s: %s %s is not a role in this file; define it, unless it is an approver or a role applied earlier",
					s.Name, o.key, action.Visible(o.name)))
			}
		}
		if len(s.Credentials) == 0 {
			open = append(open, s.Name+": no credentials are listed")
		}
		for _, a := range s.Actions {
			if len(a.Match) == 0 && s.inherited(a) == nil {
				open = append(open, fmt.Sprintf("%s: the action %s has no match", s.Name, a.Name))
			}
		}
	}
	for _, r := range f.Roles {
		if c, err := r.parsed(); err == nil && c.Zoneless != 0 {
			open = append(open, zoneless(r.Name, c.Zoneless))
		}
	}
	return open
}
