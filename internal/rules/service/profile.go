package service

import (
	"cmp"
	"slices"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
)

// A Decision is the terms of one action, and what else its card may offer.
type Decision struct {
	Terms action.Terms
	// Similar is empty unless the card offers a grant for similar calls.
	Similar profile.Scope
}

// Classed returns c as s would have it classed: by s's profile, unless it has its own.
// s is nil for the personal service.
func (s *Service) Classed(c credential.Credential) credential.Credential {
	if s != nil && c.Profile == "" && c.Kind.OverHTTP() {
		c.Profile = s.Profile
	}
	return c
}

// Decide gives the terms of an action on c, by the verdict of its site's profile p, which
// may be nil. Where s is not, its own rules come first, and the verdict counts only if it
// names p, or if the action has no URL and it names any.
func (s *Service) Decide(sub Subject, c credential.Credential, p *profile.Profile, v profile.Verdict) Decision {
	if c.Writes == credential.WritesRefuse {
		if at := slices.IndexFunc(v.Actions, (*profile.Action).Writes); at >= 0 {
			terms := v.Actions[at].Terms()
			terms.Rule, terms.Impact = action.Prohibited, "The credential "+c.Name+" is for reading only."
			return Decision{Terms: terms}
		}
	}
	j := &judge{Service: s}
	if s != nil && (s.Profile == "" || sub.URL != nil && (p == nil || p.Name != s.Profile)) {
		return Decision{Terms: s.Terms(sub)}
	}
	j.unnamed = j.classTerms(sub, c, v)
	d := Decision{Terms: j.unnamed}
	if s != nil {
		d.Terms = j.terms(sub)
	}
	// A broad pattern must not let a session do, unnoticed, what the profile prohibits.
	if j.unnamed.Rule == action.Prohibited && d.Terms.Rule == action.Session {
		d.Terms = j.unnamed
	}
	if d.Terms.Rule == action.PerCall && d.Terms.Risk == action.Bounded && !j.perCall && !c.PerCall {
		d.Similar = v.Scope
	}
	return d
}

// classTerms returns the strictest terms of all that a profile takes a call for.
func (j *judge) classTerms(sub Subject, c credential.Credential, v profile.Verdict) action.Terms {
	terms := j.profileTerms(v.Action, c)
	for _, a := range v.Actions {
		terms = stricter(terms, j.profileTerms(a, c))
	}
	// No session covers the loss of a branch or of its history.
	if terms.Rule == action.Session && sub.Git.Destructive() {
		terms.Rule, terms.Risk = action.PerCall, action.HighImpact
	}
	return terms
}

// profileTerms returns the terms of a profile's action, as the service or the credential amends them.
func (j *judge) profileTerms(a *profile.Action, c credential.Credential) action.Terms {
	terms := a.Terms()
	if j.Service != nil {
		if own, amended := j.action(a.Name); amended {
			return j.meet(own)
		}
		terms.Timeout, terms.NeedsPurpose = j.ApprovalTimeout, j.RequirePurpose
	}
	if c.PerCall && terms.Risk == action.Bounded {
		terms.Risk = action.HighImpact // as even its reads are
	}
	if c.Writes == credential.WritesSession && terms.Rule == action.PerCall && !a.Opaque {
		terms.Rule, terms.Risk, terms.Impact = action.Session, action.Routine, ""
	}
	return terms
}

// inherited returns the profile's action that a's name amends, or nil.
func (s *Service) inherited(a Action) *profile.Action {
	if s.Profile == "" || profile.Named(s.Profile) == nil {
		return nil
	}
	return profile.Named(s.Profile).Action(a.Name)
}

// amend gives a what it leaves unsaid of the profile's action of the same name. One that
// was prohibited keeps a service's stricter defaults.
func (s *Service) amend(a Action) Action {
	from := s.inherited(a)
	if from == nil {
		return a
	}
	a.Impact = cmp.Or(a.Impact, from.Impact)
	if from.Class != profile.Prohibited {
		a.Confirm = cmp.Or(a.Confirm, action.Click)
	}
	if from.Class == profile.Bounded && a.Rule == action.PerCall {
		a.Risk = cmp.Or(a.Risk, action.Bounded)
	}
	return a
}

// ProfileRules lists the actions of p that s, which may be nil, leaves as they are for c.
// It gives no patterns: `yett profile show` has them.
func (s *Service) ProfileRules(p *profile.Profile, c credential.Credential) (rules []Rule) {
	if p == nil || s != nil && s.Profile != p.Name {
		return nil
	}
	for _, a := range p.Actions {
		if s != nil && slices.ContainsFunc(s.Actions, func(own Action) bool { return own.Name == a.Name }) {
			continue
		}
		terms := (&judge{Service: s}).profileTerms(a, c)
		if c.Writes == credential.WritesRefuse && a.Writes() {
			terms.Rule = action.Prohibited
		}
		rules = append(rules, Rule{Terms: terms, Match: []string{}})
	}
	return rules
}

// profileChanges says what a change of profile, or of the rules that amend one, alters.
func (d *differ) profileChanges(old, s *Service) {
	if old.Name != "" {
		d.field(true, "profile", old.Profile, s.Profile)
	}
	p := profile.Named(s.Profile)
	if p == nil {
		return
	}
	for _, a := range p.Actions {
		was, had := old.action(a.Name)
		if _, has := s.action(a.Name); had && has {
			continue // The comparison of the service's own actions has it.
		}
		from := a.Terms()
		if had {
			from = old.termsOf(was)
		}
		d.terms(from, (&judge{Service: s}).profileTerms(a, credential.Credential{}))
	}
}
