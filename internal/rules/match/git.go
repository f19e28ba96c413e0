package match

import (
	"errors"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/httpnorm"
)

// A ref is a git pattern. The zero ref is "git fetch".
type ref struct {
	name string
	open bool // name is a prefix
}

func parseRef(words []string) (ref, error) {
	switch {
	case len(words) == 1 && words[0] == "fetch":
		return ref{}, nil
	case len(words) != 2 || words[0] != "push":
		return ref{}, errors.New(`a git pattern is "git fetch" or "git push REF", such as "git push refs/heads/main"`)
	}
	name, open := strings.CutSuffix(words[1], "*")
	switch {
	case !strings.HasPrefix(name, "refs/"):
		return ref{}, errors.New("give the ref in full, such as refs/heads/main, refs/tags/* or refs/*")
	case strings.ContainsAny(name, `*?[\~^:`), !open && strings.HasSuffix(name, "/"):
		return ref{}, errors.New("no ref has such a name; only a final * is a wildcard")
	}
	return ref{name, open}, nil
}

func (r ref) matches(name string) bool {
	return name == r.name || r.open && strings.HasPrefix(name, r.name)
}

// specificity orders the patterns that match one ref.
func (r ref) specificity() int {
	if r.open {
		return len(r.name)
	}
	return maxLength + 1
}

// Git matches a fetch, or every ref of a push. A listing falls under no git
// pattern, and is Unnamed only if the set names no push.
func (s *Set) Git(git *action.Git) Result {
	var found Result
	switch git.Step {
	case action.GitFetch:
		found.add(s.namedRef(""))
	case action.GitListing:
		found.Unnamed = len(s.AnyPush().Patterns) == 0
	default:
		found.Unnamed = len(git.Refs) == 0
		for _, update := range git.Refs {
			s.pushed(update.Name, &found)
		}
	}
	return found
}

// AnyPush matches a push whose refs cannot be read.
func (s *Set) AnyPush() Result {
	fetches := func(p *Pattern) bool { return p.ref == ref{} }
	return Result{Patterns: slices.DeleteFunc(slices.Clone(s.byKind[Git]), fetches), Unnamed: true}
}

// ReceivesPack reports whether a command line seems to take a push.
func ReceivesPack(line string) bool {
	return slices.ContainsFunc(readCalls(line), func(c call) bool {
		return call{words: []string{"git-receive-pack"}}.within(c) || call{words: []string{"git", "receive-pack"}}.within(c)
	})
}

func (s *Set) namedRef(name string) (best *Pattern) {
	for _, p := range s.byKind[Git] {
		if p.ref.matches(name) && (best == nil || p.ref.specificity() > best.ref.specificity()) {
			best = p
		}
	}
	return best
}

// pushed allows for a server whose file system takes refs/heads/Main for
// refs/heads/main.
func (s *Set) pushed(name string, found *Result) {
	if name == "" {
		found.Unnamed = true
		return
	}
	named, folded := s.namedRef(name), httpnorm.Fold(name)
	found.add(named)
	for _, p := range s.byKind[Git] {
		loose := ref{httpnorm.Fold(p.ref.name), p.ref.open}
		if p != named && loose.matches(folded) && (named == nil || p.ref.specificity() >= named.ref.specificity()) {
			found.add(p)
		}
	}
}
