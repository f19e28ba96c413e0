package guard

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"example.com/yett/guard/internal/page"
	"example.com/yett/guard/internal/state"
	"example.com/yett/internal/identity/oidc"
)

const (
	browserCookie  = "yett_browser"
	signInLifetime = 10 * time.Minute

	errStaleSignIn = oidc.Invalid("the sign-in was cancelled, is too old, or began in another browser")
)

// A signInState carries a sign-in through the browser, so that one who has not
// signed in costs no storage: as OAuth's state on the way out, and then, with
// Subject, as the proof in a form. No cookie alone is ever a proof, because an
// agent may be using the user's browser.
type signInState struct {
	Ticket  string `json:",omitempty"` // the request to answer; empty for the list of grants
	Fresh   bool   `json:",omitempty"` // the user must authenticate again
	Subject string `json:",omitempty"`
	Name    string `json:",omitempty"`
	Issued  time.Time
}

func (s signInState) expired() bool { return time.Since(s.Issued) >= signInLifetime }

// account names the user for a page.
func (s signInState) account() string { return cmp.Or(s.Name, s.Subject) }

// A signingKey authenticates links and sign-ins. Every node has the same.
type signingKey []byte

// signingKey mixes in the client secret, so that a copy of the store alone forges no proof.
func (g *Guard) signingKey(ctx context.Context) (signingKey, error) {
	secret, err := state.Secret(ctx, g.store)
	return signingKey(secret + g.config.OAuth.ClientSecret), err
}

// withKey adapts the handler of a page.
func (g *Guard) withKey(serve func(http.ResponseWriter, *http.Request, signingKey)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if key, err := g.signingKey(r.Context()); err != nil {
			g.showOutage(w, err)
		} else {
			serve(w, r, key)
		}
	}
}

var base64url = base64.RawURLEncoding

func (k signingKey) mac(parts ...string) string {
	h := hmac.New(sha256.New, k)
	fmt.Fprintf(h, "%q", parts)
	return base64url.EncodeToString(h.Sum(nil))
}

// sign binds s to one purpose and one browser.
func (k signingKey) sign(purpose, browser string, s signInState) string {
	data, _ := json.Marshal(s) // plain data
	text := base64url.EncodeToString(data)
	return text + "." + k.mac(purpose, browser, text)
}

// verify leaves it to its caller to check that s has not expired.
func (k signingKey) verify(purpose, browser, signed string) (s signInState, ok bool) {
	text, mac, _ := strings.Cut(signed, ".")
	if browser == "" || !hmac.Equal([]byte(mac), []byte(k.mac(purpose, browser, text))) {
		return s, false
	}
	data, _ := base64url.DecodeString(text) // sign made it
	return s, json.Unmarshal(data, &s) == nil
}

func cookieValue(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func (g *Guard) signIn(key signingKey, signed string, s signInState) oidc.SignIn {
	in := oidc.SignIn{RedirectURL: g.origin() + callbackPath, State: signed, Nonce: key.mac("nonce", signed), Verifier: key.mac("verifier", signed)}
	if s.Fresh {
		in.Since, in.ACR = s.Issued, g.config.Reauth.ACR
	}
	return in
}

func (g *Guard) startSignIn(w http.ResponseWriter, r *http.Request, key signingKey, s signInState) {
	browser := cmp.Or(cookieValue(r, browserCookie), rand.Text())
	s.Issued = time.Now()
	to, err := g.issuer.SignInURL(r.Context(), g.signIn(key, key.sign("state", browser, s), s))
	if err != nil {
		g.signInFailed(w, key, s, err)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: browserCookie, Value: browser, Path: ownPrefix, HttpOnly: true, Secure: g.scheme == "https", SameSite: http.SameSiteLaxMode,
	})
	page.Protect(w.Header())
	http.Redirect(w, r, to, http.StatusSeeOther)
}

func (g *Guard) serveCallback(w http.ResponseWriter, r *http.Request, key signingKey) {
	browser, signed, code := cookieValue(r, browserCookie), r.URL.Query().Get("state"), r.URL.Query().Get("code")
	s, ok := key.verify("state", browser, signed)
	if !ok || code == "" {
		g.signInFailed(w, key, s, errStaleSignIn)
		return
	}
	// A code works once, so reloading the page that it led to starts another sign-in.
	usedKey := state.Key("signin", signed)
	switch used, err := state.Load[bool](r.Context(), g.store, usedKey); {
	case err != nil:
		g.showOutage(w, err)
		return
	case *used || s.expired():
		g.startSignIn(w, r, key, signInState{Ticket: s.Ticket, Fresh: s.Ticket != ""})
		return
	}
	user, err := g.issuer.SignedIn(r.Context(), g.signIn(key, signed, s), code)
	if err != nil {
		g.signInFailed(w, key, s, err)
		return
	}
	_, err = state.FirstUse(r.Context(), g.store, usedKey, s.Issued.Add(signInLifetime))
	g.logStore(err)
	s.Subject, s.Name, s.Issued = user.Subject, cmp.Or(user.Username, user.Email), time.Now()
	proof := key.sign("proof", browser, s)
	if s.Ticket == "" {
		g.showGrants(w, r, s, proof)
	} else if h, t := g.ownRequest(w, r, key, s); h != nil {
		g.showRequest(w, h, t, s, proof)
	}
}

// signedIn returns the sign-in that a form proves, or else answers.
func (g *Guard) signedIn(w http.ResponseWriter, r *http.Request, key signingKey) (signInState, bool) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	s, ok := key.verify("proof", cookieValue(r, browserCookie), r.PostFormValue("proof"))
	if ok = ok && !s.expired(); !ok {
		g.signInFailed(w, key, s, errStaleSignIn)
	}
	return s, ok
}

// signInFailed offers to start s again. S is zero if it could not be verified.
func (g *Guard) signInFailed(w http.ResponseWriter, key signingKey, s signInState, err error) {
	code, p := http.StatusForbidden, page.Page{Mark: page.Stopped, Title: "Please sign in again",
		Text: "That sign-in was cancelled, is too old, or was not a fresh one. Nothing has changed.", Link: &page.Link{Text: "Sign in", URL: grantsPath}}
	if s.Ticket != "" {
		p.Link.URL = key.confirmPath(s.Ticket)
	} else if s.Issued.IsZero() {
		p.Text, p.Link = p.Text+" To answer a request, open its link again.", grantsLink
	}
	if _, invalid := errors.AsType[oidc.Invalid](err); !invalid {
		g.config.Log.Error("guard: cannot sign a user in", "error", err)
		code, p.Title, p.Text = http.StatusServiceUnavailable, "Sign-in is unavailable", "Nothing has changed. Try again in a moment."
	} else if !errors.Is(err, errStaleSignIn) {
		g.config.Log.Warn("guard: refused a sign-in", "error", err)
	}
	g.show(w, code, p)
}
