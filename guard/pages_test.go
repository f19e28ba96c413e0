package guard

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const formType = "application/x-www-form-urlencoded"

func TestRevokeEndsOneGrantAndWaitingSaysSo(t *testing.T) {
	g := newRig(t, func(c *Config) { c.Routes["POST /imports"] = Route{Tier: High, Scope: "import"} })
	token := accessToken(stale, "")
	g.expect(awaiting, "POST /imports", token, verified)
	g.allow("grant")
	asked, covered := g.expect(awaiting, "POST /exports?1", token, verified), g.expect(awaiting, "POST /exports?2", token, verified)
	g.allow("grant")
	if r := g.wait(covered); r.Status != "approved" {
		t.Errorf("a waiting request that a grant covers is %s", r.Status)
	}
	page, proof := g.signIn(grantsPath, claims{"preferred_username": "Owner's name"})
	if html := page.raw.Body.String(); !strings.Contains(html, "Signed in as <bdi>Owner&#39;s name") || !strings.Contains(html, `name="scope" value="export"`) {
		t.Errorf("the page is %s", html)
	}
	g.send("POST /.yett/revoke", browser, body(formType, "client=app&scope=export&proof="+proof))
	if a, b := g.wait(asked), g.wait(covered); a.Status != "cancelled" || b.Status != "cancelled" {
		t.Errorf("after Revoke, the requests are %s and %s", a.Status, b.Status)
	}
	g.expect(allowed, "POST /imports", token, verified)
	g.expect(awaiting, "POST /exports?1", token, verified)
}

func TestAnsweringTwice(t *testing.T) {
	g, token := newRig(t), accessToken(stale, "")
	g.expect(awaiting, "POST /exports", token, verified)
	_, proof := g.signIn((<-g.inbox).URL, nil)
	codes := []int{g.answer(proof, "answer=allow", browser), g.answer(proof, "answer=allow&extent=grant", browser)}
	g.expect(allowed, "POST /exports", token, verified)
	codes = append(codes, g.answer(proof, "answer=allow", browser), g.answer(proof, "answer=deny", browser))
	g.expect(awaiting, "POST /exports", token, verified)
	if fmt.Sprint(codes) != "[200 200 200 409]" || strings.Count(g.log.String(), `"approved"`) != 1 {
		t.Errorf("got %v, and the records %s", codes, g.log.String())
	}
}

func TestReloadingAPageSignsInAgain(t *testing.T) {
	g := newRig(t)
	g.expect(awaiting, "POST /password", session(fresh), declared)
	for link, prompt := range map[string]string{(<-g.inbox).URL: "login", grantsPath: ""} {
		callback := g.callback(link, nil)
		g.send("GET "+callback, browser)
		if to := must(url.Parse(g.send("GET "+callback, browser).raw.Header().Get("Location"))); to.Host != "id.example.com" || to.Query().Get("prompt") != prompt {
			t.Errorf("reloading %s leads to %s", link, to)
		}
		if page, _ := g.signIn(link, claims{"nonce": "x"}); !strings.Contains(page.raw.Body.String(), `href="`+strings.TrimPrefix(link, appURL)) {
			t.Errorf("a failed sign-in has no way on: %s", page.raw.Body)
		}
	}
}

func TestAFreshSignInIsJudgedByTheIssuersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t)
		g.expect(awaiting, "POST /password", session(fresh), declared)
		link, now := (<-g.inbox).URL, time.Now().Unix()
		for _, c := range [][3]int64{{-5, -5, 200}, {-55, -55, 200}, {30, 30, 200}, {0, -20, 403}, {30, 10, 403}, {-300, -300, 403}} {
			time.Sleep(time.Millisecond)
			if page, _ := g.signIn(link, claims{"iat": now + c[0], "auth_time": now + c[1]}); int64(page.raw.Code) != c[2] {
				t.Errorf("with iat %d and auth_time %d, got %d", c[0], c[1], page.raw.Code)
			}
		}
	})
}

