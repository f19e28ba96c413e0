package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/storage"
	"github.com/chromedp/chromedp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/server"
	"example.com/yett/internal/server/console"
	"example.com/yett/internal/server/console/consoletest"
	"example.com/yett/internal/testenv"
)

func TestEveryAnswerIsLockedDown(t *testing.T) {
	for path, want := range map[string]string{
		"/": "text/html", "/app.js": "text/javascript", "/css/base.css": "text/css", "/icon.svg": "image/svg+xml",
		"/lib": "", "/lib/": "", "/../console.go": "", "/wire.d.ts": "",
	} {
		w := httptest.NewRecorder()
		console.Handler().ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if found := w.Code == http.StatusOK; found != (want != "") || !strings.HasPrefix(w.Header().Get("Content-Type"), want) {
			t.Errorf("%s gave %d %s", path, w.Code, w.Header().Get("Content-Type"))
		}
		policy := w.Header().Get("Content-Security-Policy")
		for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
			if !strings.Contains(policy, directive) || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the policy %q, want %s", path, policy, directive)
			}
		}
		if w.Header().Get("Referrer-Policy") != "no-referrer" || w.Header().Get("Cache-Control") != "no-store" {
			t.Errorf("%s has the headers %v", path, w.Header())
		}
	}
}

func TestSignInLivesOnlyInOpenTabs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	call := r.ask("PATCH /admin/routing {}")
	tab := consoletest.Open(t, r.Cards(1)[0].URL)
	tab.Fill("Passphrase", "not the passphrase")
	tab.Press("Sign in")
	tab.See("Wrong passphrase.")
	tab.SignIn("", passphrase)
	tab.Until("the linked card to have the focus", `(id) => document.activeElement.id === id`, call.ID)

	other := tab.NewTab(r.URL + "/#/credentials")
	other.See("Vault open", r.target.URL+"/admin")
	tab.Do(chromedp.Reload())
	tab.SeeIn(consoletest.Card(call.ID), "/admin/routing")

	kept := consoletest.Eval[int](tab, `async () => localStorage.length + sessionStorage.length + (await indexedDB.databases()).length +
		(await caches.keys()).length + (await navigator.serviceWorker.getRegistrations()).length + (history.state ? 1 : 0)`)
	if cookies := consoletest.Call(tab, storage.GetCookies, storage.GetCookiesParams{}).Cookies; kept != 0 || len(cookies) != 0 {
		t.Errorf("the browser keeps %d stored things and %d cookies", kept, len(cookies))
	}

	other.Go("settings")
	other.Press("Sign out")
	tab.See("You stay signed in")
	if page := tab.Text("body"); strings.Contains(page, "/admin/routing") {
		t.Errorf("a signed-out tab still shows the card:\n%s", page)
	}
	other.SignIn("", passphrase)
	tab.See("Vault open")
	other.Do(chromedp.Navigate("about:blank"))
	tab.Do(chromedp.Reload())
	tab.See("You stay signed in")
}

func TestRidesOutARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(o *server.Options) { o.Listen = testenv.FreeAddr(t) })
	tab := r.signedIn("")
	r.Stop()
	tab.See("The gateway is not answering.")
	r.Restart()
	tab.See("Vault locked")
	tab.Fill("Passphrase or recovery key", passphrase)
	tab.Press("Unlock")
	tab.See("Vault open")
	r.newSession()
	call := r.ask("PATCH /admin/routing {}")
	tab.Approve(call.ID)
	r.want(call, action.Completed, "")
}

func TestTheSignInPageKeepsWhatIsTyped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := r.signedIn("")
	tab := other.NewProfile(r.URL)
	tab.Fill("Passphrase", passphrase)
	other.AddAuthenticator(false)
	other.EnrolPasskey(passphrase)
	tab.See("Sign in with a passkey")
	tab.Press("Sign in")
	tab.See("Vault open")

	consoletest.Eval[bool](other, `() => {
		window.drawn = 0;
		new MutationObserver((changes) => (drawn += changes.filter((c) => c.addedNodes[0]?.matches('.gate')).length))
			.observe(document.querySelector('main'), {childList: true});
		return true;
	}`)
	other.Press("Sign out")
	other.See("Sign in with a passkey")
	if drawn := consoletest.Eval[int](other, `() => drawn`); drawn != 1 {
		t.Errorf("after signing out, the page was drawn %d times", drawn)
	}
}
