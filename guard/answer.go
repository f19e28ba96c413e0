package guard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"example.com/yett/guard/internal/hold"
	"example.com/yett/guard/internal/page"
	"example.com/yett/internal/action"
)

// Result is Yett's result object: where a request stands, and what to do next.
type Result = action.Result

// The guard's own reasons for a denial.
const (
	insufficientScope     action.Reason = "insufficient_scope"
	wrongSubject          action.Reason = "wrong_subject"
	reauthRequired        action.Reason = "reauthentication_required"
	credentialUnavailable action.Reason = "credential_check_unavailable"
)

// A refusal is the answer to a request that does not go ahead now.
type refusal struct {
	Result
	WaitURL   string `json:"wait_url,omitempty"`
	ReauthURL string `json:"reauth_url,omitempty"`

	code      int
	challenge string // the value of WWW-Authenticate
}

// byPerson stands for the answer of a person who has not been asked.
var byPerson = &refusal{Result: Result{Status: action.AwaitingHuman, Next: action.Wait}}

func denied(code int, reason action.Reason, next action.Next, recovery string) *refusal {
	return &refusal{code: code, Result: Result{
		Status: action.Denied, RequestID: action.NewRequestID(), Reason: reason, Next: next, Recovery: recovery,
	}}
}

func invalid(code int, why string) *refusal {
	return denied(code, action.InvalidRequest, action.Stop, "Nothing was done, because "+why+".")
}

func unavailable(reason action.Reason) *refusal {
	r := denied(http.StatusServiceUnavailable, reason, action.Resubmit, "Nothing was done, because a service that this app needs is not answering. Try again shortly.")
	r.RetryAfterMS = 10_000
	return r
}

// unmet answers a request that lacks v.need.
func (v *visit) unmet() *refusal {
	switch v.need {
	case NeedCredential:
		r := denied(http.StatusUnauthorized, action.NoCredential, action.Resubmit, "Sign in or get a valid credential, then send the request again.")
		if r.challenge, r.ReauthURL = v.challenge(), v.reauthURL(); v.badToken != "" {
			r.challenge, r.ReauthURL = v.challenge("error", "invalid_token", "error_description", v.badToken.Error()), ""
			r.Recovery = "Nothing was done, because " + v.badToken.Error() + ". Get a valid token, then send the request again."
		}
		return r
	case NeedSubject:
		return denied(http.StatusForbidden, wrongSubject, action.Stop, "This account may not act on that resource.")
	case NeedScope:
		return v.lacksScope(v.rule.Scope)
	case NeedReauth:
		return v.needsReauth()
	}
	return byPerson
}

func (v *visit) lacksScope(scope string) *refusal {
	r := denied(http.StatusForbidden, insufficientScope, action.Stop, "This needs the permission "+scope+", which the credential does not have.")
	if v.credential.Type == OAuthToken {
		r.challenge = v.challenge("error", "insufficient_scope", "scope", scope)
	}
	return r
}

func (v *visit) needsReauth() *refusal {
	r := denied(http.StatusUnauthorized, reauthRequired, action.Resubmit, "This needs a recent sign-in. Sign in again, then repeat the request.")
	if want := v.config.Reauth; v.credential.Type == OAuthToken {
		r.challenge = v.challenge("error", "insufficient_user_authentication",
			"max_age", fmt.Sprint(int(want.MaxAge.Seconds())), "acr_values", strings.Join(want.ACR, " "))
	} else {
		r.ReauthURL = v.reauthURL()
	}
	return r
}

// challenge takes names and values in turn, and leaves out empty ones.
func (v *visit) challenge(params ...string) string {
	if v.issuer == nil {
		return ""
	}
	text := "Bearer "
	for i := 0; i < len(params); i += 2 {
		if params[i+1] != "" {
			text += params[i] + `="` + params[i+1] + `", `
		}
	}
	return text + `resource_metadata="` + v.originFor(v.r) + v.metadata.EscapedPath() + `"`
}

// reauthURL leads back to the page asked for or, from a form, to the form.
func (v *visit) reauthURL() string {
	if v.config.Reauth.URL == "" {
		return ""
	}
	u, _ := url.Parse(v.config.Reauth.URL)
	if u.Path == v.r.URL.Path && (u.Host == "" || u.Host == v.r.Host) {
		v.config.Log.Error("guard: the sign-in page needs a sign-in itself: list it as a low route", "reauth.url", v.config.Reauth.URL)
		return ""
	}
	back := v.r.URL
	if v.r.Method != http.MethodGet {
		if back, _ = url.Parse(v.r.Referer()); back == nil || back.Host != v.r.Host {
			back = &url.URL{}
		}
	}
	q := u.Query()
	q.Set("return_to", "/"+strings.TrimLeft(back.RequestURI(), "/"))
	u.RawQuery = q.Encode()
	return u.String()
}

// standing words the state of a held request for the agent that sent it.
func (g *Guard) standing(r *http.Request, result Result) *refusal {
	answer := &refusal{Result: result, code: http.StatusForbidden}
	switch {
	case !result.Final():
		answer.WaitURL = g.originFor(r) + waitPath + result.RequestID
		answer.Recovery = "Nothing has been done yet: a person has been asked. GET wait_url until they decide, then send the same request again."
	case result.Status == hold.Approved:
		answer.Recovery = "A person approved it. Send exactly the same request again, with a new signature if it was signed."
	case result.Status == action.Completed:
		answer.Recovery = "The approved request was passed to the app. Sending it again needs a new approval."
	case result.Reason == action.Rejected:
		answer.Recovery = "A person refused this request. Do not send it again."
	case result.Status == action.Expired:
		answer.Recovery = "Nothing was done, and the time for this request ran out. Send it again if it is still wanted."
	case result.Reason == action.GatewayUnavailable:
		answer.Recovery = "Nothing was done: this needs a person's review, and no gateway is there to ask one through."
	case result.Next == action.Stop:
		answer.Recovery = "Nothing was done, and this request cannot be approved. Tell the user."
	default:
		answer.Recovery = "Nothing was done: the request did not reach a person, or was withdrawn. Send it again later."
	}
	return answer
}

func (v *visit) navigating() bool {
	return strings.Contains(v.r.Header.Get("Accept"), "text/html") && v.actor.Basis != Verified
}

// write answers a browser with a page or a redirect, and all else with JSON.
func (v *visit) write(w http.ResponseWriter, r *refusal) {
	if r.challenge != "" {
		w.Header().Set("WWW-Authenticate", r.challenge)
	}
	if r.RetryAfterMS > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(r.RetryAfterMS/1000))
	}
	switch browser := v.navigating() && !v.blind; {
	case browser && r.ReauthURL != "":
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, v.r, r.ReauthURL, http.StatusSeeOther)
	case browser && !r.Final():
		v.show(w, r.code, page.Page{Mark: page.Question, Title: "Waiting for approval",
			Text: "Nothing has been done yet: a person has been asked. Once they approve, reload this page to send the request again."})
	case browser:
		v.show(w, r.code, page.Page{Mark: page.Stopped, Title: "This did not go through", Text: r.Recovery})
	default:
		writeJSON(w, r.code, r)
	}
}

func (g *Guard) show(w http.ResponseWriter, code int, p page.Page) {
	p.Site = g.host
	page.Write(w, code, p)
}

func writeJSON(w http.ResponseWriter, code int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(value) // fails only if the client has gone
}
