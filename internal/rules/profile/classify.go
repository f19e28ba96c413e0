package profile

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/internal/channel/gitwire"
	"example.com/yett/internal/rules/httpmatch"
	"example.com/yett/internal/rules/httpnorm"
)

// A classing is one call to Classify.
type classing struct {
	*Site
	Call
	Verdict
	fields fields
	// methods are the call's own, and then those that it asks to be taken for.
	methods []string
	// spelt has the values of the route that names the call as it is spelt, if one does.
	spelt *values
}

// Classify says what a call does. Where servers could read it in several ways, the
// strictest reading counts, and what cannot be read asks.
func (s *Site) Classify(call Call) Verdict {
	c := &classing{Site: s, Call: call}
	c.fields.call = &c.Call
	switch {
	case s.rules != nil && s.rules.refusal != nil:
		c.add(s.rules.refusal, "", Scope{})
	case call.Git != nil && gitwire.Plain(call.Action):
		c.git()
	case call.Git != nil:
		c.add(unnamedDanger, "", Scope{})
		c.api()
	case !c.gitLFS():
		c.api()
	}
	c.NeedsBody = c.NeedsBody || c.fields.parsed && c.fields.hasBody()
	if c.Verdict.Action.Class != Bounded {
		c.Scope = Scope{}
	}
	c.nameAccount()
	return c.Verdict
}

func (c *classing) api() {
	switch {
	case c.Profile == nil:
		c.unknownHost()
		return
	case c.Profile.Name == Kubernetes:
		c.kubernetes()
	case c.AWSService != "" && c.Profile.AWS.RPC != nil:
		c.aws()
	default:
		c.route(c.URL, &c.rules.http)
	}
	c.tighten(c.rules.always, cmp.Or(c.spelt, c.values(nil, nil)))
}

// read returns the ways in which u may be read, or nil if there are too many.
func (c *classing) read(u *url.URL) *httpmatch.Request {
	a := c.Call.Action
	request, err := httpmatch.ReadOutbound(a.Operation, u, a.Header)
	if err != nil {
		return nil
	}
	// A prompt is not searched: it is long, and no model's API takes a method from it.
	if c.fields.hasBody() && httpnorm.BodyCounts(a.Operation, a.Header) && (c.Profile == nil || !c.Profile.Model) {
		request.AddMethods(httpnorm.BodyMethods(a.Header, c.Body, c.whole())...)
		c.NeedsBody = c.NeedsBody || httpnorm.HasFields(a.Header)
	}
	c.methods = request.Methods
	return request
}

// route classes a call by its method and path.
func (c *classing) route(u *url.URL, set *routes) {
	request := c.read(u)
	if request == nil {
		c.add(unreadable, "", Scope{})
		return
	}
	matches := set.plain.Match(request, request.Methods)
	spelt, named := matches[0].Segments, false
	for _, m := range matches {
		if m.AsSpelt && m.Pattern != nil && c.applyRoute(m, request) {
			named = true
		}
	}
	if !named || len(request.Methods) > 1 || request.Variants() > 1 || request.Irregular {
		c.unnamed()
	}
	for _, m := range matches {
		switch {
		case m.AsSpelt:
		case m.Pattern == nil && !m.Unlikely && !c.onlySlashes(spelt):
			c.unnamed()
		case m.Value == graphQLRoute:
			c.graphQL()
		case m.Pattern != nil && !c.Verdict.Action.Class.Stricter(m.Value.action.Class) && m.Value.action.Class.Stricter(Bounded):
			c.apply(m.Value, c.values(m.Value, m.Segments))
		}
	}
	for _, m := range set.conditional.Match(request, request.Methods) {
		if m.Pattern != nil {
			c.tighten([]*rule{m.Value}, c.values(m.Value, m.Segments))
		}
	}
}

// unreadable is a call with more readings than can be followed, one of which may be prohibited.
var unreadable = &Action{Class: Prohibited, Impact: "Its path can be read in too many ways: spell it plainly."}

// applyRoute applies the rule that names the call as it is spelt, if it covers its fields.
func (c *classing) applyRoute(m httpmatch.Match[*rule], request *httpmatch.Request) bool {
	r := m.Value
	if r == graphQLRoute {
		c.graphQL()
		return true
	}
	lacksRest := strings.HasSuffix(r.path[len(r.path)-1], "...}") && len(m.Segments) < len(r.path)
	if lacksRest || r.only != nil && !c.fields.within(r.only, c.Profile.AlsoSentAs) {
		return false
	}
	c.spelt = c.values(r, m.Segments)
	c.apply(r, c.spelt)
	c.learnFrom(request)
	return true
}

// onlySlashes reports whether the provider keeps whole the ids in a path, though
// other servers would divide them.
func (c *classing) onlySlashes(segments []string) bool {
	return c.Profile.SlashesInIDs && !slices.ContainsFunc(segments, func(s string) bool {
		return strings.ContainsAny(httpnorm.Fold(s), "\\%;?#\x00")
	})
}

// unnamed adds what a profile makes of a call that it does not name.
func (c *classing) unnamed() {
	if c.onlyReads() && !c.Profile.UnnamedReadsAsk {
		c.add(unnamedRead, "", Scope{})
	} else {
		c.add(unnamedDanger, "", Scope{})
	}
}

func (c *classing) onlyReads() bool {
	return !slices.ContainsFunc(c.methods, func(method string) bool {
		return method != http.MethodGet && method != http.MethodHead && method != http.MethodOptions
	})
}

// apply adds a rule's action, with its sentence and scope.
func (c *classing) apply(r *rule, v *values) {
	sentence := v.sentence(r.sentence)
	var scope Scope
	if r.action.Class == Bounded {
		scope = v.similar(r.action)
	}
	c.add(r.action, sentence, scope)
}

// tighten applies those of the rules whose conditions hold, or may.
func (c *classing) tighten(rules []*rule, v *values) {
	for _, r := range rules {
		if r.when == nil {
			continue
		}
		switch holds, certain := v.holds(r.when); {
		case !holds:
		case !certain || len(r.sentence) == 0:
			c.add(r.action, c.Sentence, Scope{})
		case c.Verdict.Action == unnamedDanger && r.action.Class == HighImpact:
			c.apply(r, v)
			c.Verdict.Action, c.Sentence = r.action, v.sentence(r.sentence)
		default:
			c.apply(r, v)
		}
	}
}

// applyNamed applies the rules for a mutation or an operation. It reports whether any names it.
func (c *classing) applyNamed(rules []*rule, v *values) (named bool) {
	for _, r := range rules {
		if r.when == nil {
			named = true
			c.apply(r, v)
		}
	}
	return named
}

// nameAccount keeps a call on another account than the key's own apart, and says so.
func (c *classing) nameAccount() {
	if c.Profile == nil {
		return
	}
	for _, account := range httpnorm.Header(c.Call.Action.Header, c.Profile.AccountHeaders...) {
		on := ", on the account " + quote(account)
		if c.Sentence != "" {
			c.Sentence += on
		}
		if scope := &c.Scope; scope.Key != "" {
			scope.Key, scope.Words = scope.Key+" "+account, scope.Words+on
		}
	}
}

// hidesMethod reports whether the body could ask for another method, unseen.
func (c *classing) hidesMethod() bool {
	a := c.Call.Action
	return c.fields.hasBody() && (!c.whole() || httpnorm.IsEncoded(a.Header)) && httpnorm.BodyCounts(a.Operation, a.Header) && httpnorm.HasFields(a.Header)
}
