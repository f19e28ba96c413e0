package service

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/match"
)

// A Change is one thing that applying a file will alter. It is Looser if some
// call will need less approval, or someone new may give it.
type Change struct {
	// Subject is "service NAME" or "role NAME".
	Subject string `json:"subject"`
	Text    string `json:"text"`
	Looser  bool   `json:"looser,omitempty"`
}

type differ struct {
	before, after World
	subject       string
	changes       []Change
}

// Diff says what applying f to w will change, looser changes first. f must have
// passed Bind.
func (f File) Diff(w World) []Change {
	d := &differ{before: w, after: f.after(w)}
	for _, s := range f.Services {
		d.subject = "service " + s.Name
		if old := w.Services[s.Name]; old == nil {
			d.newService(s)
		} else {
			d.service(old, s)
		}
	}
	for _, r := range f.Roles {
		d.subject = "role " + r.Name
		d.role(w.Roles[r.Name], r)
	}
	var looser, others []Change
	for _, c := range d.changes {
		if c.Looser {
			looser = append(looser, c)
		} else {
			others = append(others, c)
		}
	}
	return append(looser, others...)
}

func (d *differ) add(looser bool, format string, args ...any) {
	d.changes = append(d.changes, Change{d.subject, action.Visible(fmt.Sprintf(format, args...)), looser})
}

func (d *differ) field(looser bool, name, from, to string) {
	if from != to {
		d.add(looser, "%s: %s → %s", name, cmp.Or(from, "none"), cmp.Or(to, "none"))
	}
}

func (d *differ) newService(s *Service) {
	if s.Profile == "" {
		d.add(false, "new; whatever it does not name is per_call")
	} else {
		d.add(false, "new; whatever it does not name is as the profile %s has it", s.Profile)
	}
	d.settings(new(Service), s)
	for _, rule := range s.Rules() {
		if len(rule.Match) > 0 {
			d.add(false, "%s: %q", summary(rule.Terms), rule.Match)
		}
	}
}

func (d *differ) settings(old, s *Service) {
	for i, o := range s.owners() {
		d.field(old.Name != "" && o.name != "", o.key, old.owners()[i].name, o.name)
	}
	d.profileChanges(old, s)
	d.field(false, "team", old.Team, s.Team)
	d.field(!s.RequirePurpose, "require_purpose", fmt.Sprint(old.RequirePurpose), fmt.Sprint(s.RequirePurpose))
	timeout := func(s *Service) string {
		if s.ApprovalTimeout == 0 {
			return "the default"
		}
		return s.ApprovalTimeout.String()
	}
	d.field(false, "approval_timeout", timeout(old), timeout(s))
	for _, name := range s.Credentials {
		if from := d.before.holder(name, ""); from != s.Name {
			d.add(true, "the credential %s joins from %s, and takes this service's rules and owners", name, from)
		}
	}
	for _, name := range old.Credentials {
		if d.after.holder(name, "") == Personal {
			d.add(true, "the credential %s leaves for %s, where an admin decides, by the defaults", name, Personal)
		}
	}
}

func (d *differ) service(old, s *Service) {
	d.settings(old, s)
	for _, a := range s.Actions {
		was, existed := old.action(a.Name)
		if existed {
			d.terms(old.termsOf(was), s.termsOf(a))
			if was.Confirm != a.Confirm && old.termsOf(was).Confirm == s.termsOf(a).Confirm {
				d.field(false, a.Name+": stated confirm", string(was.Confirm), string(a.Confirm))
			}
		}
		for _, text := range a.Match {
			if !slices.Contains(was.Match, text) {
				d.pattern(text, "is added to "+a.Name, old, s)
			}
		}
	}
	for _, was := range old.Actions {
		for _, text := range was.Match {
			if !s.has(text) {
				d.pattern(text, "is dropped from "+was.Name, old, s)
			}
		}
	}
}

