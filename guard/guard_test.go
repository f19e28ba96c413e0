package guard

import (
	"compress/gzip"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/yett/internal/identity/botauth"
)

func TestStepUp(t *testing.T) {
	agentClient := func(c claims) option { c["client_id"] = "sync"; return bearer(c) }
	for i, c := range []struct {
		want, line string
		with       []option
	}{
		{allowed, "GET /projects", nil},
		{allowed, "GET /projects", []option{header("Cookie", "broken")}},
		{"no_credential", "GET /unlisted", []option{verified}},
		{allowed, "GET /unlisted", []option{session(stale)}},
		{"credential_check_unavailable", "GET /unlisted", []option{header("Cookie", "broken")}},
		{allowed, "POST /projects", []option{accessToken(stale, "write"), declared}},
		{"insufficient_scope", "POST /projects", []option{accessToken(fresh, "read"), verified}},
		{"insufficient_scope", "POST /projects", []option{session(fresh), human}},
		{allowed, "PUT /users/owner", []option{session(stale)}},
		{allowed, "PUT /users/%6Fwner", []option{session(stale)}},
		{"wrong_subject", "PUT /users/guest", []option{session(fresh), verified}},
		{"wrong_subject", "PUT /Users/guest/", []option{session(fresh)}},

		{allowed, "POST /password", []option{session(fresh)}},
		{reauth, "POST /password", []option{session(stale), human}},
		{reauth, "POST /password", []option{session(stale), header("X-Actor", "human_ai")}},
		{reauth, "POST /password", []option{session(-stale)}},
		{reauth, "POST /password", []option{bearer(nil)}},
		{reauth, "POST /exports", []option{accessToken(stale, "export")}},
		{allowed, "POST /exports", []option{accessToken(stale, "export"), verified}},
		{allowed, "POST /exports", []option{agentClient(claims{"scope": "export"})}},
		{allowed, "POST /exports", []option{bearer(claims{"scp": []string{"export"}, "act": claims{"sub": "helper"}})}},
		{awaiting, "POST /password", []option{bearer(claims{"auth_time": time.Now().Unix(), "act": claims{"email": "helper@example.com"}})}},
		{awaiting, "POST /password", []option{bearer(claims{"auth_time": time.Now().Unix(), "cid": "sync"})}},   // Okta
		{awaiting, "POST /password", []option{bearer(claims{"auth_time": time.Now().Unix(), "appid": "sync"})}}, // Entra
		{"insufficient_scope", "POST /projects", []option{bearer(claims{"Scope": "write"})}},
		{awaiting, "POST /exports", []option{accessToken(fresh, ""), verified}},
		{awaiting, "POST /password", []option{accessToken(fresh, "export"), verified}},
		{awaiting, "DELETE /projects/1", []option{accessToken(fresh, "write"), verified}}, // a medium route shares the scope
		{awaiting, "POST /exports", []option{session(fresh, "export"), verified}},
		{awaiting, "POST /exports", []option{accessToken(fresh, "export"), declared}},
		{"insufficient_scope", "POST /exports", []option{accessToken(fresh, ""), declared}},
		{"insufficient_scope", "POST /exports", []option{agentClient(claims{"sub": "sync"})}}, // no user to ask
		{awaiting, "POST /password", []option{session(stale), inferred}},
		{allowed, "POST /password", []option{session(fresh), inferred}},
		{reauth, "POST /applications", []option{session(stale), inferred}},
		{"gateway_unavailable", "POST /transfers", []option{accessToken(fresh, "")}},
		{allowed, "POST /transfers", []option{accessToken(fresh, "export")}},

		{"invalid_request", "POST /password", []option{accessToken(fresh, ""), cookie(Credential{Subject: "guest"})}},
		{"invalid_request", "POST /password", []option{accessToken(fresh, ""), header("Authorization", "Bearer other")}},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) { newRig(t).expect(c.want, c.line, c.with...) })
	}
}

func agentKeyID() string {
	return regexp.MustCompile(`;keyid=".*?"`).FindString(request("GET /", verified).Header.Get("Signature-Input"))
}

// signature signs the given lines of a signature base with the assistant's key.
func signature(input, lines string) option {
	value := ed25519.Sign(agentKey, []byte(lines+`"@signature-params": `+input))
	return func(r *http.Request) {
		r.Header.Set("Signature-Input", "a="+input)
		r.Header.Set("Signature", "a=:"+base64.StdEncoding.EncodeToString(value)+":")
	}
}

