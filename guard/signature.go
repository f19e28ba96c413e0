package guard

import (
	"context"
	"errors"
	"net/http"
	"time"

	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/identity/botauth"
)

const (
	// directoryWait is the default wait for a key directory on a High route, where
	// giving up turns a valid agent away.
	directoryWait = 3 * time.Second
	// signatureMemory is the least time for which the store remembers a used signature.
	signatureMemory = time.Hour
)

// signer returns the listed agent that signed the request, or why its signature is no evidence.
func (v *visit) signer() (string, error) {
	if len(v.r.Header["Signature-Input"]) == 0 {
		return "", nil
	}
	scheme, ok := v.addressed(v.r)
	if !ok {
		return "", errors.New("the signed request's host is not this app's url")
	}
	terms := botauth.Terms{Scheme: scheme, Now: time.Now(), Patience: v.config.ActorTimeout}
	if v.config.Store != nil {
		terms.FirstUse = v.firstUse
	}
	if v.rule.Tier == High {
		if v.rerouted() {
			return "", errors.New("the signature is for another route than the one that an override leads to")
		}
		// It counts no longer than the sign-in that it stands in for.
		terms.Route, terms.Since, terms.Patience = true, terms.Now.Add(-v.config.Reauth.MaxAge), v.highRouteWait
		if v.config.Store == nil && v.started.After(terms.Since) {
			terms.Since = v.started // an earlier process may have taken it
		}
		if !v.observed {
			terms.Body = func() ([]byte, error) { return v.peek(maxPeekBytes) }
		}
	}
	return v.signers.Verify(v.r, terms)
}

// firstUse asks the store whether any node has taken a signature that this one has
// not. If the store fails, the signature still names the agent, since a failure must
// not pass one off as a person; but it no longer stands in for a step-up.
func (v *visit) firstUse(agent string, id []byte, expires time.Time) bool {
	if limit := time.Now().Add(max(signatureMemory, v.config.Reauth.MaxAge) + 2*botauth.ClockSkew); expires.After(limit) {
		expires = limit
	}
	var first bool
	use := func(ctx context.Context) (err error) {
		first, err = state.FirstUse(ctx, v.store, state.Key("signature", agent, string(id)), expires.Add(botauth.ClockSkew))
		return err
	}
	var err error
	if v.rule.Tier == High {
		err = use(v.inbound)
	} else {
		err = v.optionally(v.inbound, use)
	}
	if err != nil {
		v.replayUnchecked = err
	}
	return first || err != nil
}

// restsOnUncheckedSignature reports whether a signature that may be a replay is all
// that spares the request a step-up.
func (v *visit) restsOnUncheckedSignature() bool {
	return v.replayUnchecked != nil && v.need == NeedExplicitScope && v.delegate() == ""
}

// explainSignature tells an agent why its signature did not count, and what to sign.
func (v *visit) explainSignature(h http.Header, r *refusal) {
	advice := "Send it again with a new signature that covers what Accept-Signature lists."
	if errors.Is(v.badSignature, botauth.ErrUnavailable) {
		// The error's own text names the app's other agents.
		r.SignatureError, advice = botauth.ErrUnavailable.Error(), "Send it again shortly, with a new signature."
	} else {
		r.SignatureError = v.badSignature.Error()
		h.Set("Accept-Signature", botauth.AcceptSignature(v.r.Header))
	}
	advice = "The request's signature did not count, because " + r.SignatureError + ". " + advice
	if r.Reason == reauthRequired {
		r.Recovery = "Nothing was done. " + advice
	} else {
		r.Recovery += " " + advice
	}
}
