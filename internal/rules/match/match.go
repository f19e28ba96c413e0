// Package match finds the patterns of a service that an action may fall under.
//
// The target, not Yett, decides what a request means, and targets disagree. So
// a Result holds the pattern that names the action as it is spelt, and also
// every pattern that some target might take it for. The caller applies the
// strictest.
package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"example.com/yett/internal/rules/httpmatch"
)

// Limits on the patterns of one Set.
const (
	MaxPatterns = 1000
	maxLength   = 1000
)

// Kind says what a pattern is matched against.
type Kind int

// The kinds of pattern.
const (
	HTTP Kind = iota
	SSH
	Git
	GraphQL
	// Words is any Syntax that a channel has registered.
	Words
)

// A Pattern is one entry of an action's match list.
type Pattern struct {
	Text string
	Kind Kind
	// ID is the number given to Set.Add.
	ID int

	route   *httpmatch.Pattern
	command command
	ref     ref
	// operation is "query" or "mutation NAME", in lower case.
	operation string
	words     words
}

// Parse reads one pattern.
func Parse(text string) (*Pattern, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("a pattern is limited to %d bytes", maxLength)
	}
	p := &Pattern{Text: strings.TrimSpace(text)}
	if strings.ContainsFunc(p.Text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return nil, errors.New("it has a tab, line break, no-break space or invisible character; type it again with plain spaces")
	}
	var err error
	switch first, rest, _ := strings.Cut(p.Text, " "); strings.ToLower(first) {
	case "ssh":
		p.Kind = SSH
		p.command, err = parseCommand(strings.TrimSpace(rest))
	case "git":
		p.Kind = Git
		p.ref, err = parseRef(strings.Fields(rest))
	case "graphql":
		p.Kind = GraphQL
		p.operation, err = parseGraphQL(strings.Fields(rest))
	default:
		if syntax, ok := syntaxes[strings.ToLower(first)]; ok {
			p.Kind = Words
			p.words, err = syntax.parse(p.Text)
			break
		}
		if !strings.Contains(p.Text, "/") {
			return nil, errors.New("a pattern is " + usages())
		}
		p.route, err = httpmatch.Parse(p.Text)
	}
	return p, err
}

// CatchAll reports whether p names no particular path or command.
func (p *Pattern) CatchAll() bool {
	switch p.Kind {
	case HTTP:
		return p.route.CatchAll()
	case SSH:
		return p.command.fixed == ""
	default:
		return false
	}
}

// A Set is the patterns of one service. The zero Set is empty.
type Set struct {
	byKind [Words + 1][]*Pattern
	count  int
	routes httpmatch.Set[*Pattern]
}

// Add adds a pattern, unless it is malformed or conflicts with an earlier one.
func (s *Set) Add(text string, id int) error {
	if s.count++; s.count > MaxPatterns {
		return fmt.Errorf("a service is limited to %d patterns", MaxPatterns)
	}
	p, err := Parse(text)
	if err != nil {
		return err
	}
	p.ID = id
	if earlier := s.conflict(p); earlier != "" {
		return fmt.Errorf("it conflicts with %q: both match some call, and neither is more specific", earlier)
	}
	s.byKind[p.Kind] = append(s.byKind[p.Kind], p)
	return nil
}

// conflict returns the text of an earlier pattern that ties with p. An HTTP
// pattern that has none joins s.routes.
func (s *Set) conflict(p *Pattern) string {
	if p.Kind == HTTP {
		if earlier := s.routes.AddUnique(p.route, p); earlier != nil {
			return earlier.Text
		}
		return ""
	}
	for _, q := range s.byKind[p.Kind] {
		if p.command.fixed == q.command.fixed && p.command.open == q.command.open && p.ref == q.ref && slices.Equal(p.words, q.words) && p.operation == q.operation {
			return q.Text
		}
	}
	return ""
}

// A Result is every pattern that an action may fall under.
type Result struct {
	// Patterns starts with the one that names the action as spelt, if any.
	Patterns []*Pattern
	// Unnamed is set if the action, or something that it may turn into, is
	// named by no pattern.
	Unnamed bool
}

// add records the pattern that names an action as spelt, which may be nil.
func (r *Result) add(p *Pattern) {
	if p == nil {
		r.Unnamed = true
		return
	}
	r.Patterns = append(r.Patterns, p)
}