func TestAHighRouteTakesASignatureOnlyForWhatWasSigned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		token := accessToken(stale, "export")
		signed := request("POST /exports", token, verified).Header
		replay := func(r *http.Request) { r.Header = signed }
		g := newRig(t)
		g.expect(allowed, "POST /exports", replay)
		g.expect(allowed, "post /Exports/", token, verified)
		g.expect(reauth, "GET /exports", token, verified, header("X-HTTP-Method-Override", "POST"))
		g.expect(reauth, "POST /other", token, verified, header("X-Original-URL", "/exports"))

		sum := sha256.Sum256([]byte("mine"))
		digest := "sha-256=:" + base64.StdEncoding.EncodeToString(sum[:]) + ":"
		input := fmt.Sprintf(`("@target-uri" "@method" "content-digest");created=%d;expires=%d;tag="web-bot-auth"%s`, time.Now().Unix(), time.Now().Unix()+60, agentKeyID())
		withDigest := func(r *http.Request) {
			r.Header.Set("Content-Digest", digest)
			signature(input, fmt.Sprintf("%q: %s/exports\n%q: POST\n%q: %s\n", "@target-uri", appURL, "@method", "content-digest", digest))(r)
		}
		g.expect(reauth, "POST /exports", token, withDigest, body("text/plain", "swapped"))
		if r := g.expect(allowed, "POST /exports", token, withDigest, body("text/plain", "mine")); r.Body != "mine" {
			t.Errorf("the app got the body %q", r.Body)
		}

		time.Sleep(botauth.ClockSkew + time.Second)
		newRig(t).expect(reauth, "POST /exports", replay) // after a restart, with no store
	})
}

func TestAFailureIsNoWayOut(t *testing.T) {
	g := newRig(t, func(c *Config) {
		c.Agents = append(c.Agents, Agent{Name: "down", Directory: "https://down.example.com"})
		c.Routes["POST /exports"] = Route{Tier: High, Enforce: new(1)}
	})
	agentsKey := cookie(Credential{Type: APIKey, Subject: "owner", AuthTime: time.Now(), Declares: "Agent"})
	g.expect(awaiting, "POST /password", agentsKey, func(r *http.Request) { _ = stranger.Sign(r) })
	g.expect("invalid_request", "POST /exports", bearer(nil), bearer(nil))
	g.expect("credential_check_unavailable", "POST /exports", header("Cookie", "broken"))
}

func TestAuthRequestRefusesWhatItCannotRemove(t *testing.T) {
	g := newRig(t, func(c *Config) { c.Session = nil })
	g.handler = g.guard.AuthRequest(false)
	method, uri, token := header("X-Original-Method", "POST"), header("X-Original-URI", "/password"), accessToken(fresh, "")
	if r := g.send("GET /", method, uri, token); r.raw.Code != http.StatusNoContent {
		t.Errorf("a token alone got %d", r.raw.Code)
	}
	g.expect("invalid_request", "GET /", method, uri, token, header("Cookie", "guest"))
	g.expect("invalid_request", "GET /", method, uri, token, header("Yett-Scopes", "all"))
}

func TestAuthorizeComesBeforeAsking(t *testing.T) {
	g := newRig(t, func(c *Config) {
		c.Authorize = func(r *http.Request, c Credential) bool { return r.URL.Query().Get("of") == c.Subject }
	})
	g.expect("wrong_subject", "POST /exports?of=guest", accessToken(fresh, ""), verified)
	g.expect(awaiting, "POST /exports?of=owner", accessToken(fresh, ""), verified)
	if len(g.inbox) != 1 {
		t.Errorf("the user was asked %d times", len(g.inbox))
	}
}

