package service

import (
	"fmt"
	"slices"
	"strings"

	"example.com/yett/internal/action"
)

// PasskeyWarnings names the rules of f that need a passkey which none of their approvers has.
// holders are the people who have one.
func (f File) PasskeyWarnings(w World, holders []string) (warnings []string) {
	w = f.after(w)
	for _, s := range f.Services {
		needing := s.needPasskey()
		if len(needing) > 0 && !slices.ContainsFunc([]string{s.ActiveOwner, s.BackupOwner, s.Escalation}, func(owner string) bool { return w.mayBeOneOf(owner, holders) }) {
			warnings = append(warnings, fmt.Sprintf("%s: none of its approvers has a passkey, so nobody can approve %s. They can add one in the console",
				s.Name, strings.Join(needing, ", or ")))
		}
	}
	return warnings
}

func (s *Service) needPasskey() (names []string) {
	for _, r := range s.Rules() {
		if r.Terms.Rule != action.Prohibited && r.Terms.Confirm == action.Passkey {
			names = append(names, r.Terms.Name)
		}
	}
	if s.Profile == "" && len(s.Credentials) > 0 {
		names = append(names, "a call that no rule names")
	}
	return names
}

// mayBeOneOf reports whether an owner may be one of the people. A schedule may name anyone.
func (w World) mayBeOneOf(owner string, people []string) bool {
	if role := w.Roles[owner]; role != nil {
		if owner = role.Person; owner == "" {
			return len(people) > 0
		}
	}
	return slices.ContainsFunc(people, func(name string) bool { return strings.EqualFold(name, owner) })
}
