package proxy

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/yett/guard"
	"example.com/yett/internal/action"
	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/testenv"
)

// app describes its sessions at /whoami, and otherwise says what reached it.
func app(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/told" {
		fmt.Fprint(w, r.Header["Yett-Agent"], r.Header["Yett-Scopes"])
		return
	}
	if r.URL.Path != "/whoami" {
		body, _ := io.ReadAll(r.Body) // The guard may cut it.
		fmt.Fprintf(w, "%s %s [%s] as %s/%s/%s%s%s", r.Method, r.RequestURI, body, r.Header.Get("Yett-Actor"),
			r.Header.Get("Yett-Actor-Basis"), r.Header.Get("Yett-Subject"), r.Header.Get("Yett-Other"), r.Header.Get("Upgrade"))
		return
	}
	switch r.Header.Get("Cookie") + r.Header.Get("X-Api-Key") {
	case "fresh":
		fmt.Fprintf(w, `{"subject": "owner", "auth_time": %d}`, time.Now().Unix())
	case "stale":
		fmt.Fprint(w, `{"subject": "owner", "auth_time": 1}`)
	case "key":
		fmt.Fprint(w, `{"subject": "owner", "type": "api_key", "actor": "agent", "scopes": ["write"]}`)
	case "broken":
		w.WriteHeader(http.StatusInternalServerError)
	default:
		http.Redirect(w, r, "/signin", http.StatusFound)
	}
}

// A site is the app and its guard, with front as the public address.
type site struct {
	*testing.T
	dir, front, guardAddr, appAddr string
	signer                         *botauth.Signer
}

func newSite(t *testing.T, front string) *site {
	upstream := httptest.NewServer(http.HandlerFunc(app))
	t.Cleanup(upstream.Close)
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	s := &site{T: t, dir: t.TempDir(), front: front, guardAddr: l.Addr().String(), appAddr: upstream.Listener.Addr().String()}
	if front == "" {
		s.front = s.guardAddr
	}
	s.signer = botauth.NewSigner(ed25519.NewKeyFromSeed(make([]byte, 32)), "")
	write(s.dir, "keys.json", string(s.signer.JWKS()))
	f := must(Load(write(s.dir, "guard.yaml", fmt.Sprintf(`
listen: %s
upstream: %s
url: http://%s
mode: enforce
records: records.jsonl
session: {whoami: /whoami}
gateway: {service: projects}
agents: [{name: assistant, keys: keys.json}]
routes:
  GET /projects: low
  POST /projects: {tier: medium, scope: write}
  POST /password: high
  POST /exports: {tier: high, review: true}
`, s.guardAddr, upstream.URL, s.front))))
	f.Config.Gateway.Review = func(context.Context, string, guard.Review, func(guard.Result)) guard.Result {
		return guard.Result{Status: action.Completed}
	}
	server, stopped := must(f.Open()), make(chan error)
	go func() { stopped <- server.Serve(t.Context(), l) }()
	t.Cleanup(func() { must(0, <-stopped); must(0, server.Close()) })
	return s
}

// expect sends the body "all" with a POST, and takes headers as names and values.
func (s *site) expect(want, line string, headers ...string) {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, "http://"+s.front+path, strings.NewReader(map[string]string{"POST": "all"}[method])))
	r.Header.Set("Content-Type", "text/plain")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if r.Header.Get("Signature") == "please" {
		must(0, s.signer.Sign(r))
	}
	resp := must(http.DefaultClient.Do(r))
	defer resp.Body.Close()
	code, text, _ := strings.Cut(want, " ")
	if body := string(must(io.ReadAll(resp.Body))); fmt.Sprint(resp.StatusCode) != code || !strings.Contains(body+"$", text) {
		s.Errorf("%s %v: got %d %s, want %s", line, headers, resp.StatusCode, body, want)
	}
}

// behaves checks what is the same however the guard is put in front of the app.
func (s *site) behaves() {
	s.expect("200 GET /projects?a=1;b [] as unknown/unknown/$", "GET /projects?a=1;b")
	s.expect("200 as agent/verified/$", "GET /projects?a=%2F", "Signature", "please")
	s.expect("200 [assistant] [write]$", "GET /told", "Signature", "please", "X-Api-Key", "key")
	s.expect("401 ", "GET /other", "Cookie", "unknown")
	s.expect("401 ", "POST /password", "X-Original-Method", "GET", "X-Original-URI", "/projects")
	s.expect("200 as unknown/unknown/owner$", "GET /other", "Cookie", "stale")
	s.expect("403 ", "POST /projects", "Cookie", "fresh")
	s.expect("200 POST /projects [all] as agent/declared/owner$", "POST /projects", "X-Api-Key", "key")
	s.expect("401 ", "POST /Password/", "Cookie", "stale")
	s.expect("200 POST /password [all]", "POST /password", "Cookie", "fresh")
}