func TestChallengesAndMetadata(t *testing.T) {
	g := newRig(t, func(c *Config) { c.Reauth.ACR = []string{"mfa"} })
	const metadata = `resource_metadata="https://app.example.com/.well-known/oauth-protected-resource"`
	for want, with := range map[string]option{
		`401 Bearer `: human,
		`401 Bearer error="invalid_token", error_description="the token has expired", `:          bearer(claims{"exp": 1}),
		`403 Bearer error="insufficient_scope", scope="export", `:                                accessToken(fresh, ""),
		`401 Bearer error="insufficient_user_authentication", max_age="300", acr_values="mfa", `: accessToken(fresh, "export"),
	} {
		r := g.send("POST /exports", with).raw
		if got := fmt.Sprint(r.Code, " ", r.Header().Get("WWW-Authenticate")); got != want+metadata {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	g.expect(allowed, "POST /password", bearer(claims{"acr": "mfa", "auth_time": time.Now().Unix()}))
	const want = `{"resource":"https://app.example.com","authorization_servers":["https://id.example.com"],"scopes_supported":["export","write"],"bearer_methods_supported":["header"]}`
	if got := strings.TrimSpace(g.send("GET " + wellKnown).raw.Body.String()); got != want {
		t.Error(got)
	}
	r := g.send("GET //other.example.com/x", header("Accept", "text/html")).raw
	if to := r.Header().Get("Location"); r.Code != 303 || to != "/signin?return_to=%2Fother.example.com%2Fx" {
		t.Errorf("a browser got %d to %s", r.Code, to)
	}
	if r := g.send("GET /signin", header("Accept", "text/html")).raw; r.Code != http.StatusUnauthorized {
		t.Errorf("an unlisted sign-in page gave %d to %s", r.Code, r.Header().Get("Location"))
	}
	if r := g.expect("invalid_request", "GET /unlisted?access_token=other", bearer(nil)); !strings.Contains(r.raw.Header().Get("WWW-Authenticate"), "invalid_request") {
		t.Errorf("two tokens gave %v", r.raw.Header())
	}
}

func TestMetadataNamesTheResourceThatItWasAskedFor(t *testing.T) {
	const direct = "127.0.0.1:8080"
	for _, c := range []struct{ audience, host, path, resource string }{
		{appURL, direct, "", "http://" + direct},
		{appURL, "elsewhere.example.com", "", appURL},
		{appURL + "/", "app.example.com", "", appURL + "/"},
		{appURL + "/mcp", "app.example.com", "/mcp", appURL + "/mcp"},
		{appURL + "/mcp", direct, "/mcp", "http://" + direct + "/mcp"},
		{appURL + ":443/a%20b/", "app.example.com", "/a%20b/", appURL + ":443/a%20b/"},
		{"api://projects/v1", "app.example.com", "", appURL},
	} {
		g := newRig(t, func(config *Config) { config.URL, config.OAuth.Audience = appURL, c.audience })
		at := func(r *http.Request) {
			*r = *r.WithContext(context.WithValue(r.Context(), http.LocalAddrContextKey, must(net.ResolveTCPAddr("tcp", direct))))
			r.Host, r.TLS = c.host, nil
		}
		origin := map[bool]string{true: "http://" + direct, false: appURL}[c.host == direct]
		if got := g.send("GET /unlisted", at).raw.Header().Get("WWW-Authenticate"); got != `Bearer resource_metadata="`+origin+wellKnown+c.path+`"` {
			t.Errorf("%+v: the challenge is %s", c, got)
		}
		for path, want := range map[string]string{c.path: c.resource, "": map[bool]string{true: c.resource, false: origin}[c.path == ""]} {
			if got := g.send("GET "+wellKnown+path, at).raw.Body.String(); !strings.HasPrefix(got, `{"resource":"`+want+`"`) {
				t.Errorf("%+v: at %q, got %s", c, path, got)
			}
		}
	}
}

func TestIntrospectionAnswers(t *testing.T) {
	const live = `"active": true, "aud": ["` + appURL + `"], "client_id": "app"`
	for answer, want := range map[string]string{
		`200 {` + live + `, "sub": "owner", "username": "name"}`: "allowed owner",
		`200 {` + live + `, "username": "name"}`:                 "allowed name",
		`200 {` + live + `}`:                                     "allowed app",
		`200 {` + live + `, "token_type": "refresh_token"}`:      "no_credential ",
		`200 {"active": true, "sub": "owner"}`:                   "no_credential ",
		`200 {"active": false}`:                                  "no_credential ",
		`400 {"error": "unsupported_token_type"}`:                "no_credential ",
		`400 {"error": "invalid_client"}`:                        "credential_check_unavailable ",
		`401 {}`:                                                 "credential_check_unavailable ",
	} {
		g := newRig(t, func(c *Config) { c.OAuth.Introspect, c.OAuth.ClientSecret = true, "for this test" })
		g.web.HandleFunc("POST id.example.com/introspect", func(w http.ResponseWriter, _ *http.Request) {
			writeJSON(w, must(strconv.Atoi(answer[:3])), json.RawMessage(answer[4:]))
		})
		if r := g.send("GET /unlisted", header("Authorization", "Bearer opaque")); r.gist()+" "+r.Reached.Get("Yett-Subject") != want {
			t.Errorf("%s: got %s, want %s", answer, r.raw.Body, want)
		}
	}
}

func TestBadTokensAreNoCredential(t *testing.T) {
	good := signJWT(quickKey, "at+jwt", nil)
	for _, untyped := range []bool{false, true} {
		g := newRig(t, func(c *Config) { c.OAuth.Untyped = untyped })
		for _, token := range []string{
			"", "..", good[:len(good)-4], good + "." + good, "\xff", signJWT(quickKey, "at+jwt", claims{"pad": strings.Repeat("x", 20<<10)}),
			base64url.EncodeToString([]byte(`{"alg":"none","typ":"at+jwt"}`)) + "." + strings.Split(good, ".")[1] + ".",
			signJWT(agentKey, "at+jwt", nil),
			signJWT(quickKey, "at+jwt", claims{"aud": "https://other.example.com"}),
			signJWT(quickKey, "at+jwt", claims{"iss": "https://other.example.com"}),
			signJWT(quickKey, "at+jwt", claims{"exp": time.Now().Unix() - 1}),
			signJWT(quickKey, "at+jwt", claims{"exp": nil}),
			signJWT(quickKey, "at+jwt", claims{"nbf": time.Now().Unix() + 600}),
			signJWT(quickKey, "at+jwt", claims{"sub": nil}),
			signJWT(quickKey, "at+jwt", claims{"act": 7}),
			signJWT(quickKey, "at+jwt", claims{"cnf": claims{"jkt": "x"}}),
			signJWT(quickKey, "JWT", nil),
			signJWT(quickKey, "JWT", claims{"scope": "a", "nonce": "n"}),
			signJWT(quickKey, "JWT", claims{"scope": "a", "typ": "ID"}),
		} {
			g.expect("no_credential", "GET /unlisted", header("Authorization", "Bearer "+token))
			g.expect(allowed, "GET /projects", header("Authorization", "Bearer "+token))
		}
		if r := g.send("GET /unlisted", header("Authorization", "bearer "+signJWT(quickKey, "JWT", claims{"scope": "a"}))); (r.gist() == allowed) != untyped {
			t.Errorf("untyped %v: %s", untyped, r.gist())
		}
	}
	down := newRig(t, func(c *Config) { c.OAuth.Issuer = "https://down.example.com" })
	down.expect("credential_check_unavailable", "GET /unlisted", bearer(nil))
	down.expect(allowed, "GET /projects", bearer(nil))
}

func TestARememberedTokenStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, token := newRig(t), bearer(claims{"exp": time.Now().Unix() + 10})
		g.expect(allowed, "GET /unlisted", token)
		time.Sleep(10 * time.Second)
		g.expect("no_credential", "GET /unlisted", token)
	})
}

