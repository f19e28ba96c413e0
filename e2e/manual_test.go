package e2e_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestFirstSteps(t *testing.T) {
	t.Parallel()
	curl(t)
	h, _ := setupHome(t)
	if err := os.RemoveAll(filepath.Join(h.dir, ".cursor")); err != nil {
		t.Fatal(err)
	}
	h.env = append(h.env, "BROWSER=true")
	h.workDir = filepath.Dir(h.write("project/README", ""))
	s := newSite(t)
	s.HandleFunc("GET /api/v3/user", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, `{"login": "you"}`) })
	r := reader{h: h, secret: runToken, standIns: []string{
		"$ yett setup", "$ yett setup --listen 127.0.0.1:0", "http://localhost:9388", "http://localhost:…",
		"$ yett credential add github", "$ yett credential add github --url " + s.url + " --ca " + s.ca.File,
		"https://api.github.com", s.url + "/api/v3",
	}}
	r.follow("docs/first-steps.md")
}

func TestTheGitHubGuide(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gh", "gh")
	h := gitHome(t)
	f := newForge(h)
	h.env = []string{"GH_HOST=" + f.host, "GH_REPO=" + f.host + "/acme/app", "GH_TELEMETRY=false", "DO_NOT_TRACK=1", "GH_NO_UPDATE_NOTIFIER=1", "GH_SPINNER_DISABLED=1"}
	r := reader{h: h, secret: runToken, standIns: []string{
		"$ yett credential add github", "$ yett credential add github --url " + f.url + " --ca " + f.ca.File, "https://github.com", f.url,
	}}
	r.follow("docs/guides/github.md")
}

func TestTheDatabaseGuide(t *testing.T) {
	t.Parallel()
	db := testenv.SharedPostgres(t).NewAccount(t, "CREATE TABLE orders (id int, status text); INSERT INTO orders VALUES (1, 'paid'), (2, 'test'), (3, 'test'); ANALYZE orders")
	h := newHome(t)
	h.env = []string{"PATH=" + strings.Join([]string{filepath.Dir(h.binary()), filepath.Dir(testenv.Program(t, "psql", "postgresql")), os.Getenv("PATH")}, ":")}
	r := reader{h: h, secret: db.Password, standIns: []string{"postgres://app@db.example.com/shop", db.URL}}
	r.follow("docs/guides/database.md")
}

func TestTheMCPServerGuide(t *testing.T) {
	t.Parallel()
	testenv.Sandbox(t)
	h := newHome(t)
	r := reader{h: h, secret: serverKey, standIns: []string{"npx -y @modelcontextprotocol/server-everything", testenv.Node(t) + " " + h.installed("everything")}}
	r.follow("docs/guides/mcp-server.md")
}

func TestTheTeamGuide(t *testing.T) {
	t.Parallel()
	curl(t)
	h, s := newHome(t), newSite(t)
	s.HandleFunc("PATCH /v1/routing/cards", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, `{"provider": "b"}`) })
	r := reader{h: h, secret: runToken, standIns: []string{
		"--url https://billing.example.com/v1", "--url " + s.url + "/v1 --ca " + s.ca.File, "https://billing.example.com", s.url,
	}}
	r.follow("docs/guides/team.md")
}

func TestTheGuardGuide(t *testing.T) {
	t.Parallel()
	curl(t)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/whoami" {
			fmt.Fprint(w, `{"subject": "42", "auth_time": 1798761600}`)
		}
	}))
	t.Cleanup(app.Close)
	listen := testenv.FreeAddr(t)
	r := reader{h: emptyHome(t), standIns: []string{
		"127.0.0.1:8080", listen, "http://127.0.0.1:3000", app.URL,
		// The page leaves the guard running in another terminal.
		"$ yett guard guard.yaml", "$ yett guard guard.yaml 2>said & guard=$!; trap 'kill $guard' EXIT; until grep -s listening said; do sleep 0.1; done",
		"$ yett guard report", "$ until [ $(wc -l <records.jsonl) = 3 ]; do sleep 0.1; done; yett guard report",
	}}
	r.follow("docs/guides/guarded-app.md")
}

func TestTheGuideToWhatWentWrong(t *testing.T) {
	t.Parallel()
	r := reader{h: newHome(t)}
	r.follow("docs/guides/something-went-wrong.md")
}

var (
	pageLink    = regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]*))?\)`)
	pageHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
	namedPage   = regexp.MustCompile(`\bdocs/[\w/-]+\.md\b`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	t.Parallel()
	root := os.DirFS(testenv.Root())
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{"node_modules", "testdata", "dist", ".git"}, entry.Name()) {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".md" && path.Ext(name) != ".go" {
			return err
		}
		text, err := fs.ReadFile(root, name)
		for _, page := range namedPage.FindAllString(string(text), -1) {
			if _, err := fs.Stat(root, page); err != nil {
				t.Errorf("%s names %s, which is not there", name, page)
			}
		}
		for _, link := range pageLink.FindAllStringSubmatch(string(text), -1) {
			if path.Ext(name) == ".md" && !leadsSomewhere(root, name, link[1], link[2]) {
				t.Errorf("%s links to %s", name, link[0][1:])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func leadsSomewhere(root fs.FS, from, target, anchor string) bool {
	if target != "" {
		from = path.Join(path.Dir(from), target)
	}
	if _, err := fs.Stat(root, from); err != nil || anchor == "" {
		return err == nil
	}
	text, _ := fs.ReadFile(root, from)
	return slices.ContainsFunc(pageHeading.FindAllStringSubmatch(string(text), -1), func(heading []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor
	})
}
