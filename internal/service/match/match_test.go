package match

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestTheNamedPatternIsServeMuxs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	named := 0
	for range 400 {
		set, mux := new(Set), http.NewServeMux()
		for range 8 {
			text := pick("", "GET ", "HEAD ", "POST ") + pick("", "", "", "h.example")
			for i := range random.IntN(4) {
				text += "/" + pick("a", "b", "A", "{w"+string(rune('0'+i))+"}")
			}
			text += pick("/", "/{$}", "/{rest...}", "/a", "/{last}")
			ours, theirs := set.Add(text, 0), register(mux, text)
			if (ours == nil) != (theirs == nil) {
				t.Fatalf("%q: Add says %v, ServeMux says %v", text, ours, theirs)
			}
		}
		for range 40 {
			target := "https://" + pick("h.example", "other.example:8443")
			for range 1 + random.IntN(4) {
				target += "/" + pick("a", "b", "A", "%61", "a%2Fb")
			}
			r := httptest.NewRequest(pick("GET", "HEAD", "POST"), target+pick("", "", "/"), nil)
			w := httptest.NewRecorder()
			if mux.ServeHTTP(w, r); w.Code/100 == 3 {
				continue // ServeMux redirects to the subtree
			}
			served := r.Pattern
			got := ""
			if p, _ := set.routes(r.Method, foldHost(r.Host), first(r.URL)); p != nil {
				got, named = p.Text, named+1
			}
			if got != served {
				t.Fatalf("%s %s falls under %q, but ServeMux chooses %q", r.Method, r.URL, got, served)
			}
		}
	}
	if named < 1000 {
		t.Fatalf("only %d requests matched anything", named)
	}
}

func first(u *url.URL) reading {
	all, _ := readings(escapedPath(u))
	return all[0]
}

func TestAPathWithTooManyReadingsFallsUnderEverything(t *testing.T) {
	var set Set
	if err := set.Add("DELETE /elsewhere", 0); err != nil {
		t.Fatal(err)
	}
	u, err := url.Parse("https://h.example/a%" + strings.Repeat("25", 500) + "41")
	if err != nil {
		t.Fatal(err)
	}
	if got := set.HTTP("GET", u, nil, nil); len(got.Patterns) != 1 || !got.Unnamed {
		t.Errorf("got %+v", got)
	}
}

func TestReaches(t *testing.T) {
	for _, c := range []struct {
		pattern, prefix string
		want            bool
	}{
		{"GET /v1/a", "https://h.example", true},
		{"GET /v1/a", "https://h.example/v1", true},
		{"GET /a", "https://h.example/v1", false},
		{"GET /v1", "https://h.example/v1/a", false},
		{"/", "https://h.example/v1/a", true},
		{"GET /{v}/a", "https://h.example:8443/v1", true},
		{"a.h.example/", "https://*.h.example", true},
		{"h.example/", "https://*.h.example", false},
		{"other.example/", "https://h.example", false},
		{"ssh ls", "https://h.example", false},
	} {
		p, err := Parse(c.pattern)
		prefix, urlErr := url.Parse(c.prefix)
		if err != nil || urlErr != nil || p.Reaches(prefix) != c.want {
			t.Errorf("%q under %s: want %v (%v, %v)", c.pattern, c.prefix, c.want, err, urlErr)
		}
	}
}