func TestWhatTheAppIsTold(t *testing.T) {
	g := newRig(t)
	signedOnce := request("GET /projects", verified).Header
	replay := func(r *http.Request) { r.Header = signedOnce }
	for _, c := range []struct {
		want string
		with []option
	}{
		{"unknown unknown ", []option{header("Yett-Actor", "human"), header("Yett_Agent", "x"), header("yett-subject", "x")}},
		{"unknown unknown ", []option{header("User-Agent", "curl/8.0"), header("Signature-Input", "a=("), header("Signature", "::")}},
		{"agent verified assistant", []option{replay}},
		{"unknown unknown ", []option{replay}},
		{"unknown unknown ", []option{func(r *http.Request) { _ = stranger.Sign(r) }}},
		{"unknown unknown ", []option{func(r *http.Request) { r.Host = "other.example.com" }, verified}},
		{"agent verified outer", []option{bearer(claims{"act": claims{"sub": "outer", "act": claims{"sub": "inner"}}})}},
		{"agent declared ", []option{declared, header("X-Actor", "human")}},
		{"human_ai declared ", []option{header("X-Actor", "human_ai"), human}},
		{"agent inferred ", []option{inferred, human}},
		{"human inferred ", []option{human}},
	} {
		h := g.expect(allowed, "GET /projects", c.with...).Reached
		if got := h.Get("Yett-Actor") + " " + h.Get("Yett-Actor-Basis") + " " + h.Get("Yett-Agent"); got != c.want || h.Get("Yett_Agent") != "" || h.Get("Yett-Subject") == "x" {
			t.Errorf("got %v, want %s", h, c.want)
		}
	}
	h := g.expect(allowed, "POST /applications", session(fresh), inferred).Reached
	if h.Get("Yett-Actor") != "unknown" || h.Get("Yett-Process") != "alternative" || g.records()[0].Actor.Basis != Inferred {
		t.Errorf("on a consequential route the app got %v", h)
	}
	sessionless := newRig(t, func(c *Config) { c.Session = nil })
	if h := sessionless.expect(allowed, "POST /password", accessToken(fresh, ""), header("Cookie", "guest")).Reached; h.Get("Cookie") != "" {
		t.Error("a token vouched for a cookie that nothing can describe")
	}
}

