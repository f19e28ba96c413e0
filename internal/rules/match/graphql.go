package match

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

var graphQLOperation = regexp.MustCompile(`^(query|mutation (\w+|\*))$`)

func parseGraphQL(words []string) (string, error) {
	operation := strings.Join(words, " ")
	if !graphQLOperation.MatchString(operation) {
		return "", errors.New(`a GraphQL pattern is "graphql query", "graphql mutation NAME" or "graphql mutation *"`)
	}
	return strings.ToLower(operation), nil
}

// HasGraphQL reports whether any pattern is of kind GraphQL.
func (s *Set) HasGraphQL() bool { return len(s.byKind[GraphQL]) > 0 }

// GraphQL matches operations, each "query" or "mutation NAME". A request whose
// operations cannot be read has none, and falls under every GraphQL pattern.
func (s *Set) GraphQL(operations []string) Result {
	if len(operations) == 0 {
		return Result{Patterns: slices.Clone(s.byKind[GraphQL]), Unnamed: true}
	}
	var found Result
	for _, operation := range operations {
		var best *Pattern
		for _, p := range s.byKind[GraphQL] {
			if p.operation == strings.ToLower(operation) || best == nil && p.operation == "mutation *" && strings.HasPrefix(operation, "mutation ") {
				best = p
			}
		}
		found.add(best)
	}
	return found
}
