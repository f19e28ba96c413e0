package httpmatch

import (
	"errors"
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
		set, mux := new(Set[string]), http.NewServeMux()
		for range 8 {
			text := pick("", "GET ", "HEAD ", "POST ") + pick("", "", "", "h.example")
			for i := range random.IntN(4) {
				text += "/" + pick("a", "b", "A", "{w"+string(rune('0'+i))+"}")
			}
			text += pick("/", "/{$}", "/{rest...}", "/a", "/{last}")
			ours, theirs := set.AddUnique(must(Parse(text)), text), register(mux, text)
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
			matches := set.Match(must(Read(r.Method, r.URL, nil)), []string{r.Method})
			got := matches[0].Value
			if got != "" {
				named++
			}
			if got != served || len(matches) > 1 && matches[1].AsSpelt {
				t.Fatalf("%s %s falls under %q, but ServeMux chooses %q", r.Method, r.URL, got, served)
			}
		}
	}
	if named < 1000 {
		t.Fatalf("only %d requests matched anything", named)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestPatternsThatTieBothMatch(t *testing.T) {
	var set Set[string]
	for _, text := range []string{"/issues/", "/issues/comments/{id}", "/issues/{n}/comments", "/issues/{a}/{b}"} {
		set.Add(must(Parse(text)), text)
	}
	r := must(Read("GET", &url.URL{Path: "/issues/comments/comments"}, nil))
	if got := set.Match(r, r.Methods); len(got) != 2 || got[0].Value != "/issues/comments/{id}" || got[1].Value != "/issues/{n}/comments" || !got[1].AsSpelt {
		t.Errorf("got %+v", got)
	}
}

func TestAPathWithTooManyReadingsIsRefused(t *testing.T) {
	for _, path := range []string{"/a%" + strings.Repeat("25", 500) + "41", strings.Repeat("/a;b%252F%5C", 1300)} {
		if _, err := Read("GET", must(url.Parse(path)), nil); !errors.Is(err, ErrTooManyReadings) {
			t.Errorf("%.40s: got %v", path, err)
		}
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
	} {
		p, err := Parse(c.pattern)
		prefix, urlErr := url.Parse(c.prefix)
		if err != nil || urlErr != nil || p.Reaches(prefix) != c.want {
			t.Errorf("%q under %s: want %v (%v, %v)", c.pattern, c.prefix, c.want, err, urlErr)
		}
	}
}