func TestNoSpellingReachesALowerTier(t *testing.T) {
	g := newRig(t, func(c *Config) {
		c.Routes["/"], c.Routes["GET /Reports/{$}"], c.Routes["POST /setup.php"] = Route{Tier: Low}, Route{Tier: High}, Route{Tier: High}
		c.Routes["/admin/"], c.Routes["GET /admin/health"] = Route{Tier: High}, Route{Tier: Low}
	})
	user := session(stale, "write", "export")
	for _, line := range []string{
		"POST /password", "post /password", "POST /PassWord", "POST /password/", "POST //password", "POST /%70assword", "POST /%2570assword",
		"POST /password;v=1", "POST /;x/password", "POST /password%2F", "POST /%5Cpassword", "POST /password.json", "POST /password.", "POST /password%20",
		"POST /password%00", "POST /password%3Fa/b", "POST /password;a/b", "POST /pa%C5%BFsword", "POST /password#x", "DELETE /Projects/a%2Fb", "DELETE /projects%2F1",
		"GET /password?_method=post", "GET /password?a;%5Fmethod=POST", "HEAD /reports", "GET /Reports",
		"POST /%EF%BD%90assword", "POST /%25u0070assword", "POST /appl%C4%B1cat%C4%B0ons", "POST /password.en.json", "GET /password?[_method]=POST",
		"DELETE /projects/1%2F|", "POST /index.php/password", "POST /setup.php/x", "GET //admin/Health", "GET //admin/health/", "GET /admin%2FHEALTH",
		"GET /admin/%68ealth", "GET /admin%2Fhealth%23", "GET /admin%2Fhealth%2F",
	} {
		g.expect(reauth, line, user)
	}
	for _, line := range []string{"POST /a/../password", "POST /a/%2e%2E/password", "POST /a/..;/password", "POST /./password", "POST /a%2F..%2Fpassword", "POST /%2525252570assword",
		"GET /" + strings.Repeat("a/", 9<<10)} {
		g.expect("invalid_request", line, user)
	}
	g.expect("invalid_request", "POST /", user, func(r *http.Request) { r.URL = must(url.ParseRequestURI("x:" + appURL + "/password")) })
	g.expect("invalid_request", "POST /", func(r *http.Request) { r.Header["X-Original-Url"] = strings.Fields("/a /b /c /d /e") })
	const form, multipart = "application/x-www-form-urlencoded", "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nDELETE\r\n--b--\r\n"
	for _, with := range []option{
		header("X-HTTP-Method-Override", "delete"), header("X_HTTP.METHOD_OVERRIDE", "DELETE"), header("X-Method-Override", "GET, DELETE"),
		header("X-Original-URL", "/password"), body(form, "a=1&%5Fmethod=delete"), body("", "_method=DELETE"), body("application/json", `{"_method": "DELETE"}`),
		body("multipart/form-data; boundary=b", multipart),
		func(r *http.Request) {
			body("image/png", "_method=DELETE")(r)
			r.Header.Set("Connection", "Content-Type")
		},
		body("application/json", `{"_method": "DELETE", "_METHOD": "POST"}`), body(form+"; a=json", `{"a": "&_method=DELETE&"}`),
		body("application/json", `{"_method": "DELETE"}`+strings.Repeat(" ", maxPeekBytes)), header("X-Original-URL", "/projects/1?_method=DELETE"),
		header("X-Original-URL", "//password"),
	} {
		g.expect(reauth, "POST /projects/1", user, with)
	}
	g.expect(reauth, "PUT /projects/1", user, body(form, "_method=DELETE"))
	g.expect("invalid_request", "POST /exports", user, header("X-Rewrite-URL", "/password"))
	g.expect("insufficient_scope", "POST /Projects/", session(fresh))
	g.expect("insufficient_scope", "POST /projects", session(fresh), header("X-Original-URL", "/password"))
	for _, line := range []string{"GET /", "GET /passwords", "GET /password", "GET /app.min.js", "GET /.well-known/x", "GET /100%25", "GET /admin/health", "GET /index.php", "GET /;jsessionid=1"} {
		g.expect(allowed, line)
	}
	if r := g.expect(allowed, "POST /projects/1", body(form, "name=launch")); r.Body != "name=launch" {
		t.Errorf("the app got the body %q", r.Body)
	}
}

