package httpcall

import (
	"cmp"
	"errors"
	"net/url"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/channel/grpcwire"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/rules/service"
)

// classify gives p its terms, by the profile of u's provider and by its service's rules.
func classify(p *channel.Plan, d *detail, u *url.URL, body []byte, facts profile.Facts) error {
	call := profile.Call{Action: p.Action, URL: u, Git: p.Git, Body: body, Facts: facts}
	if p.Credential.Kind == credential.SigV4 {
		call.AWSService, call.AWSRegion = signingScope(p.Credential, u, p.Action.Header)
	}
	site := profile.For(p.Rules.Classed(p.Credential), u)
	v := site.Classify(call)
	d.subject, d.lesson = service.Subject{Action: p.Action, URL: u, Git: p.Git, Body: body}, v.Lesson
	if v.Invalid != "" {
		return errors.New(v.Invalid)
	}
	if d.kubernetes = v.Kube != nil; d.kubernetes {
		d.subject.Words, d.subject.Spellings = kubeWords(v.Kube, p.Action.Header)
	} else if p.Rules != nil {
		d.subject.Words, d.subject.Spellings = grpcWords(p.Action, u)
	}
	p.Classify(d.subject, site.Profile, v)

	if p.Covers = site.Covers(); p.Credential.Writes == credential.WritesSession {
		p.Covers = "read, change and delete whatever the key can, with no further card"
	}
	if v.Lookup != nil && p.Terms.Rule == action.PerCall && (p.Rules == nil || p.Rules.Profile != "") {
		p.Lookup = &channel.Lookup{Action: *v.Lookup}
	}
	perCall := p.Terms.Rule == action.PerCall || p.Terms.Rule == action.Session && p.Credential.PerCall
	switch p.Conversation = IsUpgrade(p.Action); {
	case grpcwire.MethodOf(p.Action, u) != "" && !v.NeedsBody:
		return planGRPC(p, grpcwire.MethodOf(p.Action, u), perCall)
	case !p.Conversation:
		p.NeedsBody = p.NeedsBody || v.NeedsBody && site.Profile != nil
	case perCall && v.Kube == nil: // The card of an exec names its command.
		return errors.New("a WebSocket cannot be approved per call, since no card can show what it will carry")
	}
	return nil
}

// Advertise gives a service's rules, then those of the credential's profile, then those for
// calls that neither names.
func (*Client) Advertise(b channel.Bound) (rules []service.Rule, otherwise action.Rule) {
	c, otherwise := b.Credential, action.PerCall
	p := profile.Of(b.Rules.Classed(c))
	if b.Rules != nil {
		if rules = b.Rules.Rules(); p == nil || p.Name != b.Rules.Profile {
			return rules, otherwise
		}
	}
	rules = append(rules, b.Rules.ProfileRules(p, c)...)
	if p == nil || !p.UnnamedReadsAsk {
		reads := (&profile.Action{Name: "other_reads", Class: profile.Routine}).Terms()
		rules = append(rules, service.Rule{Terms: reads, Match: []string{"GET /", "OPTIONS /"}})
	}
	chosen := map[credential.Writes]action.Rule{credential.WritesSession: action.Session, credential.WritesRefuse: action.Prohibited}
	return rules, cmp.Or(chosen[c.Writes], otherwise)
}
