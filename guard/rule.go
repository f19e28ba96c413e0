package guard

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/guard/internal/route"
	"example.com/yett/internal/spelling"
)

var tiers = []Tier{Low, Medium, High}

// A rule is a Route, ready for use.
type rule struct {
	Route
	pattern   string
	subjectAt int  // the segment that Subject names, or -1
	percent   int  // of subjects for whom it is enforced
	dedicated bool // no lower route has its scope
}

// open reports whether the rule asks for nothing.
func (r *rule) open() bool { return r.Tier == Low && r.Scope == "" && r.Subject == "" }

// sensitive reports whether the rule can call for a step-up or a review.
func (r *rule) sensitive() bool { return r.Tier == High || r.Review }

func (r *rule) strictness() int {
	n := 4 * slices.Index(tiers, r.Tier)
	if r.Review {
		n += 2
	}
	if r.Scope != "" || r.Subject != "" {
		n++
	}
	return n
}

// enforcedFor keeps each subject on one side, in every process, and inside as
// the percentage grows.
func (r *rule) enforcedFor(c *Credential) bool {
	if r.percent == 0 || r.percent == 100 || c == nil {
		return r.percent == 100
	}
	sum := sha256.Sum256([]byte(r.pattern + "\n" + c.Subject))
	return int(binary.BigEndian.Uint32(sum[:])%100) < r.percent
}

// asksAs reports whether a request that meets one of the rules has met the other.
func (r *rule) asksAs(other *rule) bool {
	return r.Tier == other.Tier && r.Scope == other.Scope && r.Review == other.Review && r.Service == other.Service
}

// findRules notes each rule that some server might apply to the request, and
// takes the strictest as its own.
func (v *visit) findRules() {
	var err error
	if v.path, err = route.ReadPath(v.r); err != nil {
		v.rule, v.ambiguous = v.unlisted, err
		return
	}
	methods := route.ReadMethods(v.r)
	v.match(methods)
	if slices.ContainsFunc(methods, func(m string) bool { return spelling.BodyCounts(m, v.r.Header) }) {
		if asked := v.bodyMethods(); len(asked) > 0 {
			v.match(route.WithMethods(methods, asked...))
		}
	}
	for _, m := range v.matches {
		if m.Value.sensitive() && !m.Value.asksAs(v.rule) {
			v.ambiguous = errors.New("the request can be read as two sensitive routes that need different things; send its own method and plain path")
		}
	}
}

// rerouted reports whether an override, which no signature need cover, leads to a
// sensitive rule that the request would not otherwise reach.
func (v *visit) rerouted() bool {
	if !slices.ContainsFunc(v.matches, func(m match) bool { return m.Value.sensitive() && m.Value != v.matches[0].Value }) {
		return false
	}
	path, _ := route.ReadPath(&http.Request{URL: v.r.URL})
	own := v.routes.Match([]string{strings.ToUpper(v.r.Method)}, path)
	return slices.ContainsFunc(v.matches, func(m match) bool { return m.Value.sensitive() && !leadsTo(own, m.Value) })
}

type match = route.Match[*rule]

func leadsTo(matches []match, r *rule) bool {
	return slices.ContainsFunc(matches, func(m match) bool { return m.Value == r })
}

func (v *visit) match(methods []string) {
	v.matches = v.matchesOf(methods)
	for i, m := range v.matches {
		if i == 0 || m.Value.strictness() > v.rule.strictness() {
			v.rule = m.Value
		}
	}
}

func (v *visit) matchesOf(methods []string) []match {
	matches := v.routes.Match(methods, v.path)
	for i := range matches {
		matches[i].Value = cmp.Or(matches[i].Value, v.unlisted)
	}
	return matches
}
