package guard

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"example.com/yett/guard/internal/hold"
	"example.com/yett/internal/action"
)

const (
	// maxHeldBytes bounds what a person is asked to read: URL, headers and body.
	maxHeldBytes = 64 << 10
	// reviewTimeout only outlasts the gateway's longest card.
	reviewTimeout = 11 * time.Minute
)

// A Review is a request for a person to decide on. All that came from the
// caller is as it was sent: make it visible before showing it.
type Review struct {
	RequestID string `json:"request_id"` // as the caller and the records know it
	Route     string `json:"route"`
	Scope     string `json:"scope,omitempty"` // which the credential lacks
	// Consequential means that an inferred Actor is no ground for refusing.
	Consequential bool `json:"consequential,omitempty"`

	Method string      `json:"method"`
	URL    string      `json:"url"`
	Header http.Header `json:"headers,omitempty"` // those that the approval covers
	Body   []byte      `json:"body,omitempty"`

	Actor      Actor      `json:"actor"`
	Credential Credential `json:"credential"`
	// Similar holds up to ten past records of the route, the newest first, with
	// this subject's before others'.
	Similar []Record `json:"similar,omitempty"`
}

// held is a request that waits for its user or for a reviewer.
type held struct {
	Review
	rule   *rule
	record Record // of its arrival; Requirement says who decides
}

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
	h, digest, err := v.exactRequest()
	if err != nil {
		return invalid(http.StatusRequestEntityTooLarge, "a request for a person to approve must arrive whole, and be 64 KiB at most")
	}
	lifetime := v.config.Confirm.Timeout
	if v.need == NeedReview {
		lifetime = reviewTimeout
	}
	t, result, opened, err := v.tickets.Present(digest, v.credential.Subject, h, lifetime)
	switch {
	case err != nil:
		r := denied(http.StatusTooManyRequests, action.RateLimited, action.Resubmit, "Nothing was done, because "+err.Error()+". Try again later.")
		r.RetryAfterMS = 60_000
		return r
	case result.Status == hold.Approved:
		v.spent = t
		return nil
	case opened && v.need == NeedReview:
		v.startReview(t)
	case opened:
		v.notifyUser(t, result.ExpiresAt)
	}
	r := v.standing(v.r, v.tickets.State(t))
	if r.Reason == action.GatewayUnavailable {
		v.suggestScope(r)
	}
	return r
}

