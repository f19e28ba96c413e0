// Package service reads service files and answers two questions from them: on
// what terms may an action run, and who is on call to decide.
//
// A Service or Role must not be changed or copied once it is in use. Its
// methods are safe for concurrent use.
package service

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/rules/match"
	"example.com/yett/internal/rules/profile"
)

// Personal is the implicit service of the credentials that no file names.
const Personal = "personal"

// MaxTimeout is the longest that a service may keep a card open.
const MaxTimeout = 10 * time.Minute

// A Problem is one mistake in a file. Line is 0 if it concerns the whole file.
type Problem struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// String is safe to print on a terminal.
func (p Problem) String() string {
	switch {
	case p.File == "":
		return action.Visible(p.Message)
	case p.Line == 0:
		return action.Visible(p.File + ": " + p.Message)
	default:
		return action.Visible(fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message))
	}
}

// A File is the documents of one service file. Applying it replaces the
// services and roles that it names, and leaves all others alone.
type File struct {
	Services []*Service `json:"services,omitempty"`
	Roles    []*Role    `json:"roles,omitempty"`
	// Path and Lines only place Problems.
	Path  string        `json:"path,omitempty"`
	Lines map[place]int `json:"lines,omitempty"`
}

// A Service owns credentials, names its actions and says who decides on them.
// Each owner is the name of a role or of an approver.
type Service struct {
	Name        string   `json:"name"`
	Team        string   `json:"team,omitempty"`
	ActiveOwner string   `json:"active_owner"`
	BackupOwner string   `json:"backup_owner,omitempty"`
	Escalation  string   `json:"escalation,omitempty"`
	Credentials []string `json:"credentials,omitempty"`
	// Profile names the profile that rules on whatever the service does not name.
	Profile         string        `json:"profile,omitempty"`
	RequirePurpose  bool          `json:"require_purpose,omitempty"`
	ApprovalTimeout time.Duration `json:"approval_timeout,omitempty"`
	Actions         []Action      `json:"actions,omitempty"`

	once     sync.Once
	patterns *match.Set // nil if they do not compile
}

// An Action is a named action as the file states it, without defaults.
type Action struct {
	Name     string         `json:"name"`
	Rule     action.Rule    `json:"rule"`
	Match    []string       `json:"match,omitempty"`
	Risk     action.Risk    `json:"risk,omitempty"`
	Confirm  action.Confirm `json:"confirm,omitempty"`
	Impact   string         `json:"impact,omitempty"`
	Rollback string         `json:"rollback,omitempty"`
	// TwoPeople is the file's `approvers: 2`.
	TwoPeople bool `json:"two_people,omitempty"`
}

// A Rule is a named action with its defaults filled in.
type Rule struct {
	Terms action.Terms `json:"terms"`
	Match []string     `json:"match"`
}

// A Subject is an action as its channel has read it, which decides the patterns that apply.
type Subject struct {
	Action action.Action
	// URL is set if the action is a method on a URL, and Shell if it is a command line.
	URL   *url.URL
	Shell bool
	// Words and Spellings are for match.Set.Words.
	Words, Spellings [][]string
	// Git is set if the action speaks git's protocol.
	Git *action.Git
	// Body is the body or standard input, if it is all at hand. A body can override
	// the method, so one that is not here has to pass through Service.Watch.
	Body []byte
}

// Rules lists the named actions in the order of the file.
func (s *Service) Rules() []Rule {
	rules := make([]Rule, len(s.Actions))
	for i, a := range s.Actions {
		rules[i] = Rule{Terms: s.termsOf(a), Match: slices.Clone(a.Match)}
	}
	return rules
}

// ConfirmStated reports whether the file states confirm for the named action.
func (s *Service) ConfirmStated(name string) bool {
	a, _ := s.action(name)
	return a.Confirm != ""
}

// Terms returns the strictest terms over every reading of sub, by s's own rules alone.
func (s *Service) Terms(sub Subject) action.Terms { return s.judge().terms(sub) }

// A judge finds the terms of one action.
type judge struct {
	*Service
	// unnamed are the terms of whatever the service does not name.
	unnamed action.Terms
	// perCall is set once the action has met one of the service's own per_call rules.
	perCall bool
}

func (s *Service) judge() *judge {
	return &judge{Service: s, unnamed: s.termsOf(Action{Rule: action.PerCall})}
}

// meet returns the terms of one of the service's actions that a call falls under.
func (j *judge) meet(a Action) action.Terms {
	j.perCall = j.perCall || a.Rule == action.PerCall
	return j.termsOf(a)
}

func (j *judge) terms(sub Subject) action.Terms {
	set := j.compiled()
	if set == nil {
		return j.termsOf(Action{Rule: action.Prohibited})
	}
	var found match.Result
	switch {
	case sub.Shell:
		found = set.SSH(sub.Action.Operation, sub.Body, sub.whole())
	case sub.URL != nil:
		found = set.HTTP(sub.Action.Operation, sub.URL, sub.Action.Header, sub.bodyMethods())
		if set.HasGraphQL() {
			found = sub.withGraphQL(set, found)
		}
	default:
		found.Unnamed = true
	}
	if len(sub.Words) > 0 {
		found = withWords(set.Words(sub.Words, sub.Spellings), found)
	}
	terms := j.strictest(found)
	switch {
	case sub.Git != nil && gitwire.Plain(sub.Action):
		return j.gitTerms(set, sub.Git, found)
	case sub.Shell && (sub.Git != nil || match.ReceivesPack(sub.Action.Operation)):
		return stricter(j.strictest(set.AnyPush()), terms)
	case sub.Git != nil:
		return stricter(stricter(j.gitTerms(set, sub.Git, found), terms), j.unnamed)
	}
	return terms
}

