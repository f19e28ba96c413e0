package route

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The plain reading must pick the route that ServeMux itself would.
func TestAgreesWithServeMux(t *testing.T) {
	patterns := rapid.StringMatching(`((GET|HEAD|POST) )?(/(a|b|\{x\})(/(a|b|\{y\}))?)?(/|/\{\$\}|/\{z\.\.\.\}|/c)`)
	for seed := range 200 {
		var table Table[string]
		mux := http.NewServeMux()
		for _, text := range rapid.SliceOfN(patterns, 8, 8).Example(seed) {
			p, err := Parse(text)
			if err != nil {
				t.Fatal(text, err)
			}
			if table.Add(p, text) == nil {
				mux.HandleFunc(text, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Route", text) })
			}
		}
		for _, line := range rapid.SliceOfN(rapid.StringMatching(`(GET|HEAD|POST|PUT) (/[abc]){1,3}/?`), 10, 10).Example(seed) {
			method, target, _ := strings.Cut(line, " ")
			w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, nil)
			mux.ServeHTTP(w, r)
			path, _ := ReadPath(r)
			if got := table.Match([]string{method}, path)[0].Value; got != w.Header().Get("Route") && w.Header().Get("Location") == "" {
				t.Fatalf("%s: got %q, ServeMux chose %q", line, got, w.Header().Get("Route"))
			}
		}
	}
}
