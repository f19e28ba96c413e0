package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/action"
)

// maxHeldBytes bounds what a person is asked to read: URL, headers and body.
const maxHeldBytes = 64 << 10

// askPerson returns nil if a person has approved this very request. Otherwise
// it has one asked, unless that has been done.
func (v *visit) askPerson() *refusal {
	r := v.hold()
	if r == nil || v.need == NeedReview || v.actor.Basis != Inferred {
		return r
	}
	// This may be a person after all, who can always finish by signing in again.
	reauth := v.needsReauth()
	if r.Final() {
		v.need = NeedReauth
		return reauth
	}
	r.code, r.challenge, r.ReauthURL = reauth.code, reauth.challenge, reauth.ReauthURL
	r.Recovery += " Or sign in again, and repeat it."
	return r
}

func (v *visit) hold() *refusal {
	if r := v.nobodyToAsk(); r != nil {
		return r
	}
	h, asked, err := v.exactRequest()
	if err != nil {
		return invalid(http.StatusRequestEntityTooLarge, "a request for a person to approve must arrive whole, and be 64 KiB at most")
	}
	if v.call != nil && v.call.Accepted { // the user is on the way to the page
		_, _ = v.await(v.inbound, h.subject(), v.call.Resumes, longestWait) // present finds out what became of it
	}
	t, ahead, err := v.present(h, asked)
	switch {
	case errors.Is(err, state.ErrFull):
		r := denied(http.StatusTooManyRequests, action.RateLimited, action.Resubmit, "Nothing was done, because "+err.Error()+". Try again later.")
		r.RetryAfterMS = 60_000
		return r
	case err != nil:
		return v.storeFailed(err)
	case ahead:
		v.spend(t)
		return nil
	}
	r := v.describeTicket(t.State())
	if r.Reason == action.GatewayUnavailable {
		v.suggestScope(r)
	}
	if t.Waiting() && !t.Review && v.canElicit() {
		if r.confirmURL, err = v.confirmURL(v.inbound, t.ID); err != nil {
			return v.storeFailed(err)
		}
	}
	return r
}

// present uses an approval of the request, or joins the ticket that answers for
// it, or else opens asked and has a person asked.
func (v *visit) present(h *heldRequest, asked state.Ticket) (t *state.Ticket, ahead bool, err error) {
	ctx := context.WithoutCancel(v.inbound)
	var dropped string
	var full error
	err = state.UpdateAccount(ctx, v.store, h.subject(), func(a *state.Account) {
		dropped, full = "", nil
		if v.config.Confirm.GrantFor < 0 {
			a.Grants = nil // given before grants were turned off
		}
		if t, ahead = a.Redeem(asked); t == nil && !ahead {
			t = new(asked)
			dropped, full = a.Open(t)
		}
	})
	if err != nil || full != nil {
		return nil, false, errors.Join(err, full)
	}
	if ahead || t.ID != asked.ID {
		v.resumeReview(ctx, h.subject(), t)
		return t, ahead, nil
	}
	if dropped != "" {
		v.logStore(state.Delete(ctx, v.store, requestKey(dropped)))
	}
	if err := v.saveRequest(ctx, h, t.Until); err != nil {
		v.abandon(h)
		return nil, false, err
	}
	if t.Review {
		v.startReview(v.inbound, h, t.Owner)
	} else {
		v.notifyUser(h, t.Until)
	}
	t, err = v.loadTicket(ctx, h.subject(), t.ID)
	return t, false, err
}

// abandon ends the ticket of a request that reached nobody, so that a repeat asks again.
func (v *visit) abandon(h *heldRequest) {
	_ = v.updateTicket(v.inbound, h.subject(), h.id(), func(t *state.Ticket) { // if this fails too, it expires
		if t.Waiting() {
			t.Set(Result{Status: action.PathUnavailable, Next: action.Resubmit})
		}
	})
}

