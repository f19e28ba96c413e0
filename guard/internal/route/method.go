package route

import (
	"net/http"
	"slices"
	"strings"

	"example.com/yett/internal/spelling"
)

// ReadMethods returns r's method, and any that a header or a query asks to put
// in its place.
func ReadMethods(r *http.Request) []string {
	found := WithMethods([]string{r.Method}, strings.ToUpper(r.Method))
	found = WithMethods(found, spelling.HeaderMethods(r.Header)...)
	for _, target := range otherTargets(r) {
		_, query, _ := strings.Cut(target, "?")
		found = WithMethods(found, spelling.FormMethods(query)...)
	}
	return WithMethods(found, spelling.FormMethods(r.URL.RawQuery)...)
}

// WithMethods adds those of names that are HTTP methods, or all for spelling.AnyMethod.
func WithMethods(found []string, names ...string) []string {
	if slices.Contains(names, spelling.AnyMethod) {
		names = methods
	}
	for _, name := range names {
		if !slices.Contains(found, name) && slices.Contains(methods, name) {
			found = append(found, name)
		}
	}
	return found
}