// withWords combines what the patterns of words make of an action with what those of
// its carrier do. Where the words name all of it, the carrier's can only tighten.
func withWords(found, carrier match.Result) match.Result {
	for _, p := range carrier.Patterns {
		if found.Unnamed || !p.CatchAll() {
			found.Patterns = append(found.Patterns, p)
		}
	}
	found.Unnamed = found.Unnamed && carrier.Unnamed
	return found
}

// withGraphQL combines the GraphQL patterns with carrier, which is what the HTTP patterns
// make of the same action. They take its place if they name all of a plain request.
func (sub Subject) withGraphQL(set *match.Set, carrier match.Result) match.Result {
	operations, may, plain := profile.ReadGraphQL(profile.Call{Action: sub.Action, URL: sub.URL, Body: sub.Body})
	if !may {
		return carrier
	}
	found := set.GraphQL(operations)
	if found.Unnamed || !plain {
		found.Patterns = append(found.Patterns, carrier.Patterns...)
		found.Unnamed = carrier.Unnamed || operations == nil
	}
	return found
}

// gitTerms combines the git patterns with carrier, which is what the HTTP or
// ssh patterns make of the same action. Those can only tighten a git rule.
func (j *judge) gitTerms(set *match.Set, git *action.Git, carrier match.Result) action.Terms {
	found := set.Git(git)
	if git.Step == action.GitFetch && found.Unnamed {
		return j.strictest(carrier)
	}
	for _, p := range carrier.Patterns {
		if found.Unnamed || !p.CatchAll() {
			found.Patterns = append(found.Patterns, p)
		}
	}
	terms := j.strictest(found)
	if git.Step == action.GitListing && terms.Rule != action.Prohibited {
		return action.Terms{Rule: action.Session, Risk: action.Routine, Confirm: action.Click, Timeout: j.ApprovalTimeout}
	}
	// A session rule for a ref does not name its deletion or rewriting.
	for _, ref := range git.Refs {
		one := &action.Git{Step: action.GitPush, Refs: []action.RefUpdate{ref}}
		if one.Destructive() && j.strictest(set.Git(one)).Rule == action.Session {
			return stricter(terms, j.unnamed)
		}
	}
	return terms
}

func (s *Service) compiled() *match.Set {
	s.once.Do(func() {
		set := new(match.Set)
		for i, a := range s.Actions {
			for _, text := range a.Match {
				if set.Add(text, i) != nil {
					return
				}
			}
		}
		s.patterns = set
	})
	return s.patterns
}

func (s *Service) action(name string) (Action, bool) {
	i := slices.IndexFunc(s.Actions, func(a Action) bool { return a.Name == name })
	if i < 0 {
		return Action{}, false
	}
	return s.Actions[i], true
}

func (s *Service) termsOf(a Action) action.Terms {
	a = s.amend(a)
	risk, confirm := action.HighImpact, action.Click
	if a.Rule == action.Session {
		risk = action.Routine
	}
	if risk = cmp.Or(a.Risk, risk); risk == action.HighImpact {
		confirm = action.Passkey
	}
	return action.Terms{
		Name: a.Name, Rule: a.Rule, Risk: risk, Confirm: cmp.Or(a.Confirm, confirm),
		Impact: a.Impact, Rollback: a.Rollback, TwoPeople: a.TwoPeople,
		Timeout: s.ApprovalTimeout, NeedsPurpose: s.RequirePurpose,
	}
}

func (j *judge) strictest(found match.Result) action.Terms {
	if len(found.Patterns) == 0 {
		return j.unnamed
	}
	terms := j.meet(j.Actions[found.Patterns[0].ID])
	for _, p := range found.Patterns[1:] {
		terms = stricter(terms, j.meet(j.Actions[p.ID]))
	}
	if found.Unnamed {
		return stricter(terms, j.unnamed)
	}
	return terms
}

// Each from the loosest to the strictest. Passkey and biometric do not stand in
// for each other; where readings differ, the one that is never a default wins.
var (
	rules    = []action.Rule{action.Session, action.PerCall, action.Prohibited}
	risks    = []action.Risk{action.Routine, action.Bounded, action.HighImpact}
	confirms = []action.Confirm{action.Click, action.Passkey, action.Biometric}
)

func compareIn[T comparable](order []T, a, b T) int {
	return slices.Index(order, a) - slices.Index(order, b)
}

func compareTerms(a, b action.Terms) int {
	return cmp.Or(compareIn(rules, a.Rule, b.Rule), compareIn(risks, a.Risk, b.Risk), compareIn(confirms, a.Confirm, b.Confirm))
}

// stricter returns the stricter terms (a, if they are level), raised so that
// they are nowhere looser than the others.
func stricter(a, b action.Terms) action.Terms {
	if order := compareTerms(a, b); order < 0 || order == 0 && b.TwoPeople && !a.TwoPeople {
		a, b = b, a
	}
	a.TwoPeople = a.TwoPeople || b.TwoPeople
	if compareIn(risks, a.Risk, b.Risk) < 0 {
		a.Risk, a.Rollback = b.Risk, b.Rollback
	}
	if compareIn(confirms, a.Confirm, b.Confirm) < 0 {
		a.Confirm = b.Confirm
	}
	return a
}
