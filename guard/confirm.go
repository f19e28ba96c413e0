package guard

import (
	"crypto/subtle"
	"net/http"
	"time"

	"example.com/yett/guard/internal/hold"
	"example.com/yett/guard/internal/page"
	"example.com/yett/internal/action"
)

var closedPage = page.Page{Mark: page.Stopped, Title: "This request is no longer open",
	Text: "It has been answered already, or its time ran out. If the agent asks again, you will get a new link."}

func (g *Guard) serveConfirmLink(w http.ResponseWriter, r *http.Request) {
	secret := []byte(r.PathValue("secret"))
	t := g.tickets.Find(func(t *hold.Ticket[*held]) bool {
		return t.Request.record.Requirement == NeedConfirmation && subtle.ConstantTimeCompare([]byte(t.Secret), secret) == 1
	})
	if t == nil || g.tickets.State(t).Final() {
		g.show(w, http.StatusGone, closedPage)
		return
	}
	g.startSignIn(w, r, t.ID)
}

// ticketOf returns the open ticket that p may decide, or else answers.
func (g *Guard) ticketOf(w http.ResponseWriter, p pass) *hold.Ticket[*held] {
	switch t := g.ticket(p.Ticket); {
	case t == nil || g.tickets.State(t).Final():
		g.show(w, http.StatusGone, closedPage)
	case t.Subject != p.Subject:
		g.show(w, http.StatusForbidden, page.Page{Mark: page.Stopped, Title: "This request is for another account",
			Text: "Only the person whom the agent acts for can see or answer it.",
			Link: &page.Link{Text: "Sign in with another account", URL: confirmPath + t.Secret}})
	default:
		return t
	}
	return nil
}

// grantFor is the length of the grant that h's user may give, or zero.
func (g *Guard) grantFor(h *held) time.Duration {
	if h.Credential.Client == "" || h.Scope == "" {
		return 0
	}
	return max(0, g.config.Confirm.GrantFor)
}

var credentialWords = map[CredentialType]string{
	OAuthToken: "Access that you gave it", Session: "Your own signed-in session", APIKey: "An API key",
}

func (g *Guard) showRequest(w http.ResponseWriter, t *hold.Ticket[*held], proof string) {
	h := t.Request
	ask := &page.Ask{
		Agent: h.Actor.Name, Verified: h.Actor.Basis == Verified,
		Subject: t.Subject, Client: h.Credential.Client, Credential: credentialWords[h.Credential.Type],
		Method: h.Method, URL: h.URL, Headers: h.Header, Body: string(h.Body), Expires: g.tickets.State(t).ExpiresAt,
		Scope: h.Scope, LacksScope: !h.Credential.holds(h.Scope), GrantFor: g.grantFor(h),
	}
	for _, r := range g.rules {
		if r.Tier == High && r.Scope == h.Scope && (!r.Review || !ask.LacksScope) {
			ask.GrantWillCover = append(ask.GrantWillCover, r.pattern)
		}
	}
	g.show(w, http.StatusOK, page.Page{Mark: page.Question, Title: "Allow this request?", Ask: ask, Proof: proof,
		Text: "An agent wants to do something sensitive in your name. Nothing happens unless you allow it."})
}

func (g *Guard) serveDecision(w http.ResponseWriter, r *http.Request) {
	p, ok := g.signedIn(w, r)
	if !ok {
		return
	}
	t := g.ticketOf(w, p)
	if t == nil {
		return
	}
	span := g.grantFor(t.Request)
	grant := hold.Grant{Client: t.Request.Credential.Client, Scope: t.Request.Scope, Until: time.Now().Add(span)}
	result, ok := g.settle(t, "", func() Result {
		switch {
		case r.PostFormValue("answer") != "allow":
			return Result{Status: action.Denied, Reason: action.Rejected, Next: action.Stop}
		case r.PostFormValue("extent") == "grant" && span > 0 && g.grants.Add(t.Subject, grant):
			return Result{Status: hold.Approved, Reason: hold.ByGrant, Next: action.Resubmit, ExpiresAt: grant.Until}
		}
		return Result{Status: hold.Approved, Next: action.Resubmit}
	})
	switch {
	case !ok:
		g.show(w, http.StatusGone, closedPage)
	case result.Reason == action.Rejected:
		text := "The request will not go through."
		// Under a grant, the agent would only have to change a byte.
		if grant.Scope != "" && g.endGrants(t.Subject, grant.Client, grant.Scope) {
			text += " You had allowed requests like it for a while: that has ended too."
		}
		g.show(w, http.StatusOK, page.Page{Mark: page.Stopped, Title: "Denied",
			Text: text + " If you did not expect it, check which agents have access to your account."})
	case result.Reason == hold.ByGrant:
		g.show(w, http.StatusOK, page.Page{Mark: page.Done, Title: "Allowed for " + page.Span(span),
			Text: "The agent can send requests like this one until then. You can end that sooner.",
			Link: &page.Link{Text: "See what you have allowed", URL: grantsPath}})
	default:
		g.show(w, http.StatusOK, page.Page{Mark: page.Done, Title: "Allowed once",
			Text: "The agent can now send that one request. You can close this page."})
	}
}

func (g *Guard) showGrants(w http.ResponseWriter, subject, proof string) {
	p := page.Page{Mark: page.Done, Title: "What you have allowed", Grants: g.grants.Of(subject), Proof: proof,
		Text: "These clients can act for you without asking each time."}
	if len(p.Grants) == 0 {
		p.Text = "Nothing at the moment. Anything that you allow for a stretch of time is listed here."
	}
	g.show(w, http.StatusOK, p)
}

func (g *Guard) serveRevoke(w http.ResponseWriter, r *http.Request) {
	if p, ok := g.signedIn(w, r); ok {
		g.Revoke(p.Subject, r.PostFormValue("client"))
		g.showGrants(w, p.Subject, r.PostFormValue("proof"))
	}
}
