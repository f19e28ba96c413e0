package httpcall

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"example.com/yett/internal/action"
	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

const token = "tok-Zx81/kQw7+Lm2Vb5"

var maskedToken = masked(len(token))

func masked(size int) string { return "***YETTMASK" + strings.Repeat("*", size-11) }

// A target is an HTTPS server, and a client with a bearer credential for it.
type target struct {
	*httptest.Server
	client *Client
	cred   credential.Credential
	secret credential.Secret
}

func serve(t testing.TB, handler http.HandlerFunc) *target {
	t.Helper()
	ca := testenv.NewCA(t)
	server := ca.Serve(t, handler)
	g := bind(t, server.URL)
	g.Server, g.cred.CA = server, ca.PEM
	return g
}

func bind(t testing.TB, prefix string) *target {
	g := &target{client: New(Config{}), secret: token, cred: credential.Credential{Name: "api", Kind: credential.Bearer, URLs: []string{prefix}}}
	t.Cleanup(g.client.Reset)
	return g
}

// call is a request for a path below the credential's prefix, with headers in pairs.
func (g *target) call(method, path string, pairs ...string) Call {
	header := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		header[pairs[i]] = []string{pairs[i+1]}
	}
	a := action.Action{Channel: action.HTTP, Operation: method, Target: g.cred.URLs[0] + path, Header: header}
	return Call{Credential: g.cred, Secret: g.secret, Action: a}
}

func (c Call) with(body io.Reader, length int) Call {
	c.Body, c.Length = body, int64(length)
	return c
}

func (g *target) try(ctx context.Context, call Call) (*Response, string, error) {
	response, err := g.client.Do(ctx, call)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response, string(body), err
}

func (g *target) do(t testing.TB, call Call) (*Response, string) {
	t.Helper()
	response, body, err := g.try(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	return response, body
}

func TestEachKindIsInjectedAndItsEchoMasked(t *testing.T) {
	seen := make(chan string, 1)
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		shown := r.Header.Get("Authorization") + r.Header.Get("X-Key")
		user, password, basic := r.BasicAuth()
		_, _ = fmt.Fprintln(w, r.RequestURI, shown, password)
		if basic {
			shown = user + ":" + password
		}
		seen <- r.RequestURI + " " + shown
	})
	for _, tc := range []struct {
		kind                      credential.Kind
		field, secret, path, want string
	}{
		{credential.Bearer, "", token, "/group%2Fproj//x?b=%2f&a", "/group%2Fproj//x?b=%2f&a Bearer " + token},
		{credential.Header, "X-Key", token, "/", "/ " + token},
		{credential.Basic, "", "me:" + token, "/", "/ me:" + token},
		{credential.Query, "key", token, "/?z=1", "/?z=1&key=" + url.QueryEscape(token) + " "},
		{credential.GitHub, "", token, "/api/v3/user", "/api/v3/user Bearer " + token},
		{credential.GitHub, "", token, "/o/r.git/info/refs", "/o/r.git/info/refs x-access-token:" + token},
	} {
		g.cred.Kind, g.cred.Field, g.secret = tc.kind, tc.field, credential.Secret(tc.secret)
		response, body := g.do(t, g.call("GET", tc.path))
		if got := <-seen; got != tc.want {
			t.Errorf("%s: the target saw %q, want %q", tc.kind, got, tc.want)
		}
		if !strings.Contains(body, maskedToken) || strings.Contains(body, "Zx81") || response.Length != int64(len(body)) {
			t.Errorf("%s: the agent saw %q, stated as %d bytes", tc.kind, body, response.Length)
		}
	}
}

func TestARequestThatIsEncodedOnceMoreIsMasked(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		sent := r.Header.Get("Authorization") + r.URL.RawQuery
		switch r.URL.Path {
		case "/hex":
			_, _ = fmt.Fprintf(w, "% x", r.Header.Get("X-Amz-Security-Token"))
		case "/split":
			_, _ = io.WriteString(w, strings.Split(sent, "=")[0])
		default:
			_, _ = io.WriteString(w, base64.StdEncoding.EncodeToString([]byte(sent)))
		}
	})
	g.cred.Field = "key"
	for _, tc := range []struct {
		kind         credential.Kind
		secret, path string
	}{
		{credential.Basic, "me:" + token, "/"},
		{credential.GitHub, token, "/o/r.git/info/refs"},
		{credential.Query, token, "/"},
		{credential.SigV4, "AKID:secret-key:" + token, "/hex"},
		{credential.Bearer, token + "==", "/split"},
	} {
		g.cred.Kind, g.secret = tc.kind, credential.Secret(tc.secret)
		_, body := g.do(t, g.call("GET", tc.path))
		if decoded, err := base64.StdEncoding.DecodeString(body); err == nil {
			body = string(decoded)
		}
		if !strings.Contains(body, "YETTMASK*****") {
			t.Errorf("%s: the agent saw %q", tc.kind, body)
		}
	}
}

