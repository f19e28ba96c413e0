package guard

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A situation is a route and a credential. The properties hold in every one.
type situation struct {
	route Route
	kind  string
	scope string
	age   time.Duration
	owner bool
}

func situations() (all []situation) {
	both := []bool{false, true}
	for _, tier := range tiers {
		for flags := range 16 {
			r := Route{Tier: tier, Review: flags&1 != 0, Consequential: flags&2 != 0}
			r.Scope, r.Subject = map[bool]string{true: "do"}[flags&4 != 0], map[bool]string{true: "user"}[flags&8 != 0]
			if r.Review && tier == Low {
				continue
			}
			all = append(all, situation{route: r, kind: "none"}, situation{route: r, kind: "invalid"})
			for _, kind := range []string{"token", "agent token", "session", "api key"} {
				for _, scope := range []string{"other", "do"} {
					for _, owner := range both {
						all = append(all, situation{r, kind, scope, fresh, owner}, situation{r, kind, scope, stale, owner})
					}
				}
			}
		}
	}
	return all
}

func (s situation) authorised() bool {
	if s.kind == "none" || s.kind == "invalid" {
		return s.route.Tier == Low && s.route.Scope == "" && s.route.Subject == ""
	}
	return (s.route.Scope == "" || s.scope == "do") && (s.route.Subject == "" || s.owner)
}

func (s situation) credential() option {
	c := Credential{Subject: map[bool]string{true: "owner", false: "guest"}[s.owner], Scopes: []string{s.scope}, AuthTime: time.Now().Add(-s.age)}
	switch s.kind {
	case "none":
		return func(*http.Request) {}
	case "invalid":
		return header("Authorization", "Bearer x")
	case "api key":
		c.Type = APIKey
		return cookie(c)
	case "session":
		return cookie(c)
	}
	return bearer(claims{"sub": c.Subject, "scope": s.scope, "auth_time": c.AuthTime.Unix(), "client_id": map[string]string{"token": "app", "agent token": "sync"}[s.kind]})
}

// faultyMarker fails in the way that the request asks for.
func faultyMarker(r *http.Request) (Class, error) {
	switch r.Header.Get("Fault") {
	case "error":
		return Human, errors.New("broken")
	case "panic":
		panic("broken")
	case "slow":
		time.Sleep(2 * time.Second)
		return AgentClass, nil
	}
	return "", nil
}

func TestEvidenceNeverRelaxesAndItsLossChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		evidence := map[string]option{"verified": verified, "declared": declared, "inferred": inferred, "human": human, "human_ai": header("X-Actor", "human_ai")}
		failures := map[string]option{
			"error": header("Fault", "error"), "panic": header("Fault", "panic"), "slow": header("Fault", "slow"),
			"directory down": func(r *http.Request) { _ = stranger.Sign(r) },
		}
		for _, s := range situations() {
			g := newRig(t, func(c *Config) {
				c.Routes, c.Marker, c.ActorTimeout, c.Records = map[string]Route{"POST /users/{user}": s.route}, faultyMarker, time.Second, nil
				c.Agents = append(c.Agents, Agent{Name: "down", Directory: "https://down.example.com"})
			})
			const line = "POST /users/owner"
			credential := s.credential()
			describe := func(r reply) string {
				return fmt.Sprint(r.raw.Code, r.gist(), r.raw.Header(), r.Reached["Yett-Actor"], r.Reached["Yett-Actor-Basis"], r.Reached["Yett-Scopes"])
			}
			plain := g.send(line, credential)
			for name, failure := range failures {
				start := time.Now()
				if got := g.send(line, credential, declared, human, failure); describe(got) != describe(plain) || time.Since(start) > time.Second {
					t.Fatalf("%+v, %s: got %s, but with no evidence %s", s, name, describe(got), describe(plain))
				}
			}
			for name, shown := range evidence {
				switch through := g.send(line, credential, shown).gist() == allowed; {
				case (through || plain.gist() == allowed) && !s.authorised():
					t.Fatalf("%+v, %s: an unauthorised request was allowed", s, name)
				case through && plain.gist() != allowed && name != "verified":
					t.Fatalf("%+v, %s: a mere claim bought an easier path", s, name)
				case !through && plain.gist() == allowed && name == "inferred":
					t.Fatalf("%+v: an inference stopped a person", s)
				}
			}
		}
		time.Sleep(time.Minute)
	})
}

// FuzzRequestTarget has two apps behind the guard: one gets the target as nginx
// passes it on, and one as a Go proxy does. Neither may reach the high route.
func FuzzRequestTarget(f *testing.F) {
	for _, target := range []string{"/projects/1", "/projects/1%2F|", "x:http://host/projects/1", "http://host//Projects/1/?a", "/a/../projects/%31", "/projects"} {
		f.Add(target)
	}
	g := newRig(f, func(c *Config) { c.Routes["/"], c.Records = Route{Tier: Low}, nil })
	origin, high := regexp.MustCompile(`^\w+://[^/?]*`), regexp.MustCompile(`(?i)^/projects/[\w%|]*[0-9][\w%|]*$`)
	f.Fuzz(func(t *testing.T, target string) {
		u, err := url.ParseRequestURI(target)
		if err != nil || g.send("DELETE /", func(r *http.Request) { r.URL = u }).gist() != allowed {
			return
		}
		for _, passed := range []string{target, u.RequestURI()} {
			written, _, _ := strings.Cut(origin.ReplaceAllString(passed, ""), "?")
			if high.MatchString(path.Clean(written)) {
				t.Errorf("%q went through, as %q", target, written)
			}
		}
	})
}