func TestALateOverrideIsExplained(t *testing.T) {
	s := newSite(t, "")
	r := must(http.NewRequest(http.MethodPut, "http://"+s.front+"/password", strings.NewReader(strings.Repeat("a", 1<<20)+"&_method=POST")))
	r.Header = http.Header{"Cookie": {"stale"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	resp := must(http.DefaultClient.Do(r))
	defer resp.Body.Close()
	if body := must(io.ReadAll(resp.Body)); resp.StatusCode != http.StatusBadRequest || !strings.Contains(string(body), "put that field first") {
		t.Errorf("got %d %.200s", resp.StatusCode, body)
	}
}

func (s *site) reviews() {
	s.expect("200 as unknown/unknown/$", "GET /projects", "Yett-Other", "x", "Yett-Actor", "human", "Yett-Subject", "x")
	s.expect("401 no_credential", "GET /other")
	s.expect("403 insufficient_scope", "POST /projects", "Cookie", "fresh")
	s.expect("503 credential_check_unavailable", "GET /other", "Cookie", "broken")
	s.expect(`403 "status":"approved"`, "POST /exports", "Cookie", "stale", "Signature", "please")
	s.expect("200 POST /exports [all] as agent/verified/owner$", "POST /exports", "Cookie", "stale", "Signature", "please")
	s.expect("404 No request has this id", "GET /.yett/requests/none")
	path := filepath.Join(s.dir, "records.jsonl")
	if records := string(must(os.ReadFile(path))); strings.Count(records, `"outcome":"allowed"`) != 2 || must(os.Stat(path)).Mode() != 0o600 {
		s.Errorf("the records are:\n%s", records)
	}
}

func TestReverseProxy(t *testing.T) {
	s := newSite(t, "")
	s.behaves()
	s.reviews()
	s.expect("200 as unknown/unknown/$", "GET /projects", "Connection", "Upgrade, Yett-Actor", "Upgrade", "h2c")
	s.expect("200 unknown/websocket$", "GET /projects", "Connection", "Upgrade", "Upgrade", "websocket")
	s.expect("403 X-Original-Method", "GET "+authPath)
}

func TestWhoAmI(t *testing.T) {
	// This app insists on HTTPS, and answers with the cookie's text.
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Forwarded-Proto") != "https" {
			w.WriteHeader(http.StatusMovedPermanently)
		}
		fmt.Fprint(w, r.Header.Get("Cookie"))
	}))
	defer upstream.Close()
	f := must(Load(write(t.TempDir(), "guard.yaml", strings.Replace(sample, "http://127.0.0.1:3000", upstream.URL, 1)+"session: {whoami: /me}")))
	for answer, want := range map[string]string{
		`{"subject": "42"}`: "<42>", `{"subject": 9007199254740993}`: "<9007199254740993>", `{"subject": null}`: "<>",
		`{"subject": false}`: "must answer like", `{"subject": "42", "auth_time": 1798761600000}`: "not milliseconds",
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Cookie", answer)
		c, err := f.Config.Session(r)
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && (c == nil || "<"+c.Subject+">" != want) {
			t.Errorf("%s: got %+v, %v", answer, c, err)
		}
	}
}

func TestNothingBeyondTheBodyIsPassedOn(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, string(must(io.ReadAll(r.Body))), r.Trailer)
	}))
	defer upstream.Close()
	server := must(must(Load(write(t.TempDir(), "guard.yaml", "{listen: ':8080', mode: enforce, routes: {/: low}, upstream: '"+upstream.URL+"'}"))).Open())
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader("all "))
	r.ContentLength, r.Trailer = -1, http.Header{"Yett-Actor": {"human"}}
	r.Header.Set("Content-Type", "text/plain")
	if server.ServeHTTP(w, r); w.Body.String() != "all map[]" {
		t.Errorf("the app got %s", w.Body)
	}
}

func TestAuthRequestIsForTrustedProxies(t *testing.T) {
	server := must(must(Load(write(t.TempDir(), "guard.yaml", "{listen: ':8080', mode: enforce, trusted_proxies: [192.0.2.0/24], routes: {/: low}}"))).Open())
	for peer, want := range map[string]int{"192.0.2.7:1": 204, "[::ffff:192.0.2.7]:1": 204, "198.51.100.7:1": 403, "127.0.0.1:1": 403} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, authPath, nil)
		r.RemoteAddr, r.Header = peer, http.Header{"X-Original-Method": {"GET"}, "X-Original-Uri": {"/"}}
		if server.ServeHTTP(w, r); w.Code != want {
			t.Errorf("%s got %d", peer, w.Code)
		}
	}
}

// behindNginx runs the manual's configuration, with some text replaced.
func behindNginx(t *testing.T, replacements ...string) *site {
	nginx := testenv.Program(t, "nginx", "Debian's nginx")
	s := newSite(t, testenv.FreeAddr(t))
	locations := strings.NewReplacer(append(replacements, "127.0.0.1:8080", s.guardAddr, "127.0.0.1:3000", s.appAddr)...).Replace(manual("reference/guard.md", "nginx")[0])
	conf := write(s.dir, "nginx.conf", fmt.Sprintf(`daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen %s; %s }
}`, s.front, locations))
	testenv.Serve(t, exec.Command(nginx, "-e", "stderr", "-p", s.dir, "-c", conf), s.front)
	return s
}

func TestNginx(t *testing.T) {
	s := behindNginx(t)
	s.behaves()
	s.reviews()
	for _, internal := range []string{authPath, handOverPath} {
		s.expect("404 ", "GET "+internal, "X-Original-Method", "GET", "X-Original-URI", "/projects")
	}
}

func TestNginxWithoutHandOver(t *testing.T) {
	s := behindNginx(t, handOverPath, authPath, "error_page 403 = @yett;", "")
	s.behaves()
	s.expect("403 ", "POST /exports", "Cookie", "fresh")
	s.expect("403 ", "GET /projects", "Yett-Other", "x")
	s.expect("403 ", "GET /other", "Cookie", "broken")
}
