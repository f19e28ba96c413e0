package guard

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/yett/guard/internal/page"
)

// A browser whose session is too old is sent to the app's sign-in page. Many such
// pages send someone who is signed in straight back, which would loop. So the guard
// leaves a cookie, and if the page then redirects, asks for it again without the
// cookies that the browser had. The cookie only ever takes credentials away.
const (
	reauthCookie  = "yett_reauth"
	reauthSeconds = 600
	maxHidden     = 64
)

// A reauthMark is the value of reauthCookie: "AUTH_TIME" at first, and then
// "AUTH_TIME.HASH.HASH" with the cookies that are kept from the sign-in page.
type reauthMark struct {
	authTime string // of the session that was too old
	hidden   []string
}

func readReauthMark(r *http.Request) reauthMark {
	parts := strings.Split(cookieValue(r, reauthCookie), ".")
	return reauthMark{parts[0], parts[1:]}
}

func (v *visit) setReauthMark(w http.ResponseWriter, m reauthMark) {
	http.SetCookie(w, &http.Cookie{
		Name: reauthCookie, Value: strings.Join(append([]string{m.authTime}, m.hidden...), "."), Path: "/", MaxAge: reauthSeconds,
		HttpOnly: true, Secure: v.scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) atSignInPage() bool {
	u := v.signInPage
	return u != nil && u.Path == v.r.URL.Path && (u.Host == "" || u.Host == v.r.Host)
}

// reauthenticating reports whether this request is a browser's visit to the sign-in
// page, to which the guard has sent it.
func (v *visit) reauthenticating() bool {
	return v.enforcing && v.atSignInPage() && cookieValue(v.r, reauthCookie) != ""
}

// referrer returns the page of this app that the request came from, or "".
func (v *visit) referrer() string {
	if u, err := url.Parse(v.r.Referer()); err == nil && u.Host != "" && u.Host == v.r.Host {
		return localPath(u)
	}
	return ""
}

// localPath returns a link to u that no browser takes for another host.
func localPath(u *url.URL) string { return "/" + strings.TrimLeft(u.RequestURI(), "/") }

// reauthURL leads back to the page asked for or, from a form, to the form.
func (v *visit) reauthURL() string {
	if v.signInPage == nil {
		return ""
	}
	if v.atSignInPage() {
		v.config.Log.Error("guard: the sign-in page needs a sign-in itself: list it as a low route", "reauth.url", v.config.Reauth.URL)
		return ""
	}
	back := localPath(v.r.URL)
	if v.r.Method != http.MethodGet {
		back = "/" + strings.TrimPrefix(v.referrer(), "/")
	}
	u, q := *v.signInPage, v.signInPage.Query()
	q.Set("return_to", back)
	u.RawQuery = q.Encode()
	return u.String()
}

// sendToSignIn redirects a browser, unless that would lose a change in silence, or
// has been tried for this very session. It then explains, and links instead.
func (v *visit) sendToSignIn(w http.ResponseWriter, r *refusal) {
	mark, again := readReauthMark(v.r), false
	if v.credential != nil {
		authTime := fmt.Sprint(v.credential.AuthTime.Unix())
		again = mark.authTime == authTime
		v.setReauthMark(w, reauthMark{authTime: authTime})
	}
	p := page.Page{Mark: page.Question, Title: "Please sign in again", Link: &page.Link{Text: "Sign in", URL: r.ReauthURL}, Back: v.wayBack()}
	switch {
	case v.r.Method != http.MethodGet && (again || v.referrer() == ""):
		p.Text = "Your change has not been made yet. Sign in, which opens a new tab. Then come back to this tab and reload it, to send the change again."
		p.Link.NewTab = true
	case again:
		p.Text = "This page needs a recent sign-in."
	default:
		w.Header().Set("Cache-Control", "no-store")
		http.Redirect(w, v.r, r.ReauthURL, http.StatusSeeOther)
		return
	}
	if again {
		p.Text += " If you are not asked who you are, sign out first."
	}
	v.show(w, r.code, p)
}

// serveSignInPage has the app show its sign-in page to someone who is signed in.
func (v *visit) serveSignInPage(w http.ResponseWriter, next http.Handler) {
	mark := readReauthMark(v.r)
	if len(mark.hidden) == 0 && v.r.Method == http.MethodGet {
		first := &redirectCatcher{ResponseWriter: w, header: w.Header().Clone()}
		if next.ServeHTTP(first, v.r.Clone(v.r.Context())); !first.redirected {
			first.WriteHeader(http.StatusOK) // if the app wrote nothing
			return
		}
		for _, c := range v.r.Cookies() {
			if c.Name != reauthCookie && len(mark.hidden) < maxHidden {
				mark.hidden = append(mark.hidden, cookieHash(c))
			}
		}
		v.setReauthMark(w, mark)
	}
	if len(mark.hidden) > 0 {
		cookies := v.r.Cookies()
		v.r.Header.Del("Cookie")
		for _, c := range cookies {
			if !slices.Contains(mark.hidden, cookieHash(c)) {
				v.r.AddCookie(c)
			}
		}
		// The guard's own account of the session goes with its cookie.
		maps.DeleteFunc(v.r.Header, reserved)
		v.caller.Credential = nil
		v.caller.SetHeaders(v.r.Header)
	}
	next.ServeHTTP(w, v.r)
}

func cookieHash(c *http.Cookie) string {
	sum := sha256.Sum256([]byte(c.Name + "=" + c.Value))
	return base64url.EncodeToString(sum[:6])
}

// A redirectCatcher passes on any answer but a redirect, which it discards.
type redirectCatcher struct {
	http.ResponseWriter
	header             http.Header
	redirected, passed bool
}

func (c *redirectCatcher) Header() http.Header { return c.header }

func (c *redirectCatcher) WriteHeader(code int) {
	if c.redirected || c.passed || code < http.StatusOK {
		return
	}
	if c.redirected = code/100 == 3 && code != http.StatusNotModified; !c.redirected {
		c.passed = true
		maps.Copy(c.ResponseWriter.Header(), c.header)
		c.ResponseWriter.WriteHeader(code)
	}
}

func (c *redirectCatcher) Write(p []byte) (int, error) {
	if c.WriteHeader(http.StatusOK); c.redirected {
		return len(p), nil
	}
	return c.ResponseWriter.Write(p)
}
