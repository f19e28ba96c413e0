package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/yett/guard"
	"example.com/yett/guard/sqlstore"
	"example.com/yett/internal/testenv"
)

// A stage is the app behind two guards that share PostgreSQL, a real OAuth server, and the user's browser.
type stage struct {
	*testing.T
	app                      *app
	origin, issuer, callback string
	browser                  context.Context
	inbox                    chan guard.Confirmation
	records                  *testenv.Output

	config   guard.Config
	database string
	nodes    [2]atomic.Pointer[http.Handler]
	stops    []func()
	turn     atomic.Int32
}

func newStage(t *testing.T, tokenFormat string) *stage {
	node := testenv.Node(t)
	testenv.NodeModules(t, "oidc-provider")
	server, issuerAddr, secret := httptest.NewUnstartedServer(nil), testenv.FreeAddr(t), rand.Text()
	client := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<p id="connected">Connected.`)
	}))
	t.Cleanup(client.Close)
	s := &stage{
		T: t, app: newApp(rand.Text()), origin: "http://" + server.Listener.Addr().String(), issuer: "http://" + issuerAddr,
		callback: client.URL + "/callback", inbox: make(chan guard.Confirmation, 8), records: new(testenv.Output),
	}
	cmd := exec.Command(node, "issuer.mjs")
	cmd.Env = append(os.Environ(), "ISSUER="+s.issuer, "APP="+s.origin, "CLIENT_CALLBACK="+s.callback,
		"TOKEN_FORMAT="+tokenFormat, "DEMO_PASSWORD="+s.app.password, "GUARD_SECRET="+secret)
	testenv.Serve(t, cmd, issuerAddr)

	c := policy(s.app, s.origin, s.issuer, secret)
	c.OAuth.Introspect, c.Records = tokenFormat == "opaque", s.records
	c.Confirm.Notify = func(_ context.Context, ask guard.Confirmation) error { s.inbox <- ask; return nil }
	s.config, s.database = c, testenv.SharedPostgres(t).NewDatabase(t)
	s.restart()
	t.Cleanup(s.stop)
	server.Config.Handler = s
	server.Start()
	t.Cleanup(server.Close)
	s.browser = testenv.Browser(t)
	return s
}

// ServeHTTP sends each request to the other node than the last.
func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/favicon.ico" { // it would upset the turns
		http.NotFound(w, r)
		return
	}
	(*s.nodes[s.turn.Add(1)%2].Load()).ServeHTTP(w, r)
}

// restart replaces both guards with new ones, which have only the database in common with them.
func (s *stage) restart() {
	s.Helper()
	s.stop()
	for i := range s.nodes {
		store, err := sqlstore.Open(s.database)
		s.must(err)
		s.config.Store = store
		g, err := guard.New(s.config)
		s.must(err)
		s.nodes[i].Store(new(g.Wrap(s.app.routes())))
		s.stops = append(s.stops, g.Close, func() { s.must(store.Close()) })
	}
}

func (s *stage) stop() {
	for _, stop := range s.stops {
		stop()
	}
	s.stops = nil
}

func (s *stage) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// follow runs steps that lead to another page, and waits for it.
func (s *stage) follow(steps ...chromedp.Action[chromedp.Void]) {
	s.Helper()
	_, err := chromedp.RunResponse(s.browser, steps...)
	s.must(err)
}

// pointAt gives a click on an element, once the page has been drawn. It goes by
// position: chromedp's node ids lapse whenever it catches up with a new page.
func (s *stage) pointAt(selector string) chromedp.Action[chromedp.Void] {
	s.Helper()
	at, err := chromedp.Run(s.browser, chromedp.Evaluate[[2]float64](fmt.Sprintf(`(async () => {
		const element = document.querySelector(%q);
		element.scrollIntoView({block: 'center'});
		await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
		const {x, y, width, height} = element.getClientRects()[0];
		return [x + width / 2, y + height / 2];
	})()`, selector), chromedp.EvalAwaitPromise))
	s.must(err)
	return chromedp.MouseClickXY(at[0], at[1])
}

func (s *stage) click(selector string) { s.Helper(); s.follow(s.pointAt(selector)) }

func (s *stage) sees(texts ...string) {
	s.Helper()
	page, err := chromedp.Run(s.browser, chromedp.Evaluate[string]("document.body.innerText"))
	s.must(err)
	for _, text := range texts {
		if !strings.Contains(page, text) {
			s.Fatalf("the page lacks %q:\n%s", text, page)
		}
	}
}

func (s *stage) signIn(where string) {
	s.Helper()
	s.sees("Sign in to " + where)
	_, err := chromedp.Run(s.browser, chromedp.Evaluate[string](fmt.Sprintf(
		`document.getElementById("user").value = "owner"; document.getElementById("password").value = %q`, s.app.password)))
	s.must(err)
	s.click("#signin")
}

type tokens struct {
	Access string `json:"access_token"`
	ID     string `json:"id_token"`
}

// connect has the owner sign in and give a client a token, by the code flow.
func (s *stage) connect(client, scope string) (got tokens) {
	s.Helper()
	verifier := rand.Text() + rand.Text()
	challenge := sha256.Sum256([]byte(verifier))
	s.follow(chromedp.Navigate(s.issuer + "/auth?" + url.Values{
		"client_id": {client}, "response_type": {"code"}, "scope": {"openid " + scope}, "redirect_uri": {s.callback}, "prompt": {"login"},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}.Encode()))
	s.signIn("the issuer")
	code, err := chromedp.Run(s.browser, chromedp.Evaluate[string](`new URLSearchParams(location.search).get("code")`))
	s.must(err)
	resp, err := http.PostForm(s.issuer+"/token", url.Values{
		"grant_type": {"authorization_code"}, "client_id": {client}, "code": {code}, "redirect_uri": {s.callback}, "code_verifier": {verifier},
	})
	s.must(err)
	defer resp.Body.Close()
	s.must(json.NewDecoder(resp.Body).Decode(&got))
	return got
}

type answer struct {
	guard.Result
	WaitURL    string      `json:"wait_url"`
	ReauthURL  string      `json:"reauth_url"`
	ExportedBy guard.Actor `json:"exported_by"`
	Tasks      map[string]string
	challenge  string
}

// call sends a request with one header, and checks the status of its answer.
func (s *stage) call(want int, method, target, header, value, body string) (a answer) {
	s.Helper()
	req, err := http.NewRequest(method, s.origin+strings.TrimPrefix(target, s.origin), strings.NewReader(body))
	s.must(err)
	req.Header.Set(header, value)
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := http.DefaultClient.Do(req)
	s.must(err)
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	s.Logf("%s %s: %d %s", method, req.URL.Path, resp.StatusCode, text)
	if resp.StatusCode != want {
		s.Fatalf("the status is %d, want %d", resp.StatusCode, want)
	}
	if len(text) > 0 {
		s.must(json.Unmarshal(text, &a))
	}
	a.challenge = resp.Header.Get("WWW-Authenticate")
	return a
}

func (s *stage) export(want int, token, body string) answer {
	s.Helper()
	return s.call(want, "POST", "/users/owner/exports", "Authorization", "Bearer "+token, body)
}