// nobodyToAsk fails closed where the person who would decide cannot be reached.
func (v *visit) nobodyToAsk() *refusal {
	r := &refusal{code: http.StatusForbidden}
	switch review := v.need == NeedReview; {
	case review && v.config.Gateway.Review == nil:
		r = denied(r.code, action.GatewayUnavailable, action.Stop, "This needs a person's review, and the app has no gateway to ask one through.")
	case v.authRequest:
		r = denied(r.code, "", action.Stop, "This needs a person's approval, which this app's proxy is not set up to ask for.")
		r.Status = action.PathUnavailable
	case review:
		return nil
	case v.actor.Basis == Inferred && v.navigating() && v.config.Reauth.URL != "":
		return v.needsReauth()
	case v.config.Confirm.Notify != nil && v.credential.hasUser():
		return nil
	case !v.credential.holds(v.rule.Scope):
		return v.lacksScope(v.rule.Scope)
	case v.canElicit() && v.credential.hasUser():
		return nil
	case !v.credential.hasUser():
		r = denied(r.code, "", action.Stop, "This needs a user's confirmation, and the token acts for no user.")
		r.Status = action.PathUnavailable
	default:
		r = denied(r.code, "", action.Stop, "This needs the user's confirmation, and the app has no way to ask for it. The user must do this themselves.")
		r.Status = action.PathUnavailable
	}
	v.suggestScope(r)
	return r
}

// suggestScope adds the other way to a refusal for want of a person.
func (v *visit) suggestScope(r *refusal) {
	if !v.credential.holds(v.rule.Scope) {
		r.challenge = v.lacksScope(v.rule.Scope).challenge
		r.Recovery += " A credential with the permission " + v.rule.Scope + " would need no approval."
	}
}

// exactRequest returns what a person is shown, and a new ticket whose digest
// covers that and who asks.
func (v *visit) exactRequest() (*heldRequest, state.Ticket, error) {
	body, err := v.exactBody()
	if err != nil {
		return nil, state.Ticket{}, err
	}
	c := v.credential
	r := Review{
		RequestID: action.NewRequestID(), Route: v.rule.pattern, Scope: v.rule.Scope, Consequential: v.rule.Consequential,
		Method: v.r.Method, URL: "//" + v.r.Host + v.r.URL.RequestURI(), Header: v.coveredHeaders(v.r.Header), Body: body,
		Actor: v.actor, Credential: *c,
	}
	if scheme, ok := v.addressed(v.r); ok {
		r.URL = scheme + ":" + r.URL
	}
	if v.call != nil {
		r.Header.Del("Content-Digest") // it covers the message's id
	}
	t := state.Ticket{
		ID: r.RequestID, Client: c.Client, Scope: r.Scope, Review: v.need == NeedReview,
		Result: Result{Status: action.AwaitingHuman, Next: action.Wait}, Until: time.Now().Add(v.config.Confirm.Timeout),
	}
	if t.Review {
		t.Until = time.Now().Add(reviewTimeout)
		takeLease(&t)
	}
	head := fmt.Appendf(nil, "%t %q %q\n", t.Review, []string{string(c.Type), c.Subject, c.Client, c.Act, v.actor.Name, r.Method, r.URL}, r.Header)
	if len(head)+len(body) > maxHeldBytes {
		return nil, t, errNoBody
	}
	t.Digest = fmt.Sprintf("%x", sha256.Sum256(append(head, body...)))
	hideSecrets(r.Header)
	return &heldRequest{Review: r, Service: v.rule.Service, Record: v.record(needsPerson, true)}, t, nil
}

func (v *visit) exactBody() ([]byte, error) {
	if v.call != nil {
		return v.call.Exact(), nil
	}
	return v.peek(maxHeldBytes)
}

func (v *visit) notifyUser(h *heldRequest, expires time.Time) {
	if v.config.Confirm.Notify == nil {
		return // the MCP client shows the link
	}
	err := v.notifying.call(context.WithoutCancel(v.inbound), hookTimeout, func(ctx context.Context) error {
		link, err := v.confirmURL(ctx, h.id())
		if err != nil {
			return err
		}
		return v.config.Confirm.Notify(ctx, Confirmation{
			RequestID: h.id(), Subject: h.subject(), Client: h.Record.Client, Actor: h.Record.Actor,
			Method: h.Record.Method, Path: h.Record.Path, Tool: h.Record.Tool, URL: link, ExpiresAt: expires,
		})
	})
	if err == nil {
		return
	}
	v.config.Log.Error("guard: cannot ask a user to confirm", "request_id", h.id(), "error", err)
	if !v.canElicit() {
		v.abandon(h)
	}
}

// answerRecord returns the record of a person's answer to h, which t now holds.
func (h *heldRequest) answerRecord(t *state.Ticket) Record {
	r := h.Record
	r.RequestID, r.Outcome = h.id(), Rejected
	if t.Usable() {
		r.Outcome, r.Grant = Approved, t.ByGrant
	}
	return r
}
