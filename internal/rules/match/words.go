package match

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/yett/internal/action"
	"example.com/yett/internal/rules/credential"
)

// A Syntax is a kind of pattern that is a row of words, such as "sql KIND [TABLE]". A word
// of a pattern may end in *, and one that is left out matches anything. Letter case is ignored.
type Syntax struct {
	// Usage starts with the syntax's own word, and has a word for each that may follow.
	// Those in brackets may be left out.
	Usage string
	// Check, if set, says what is wrong with the words after the first, which are in lower case.
	Check func(words []string) error
	// Kinds are those of the credentials whose actions it can match. channel.Register sets them.
	Kinds []credential.Kind
}

var syntaxes = map[string]Syntax{}

// Register adds a syntax. channel.Register calls it.
func Register(s Syntax) { syntaxes[strings.Fields(s.Usage)[0]] = s }

// usages lists every form of pattern, in quotes.
func usages() string {
	all := []string{`"METHOD /path"`, `"ssh COMMAND"`, `"git push REF"`, `"git fetch"`, `"graphql mutation NAME"`}
	for _, word := range slices.Sorted(maps.Keys(syntaxes)) {
		all = append(all, `"`+syntaxes[word].Usage+`"`)
	}
	return action.OrList(all)
}

// words is a pattern of a Syntax, in lower case, with a * for each word that was left out.
type words []string

func (s Syntax) parse(text string) (words, error) {
	given, usage := strings.Fields(strings.ToLower(text)), strings.Fields(s.Usage)
	if len(given) > len(usage) || len(given) < len(usage)-strings.Count(s.Usage, "[") {
		return nil, fmt.Errorf("such a pattern is written %q", s.Usage)
	}
	if slices.ContainsFunc(given, func(word string) bool { return strings.Contains(strings.TrimSuffix(word, "*"), "*") }) {
		return nil, errors.New("only a * at the end of a word is a wildcard")
	}
	if s.Check != nil {
		if err := s.Check(given[1:]); err != nil {
			return nil, err
		}
	}
	return append(given, slices.Repeat([]string{"*"}, len(usage)-len(given))...), nil
}

// synonyms divides the names in one word of a subject.
const synonyms = "\x00"

// AnyOf is a subject's word for a thing with several names.
func AnyOf(names ...string) string { return strings.Join(names, synonyms) }

// Every is a spelling's word for all things at once, such as all namespaces.
const Every = synonyms

// matches reports whether w matches a subject, whose missing words count as empty.
func (w words) matches(subject []string) bool {
	for i, word := range w {
		have := ""
		if i < len(subject) {
			have = strings.ToLower(subject[i])
		}
		prefix, open := strings.CutSuffix(word, "*")
		fits := func(name string) bool { return name == word || open && strings.HasPrefix(name, prefix) }
		if have != Every && !slices.ContainsFunc(strings.Split(have, synonyms), fits) {
			return false
		}
	}
	return true
}

// HasWords reports whether any pattern is of the syntax that starts with word.
func (s *Set) HasWords(word string) bool {
	return slices.ContainsFunc(s.byKind[Words], func(p *Pattern) bool { return p.words[0] == word })
}

// Words matches all the things that an action does, such as {"sql", "delete", "orders"}.
// Each falls under the patterns that match it, less those of which a narrower one does too.
// Spellings are other names for those things, which can add patterns and nothing else.
func (s *Set) Words(subjects, spellings [][]string) Result {
	found := Result{Unnamed: len(subjects) == 0}
	for i, subject := range slices.Concat(subjects, spellings) {
		matching := slices.DeleteFunc(slices.Clone(s.byKind[Words]), func(p *Pattern) bool { return !p.words.matches(subject) })
		for _, p := range matching {
			narrower := func(q *Pattern) bool { return q != p && p.words.matches(q.words) && !slices.Contains(subject, Every) }
			// A spelling must not bring back a broad pattern that a narrow one has displaced.
			displaced := i >= len(subjects) && slices.ContainsFunc(subjects, p.words.matches)
			if !displaced && !slices.ContainsFunc(matching, narrower) {
				found.add(p)
			}
		}
		found.Unnamed = found.Unnamed || len(matching) == 0 && i < len(subjects)
	}
	return found
}

// AppliesTo reports whether p is of a Syntax that can match the actions of a kind of credential.
func (p *Pattern) AppliesTo(kind credential.Kind) bool {
	return p.Kind == Words && slices.Contains(syntaxes[p.words[0]].Kinds, kind)
}

// example is a subject that w matches and narrower patterns do not.
func (w words) example() []string {
	subject := slices.Clone(w)
	for i, word := range subject {
		subject[i] = strings.Replace(word, "*", anything, 1)
	}
	return subject
}
