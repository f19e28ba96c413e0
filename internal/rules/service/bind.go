package service

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
)

// A World is what a gateway holds before a file is applied.
type World struct {
	Services    map[string]*Service
	Roles       map[string]*Role
	People      []Person
	Credentials map[string]credential.Credential
}

// after returns w as it will be once f is applied.
func (f File) after(w World) World {
	services, roles := map[string]*Service{}, map[string]*Role{}
	maps.Copy(services, w.Services)
	maps.Copy(roles, w.Roles)
	for _, s := range f.Services {
		services[s.Name] = s
	}
	for _, r := range f.Roles {
		roles[r.Name] = r
	}
	return World{services, roles, w.People, w.Credentials}
}

// holder returns the name of the service, other than except, that has the
// credential; or Personal.
func (w World) holder(credential, except string) string {
	for name, s := range w.Services {
		if name != except && slices.Contains(s.Credentials, credential) {
			return name
		}
	}
	return Personal
}

// Bind returns the reasons why f cannot be applied to w. It trusts nothing in
// f, and makes every check that Load does.
func (f File) Bind(w World) []Problem {
	r := &report{file: f}
	if slices.Contains(f.Services, nil) || slices.Contains(f.Roles, nil) {
		r.atLine(0, "the file has an empty service or role")
	} else {
		r.check()
	}
	if len(r.problems) > 0 {
		return r.sorted()
	}
	w = f.after(w)
	for i, s := range f.Services {
		r.bindService(servicePlace(i), s, w)
	}
	for i, role := range f.Roles {
		r.bindRole(rolePlace(i), role, w)
	}
	return r.sorted()
}

func (r *report) bindService(at place, s *Service, w World) {
	for name := range w.Services {
		if name != s.Name && strings.EqualFold(name, s.Name) {
			r.at(at.in("service"), "there is already a service named %s; spell it the same way to replace it", name)
		}
	}
	for _, o := range s.owners() {
		if o.name != "" && w.Roles[o.name] == nil && !isPerson(w.People, strings.ToLower(o.name)) {
			r.at(at.in(o.key), "%.80q is neither a role nor an approver; define the role, or run `yett approver add`", o.name)
		}
	}
	var held []credential.Credential
	for i, name := range s.Credentials {
		at := at.in("credentials", strconv.Itoa(i))
		c, ok := r.credential(at, name, w)
		if other := w.holder(name, s.Name); other != Personal {
			r.at(at, "the credential %s is in the service %s; to move it, apply both services in one file", name, other)
		} else if c.Kind == credential.Feed {
			r.at(at, "the credential %s is a calendar feed, which no agent can use; name it in a role", name)
		}
		if ok {
			held = append(held, c)
		}
	}
	follows := func(c credential.Credential) bool {
		p := profile.Of(s.Classed(c))
		return c.SSH != nil || p != nil && p.Name == s.Profile
	}
	if s.Profile != "" && len(held) > 0 && !slices.ContainsFunc(held, follows) {
		r.at(at.in("profile"), "the service's credentials are for another provider than %s", s.Profile)
	}
	for _, a := range s.Actions {
		if len(a.Match) == 0 && s.inherited(a) == nil {
			hint := "give it a match under actions"
			if s.Profile != "" {
				hint += ", or a name from `yett profile show " + s.Profile + "`"
			}
			r.at(at.in("approval_rules", a.Name), "the rule %s matches nothing, so it would protect nothing; %s", a.Name, hint)
		} else if len(held) == len(s.Credentials) {
			r.bindAction(at.in("actions", a.Name), a, held)
		}
	}
}

func (r *report) credential(at place, name string, w World) (credential.Credential, bool) {
	c, ok := w.Credentials[name]
	if !ok {
		r.at(at, "there is no credential named %.80q; see `yett credential list`", name)
	}
	return c, ok
}

func (r *report) bindAction(at place, a Action, held []credential.Credential) {
	for i, text := range a.Match {
		pattern, _ := match.Parse(text) // check has passed it
		reached := false
		for _, c := range held {
			if !reaches(c, pattern) {
				continue
			}
			reached = true
			if a.Rule != action.Prohibited && a.Confirm != "" && c.Confirm.Valid() && !c.Confirm.Accepts(a.Confirm) {
				r.at(at.in("confirm"), "%s asks for %s, but the credential %s asks for %s; change one of them", a.Name, a.Confirm, c.Name, c.Confirm)
			}
		}
		if !reached {
			r.at(at.in("match", strconv.Itoa(i)), "the pattern %q matches nothing that the service's credentials can reach; %s", text, reachHint(pattern))
		}
	}
}

func reachHint(p *match.Pattern) string {
	if p.Kind == match.HTTP {
		return "give the whole path, including the part in the credential's URL"
	}
	return "list a credential for that host under credentials"
}

func reaches(c credential.Credential, p *match.Pattern) bool {
	if p.Kind == match.Words {
		return p.AppliesTo(c.Kind)
	}
	if c.SSH != nil {
		return p.Kind != match.HTTP && p.Kind != match.GraphQL
	}
	return slices.ContainsFunc(c.URLs, func(prefix string) bool {
		u, err := url.Parse(prefix)
		return err == nil && (p.Kind == match.Git || p.Kind == match.GraphQL || p.Reaches(u))
	})
}

func (r *report) bindRole(at place, role *Role, w World) {
	if slices.ContainsFunc(w.People, func(p Person) bool { return strings.EqualFold(p.Name, role.Name) }) {
		r.at(at.in("role"), "%s is the name of an approver; give the role another", role.Name)
	}
	switch {
	case role.Person != "" && !isPerson(w.People, role.Person):
		r.at(at.in("person"), "%.80q is not an approver; see `yett approver list`", role.Person)
	case role.Feed != "":
		at := at.in("calendar", "credential")
		if c, ok := r.credential(at, role.Feed, w); ok && c.Kind != credential.Feed {
			r.at(at, "the credential %s is of kind %s; a calendar's URL needs one of kind %s", role.Feed, c.Kind, credential.Feed)
		}
	case role.PagerDuty != nil:
		at, endpoint := at.in("pagerduty", "credential"), role.PagerDuty.endpoint()
		u, _ := credential.ParseURL(endpoint) // check has passed it
		covers := func(raw string) bool {
			prefix, err := credential.ParsePrefix(raw)
			return err == nil && prefix.Contains(u)
		}
		if c, ok := r.credential(at, role.PagerDuty.Credential, w); ok && !slices.ContainsFunc(c.URLs, covers) {
			r.at(at, "the credential %s is not bound to %s", role.PagerDuty.Credential, endpoint)
		}
	}
}
