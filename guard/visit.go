package guard

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/guard/internal/hold"
	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/oidc"
	"example.com/yett/internal/rules/httpmatch"
)

// A visit is one request on its way through the guard.
type visit struct {
	*Guard
	r       *http.Request // a copy that the guard may change
	inbound context.Context
	blind   bool // the body is not here: nginx is asking
	forged  bool // and would pass on a Yett-* header that the client sent

	target     *httpmatch.Request
	matches    []match
	ambiguous  error // why no rule can be trusted to be the right one
	wantsBody  bool  // the body could change the rule
	unsearched bool  // and not all of it has been searched

	facts
	badToken oidc.Invalid
	remark   string // why a signature or marker did not count
	need     Requirement
	spent    *hold.Ticket[*held] // the approval that this request used up
	caller   Caller
}

func (g *Guard) newVisit(r *http.Request) *visit {
	v := &visit{Guard: g, inbound: r.Context(), need: NeedNothing, caller: Caller{Actor: unknown}}
	v.r = r.WithContext(context.WithValue(r.Context(), callerKey{}, &v.caller))
	v.r.Header = withoutReserved(r.Header)
	dropHopHeaders(v.r.Header)
	return v
}

// judge decides and records. It returns nil if the request may go ahead.
func (v *visit) judge() *refusal {
	var err error
	v.credential, err = v.findCredential()
	v.actor = v.findActor()
	enforced := v.enforced(err)
	refused := v.examine(err)
	if refused == byPerson && enforced {
		refused = v.askPerson()
	} else if refused == nil && enforced && v.granted && v.need == NeedConfirmation {
		refused = v.useGrant()
	}
	if refused == nil && enforced && v.rule.sensitive() {
		refused = v.admit()
	} else if v.rule.sensitive() || v.rule.percent < 100 {
		v.note(v.record(refused, enforced), v.rule.Service)
	}
	if refused != nil && enforced {
		return refused
	}
	v.describeCaller(refused == nil, enforced)
	return nil
}

func (v *visit) enforced(lookup error) bool {
	if v.matches == nil {
		return v.enforcing // the path could be any route's
	}
	return slices.ContainsFunc(v.matches, func(m match) bool {
		return m.Value.enforcedFor(v.credential) || lookup != nil && m.Value.percent > 0 // the subject could be any
	})
}

// examine decides, and asks nobody: it returns byPerson if it would have to.
func (v *visit) examine(lookup error) *refusal {
	switch {
	case v.ambiguous != nil:
		return invalid(http.StatusBadRequest, v.ambiguous.Error())
	case v.forged:
		return invalid(http.StatusBadRequest, "the request has a Yett-* header, which only the guard may set")
	case v.rule.open():
		return nil
	case errors.Is(lookup, errTwoCredentials):
		v.need = NeedCredential
		r := invalid(http.StatusBadRequest, lookup.Error())
		r.challenge = v.challenge("error", "invalid_request")
		return r
	case lookup != nil:
		v.need = NeedCredential
		v.config.Log.Error("guard: cannot check a credential", "error", lookup)
		return unavailable(credentialUnavailable)
	}
	if v.blind && v.strayCookie() {
		v.need = NeedCredential
		return invalid(http.StatusBadRequest, "a request to this route may carry a token or a cookie, not both")
	}
	if c := v.credential; c != nil {
		v.ownsTarget, v.recent = v.subjectAllowed(), c.recent(v.config.Reauth)
		v.granted = v.rule.Tier == High && v.grants.Has(c.Subject, c.Client, v.rule.Scope)
		for _, m := range v.matches {
			if m.Value.Scope != v.rule.Scope && !c.holds(m.Value.Scope) {
				v.need = NeedScope
				return v.lacksScope(m.Value.Scope)
			}
		}
	}
	var met bool
	if v.need, met = decide(v.facts); met {
		return nil
	}
	return v.unmet()
}

func (v *visit) subjectAllowed() bool {
	for _, m := range v.matches {
		if !v.isSubjectOf(m) {
			return false
		}
	}
	return v.config.Authorize == nil || v.config.Authorize(v.r, *v.credential)
}

func (v *visit) isSubjectOf(m match) bool {
	if m.Value.subjectAt < 0 {
		return true
	}
	// Some servers drop blanks and final dots, and would then act on another user.
	named := m.Segments[m.Value.subjectAt]
	return named == v.credential.Subject && named == strings.TrimSpace(strings.TrimRight(named, "."))
}

// admit records a sensitive request before it goes ahead. No record, no action.
func (v *visit) admit() *refusal {
	err := v.commit(v.inbound, v.record(nil, true), v.rule.Service)
	if err == nil {
		return nil
	}
	v.config.Log.Error("guard: refused a request that could not be recorded", "route", v.rule.pattern, "error", err)
	if v.spent != nil {
		v.tickets.Unspend(v.spent)
	}
	refused := unavailable(action.AuditUnavailable)
	v.note(v.record(refused, true), v.rule.Service)
	return refused
}

func (v *visit) describeCaller(allowed, enforced bool) {
	v.caller = Caller{Actor: v.actor, Credential: v.credential}
	if v.actor.Basis == Inferred && slices.ContainsFunc(v.matches, func(m match) bool { return m.Value.Consequential }) {
		v.caller.Actor, v.caller.Alternative = unknown, v.actor.Class == AgentClass
	}
	if v.credential == nil {
		return
	}
	if allowed && !v.credential.holds(v.rule.Scope) {
		c := *v.credential
		c.Scopes = append(slices.Clone(c.Scopes), v.rule.Scope)
		v.caller.Credential = &c
	}
	if enforced && v.strayCookie() {
		v.r.Header.Del("Cookie")
	}
}

// strayCookie reports whether a token would vouch, on a sensitive route, for a
// cookie of which nothing here can say whose session it is.
func (v *visit) strayCookie() bool {
	return v.rule.sensitive() && v.config.Session == nil && v.credential != nil && len(v.r.Header["Cookie"]) > 0
}
