package guard

import (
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
	"example.com/yett/internal/identity/oidc"
)

const (
	browserCookie = "yett_browser"
	passLifetime  = 10 * time.Minute

	errStalePass = oidc.Invalid("the sign-in is too old, or began in another browser")
)

// A pass carries a sign-in through the browser, so that one who has not signed
// in costs no memory: as OAuth's state on the way out, and then, with Subject, as
// the proof in a form. No cookie alone is ever a proof, because an agent may be
// using the user's browser.
type pass struct {
	Ticket  string // what it is for; empty for the list of grants
	Subject string
	Issued  time.Time
}

// A sealer authenticates passes with a key that lives in this process.
type sealer []byte

func newSealer() sealer { return sealer(rand.Text()) }

var base64url = base64.RawURLEncoding

func (s sealer) mac(parts ...string) string {
	h := hmac.New(sha256.New, s)
	fmt.Fprintf(h, "%q", parts)
	return base64url.EncodeToString(h.Sum(nil))
}

// seal binds p to one purpose and one browser.
func (s sealer) seal(purpose, browser string, p pass) string {
	data, _ := json.Marshal(p)
	text := base64url.EncodeToString(data)
	return text + "." + s.mac(purpose, browser, text)
}

func (s sealer) open(purpose, browser, sealed string) (p pass, ok bool) {
	text, mac, _ := strings.Cut(sealed, ".")
	if browser == "" || !hmac.Equal([]byte(mac), []byte(s.mac(purpose, browser, text))) {
		return p, false
	}
	data, _ := base64url.DecodeString(text)
	return p, json.Unmarshal(data, &p) == nil && time.Since(p.Issued) < passLifetime
}

func browserOf(r *http.Request) string {
	if c, err := r.Cookie(browserCookie); err == nil {
		return c.Value
	}
	return ""
}

// signIn demands fresh authentication only to confirm. Revoking widens nothing.
func (g *Guard) signIn(state string, p pass) oidc.SignIn {
	s := oidc.SignIn{
		RedirectURL: g.origin() + callbackPath, State: state,
		Nonce: g.sealer.mac("nonce", state), Verifier: g.sealer.mac("verifier", state),
	}
	if p.Ticket != "" {
		s.Since, s.ACR = p.Issued, g.config.Reauth.ACR
	}
	return s
}

func (g *Guard) startSignIn(w http.ResponseWriter, r *http.Request, ticket string) {
	browser := browserOf(r)
	if browser == "" {
		browser = rand.Text()
	}
	p := pass{Ticket: ticket, Issued: time.Now()}
	to, err := g.issuer.SignInURL(r.Context(), g.signIn(g.sealer.seal("state", browser, p), p))
	if err != nil {
		g.signInFailed(w, err)
		return
	}
	http.SetCookie(w, &http.Cookie{
		Name: browserCookie, Value: browser, Path: ownPrefix, HttpOnly: true, Secure: g.scheme == "https", SameSite: http.SameSiteLaxMode,
	})
	page.Protect(w.Header())
	http.Redirect(w, r, to, http.StatusSeeOther)
}

func (g *Guard) serveCallback(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	p, ok := g.sealer.open("state", browserOf(r), q.Get("state"))
	if !ok || q.Get("code") == "" {
		g.signInFailed(w, errStalePass)
		return
	}
	user, err := g.issuer.SignedIn(r.Context(), g.signIn(q.Get("state"), p), q.Get("code"))
	if err != nil {
		g.signInFailed(w, err)
		return
	}
	p.Subject, p.Issued = user.Subject, time.Now()
	proof := g.sealer.seal("proof", browserOf(r), p)
	if p.Ticket == "" {
		g.showGrants(w, user.Subject, proof)
	} else if t := g.ticketOf(w, p); t != nil {
		g.showRequest(w, t, proof)
	}
}

// signedIn returns the pass that a form carries, or else answers.
func (g *Guard) signedIn(w http.ResponseWriter, r *http.Request) (pass, bool) {
	r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
	p, ok := g.sealer.open("proof", browserOf(r), r.PostFormValue("proof"))
	if !ok {
		g.signInFailed(w, errStalePass)
	}
	return p, ok
}

func (g *Guard) signInFailed(w http.ResponseWriter, err error) {
	if _, invalid := errors.AsType[oidc.Invalid](err); invalid {
		if !errors.Is(err, errStalePass) {
			g.config.Log.Warn("guard: refused a sign-in", "error", err)
		}
		g.show(w, http.StatusForbidden, page.Page{Mark: page.Stopped, Title: "Please sign in again",
			Text: "That sign-in was cancelled, is too old, or was not a fresh one. Nothing has changed. Open your link again to start over."})
		return
	}
	g.config.Log.Error("guard: cannot sign a user in", "error", err)
	g.show(w, http.StatusServiceUnavailable, page.Page{Mark: page.Stopped, Title: "Sign-in is unavailable",
		Text: "Nothing has changed. Open your link again in a moment."})
}