// nobodyToAsk fails closed where the person who would decide cannot be reached.
func (v *visit) nobodyToAsk() *refusal {
	r := &refusal{code: http.StatusForbidden}
	switch review := v.need == NeedReview; {
	case review && v.config.Gateway.Review == nil:
		r = denied(r.code, action.GatewayUnavailable, action.Stop, "This needs a person's review, and the app has no gateway to ask one through.")
	case v.blind:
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

// useGrant returns nil if a request that a grant covers may go ahead. A denial of
// this very request outranks the grant, and an approval of it is used up.
func (v *visit) useGrant() *refusal {
	if !v.tickets.Any(v.credential.Subject) {
		return nil
	}
	_, digest, err := v.exactRequest()
	if err != nil {
		return nil // too large to have been put before anyone
	}
	t, result := v.tickets.Redeem(digest, v.credential.Subject)
	if result.Reason == action.Rejected {
		return v.standing(v.r, result)
	}
	v.spent = t
	return nil
}

// exactRequest returns what a person is shown, and a digest of that and of who asks.
func (v *visit) exactRequest() (*held, [32]byte, error) {
	body, err := v.peek(maxHeldBytes)
	if err != nil {
		return nil, [32]byte{}, err
	}
	h := &held{rule: v.rule, record: v.record(byPerson, true), Review: Review{
		Route: v.rule.pattern, Scope: v.rule.Scope, Consequential: v.rule.Consequential,
		Method: v.r.Method, URL: v.r.URL.RequestURI(), Header: v.coveredHeaders(v.r.Header), Body: body,
		Actor: v.actor, Credential: *v.credential,
	}}
	if scheme, ok := v.addressed(v.r); ok {
		h.URL = scheme + "://" + v.r.Host + h.URL
	} else {
		h.URL = "//" + v.r.Host + h.URL
	}
	c := v.credential
	head := fmt.Appendf(nil, "%q %q\n", []string{string(v.need), string(c.Type), c.Subject, c.Client, c.Act, v.actor.Name, h.Method, h.URL}, h.Header)
	if len(head)+len(body) > maxHeldBytes {
		return nil, [32]byte{}, errNoBody
	}
	hideSecrets(h.Header)
	return h, sha256.Sum256(append(head, body...)), nil
}

func (v *visit) notifyUser(t *hold.Ticket[*held], expires time.Time) {
	ask := Confirmation{
		RequestID: t.ID, Subject: t.Subject, Client: v.credential.Client, Actor: v.actor,
		Method: t.Request.record.Method, Path: t.Request.record.Path, URL: v.origin() + confirmPath + t.Secret, ExpiresAt: expires,
	}
	err := v.notifying.call(context.WithoutCancel(v.inbound), hookTimeout, func(ctx context.Context) error {
		return v.config.Confirm.Notify(ctx, ask)
	})
	if err != nil {
		v.config.Log.Error("guard: cannot ask a user to confirm", "request_id", t.ID, "error", err)
		v.tickets.Update(t, func() Result { return Result{Status: action.PathUnavailable, Next: action.Resubmit} })
	}
}

// startReview waits briefly for the gateway's first word, so that the caller
// learns at once of a review that cannot start.
func (v *visit) startReview(t *hold.Ticket[*held]) {
	heard := make(chan struct{})
	go v.review(t, sync.OnceFunc(func() { close(heard) }))
	select {
	case <-heard:
	case <-v.inbound.Done():
	case <-time.After(hookTimeout):
	}
}

// review passes on the gateway's status and reason alone. Its sentences and
// links are for the gateway's own users.
func (g *Guard) review(t *hold.Ticket[*held], heard func()) {
	defer heard()
	ctx, cancel := context.WithTimeout(context.Background(), reviewTimeout)
	defer cancel()
	r := t.Request.Review
	r.RequestID, r.Similar = t.ID, g.journal.similar(r.Route, t.Subject)
	var final Result
	err := recovering(func() error {
		final = g.config.Gateway.Review(ctx, t.Request.rule.Service, r, func(p Result) {
			if p.Status == action.AwaitingHuman || p.Status == action.PathUnavailable {
				g.tickets.Update(t, func() Result { return Result{Status: p.Status, Next: action.Wait, ExpiresAt: p.ExpiresAt} })
			}
			heard()
		})
		if final.Status == "" || !final.Final() {
			return errors.New("it returned no final result")
		}
		return nil
	})
	if err != nil {
		g.config.Log.Error("guard: a review failed", "request_id", t.ID, "error", err)
		final = Result{Status: action.Denied, Reason: action.GatewayUnavailable}
	}
	g.settle(t, final.RequestID, func() Result { return verdict(final) })
}

func verdict(final Result) Result {
	switch {
	case final.Status == action.Completed:
		return Result{Status: hold.Approved, Next: action.Resubmit}
	case final.Status == action.OutcomeUnknown: // of the card; the app's action surely did not run
		return Result{Status: action.Cancelled, Reason: action.BySystem, Next: action.Resubmit}
	case final.Reason == action.Rejected || final.Next == action.Stop:
		return Result{Status: final.Status, Reason: final.Reason, Next: action.Stop}
	}
	return Result{Status: final.Status, Reason: final.Reason, Next: action.Resubmit}
}

// settle ends a ticket that still waits, and records a person's answer.
func (g *Guard) settle(t *hold.Ticket[*held], reviewID string, answer func() Result) (result Result, ok bool) {
	ok = g.tickets.Update(t, func() Result { result = answer(); return result })
	if ok && (result.Status == hold.Approved || result.Reason == action.Rejected) {
		rec := t.Request.record
		rec.RequestID, rec.ReviewID, rec.Outcome = t.ID, reviewID, Rejected
		if result.Status == hold.Approved {
			rec.Outcome, rec.Grant = Approved, result.Reason == hold.ByGrant
		}
		g.note(rec, t.Request.rule.Service)
	}
	return result, ok
}