func (d *differ) terms(from, to action.Terms) {
	d.field(compareIn(rules, to.Rule, from.Rule) < 0, to.Name, string(from.Rule), string(to.Rule))
	if to.Rule != action.Prohibited {
		d.field(compareIn(risks, to.Risk, from.Risk) < 0, to.Name+": risk", string(from.Risk), string(to.Risk))
		d.field(!from.Confirm.Accepts(to.Confirm), to.Name+": confirm", string(from.Confirm), string(to.Confirm))
		count := map[bool]string{false: "1", true: "2"}
		d.field(!to.TwoPeople, to.Name+": approvers", count[from.TwoPeople], count[to.TwoPeople])
	}
	d.field(false, to.Name+": impact", from.Impact, to.Impact)
	d.field(false, to.Name+": rollback", from.Rollback, to.Rollback)
}

func loosens(from, to action.Terms) bool {
	return to.Rule != action.Prohibited &&
		(compareIn(rules, to.Rule, from.Rule) < 0 || compareIn(risks, to.Risk, from.Risk) < 0 ||
			!from.Confirm.Accepts(to.Confirm) || from.TwoPeople && !to.TwoPeople)
}

// pattern compares the terms of a typical call that the pattern matches, since
// what it gains or loses depends on the patterns around it.
func (d *differ) pattern(text, happens string, old, s *Service) {
	p, err := match.Parse(text)
	if err != nil {
		d.add(true, "%q %s", text, happens)
		return
	}
	var from, to action.Terms
	for _, example := range p.Examples() {
		sub := Subject{Action: example.Action, Git: example.Git, Body: example.Body, Words: example.Words, Shell: example.Shell}
		if target := example.Action.Target; target != "" {
			sub.URL, _ = url.Parse(target) // if nil, the terms are those of an unnamed call
		}
		if from, to = old.Terms(sub), s.Terms(sub); loosens(from, to) {
			break
		}
	}
	// A pattern with a host also wins over narrower ones that have none.
	eclipses := func(in *Service, looser func(action.Terms) bool) bool {
		return slices.ContainsFunc(in.Rules(), func(r Rule) bool {
			return looser(r.Terms) && slices.ContainsFunc(r.Match, p.Eclipses)
		})
	}
	looser := loosens(from, to) ||
		eclipses(old, func(t action.Terms) bool { return s.has(text) && loosens(t, to) }) ||
		eclipses(s, func(t action.Terms) bool { return old.has(text) && loosens(from, t) })
	d.add(looser, "%q %s: %s → %s", text, happens, summary(from), summary(to))
}

func (s *Service) has(pattern string) bool {
	return slices.ContainsFunc(s.Actions, func(a Action) bool { return slices.Contains(a.Match, pattern) })
}

func summary(t action.Terms) string {
	if t.Rule == action.Prohibited {
		return t.Name + " (prohibited)"
	}
	confirm := string(t.Confirm)
	if t.TwoPeople {
		confirm += " by two people"
	}
	return fmt.Sprintf("%s (%s, %s, %s)", cmp.Or(t.Name, "unnamed"), t.Rule, t.Risk, confirm)
}

func (d *differ) role(old, r *Role) {
	if old != nil {
		d.field(false, "time_zone", old.TimeZone, r.TimeZone)
	}
	switch {
	case old == nil:
		d.add(false, "new: %s", r.source())
	case old.source() != r.source():
		d.field(true, "held by", old.source(), r.source())
	case old.Calendar != r.Calendar:
		d.add(false, "the calendar's entries change")
		known := old.named(d.before.People)
		for _, name := range r.named(d.before.People) {
			if !slices.Contains(known, name) {
				d.add(true, "%s is new to the calendar", name)
			}
		}
	}
}

func (r *Role) source() string {
	switch {
	case r.Person != "":
		return r.Person
	case r.Feed != "":
		return "whoever the feed " + r.Feed + " names"
	case r.PagerDuty != nil:
		return fmt.Sprintf("whoever the schedule %s names at %s, read with %s", r.PagerDuty.Schedule, r.PagerDuty.endpoint(), r.PagerDuty.Credential)
	default:
		return "whoever a calendar file names"
	}
}

// named returns the approvers that appear anywhere in the role's calendar.
func (r *Role) named(people []Person) (names []string) {
	if calendar, err := r.parsed(); err == nil {
		for _, entry := range calendar.Entries() {
			names = append(names, holders(entry, people)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
