package httpcall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/yett/internal/channel"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/testenv"
)

// A keeper holds one secret in memory, and can fail to store the next.
type keeper struct {
	mu       sync.Mutex
	secret   credential.Secret
	renewals int
	full     bool
	before   func()
}

func (k *keeper) Renew(_ context.Context, _ string, fn func(credential.Secret) (credential.Secret, error)) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.renewals++; k.before != nil {
		k.before()
	}
	next, err := fn(k.secret)
	if err == nil && k.full {
		return errors.New("the disk is full")
	}
	if err == nil {
		k.secret = next
	}
	return err
}

// oauthTarget is an API that answers with the token's scope, then every token
// that it has ever seen.
func oauthTarget(t *testing.T, issuer *testenv.OAuthServer, secret string) (*target, *keeper) {
	var mu sync.Mutex
	var seen string
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		access := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		scope, active := issuer.Introspect(access)
		if !active || r.URL.Path == "/revoked" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		mu.Lock()
		defer mu.Unlock()
		seen += access
		_, _ = io.WriteString(w, scope+seen)
	})
	k := &keeper{secret: credential.Secret(issuer.ClientID + ":" + secret)}
	g.cred.Kind, g.cred.TokenURL, g.cred.Scopes, g.secret = credential.OAuth2, issuer.TokenURL, []string{"read"}, k.secret
	g.client.config.Keeper = k
	return g, k
}

func (g *target) wantAuthorized(t *testing.T) {
	t.Helper()
	response, body, err := g.try(t.Context(), g.call("GET", "/"))
	if err != nil || response.StatusCode != http.StatusOK || strings.NewReplacer("*", "", "YETTMASK", "").Replace(body) != "read" {
		t.Errorf("got %+v, %q, %v", response, body, err)
	}
}

func TestOAuth2AgainstOIDCProvider(t *testing.T) {
	issuer := testenv.OAuth(t)
	refreshing := func(t *testing.T) (*target, *keeper) {
		return oauthTarget(t, issuer, issuer.ClientSecret+"\n"+issuer.RefreshToken(t))
	}

	t.Run("client credentials are exchanged once for many calls", func(t *testing.T) {
		g, k := oauthTarget(t, issuer, issuer.ClientSecret)
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() { g.wantAuthorized(t) })
		}
		if calls.Wait(); k.renewals != 1 || k.secret != g.secret {
			t.Errorf("%d renewals", k.renewals)
		}
	})

	t.Run("a token is renewed when it expires, is rejected or is for an older version", func(t *testing.T) {
		g, k := refreshing(t)
		g.wantAuthorized(t)
		for i, outdate := range []func(){
			func() { g.client.tokens.grants["api"].renewAt = time.Now() },
			func() { g.do(t, g.call("GET", "/revoked")) },
			func() { g.cred.Version++ },
		} {
			before := k.secret
			outdate()
			if g.wantAuthorized(t); k.renewals != i+2 || k.secret == before {
				t.Errorf("step %d: %d renewals", i, k.renewals)
			}
		}
	})

	t.Run("a refresh token that could not be stored is kept, even through a lock", func(t *testing.T) {
		g, k := refreshing(t)
		k.full = true
		for range 2 {
			if _, _, err := g.try(t.Context(), g.call("GET", "/")); !channel.NotSent(err) {
				t.Errorf("got %v", err)
			}
			g.client.Reset()
		}
		k.full = false
		if g.wantAuthorized(t); k.secret == g.secret || len(g.client.tokens.unsaved) != 0 {
			t.Error("the rotated token was not stored")
		}
	})

	t.Run("a refresh outlives its caller", func(t *testing.T) {
		g, k := refreshing(t)
		ctx, cancel := context.WithCancel(t.Context())
		k.before = cancel
		if _, _, err := g.try(ctx, g.call("GET", "/")); !channel.NotSent(err) {
			t.Errorf("got %v", err)
		}
		if g.wantAuthorized(t); k.renewals != 1 || k.secret == g.secret {
			t.Errorf("%d renewals", k.renewals)
		}
	})

	t.Run("a wrong secret says so", func(t *testing.T) {
		g, _ := oauthTarget(t, issuer, "wrong-secret")
		if _, _, err := g.try(t.Context(), g.call("GET", "/")); !channel.NotSent(err) || !strings.Contains(err.Error(), "401 (invalid_client)") {
			t.Errorf("got %v", err)
		}
	})
}

func TestATokenEndpointCannotRedirectOrEchoTheSecret(t *testing.T) {
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/token" {
			t.Errorf("%s was called", r.URL.Path)
		}
		w.Header().Set("Location", "/elsewhere")
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = io.WriteString(w, `{"error": "bad `+token+`"}`)
	})
	g.cred.Kind, g.cred.TokenURL, g.secret = credential.OAuth2, g.URL+"/token", "id:"+token
	g.client.config.Keeper = &keeper{secret: g.secret}
	if _, _, err := g.try(t.Context(), g.call("GET", "/")); !channel.NotSent(err) || !strings.Contains(err.Error(), "bad "+maskedToken) {
		t.Errorf("got %v", err)
	}
}

func TestATokenEndpointIsAskedAgainOnlyIfItRefused(t *testing.T) {
	for _, tc := range []struct {
		// inHeader and inBody are the answers to each way of showing the secret.
		inHeader, inBody string
		asked            int32
		want             string
	}{
		{"lost", "200 ", 1, "no answer came"},
		{"504 ", "200 ", 1, "504"},
		{"401 invalid_client", "200 ", 2, "<nil>"},
		{"400 invalid_grant", "401 invalid_client", 2, "invalid_grant"},
		{"401 invalid_client", "400 invalid_scope", 2, "invalid_scope"},
	} {
		var asked atomic.Int32
		g := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/token" {
				return
			}
			answer := tc.inBody
			if asked.Add(1); r.PostFormValue("client_secret") == "" {
				answer = tc.inHeader
			}
			code, refusal, answered := strings.Cut(answer, " ")
			if !answered {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(int(number(code)))
			_, _ = fmt.Fprintf(w, `{"access_token": %q, "error": %q}`, token, refusal)
		})
		g.cred.Kind, g.cred.TokenURL, g.secret = credential.OAuth2, g.URL+"/token", "id:client-secret\nrefresh-token"
		g.client.config.Keeper = &keeper{secret: g.secret}
		if _, _, err := g.try(t.Context(), g.call("GET", "/")); asked.Load() != tc.asked || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%+v: asked %d times, and got %v", tc, asked.Load(), err)
		}
	}
}
