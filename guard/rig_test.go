package guard

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"example.com/yett/internal/identity/botauth"
	"example.com/yett/internal/testenv"
)

// These tests run on a fake clock, so their issuer and key directories answer
// from memory. examples/projects runs the guard against a real issuer.
const (
	appURL    = "https://app.example.com"
	issuerURL = "https://id.example.com"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	issuerKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
	quickKey  = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32))
	agentKey  = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32))
	assistant = botauth.NewSigner(agentKey, "https://agent.example.com")
	stranger  = botauth.NewSigner(ed25519.NewKeyFromSeed(make([]byte, 32)), "https://down.example.com")
)

type claims map[string]any

func signJWT(key crypto.Signer, typ string, c claims) string {
	alg := jose.EdDSA
	if _, ok := key.(*rsa.PrivateKey); ok {
		alg = jose.RS256
	}
	all := claims{"iss": issuerURL, "aud": appURL, "sub": "owner", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, c)
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: alg, Key: jose.JSONWebKey{Key: key, KeyID: string(alg)}}, new(jose.SignerOptions).WithType(jose.ContentType(typ))))
	return must(must(signer.Sign(must(json.Marshal(all)))).CompactSerialize())
}

// A rig is a guard around an app that notes what reaches it.
type rig struct {
	testing.TB
	guard   *Guard
	handler http.Handler
	web     *http.ServeMux
	log     testenv.Output
	inbox   chan Confirmation
}

func (g *rig) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	r = r.Clone(r.Context())
	r.Host = r.URL.Host
	g.web.ServeHTTP(w, r)
	return w.Result(), nil
}

func newRig(t testing.TB, changes ...func(*Config)) *rig {
	g := &rig{TB: t, web: http.NewServeMux(), inbox: make(chan Confirmation, 64)}
	g.web.Handle("agent.example.com/", assistant)
	g.web.HandleFunc("id.example.com/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, 200, claims{"issuer": issuerURL, "jwks_uri": issuerURL + "/keys", "authorization_endpoint": issuerURL + "/auth", "token_endpoint": issuerURL + "/token",
			"introspection_endpoint": issuerURL + "/introspect"})
	})
	// Making an RSA key can take longer than the guard waits for an issuer.
	keys := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: issuerKey().Public(), KeyID: "RS256"}, {Key: quickKey.Public(), KeyID: "EdDSA"}}}
	g.web.HandleFunc("id.example.com/keys", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, 200, keys) })
	g.web.HandleFunc("id.example.com/token", func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, 200, claims{"id_token": r.FormValue("code")})
	})
	c := Config{
		Mode: Enforce, Records: &g.log, Client: &http.Client{Transport: g}, Log: slog.New(slog.DiscardHandler), ActorTimeout: time.Minute,
		OAuth:   OAuth{Issuer: issuerURL, Audience: appURL, ClientID: "guard"},
		Session: sessionHook, Reauth: Reauth{URL: "/signin"}, MarkerHeader: "X-Actor",
		Agents:  []Agent{{Name: "assistant", Directory: "https://agent.example.com"}, {Name: "nightly-sync", ClientID: "sync"}},
		Confirm: Confirm{Notify: func(_ context.Context, c Confirmation) error { g.inbox <- c; return nil }},
		Routes: map[string]Route{
			"GET /projects":         {Tier: Low},
			"POST /projects":        {Tier: Medium, Scope: "write"},
			"DELETE /projects/{id}": {Tier: High, Scope: "write"},
			"POST /password":        {Tier: High},
			"POST /exports":         {Tier: High, Scope: "export"},
			"POST /transfers":       {Tier: High, Scope: "export", Review: true},
			"POST /applications":    {Tier: High, Consequential: true},
			"PUT /users/{user}":     {Tier: Medium, Subject: "user"},
		},
	}
	for _, change := range changes {
		change(&c)
	}
	g.guard = must(New(c))
	t.Cleanup(g.guard.Close)
	g.handler = g.guard.Wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		writeJSON(w, 200, reply{Reached: r.Header, Body: string(must(io.ReadAll(r.Body)))})
	}))
	return g
}

// sessionHook reads a Credential from the cookie, as JSON.
func sessionHook(r *http.Request) (c *Credential, err error) {
	switch text := r.Header.Get("Cookie"); text {
	case "":
	case "broken":
		err = errors.New("the session store is down")
	default:
		err = json.Unmarshal([]byte(text), &c)
	}
	return c, err
}

type option func(*http.Request)

func header(name, value string) option { return func(r *http.Request) { r.Header.Add(name, value) } }

func body(kind, text string) option {
	return func(r *http.Request) {
		r.Header.Set("Content-Type", kind)
		r.Body, r.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	}
}

func bearer(c claims) option {
	return header("Authorization", "Bearer "+signJWT(quickKey, "at+jwt", c))
}

func accessToken(age time.Duration, scope string) option {
	return bearer(claims{"client_id": "app", "scope": scope, "auth_time": time.Now().Add(-age).Unix()})
}

func cookie(c Credential) option { return header("Cookie", string(must(json.Marshal(c)))) }

func session(age time.Duration, scopes ...string) option {
	return cookie(Credential{Subject: "owner", Scopes: scopes, AuthTime: time.Now().Add(-age)})
}

const fresh, stale = time.Second, time.Hour

var (
	verified option = func(r *http.Request) { _ = assistant.Sign(r) }
	declared        = header("User-Agent", "ExampleBot/1.0")
	inferred        = header("User-Agent", "Mozilla/5.0 HeadlessChrome/140")
	human           = header("Sec-Fetch-User", "?1")
)

func request(line string, options ...option) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, appURL+path, nil)
	for _, o := range options {
		o(r)
	}
	return r
}

// A reply is a refusal, or else what reached the app.
type reply struct {
	refusal
	Reached http.Header
	Body    string
	raw     *httptest.ResponseRecorder
}

// gist is "allowed", or else the reason or status.
func (r reply) gist() string {
	switch {
	case r.Reached != nil:
		return "allowed"
	case r.Reason != "":
		return string(r.Reason)
	}
	return string(r.Status)
}

func (g *rig) send(line string, options ...option) reply {
	r := reply{raw: httptest.NewRecorder()}
	g.handler.ServeHTTP(r.raw, request(line, options...))
	_ = json.Unmarshal(r.raw.Body.Bytes(), &r)
	return r
}

func (g *rig) expect(want, line string, options ...option) reply {
	g.Helper()
	r := g.send(line, options...)
	if r.gist() != want {
		g.Errorf("%s: got %d %s, want %s: %.300s", line, r.raw.Code, r.gist(), want, r.raw.Body)
	}
	return r
}

func (g *rig) records() (all []Record) {
	for line := range strings.Lines(g.log.String()) {
		var r Record
		all = append(all, must(&r, json.Unmarshal([]byte(line), &r)).timeless())
	}
	return all
}

func (r *Record) timeless() Record { r.Time = time.Time{}; return *r }

const (
	allowed  = "allowed"
	awaiting = "awaiting_human_approval"
	reauth   = "reauthentication_required"
)