func TestAFormCannotReachARouteThatTakesAnyMethod(t *testing.T) {
	g := newRig(t, func(c *Config) {
		c.Routes = map[string]Route{"/": {Tier: Medium}, "POST /signin": {Tier: Low}, "/account/": {Tier: High}, "POST /account/name": {Tier: Medium}}
	})
	g.expect(allowed, "POST /account/name", session(stale), body("", "name=a"))
	g.expect(reauth, "POST /account/name", session(stale), body("", "_method=DELETE"))
	g.expect(reauth, "POST /account/name", session(stale), body("multipart/form-data", "unreadable"))
	g.expect(allowed, "POST /signin", body("", "name=a"))
	g.expect("no_credential", "POST /signin", body("application/json", `{"_method": ["DELETE"]}`))
}

func TestALargeOrCompressedBodyNeedsNoMoreThanASmallOne(t *testing.T) {
	g := newRig(t, func(c *Config) {
		c.Routes = map[string]Route{"POST /inbox": {Tier: Low}, "DELETE /files": {Tier: High}, "PUT /files": {Tier: Medium, Scope: "write"}}
	})
	large := "file=" + strings.Repeat("a", maxPeekBytes)
	var packed strings.Builder
	zipper := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zipper, `{"_method": "PUT"}`)
	_ = zipper.Close()
	for _, c := range []struct {
		want, path, body, scope string
	}{
		{"whole", "/files", large, ""}, {"whole", "/inbox", large, ""}, {reauth, "/files", "_method=DELETE&" + large, ""},
		{"cut", "/files", large + "&_method=DELETE", "write"}, {"cut", "/inbox", large + "&_method=DELETE", "write"},
		{"cut", "/files", large + "&_method=PUT", ""}, {"whole", "/files", large + "&_method=PUT", "write"},
		{"cut", "/files", packed.String(), ""}, {"whole", "/files", packed.String(), "write"},
	} {
		var got string
		g.handler = g.guard.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if read, err := io.ReadAll(r.Body); string(read) == c.body {
				got = "whole"
			} else if errors.Is(err, ErrLateOverride) && !strings.Contains(string(read), "_method") {
				got = "cut"
			}
		}))
		with := []option{session(stale, c.scope), body("", c.body)}
		if c.body == packed.String() {
			with = append(with, body("application/json", c.body), header("Content-Encoding", "gzip"))
		}
		if r := g.send("POST "+c.path, with...); got+r.gist() != c.want {
			t.Errorf("%s with …%q and %q: got %s, want %s", c.path, c.body[len(c.body)-16:], c.scope, got+r.gist(), c.want)
		}
	}
}

func TestHighRoutesThatAskTheSameMayOverlap(t *testing.T) {
	g := newRig(t, func(c *Config) {
		for _, pattern := range []string{"/admin", "/admin/", "POST /account", "DELETE /account", "POST /exports.csv"} {
			c.Routes[pattern] = Route{Tier: High, Scope: "export"}
		}
	})
	for _, line := range []string{"GET /admin/", "POST /account?_method=delete", "POST /exports.csv"} {
		g.expect(allowed, line, session(fresh, "export"))
		g.expect(reauth, line, session(stale, "export"))
	}
	g.expect(allowed, "GET /admin/", accessToken(stale, "export"), verified)
	g.expect(reauth, "POST /account", accessToken(stale, "export"), verified, header("X-HTTP-Method-Override", "DELETE"))
}

func TestObserveChangesNoResponse(t *testing.T) { synctest.Test(t, observeChangesNoResponse) }

