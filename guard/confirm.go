package guard

import (
	"context"
	"crypto/hmac"
	"errors"
	"net/http"
	"strings"
	"time"

	"example.com/yett/guard/internal/page"
	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

var (
	grantsLink = &page.Link{Text: "See what you have allowed", URL: grantsPath}
	closedPage = page.Page{Mark: page.Stopped, Title: "This request is no longer open", Link: grantsLink,
		Text: "It has been answered, or its time ran out. If the agent asks again, you will get a new link."}
)

// confirmURL returns the link by which a request's user answers it. It cannot be
// made from the request's id, which the agent knows.
func (g *Guard) confirmURL(ctx context.Context, id string) (string, error) {
	key, err := g.signingKey(ctx)
	return g.origin() + key.confirmPath(id), err
}

func (k signingKey) confirmPath(id string) string { return confirmPath + id + "." + k.mac("link", id) }

func (g *Guard) serveConfirmLink(w http.ResponseWriter, r *http.Request, key signingKey) {
	id, _, _ := strings.Cut(r.PathValue("secret"), ".")
	if !hmac.Equal([]byte(r.URL.Path), []byte(key.confirmPath(id))) {
		g.show(w, http.StatusGone, closedPage)
		return
	}
	if _, t := g.openRequest(w, r, id); t != nil && t.Waiting() {
		g.startSignIn(w, r, key, signInState{Ticket: id, Fresh: true})
	} else if t != nil {
		g.show(w, http.StatusGone, closedPage)
	}
}

// openRequest returns a request that its user decides on, or else answers and returns nil.
func (g *Guard) openRequest(w http.ResponseWriter, r *http.Request, id string) (*heldRequest, *state.Ticket) {
	var t *state.Ticket
	h, err := g.loadRequest(r.Context(), id)
	if err == nil {
		t, err = g.loadTicket(r.Context(), h.subject(), id)
	}
	switch {
	case errors.Is(err, errNoTicket) || err == nil && t.Review:
		g.show(w, http.StatusGone, closedPage)
	case err != nil:
		g.showOutage(w, err)
	default:
		return h, t
	}
	return nil, nil
}

// ownRequest is openRequest for the user who has signed in.
func (g *Guard) ownRequest(w http.ResponseWriter, r *http.Request, key signingKey, s signInState) (*heldRequest, *state.Ticket) {
	h, t := g.openRequest(w, r, s.Ticket)
	if t == nil || h.subject() == s.Subject {
		return h, t
	}
	g.config.Log.Warn("guard: someone signed in to answer another user's request; if they are one person, set oauth.subject_claim",
		"signed_in", s.Subject, "subject", h.subject())
	g.show(w, http.StatusForbidden, page.Page{Mark: page.Stopped, Title: "This request is for another account", Account: s.account(),
		Text: "Only the person whom the agent acts for can see or answer it.",
		Link: &page.Link{Text: "Sign in with another account", URL: key.confirmPath(s.Ticket)}})
	return nil, nil
}

// grantFor is the length of the grant that t's user may give, or zero.
func (g *Guard) grantFor(t *state.Ticket) time.Duration {
	if t.Client == "" || t.Scope == "" {
		return 0
	}
	return max(0, g.config.Confirm.GrantFor)
}

var credentialWords = map[CredentialType]string{
	OAuthToken: "Access that you gave it", Session: "Your own signed-in session", APIKey: "An API key",
}

func (g *Guard) showRequest(w http.ResponseWriter, h *heldRequest, t *state.Ticket, s signInState, proof string) {
	if !t.Waiting() {
		g.show(w, http.StatusGone, closedPage)
		return
	}
	r := h.Review
	ask := &page.Ask{
		Agent: r.Actor.Name, Verified: r.Actor.Basis == Verified, Tool: h.Record.Tool,
		Subject: s.account(), Client: t.Client, Credential: credentialWords[r.Credential.Type],
		Method: r.Method, URL: r.URL, Headers: r.Header, Body: string(r.Body), Expires: t.Until,
		Scope: t.Scope, LacksScope: !r.Credential.holds(t.Scope), GrantFor: g.grantFor(t),
	}
	for _, r := range g.rules {
		if r.Tier == High && r.Scope == t.Scope && (!r.Review || !ask.LacksScope) {
			ask.GrantWillCover = append(ask.GrantWillCover, r.pattern)
		}
	}
	g.show(w, http.StatusOK, page.Page{Mark: page.Question, Title: "Allow this request?", Ask: ask, Proof: proof,
		Text: "An agent wants to do something sensitive in your name. Nothing happens unless you allow it."})
}

// A decision is what came of a user's answer.
type decision struct {
	ticket  *state.Ticket // as it now stands; nil if it has gone
	changed bool
	grant   state.Grant   // the one that now covers the request, if any
	ended   []state.Grant // by a denial
}

// decide applies a user's answer. Giving the same answer again changes nothing, and
// a request can be denied for as long as it has not been sent.
func (g *Guard) decide(a *state.Account, id string, allow, forAWhile bool) (d decision) {
	t := a.Ticket(id)
	if d.ticket = t; t == nil {
		return d
	}
	d.changed = t.Waiting() || !allow && t.Usable()
	switch span := g.grantFor(t); {
	case allow && d.changed:
		if forAWhile && span > 0 {
			a.AddGrant(state.Grant{Client: t.Client, Scope: t.Scope, Until: time.Now().Add(span)})
		}
		if t.Waiting() {
			t.Approve()
		}
	case !allow && (d.changed || t.Result.ActionStarted):
		if d.changed {
			t.Reject()
		}
		if t.Scope != "" { // Under a grant, the agent would only have to change a byte.
			d.ended = a.EndGrants(t.Client, t.Scope)
		}
	}
	d.grant, _ = a.Grant(t.Client, t.Scope)
	return d
}

func (g *Guard) serveDecision(w http.ResponseWriter, r *http.Request, key signingKey) {
	s, ok := g.signedIn(w, r, key)
	if !ok {
		return
	}
	h, _ := g.ownRequest(w, r, key, s)
	if h == nil {
		return
	}
	var d decision
	allow := r.PostFormValue("answer") == "allow"
	// A second tap cancels the first one's request, whose answer must still be recorded.
	err := state.UpdateAccount(context.WithoutCancel(r.Context()), g.store, s.Subject, func(a *state.Account) {
		d = g.decide(a, s.Ticket, allow, r.PostFormValue("extent") == "grant")
	})
	if err != nil {
		g.showOutage(w, err)
		return
	}
	if d.changed {
		g.note(h.answerRecord(d.ticket), h.Service)
	}
	g.noteRevoked(s.Subject, d.ended)
	code, p := d.page(allow)
	g.show(w, code, p)
}

func (d decision) page(allow bool) (int, page.Page) {
	if d.ticket == nil {
		return http.StatusGone, closedPage
	}
	result, advice := d.ticket.State(), " If you did not expect it, check which agents have access to your account."
	if len(d.ended) > 0 {
		advice = " You had allowed requests like it for a while: that has ended too." + advice
	}
	switch {
	case !allow && result.Reason == action.Rejected:
		return http.StatusOK, page.Page{Mark: page.Stopped, Title: "Denied", Link: grantsLink, Text: "The request will not go through." + advice}
	case !allow && result.ActionStarted:
		return http.StatusConflict, page.Page{Mark: page.Stopped, Title: "This request has already been sent", Link: grantsLink,
			Text: "It was allowed before you denied it." + advice}
	case !allow || !d.ticket.Usable() && !result.ActionStarted:
		return http.StatusGone, closedPage
	case d.ticket.ByGrant && d.grant.Client != "":
		return http.StatusOK, page.Page{Mark: page.Done, Title: "Allowed for " + page.Span(time.Until(d.grant.Until)), Link: grantsLink,
			Text: "The agent can send requests like this one until then. You can end that sooner."}
	case result.ActionStarted:
		return http.StatusOK, page.Page{Mark: page.Done, Title: "Allowed once", Text: "The agent has sent that one request. You can close this page."}
	}
	return http.StatusOK, page.Page{Mark: page.Done, Title: "Allowed once", Text: "The agent can now send that one request. You can close this page."}
}

func (g *Guard) showGrants(w http.ResponseWriter, r *http.Request, s signInState, proof string) {
	account, err := state.LoadAccount(r.Context(), g.store, s.Subject)
	if err != nil {
		g.showOutage(w, err)
		return
	}
	p := page.Page{Mark: page.Done, Title: "What you have allowed", Grants: account.Grants, Proof: proof,
		Text: "These clients can act for you without asking each time.", Account: s.account(), SwitchURL: grantsPath + "?account=other"}
	if len(p.Grants) == 0 {
		p.Text = "Nothing at the moment. Anything that you allow for a stretch of time is listed here."
	}
	g.show(w, http.StatusOK, p)
}

func (g *Guard) serveGrants(w http.ResponseWriter, r *http.Request, key signingKey) {
	g.startSignIn(w, r, key, signInState{Fresh: r.URL.Query().Has("account")})
}

func (g *Guard) serveRevoke(w http.ResponseWriter, r *http.Request, key signingKey) {
	s, ok := g.signedIn(w, r, key)
	if !ok {
		return
	}
	if err := g.revoke(context.WithoutCancel(r.Context()), s.Subject, r.PostFormValue("client"), r.PostFormValue("scope")); err != nil {
		g.showOutage(w, err)
		return
	}
	g.showGrants(w, r, s, r.PostFormValue("proof"))
}

// showOutage answers when the store fails. A write may have been made all the same.
func (g *Guard) showOutage(w http.ResponseWriter, err error) {
	g.logStore(err)
	g.show(w, http.StatusServiceUnavailable, page.Page{Mark: page.Stopped, Title: "This page is unavailable",
		Text: "If you were answering a request or revoking access, that may not have been saved. Reload this page in a moment."})
}
