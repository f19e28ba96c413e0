package guard

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"example.com/yett/guard/internal/page"
	"example.com/yett/guard/internal/state"
	"example.com/yett/guard/internal/toolcall"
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
	storeUnavailable      action.Reason = "store_unavailable"
)

// A refusal is the answer to a request that does not go ahead now.
type refusal struct {
	Result
	WaitURL   string `json:"wait_url,omitempty"`
	ReauthURL string `json:"reauth_url,omitempty"`
	// SignatureError says why the request's signature was no evidence.
	SignatureError string `json:"signature_error,omitempty"`

	code       int
	challenge  string // the value of WWW-Authenticate
	confirmURL string // for an MCP client to show its user
}

// needsPerson stands for the answer of a person who has not been asked.
var needsPerson = &refusal{Result: Result{Status: action.AwaitingHuman, Next: action.Wait}}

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
	return needsPerson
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

// describeTicket is describeResult for the request itself. An MCP client cannot use wait_url.
func (v *visit) describeTicket(result Result) *refusal {
	r := v.describeResult(v.r, result)
	if v.call != nil && !result.Final() {
		r.Recovery = "Nothing has been done yet: a person must approve this call, and has been asked. Once they have, call the tool again with the same arguments."
		if v.need == NeedConfirmation && v.config.Confirm.Notify == nil {
			r.Recovery = "Nothing has been done yet: the user must confirm this call, at a link that their MCP client shows. Once they have, call the tool again with the same arguments."
		}
	}
	return r
}

// describeResult words the state of a held request for the agent that sent it.
func (g *Guard) describeResult(r *http.Request, result Result) *refusal {
	answer := &refusal{Result: result, code: http.StatusForbidden}
	switch {
	case result.Status == action.Running:
		answer.WaitURL = g.originFor(r) + waitPath + result.RequestID
		answer.Recovery = "The approved request was passed to the app, which has not finished answering."
	case !result.Final():
		answer.WaitURL = g.originFor(r) + waitPath + result.RequestID
		answer.Recovery = "Nothing has been done yet: a person has been asked. GET wait_url until they decide, then send the same request again."
	case result.Status == state.Approved:
		answer.Recovery = "A person approved it. Send exactly the same request again, with a new signature if it was signed."
	case result.Status == action.Completed:
		answer.Recovery = "The approved request was passed to the app. Sending it again needs a new approval."
	case result.Status == action.OutcomeUnknown:
		answer.Recovery = "The approved request was sent on, and no whole answer came back. Check whether it took effect before asking again."
	case result.Reason == action.ByApprover:
		answer.Recovery = "Nothing was done: the approval was withdrawn before it was used. Sending the request again asks afresh."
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
	return strings.Contains(v.r.Header.Get("Accept"), "text/html") && v.actor.Basis != Verified && v.badSignature == nil
}

// write answers a browser with a page or a redirect, and all else with JSON.
func (v *visit) write(w http.ResponseWriter, r *refusal) {
	if r.challenge != "" {
		w.Header().Set("WWW-Authenticate", r.challenge)
	}
	if r.RetryAfterMS > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(r.RetryAfterMS/1000))
	}
	if v.badSignature != nil {
		v.explainSignature(w.Header(), r)
	}
	if v.call == nil && errors.Is(v.ambiguous, toolcall.ErrHeaderMismatch) {
		v.call = new(toolcall.Call)
	}
	switch browser := v.navigating() && !v.authRequest; {
	case v.call != nil:
		v.writeToMCPClient(w, r)
	case browser && r.ReauthURL != "":
		v.sendToSignIn(w, r)
	case browser:
		p := refusalPage(r.Result)
		p.Back = v.wayBack()
		v.show(w, r.code, p)
	default:
		writeJSON(w, r.code, r)
	}
}

func (v *visit) wayBack() *page.Link {
	if from := v.referrer(); from != "" {
		return &page.Link{Text: "Go back", URL: from}
	}
	return &page.Link{Text: "Home page", URL: "/"}
}

// reasonsForPeople words each refusal for the app's own users.
var reasonsForPeople = map[action.Reason]string{
	action.NoCredential:       "You need to sign in first.",
	reauthRequired:            "This needs a recent sign-in. Sign out, sign in, and try again.",
	insufficientScope:         "Your account does not have permission to do this.",
	wrongSubject:              "This belongs to another account.",
	action.Rejected:           "The request was declined.",
	action.RateLimited:        "Too many of your requests are waiting for approval. Try again in a few minutes.",
	action.InvalidRequest:     "The site could not accept the request as it was sent. It may be too large, or its address may be wrong.",
	action.GatewayUnavailable: "This needs approval, and nobody can be asked just now. Try again later.",
	credentialUnavailable:     temporaryProblem,
	storeUnavailable:          temporaryProblem,
	action.AuditUnavailable:   temporaryProblem,
}

const temporaryProblem = "The site is having a problem. Try again in a moment."

func refusalPage(r Result) page.Page {
	switch {
	case !r.Final():
		return page.Page{Mark: page.Question, Title: "Waiting for approval",
			Text: "Nothing has been done yet: a person has been asked. Once they approve, reload this page to send the request again."}
	case r.Status == state.Approved:
		return page.Page{Mark: page.Done, Title: "Approved", Text: "Nothing has been done yet. Reload this page to send the request again."}
	}
	why := cmp.Or(reasonsForPeople[r.Reason], "This needs an approval that could not be asked for.")
	return page.Page{Mark: page.Stopped, Title: "This did not go through", Text: why + " Nothing has changed."}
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
