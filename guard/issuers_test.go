package guard

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/yett/internal/testenv"
)

// recipe applies the manual's settings for an issuer, but for its addresses.
func recipe(name string) func(*Config) {
	manual := must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "reference", "guard-issuers.md")))
	var file struct {
		OAuth struct {
			Untyped      bool
			SubjectClaim string `yaml:"subject_claim"`
		}
	}
	must(0, yaml.Unmarshal(regexp.MustCompile("(?s)## " + name + ".*?```yaml\n(.*?)```").FindSubmatch(manual)[1], &file))
	return func(c *Config) { c.OAuth.Untyped, c.OAuth.SubjectClaim = file.OAuth.Untyped, file.OAuth.SubjectClaim }
}

// Each issuer gives the client "sync" a user's token without the scope "export", and
// tokens of its own with and without it.
func TestIssuersRecipes(t *testing.T) {
	for _, c := range []struct {
		issuer, typ               string
		user, id, machine, scoped claims
		subject                   string
	}{
		{
			issuer: "Okta", subject: "00u1",
			user: claims{"ver": 1, "cid": "sync", "uid": "00u1", "sub": "owner@example.com", "scp": []string{"openid"}}, id: claims{"ver": 1, "sub": "00u1"},
			machine: claims{"ver": 1, "cid": "sync", "sub": "sync", "scp": []string{"read"}}, scoped: claims{"scp": []string{"export"}},
		},
		{
			issuer: "Microsoft Entra", typ: "JWT", subject: "object-1",
			user:    claims{"ver": "2.0", "azp": "sync", "oid": "object-1", "sub": "for-the-api", "scp": "read", "roles": []string{"export"}},
			id:      claims{"ver": "2.0", "oid": "object-1", "sub": "for-the-guard", "roles": []string{"export"}},
			machine: claims{"ver": "1.0", "appid": "sync", "oid": "object-2", "sub": "object-2"}, scoped: claims{"roles": []string{"export"}},
		},
		{
			issuer: "Auth0", typ: "JWT", subject: "auth0|1",
			user: claims{"azp": "sync", "sub": "auth0|1", "scope": "openid", "aud": []string{appURL, issuerURL + "/userinfo"}}, id: claims{"sub": "auth0|1"},
			machine: claims{"azp": "sync", "sub": "sync@clients", "gty": "client-credentials"}, scoped: claims{"scope": "export"},
		},
		{
			issuer: "Keycloak", typ: "JWT", subject: "uuid-1",
			user: claims{"typ": "Bearer", "azp": "sync", "sub": "uuid-1", "scope": "profile", "nonce": "n", "acr": "1"}, id: claims{"typ": "ID", "azp": "guard", "sub": "uuid-1"},
			machine: claims{"typ": "Bearer", "azp": "sync", "sub": "uuid-2", "preferred_username": "service-account-sync", "scope": "profile"}, scoped: claims{"scope": "export"},
		},
	} {
		t.Run(c.issuer, func(t *testing.T) {
			g := newRig(t, recipe(c.issuer))
			token := func(all ...claims) option {
				merged := claims{"auth_time": time.Now().Unix()}
				for _, some := range all {
					maps.Copy(merged, some)
				}
				return header("Authorization", "Bearer "+signJWT(issuerKey(), c.typ, merged))
			}
			g.expect("no_credential", "GET /unlisted", token(c.id))
			g.expect(allowed, "GET /unlisted", token(c.machine))
			g.expect(allowed, "POST /exports", token(c.machine, c.scoped))
			g.expect("insufficient_scope", "POST /exports", token(c.machine))
			g.expect("approval_path_unavailable", "POST /password", token(c.machine))

			g.expect(awaiting, "POST /exports", token(c.user))
			if len(g.inbox) != 1 {
				t.Fatalf("%d confirmations were sent", len(g.inbox))
			}
			link := (<-g.inbox).URL
			if page, _ := g.signIn(link, claims{"sub": "another", "oid": "another"}); page.raw.Code != http.StatusForbidden {
				t.Errorf("another user got %d", page.raw.Code)
			}
			_, proof := g.signIn(link, c.id)
			g.answer(proof, "answer=allow&extent=grant", browser)
			if r := g.expect(allowed, "POST /exports", token(c.user)); r.Reached.Get("Yett-Subject") != c.subject {
				t.Errorf("the app was told %v", r.Reached)
			}
			if page, _ := g.signIn(grantsPath, c.id); !strings.Contains(page.raw.Body.String(), "Revoke") {
				t.Error("the user does not see their grant")
			}
		})
	}
}