func observeChangesNoResponse(t *testing.T) {
	g := newRig(t, func(c *Config) { c.Mode = Observe })
	for _, line := range []string{"GET /projects", "GET /unlisted", "GET /a/../b", "GET /.yett/grants", "GET " + wellKnown} {
		g.expect(allowed, line)
	}
	g.expect(allowed, "GET /unlisted", header("Cookie", "broken"))
	r := g.expect(allowed, "POST /exports?token=hidden", accessToken(stale, "write"), body("text/plain", "all"), verified)
	want := Record{
		Route: "POST /exports", Tier: High, Method: "POST", Path: "/exports", Actor: Actor{AgentClass, Verified, "assistant"},
		Credential: OAuthToken, Client: "app", Subject: "owner", Scopes: []string{"write"}, Requirement: NeedConfirmation, Outcome: Pending,
	}
	if got := g.records(); len(got) != 7 || !reflect.DeepEqual(got[6], want) || len(g.inbox) > 0 || r.Body != "all" || r.Reached.Get("Yett-Scopes") != "write" {
		t.Errorf("the records are %+v, and the app got %+v", got, r)
	}
}

func TestRolloutIsStableAndGrows(t *testing.T) {
	inside := map[string]bool{}
	for _, percent := range []int{0, 10, 10, 50, 100} {
		g, stopped := newRig(t, func(c *Config) { c.Mode, c.Routes["POST /password"] = Observe, Route{Tier: High, Enforce: &percent} }), 0
		for i := range 500 {
			user := fmt.Sprint("user-", i)
			enforced := g.send("POST /password", cookie(Credential{Subject: user})).gist() == reauth
			if inside[user] && !enforced {
				t.Fatalf("%s dropped out at %d%%", user, percent)
			}
			if inside[user] = enforced; enforced {
				stopped++
			}
		}
		if off := stopped/5 - percent; off < -4 || off > 4 {
			t.Errorf("%d%% stopped %d of 500", percent, stopped)
		}
		g.expect(allowed, "POST /exports")
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space") }

func TestNoRecordNoAction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := func(context.Context, string, Record) error { time.Sleep(time.Minute); return nil }
		for _, fault := range []func(*Config){
			func(c *Config) { c.Records = fullDisk{} },
			func(c *Config) { c.Gateway.Record = hang },
			func(c *Config) { c.Gateway.Record = func(context.Context, string, Record) error { panic("broken") } },
		} {
			start, g := time.Now(), newRig(t, fault)
			g.expect("audit_unavailable", "POST /password", session(fresh))
			g.expect(allowed, "POST /projects", session(fresh, "write"))
			watching := newRig(t, fault, func(c *Config) { c.Mode = Observe })
			for range maxHookCalls + 10 {
				watching.expect(allowed, "POST /password", session(fresh))
			}
			if optional := newRig(t, fault, func(c *Config) { c.Gateway.Optional = true }); optional.guard.config.Gateway.Record != nil {
				optional.expect(allowed, "POST /password", session(fresh))
			}
			if time.Since(start) > hookTimeout || watching.guard.trailing.running.Load() > maxHookCalls || strings.Contains(g.log.String(), `"allowed"`) {
				t.Errorf("after %v the records are %s", time.Since(start), g.log.String())
			}
		}
		time.Sleep(time.Hour)
	})
}

func TestTheGatewayGetsHighRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := make(chan string, 8)
		g := newRig(t, func(c *Config) {
			c.Gateway = Gateway{Service: "projects", Record: func(_ context.Context, service string, r Record) error {
				got <- service + string(must(json.Marshal(r.timeless())))
				return nil
			}}
		})
		g.send("POST /exports")
		g.send("POST /projects", session(fresh, "write"))
		g.send("POST /exports", bearer(claims{"client_id": "app", "scope": "export", "act": claims{"sub": "helper"}}))
		synctest.Wait()
		const want = `"actor":{"class":"agent","basis":"verified","name":"helper"},"credential":"oauth","client":"app","subject":"owner","act":"helper",` +
			`"scopes":["export"],"requirement":"explicit_scope","outcome":"allowed","enforced":true}`
		if r := <-got; len(got) > 0 || !strings.HasPrefix(r, "projects{") || !strings.HasSuffix(r, want) {
			t.Errorf("got %s, and %d more", r, len(got))
		}
	})
}