func TestRefusalPagesAreForTheAppsUsers(t *testing.T) {
	g := newRig(t, func(c *Config) { c.Reauth.URL = "" })
	for line, with := range map[string]option{
		"GET /unlisted": human, "GET /other": header("Cookie", "broken"), "POST /projects": session(fresh), "POST /transfers": session(fresh), "POST /password": session(stale),
	} {
		html := g.send(line, with, header("Accept", "text/html"), header("Referer", appURL+"//form")).raw.Body.String()
		if strings.Contains(html, "gateway") || strings.Contains(html, "credential") || !strings.Contains(html, `href="/form">Go back`) {
			_, shown, _ := strings.Cut(html, "<h1>")
			t.Errorf("%s: %s", line, shown)
		}
	}
}

// The app's sign-in page sends whoever is signed in straight back, on a POST too.
func TestReauthenticationNeitherLoopsNorLosesAChange(t *testing.T) {
	app := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch signedIn := cookieValue(r, "session") != ""; {
		case r.URL.Path != "/signin":
			fmt.Fprint(w, "reached ", r.URL.Path)
		case !signedIn && r.Method == http.MethodGet:
			fmt.Fprint(w, "the sign-in form")
		case !signedIn:
			http.SetCookie(w, &http.Cookie{Name: "session", Value: "fresh"})
			fallthrough
		default:
			http.Redirect(w, r, r.URL.Query().Get("return_to"), http.StatusSeeOther)
		}
	})
	type step struct{ line, referrer, want string }
	for _, c := range []struct {
		signIn string
		steps  []step
	}{
		{"/signin", []step{{"GET /keys", "", "sign-in form"}, {"POST /signin?return_to=/keys", "", "reached /keys"}}},
		{"/signin", []step{{"POST /keys", "/form", "sign-in form"}, {"POST /signin?return_to=/form", "", "reached /form"}, {"POST /keys", "/form", "reached /keys"}}},
		{"/signin", []step{
			{"POST /keys", "", "Your change has not been made"}, {"GET /signin?return_to=/", "", "sign-in form"},
			{"POST /signin?return_to=/", "", "reached /"}, {"POST /keys", "", "reached /keys"},
		}},
		{"https://elsewhere.example.com/signin", []step{{"GET /keys", "", "sign out first"}}},
	} {
		g := newRig(t, func(config *Config) {
			config.Reauth.URL, config.Routes = c.signIn, map[string]Route{"/": {Tier: Low}, "/keys": {Tier: High}}
			config.Session = func(r *http.Request) (*Credential, error) {
				return &Credential{Subject: "owner", AuthTime: map[string]time.Time{"fresh": time.Now()}[cookieValue(r, "session")]}, nil
			}
		})
		g.web.Handle("app.example.com/", g.guard.Wrap(app))
		g.web.Handle("elsewhere.example.com/", http.RedirectHandler(appURL+"/keys", http.StatusSeeOther))
		client := &http.Client{Transport: g, Jar: must(cookiejar.New(nil))}
		client.Jar.SetCookies(must(url.Parse(appURL)), []*http.Cookie{{Name: "session", Value: "old"}})
		for _, s := range c.steps {
			method, path, _ := strings.Cut(s.line, " ")
			r := httptest.NewRequest(method, appURL+path, nil)
			if r.RequestURI, r.Header["Accept"] = "", []string{"text/html"}; s.referrer != "" {
				r.Header.Set("Referer", appURL+s.referrer)
			}
			resp := must(client.Do(r))
			if got := string(must(io.ReadAll(resp.Body))); !strings.Contains(got, s.want) {
				t.Errorf("%+v: got %d …%s", s, resp.StatusCode, got[max(0, len(got)-400):])
			}
			resp.Body.Close()
		}
	}
}

func TestObserveWaitsForNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig(t, func(c *Config) {
			c.Mode, c.Routes["POST /password"] = Observe, Route{Tier: High, Enforce: new(10)}
			c.Session = func(r *http.Request) (*Credential, error) { time.Sleep(5 * time.Second); return sessionHook(r) }
		})
		start := time.Now()
		if r := g.expect(allowed, "POST /projects/1", session(stale, "write"), body(formType, "_method=DELETE")); r.Body != "_method=DELETE" || time.Since(start) > observeWait {
			t.Errorf("after %v, the app got %q", time.Since(start), r.Body)
		}
		time.Sleep(time.Minute)
		if got := g.records(); len(got) != 1 || got[0].Route != "DELETE /projects/{id}" || got[0].Subject != "owner" || got[0].Outcome != Challenged {
			t.Errorf("the records are %+v", got)
		}
	})
}
