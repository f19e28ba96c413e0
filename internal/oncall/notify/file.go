package notify

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/yett/internal/rules/credential"
)

// ParseRoutes reads a file with one route to a line, as KIND URL [KEY]. A word
// that starts with # starts a comment. Its errors quote nothing.
func ParseRoutes(file string) (routes []Route, err error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), file)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if comment := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); comment >= 0 {
			words = words[:comment]
		}
		if len(words) == 0 {
			continue
		}
		if len(words) < 2 || len(words) > 3 {
			return nil, fmt.Errorf("line %d is not of the form KIND URL [KEY], where KIND is slack, ntfy or webhook", i+1)
		}
		word := func(n int) string { return strings.Trim(append(words, "")[n], `"'`) }
		route := Route{Kind: Kind(strings.ToLower(word(0))), URL: credential.Secret(word(1)), Key: credential.Secret(word(2))}
		if err := route.Check(); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		routes = append(routes, route)
	}
	if len(routes) == 0 {
		return nil, errors.New("it has no route: write one to a line, as KIND URL [KEY]")
	}
	return routes, nil
}
