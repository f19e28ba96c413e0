package profile

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

// gitLabClient is GitLab's own Go client. .ci/run downloads it, and Yett does not link it.
const gitLabClient = "gitlab.com/gitlab-org/api/client-go/v3@v3.40.0"

func gitLabClientSource(t *testing.T) string {
	cache, err := exec.Command("go", "env", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(cache)), gitLabClient, "*.go"))
	if len(files) == 0 {
		testenv.Missing(t, "GitLab's client is not installed: run `go mod download "+gitLabClient+"`")
	}
	var source strings.Builder
	for _, file := range files {
		if !strings.HasSuffix(file, "_test.go") {
			source.Write(readFile(t, file))
		}
	}
	return source.String()
}

// submatches maps each match's first group to its second.
func submatches(pattern, text string) map[string]string {
	found := map[string]string{}
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found[m[1]] = m[2]
	}
	return found
}

func TestGitLabsClient(t *testing.T) {
	var (
		source   = gitLabClientSource(t)
		routes   = submatches(`(route\w+)\s*= route\("([^"]+)"\)`, source)
		types    = submatches(`(?ms)^type (\w+) struct \{\n(.*?)^\}`, source)
		function = regexp.MustCompile(`(?ms)^func \(\w+ \*\w+\) (\w+)\(.*?^\}`)
		route    = regexp.MustCompile(`withPath\((route\w+)`)
		verb     = regexp.MustCompile(`withMethod\(http\.Method(\w+)\)`)
		answer   = regexp.MustCompile(`do\[[\[\]*]*(\w+)\]`)
		token    = regexp.MustCompile(`json:"(token|secret|sentry_dsn)[",]`)
		// GitLab shows these tokens only in the answer that makes them.
		shownOnce = regexp.MustCompile(`^(\w+Token|Runner\w*|Application)$`)
		argument  = regexp.MustCompile(`%[sdv]`)
	)
	seen, all := map[string]bool{}, tally{T: t}
	for _, f := range function.FindAllStringSubmatch(source, -1) {
		name, path, method := f[1], route.FindStringSubmatch(f[0]), "GET"
		if path == nil || routes[path[1]] == "" || strings.HasPrefix(routes[path[1]], "%") { // Such a path is put together elsewhere.
			continue
		}
		if m := verb.FindStringSubmatch(f[0]); m != nil {
			method = strings.ToUpper(m[1])
		}
		call := method + " gl/" + argument.ReplaceAllString(strings.TrimPrefix(routes[path[1]], "/"), "x1")
		if seen[call] {
			continue
		}
		seen[call] = true
		class := all.check(call, strings.ReplaceAll(name, "MergeRequest", "Request"), method != "GET" && method != "HEAD" && name != "Render").Action.Class
		result := ""
		if m := answer.FindStringSubmatch(f[0]); m != nil {
			result = m[1]
		}
		switch givesToken := token.MatchString(types[result]); {
		case givesToken && method == "POST" && class != Prohibited && name != "EnableProjectRunner":
			t.Errorf("%s makes a token, and is %s: %s", name, class, call)
		case class == Routine && (givesToken && !shownOnce.MatchString(result) || strings.HasSuffix(result, "Variable")):
			t.Errorf("%s gives a secret, and is routine: %s", name, call)
		}
	}
	all.atLeast(70)
}