func TestGitHubTakesABearerOnlyOnItsAPI(t *testing.T) {
	for raw, want := range map[string]bool{
		"https://github.com/o/r/archive/main.zip": true, "https://api.github.com/repos/o/r/contents/info/refs": false, "https://uploads.github.com/x": false,
	} {
		if u, _ := credential.ParseURL(raw); speaksGit(u) != want {
			t.Errorf("%s: want %v", raw, want)
		}
	}
}

func TestWhatComesBackInHeaders(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			t.Error("the redirect was followed")
		}
		h := w.Header()
		h.Set("Location", "/next?key="+url.QueryEscape(r.Header.Get("Authorization")))
		h.Set("X-"+strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "1")
		h.Set("Set-Cookie", "session=1")
		h.Set("Alt-Svc", `h3=":443"`)
		h.Set("Trailer", "X-Echo")
		w.WriteHeader(http.StatusFound)
		_, _ = io.WriteString(w, "moved")
		h.Set("X-Echo", r.Header.Get("Authorization"))
	})
	g.secret = "tOKen-aBc123"
	response, _ := g.do(t, g.call("GET", "/"))
	response.Header.Del("Date")
	response.Header.Del("Content-Type")
	want := "302 map[Location:[/next?key=Bearer+***YETTMASK*] X-***YETTMASK*:[1]]"
	if got := fmt.Sprint(response.StatusCode, response.Header); got != want {
		t.Errorf("got %s", got)
	}
}

func TestHeadKeepsItsLength(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "1234") })
	if response, _ := g.do(t, g.call("HEAD", "/")); response.Length != 0 || response.Header.Get("Content-Length") != "1234" {
		t.Errorf("got %+v", response)
	}
}

func TestRefusalsSendNothing(t *testing.T) {
	g := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") })
	g.cred.URLs = []string{g.URL + "/v1"}
	edit := func(change func(*Call)) Call {
		call := g.call("POST", "/x")
		change(&call)
		return call
	}
	for why, call := range map[string]Call{
		"not bound":         g.call("GET", "0"),
		"segment":           g.call("GET", "/%2e%2e/admin"),
		"carries":           g.call("GET", "/x", "authorization", "mine"),
		"not the stated":    g.call("POST", "/x").with(strings.NewReader("short"), 9),
		"longer than":       g.call("POST", "/x").with(strings.NewReader("long"), 2),
		"body is missing":   g.call("POST", "/x").with(nil, 2),
		"unknown authority": edit(func(c *Call) { c.Credential.CA = "" }),
		"--ca":              edit(func(c *Call) { c.Credential.CA = testenv.NewCA(t).PEM }),
		"cannot make":       edit(func(c *Call) { c.Credential.Kind = credential.Feed }),
		"no signing key":    edit(func(c *Call) { c.Credential.Sign = true }),
	} {
		if _, _, err := g.try(t.Context(), call); !channel.NotSent(err) || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v, want %q", err, why)
		}
	}
}

func TestSignComesLast(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Signature")) })
	g.cred.Sign = true
	g.client.config.Sign = func(r *http.Request) error {
		r.Header.Set("Signature", "over "+r.Header.Get("Authorization"))
		return nil
	}
	if _, body := g.do(t, g.call("GET", "/")); body != "over Bearer "+maskedToken {
		t.Errorf("got %q", body)
	}
}

func TestFetch(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/private-feed":
			http.Redirect(w, r, "/moved", http.StatusFound)
		case "/moved":
			_, _ = io.WriteString(w, "BEGIN:VCALENDAR /private-feed"+r.Referer())
		case "/private-huge":
			_, _ = w.Write(make([]byte, MaxFeed+1))
		case "/private-loop":
			http.Redirect(w, r, r.URL.Path, http.StatusFound)
		case "/private-downgrade":
			http.Redirect(w, r, "http://"+r.Host+r.URL.Path, http.StatusFound)
		default:
			http.Error(w, r.URL.Path, http.StatusNotFound)
		}
	})
	fetch := func(path string) ([]byte, error) {
		return g.client.Fetch(t.Context(), credential.Secret(strings.Replace(g.URL, "https", "webcal", 1)+path), g.cred.CA)
	}
	if got, err := fetch("/private-feed"); err != nil || string(got) != "BEGIN:VCALENDAR ***YETTMASK**" {
		t.Errorf("got %q, %v", got, err)
	}
	for path, why := range map[string]string{"/private-huge": "8 MiB", "/private-loop": "5 times", "/private-downgrade": "HTTPS", "/private-gone": "404"} {
		if _, err := fetch(path); err == nil || !strings.Contains(err.Error(), why) || strings.Contains(err.Error(), "private") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func BenchmarkDo(b *testing.B) {
	page := make([]byte, 1024)
	g := serve(b, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(page) })
	call := g.call("GET", "/v1/items?page=2", "Accept", "*/*")
	b.ReportAllocs()
	for b.Loop() {
		g.do(b, call)
	}
}
