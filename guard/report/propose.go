package report

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"example.com/yett/guard"
	"example.com/yett/internal/rules/httpmatch"
)

// maxProposals bounds the rows that a scanner's random paths can add.
const maxProposals = 500

// A Proposal is a route for requests that matched none. Its tier is a guess from
// the method and the words in the path.
type Proposal struct {
	Route     string     `json:"route"`
	Tier      guard.Tier `json:"tier"`
	Requests  int        `json:"requests"`
	Anonymous int        `json:"without_credential"`
	// Overlaps names a route that would tie with it. One of the two must change.
	Overlaps string `json:"overlaps,omitempty"`
}

var (
	// identifier matches a segment that names one thing among many: a number, a
	// UUID or hash, an address, or an id such as "cus_9s6XKzkNRiz8i3".
	identifier = regexp.MustCompile(`^\d+$|@|%40|%7[Cc]|^[0-9a-fA-F-]{16,}$|^[a-zA-Z]+[_-]\d+$|^[\w-]{6,}\d[\w-]*[a-zA-Z][\w-]*$`)
	asset      = regexp.MustCompile(`(?i)\.(css|m?js|map|png|jpe?g|gif|svg|webp|avif|ico|woff2?|ttf)$`)
	assetRoot  = regexp.MustCompile(`^(assets|static|public|dist|build|css|js|fonts|_next)$`)
	// entrance matches what someone who has not signed in must reach, with the
	// return from an issuer and the files at the root that a sign-in page loads.
	entrance = regexp.MustCompile(`(?i)^(/api(/v\d+)?)?/((o?auth2?|oidc|sso|users?|accounts?)/)?(sign[-_]?(in|up)|log[-_]?in|healthz?)/?$` +
		`|^(/api)?/(o?auth2?|oidc|sso|login)/([a-z]+/)?callback(/[a-z]+)?$|^/robots\.txt$|^/[^/]+\.(css|m?js|ico)$`)
	camelHump = regexp.MustCompile(`([a-z])([A-Z])`)
	sensitive = regexp.MustCompile(`(?i)(^|[^a-z])(delete|remove|destroy|drop|password|email|export|transfer|pay(ment|out)?|refund|key|token|secret|admin|role|invite)s?($|[^a-z])`)
)

// generalise returns the route that would name an unlisted request, or "".
func generalise(r guard.Record) string {
	if r.Tool != "" {
		if strings.ContainsFunc(r.Tool, func(c rune) bool { return c <= ' ' || c > '~' || c == '*' || c == '{' }) {
			return ""
		}
		return "tool " + r.Tool
	}
	method := strings.Replace(r.Method, http.MethodHead, http.MethodGet, 1)
	if !slices.Contains(strings.Fields("GET POST PUT PATCH DELETE OPTIONS"), method) || !strings.HasPrefix(r.Path, "/") {
		return ""
	}
	segments, ids := strings.Split(r.Path[1:], "/"), 0
	if method == http.MethodGet && len(segments) > 1 && assetRoot.MatchString(segments[0]) && asset.MatchString(r.Path) {
		return "GET /" + segments[0] + "/"
	}
	for i, s := range segments {
		if identifier.MatchString(s) || s != "" && s == r.Subject {
			ids++
			segments[i] = strings.Replace(fmt.Sprintf("{id%d}", ids), "{id1}", "{id}", 1)
		} else if s == "" && i == len(segments)-1 {
			segments[i] = "{$}"
		}
	}
	return method + " /" + strings.Join(segments, "/")
}

// guessTier proposes low only for what is public by its nature. That requests came
// without a credential is no sign of it: the app may have refused them.
func guessTier(route string) guard.Tier {
	method, name, _ := strings.Cut(route, " ")
	switch reads := method == http.MethodGet; {
	case method == http.MethodOptions, entrance.MatchString(name), reads && strings.HasSuffix(name, "/"):
		return guard.Low
	case method == http.MethodDelete, !reads && sensitive.MatchString(camelHump.ReplaceAllString(name, "${1}_$2")):
		return guard.High
	}
	return guard.Medium
}

// propose counts an unlisted request towards its route, which it returns; "" if it has none.
func (t *tally) propose(r guard.Record) string {
	route := generalise(r)
	p := t.proposals[route]
	if p == nil {
		if _, err := httpmatch.Parse(route); err != nil && r.Tool == "" || route == "" || len(t.proposals) >= maxProposals {
			return ""
		}
		p = &Proposal{Route: route, Tier: guessTier(route)}
		t.proposals[route] = p
	}
	if p.Requests++; r.Credential == "" {
		p.Anonymous++
	}
	return route
}

// finishProposals leaves out what later records show to be listed already.
func (t *tally) finishProposals() []*Proposal {
	var routes httpmatch.Set[bool]
	for _, row := range t.Rows {
		delete(t.proposals, row.Route)
		if pattern, err := httpmatch.Parse(row.Route); err == nil {
			routes.AddUnique(pattern, true)
		}
	}
	all := slices.AppendSeq([]*Proposal{}, maps.Values(t.proposals))
	slices.SortFunc(all, func(a, b *Proposal) int { return cmp.Or(b.Requests-a.Requests, cmp.Compare(a.Route, b.Route)) })
	for _, p := range all {
		if pattern, err := httpmatch.Parse(p.Route); err == nil {
			if other := routes.AddUnique(pattern, true); other != nil {
				p.Overlaps = other.Text
			}
		}
	}
	return all
}
