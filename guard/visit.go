package guard

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"example.com/yett/guard/internal/state"
	"example.com/yett/guard/internal/toolcall"
	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/oidc"
	"example.com/yett/internal/rules/httpmatch"
)

// A visit is one request on its way through the guard.
type visit struct {
	*Guard
	r           *http.Request // a copy that the guard may change
	inbound     context.Context
	authRequest bool // nginx is asking, and the body is not here
	forged      bool // nginx would pass on a Yett-* header that the client sent
	observed    bool // the request has gone on to the app, with its body

	target      *httpmatch.Request
	methods     []string // that a server may take it for
	matches     []match
	call        *toolcall.Call // if it is one call to an MCP tool
	ambiguous   error          // why no rule can be trusted to be the right one
	toolUnknown bool           // it could be a call to any tool
	wantsBody   bool           // the body could change the rule
	unsearched  bool           // and not all of it has been searched

	facts
	badToken        oidc.Invalid
	badSignature    error  // why it is no evidence
	replayUnchecked error  // why the store could not say if the signature was used before
	remark          string // for the record: why a signature or marker did not count
	decided         bool   // need is what decide made of the facts
	need            Requirement
	spent           *state.Ticket // the approval that this request used up
	caller          Caller
}

func (g *Guard) newVisit(r *http.Request) *visit {
	v := &visit{Guard: g, inbound: r.Context(), need: NeedNothing, caller: Caller{Actor: unknown}}
	v.r = r.WithContext(context.WithValue(r.Context(), callerKey{}, &v.caller))
	v.r.Header = withoutReserved(r.Header)
	dropHopHeaders(v.r.Header)
	return v
}

// identify finds the credential and the actor. Its error is that of findCredential.
func (v *visit) identify() (lookup error) {
	v.credential, lookup = v.findCredential()
	v.actor = v.findActor()
	return lookup
}

// judge decides and records. It returns nil if the request may go ahead.
func (v *visit) judge() *refusal {
	lookup := v.identify()
	enforced := v.enforced(lookup)
	refused := v.examine(lookup)
	if enforced {
		refused = v.consultStore(refused)
	}
	if refused == nil && enforced && v.rule.sensitive() {
		refused = v.admit()
	} else if v.rule.sensitive() || v.rule.percent < 100 {
		v.noteRequest(v.record(refused, enforced))
	}
	if refused != nil && enforced {
		return refused
	}
	v.caller = v.describeCaller(refused == nil)
	if enforced && v.strayCookie() {
		v.r.Header.Del("Cookie")
	}
	return nil
}

// consultStore revises what examine found by the user's grants and approvals, and
// has a person asked where that is needed.
func (v *visit) consultStore(refused *refusal) *refusal {
	if refused == nil && v.restsOnUncheckedSignature() {
		return v.storeFailed(v.replayUnchecked)
	}
	if refused != nil && v.grantMayCover() {
		refused = v.tryGrant(refused)
	}
	if refused == needsPerson {
		return v.askPerson()
	}
	return refused
}

func (v *visit) enforced(lookup error) bool {
	if v.matches == nil {
		return v.enforcing // the path could be any route's
	}
	if v.toolUnknown && v.enforcesTools {
		return true
	}
	return slices.ContainsFunc(v.matches, func(m match) bool {
		return m.Value.enforcedFor(v.credential) || lookup != nil && m.Value.percent > 0 // the subject could be any
	})
}

// examine decides, and asks nobody: it returns needsPerson if it would have to.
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
	if v.authRequest && v.strayCookie() {
		v.need = NeedCredential
		return invalid(http.StatusBadRequest, "a request to this route may carry a token or a cookie, not both")
	}
	if c := v.credential; c != nil {
		v.ownsTarget, v.recent = v.subjectAllowed(), c.recent(v.config.Reauth)
		for _, m := range v.matches {
			if m.Value.Scope != v.rule.Scope && !c.holds(m.Value.Scope) {
				v.need = NeedScope
				return v.lacksScope(m.Value.Scope)
			}
		}
	}
	var met bool
	v.decided = true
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
	r := v.record(nil, true)
	err := v.commit(v.inbound, r, v.rule.Service)
	if err == nil {
		v.rememberRequest(r)
		return nil
	}
	v.config.Log.Error("guard: refused a request that could not be recorded", "route", v.rule.pattern, "error", err)
	if v.spent != nil {
		_ = v.updateTicket(v.inbound, v.credential.Subject, v.spent.ID, (*state.Ticket).GiveBack) // or the person is asked again
	}
	refused := unavailable(action.AuditUnavailable)
	v.note(v.record(refused, true), v.rule.Service)
	return refused
}

// noteRequest writes a record that the request does not depend on.
func (v *visit) noteRequest(r Record) {
	v.note(r, v.rule.Service)
	if r.Enforced {
		v.rememberRequest(r)
	}
}

// describeCaller says what the app is told. A request that is allowed has its rule's scope.
func (v *visit) describeCaller(allowed bool) Caller {
	caller := Caller{Actor: v.actor, Credential: v.credential}
	if v.actor.Basis == Inferred && slices.ContainsFunc(v.matches, func(m match) bool { return m.Value.Consequential }) {
		caller.Actor, caller.Alternative = unknown, v.actor.Class == AgentClass
	}
	if v.credential != nil && allowed && !v.credential.holds(v.rule.Scope) {
		c := *v.credential
		c.Scopes = append(slices.Clone(c.Scopes), v.rule.Scope)
		caller.Credential = &c
	}
	return caller
}

// strayCookie reports whether a token would vouch, on a sensitive route, for a
// cookie of which nothing here can say whose session it is.
func (v *visit) strayCookie() bool {
	return v.rule.sensitive() && v.config.Session == nil && v.credential != nil && len(v.r.Header["Cookie"]) > 0
}
