package proxy

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"example.com/yett/guard"
	"example.com/yett/internal/testenv"
)

const sample = `listen: 127.0.0.1:8080
upstream: http://127.0.0.1:3000
mode: enforce             # or observe; there is no default
oauth: {issuer: "https://id.example.com", audience: "https://app.example.com"}
reauth: {max_age: 5m}
agents:
  - {name: assistant, directory: "https://agent.example.com"}   # or keys: FILE (a JWKS)
  - {name: nightly-sync, client_id: sync}                       # known by its OAuth client
routes:
  GET /projects: low
  POST /projects: {tier: medium, scope: "projects:write"}
  POST /account/password: high
  POST /exports: {tier: high, scope: "export:bulk", review: true}
`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(dir, name, text string) string {
	path := filepath.Join(dir, name)
	return must(path, os.WriteFile(path, []byte(text), 0o600))
}

// manual returns a page's code blocks in one language.
func manual(page, language string) (blocks []string) {
	text := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", page))))
	for _, m := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, m[1])
	}
	return blocks
}

func TestLoad(t *testing.T) {
	want := guard.Config{
		Mode:   guard.Enforce,
		OAuth:  guard.OAuth{Issuer: "https://id.example.com", Audience: "https://app.example.com"},
		Reauth: guard.Reauth{MaxAge: 5 * time.Minute},
		Agents: []guard.Agent{{Name: "assistant", Directory: "https://agent.example.com"}, {Name: "nightly-sync", ClientID: "sync"}},
		Routes: map[string]guard.Route{
			"GET /projects": {Tier: guard.Low}, "POST /projects": {Tier: guard.Medium, Scope: "projects:write"},
			"POST /account/password": {Tier: guard.High}, "POST /exports": {Tier: guard.High, Scope: "export:bulk", Review: true},
		},
	}
	for _, text := range []string{
		sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n\r\n"), "---\n" + sample + "---\n",
		strings.NewReplacer("mode: enforce", "Mode: 'Enforce'", "high", "HIGH", "true", "Yes", "max_age: 5m", "max-age: 300 s").Replace(sample),
	} {
		f, err := Load(write(t.TempDir(), "guard.yaml", text))
		if err != nil || f.Listen != "127.0.0.1:8080" || !reflect.DeepEqual(f.Config, want) {
			t.Errorf("got %+v, %v from\n%s", f, err, text)
		}
	}
}

func TestTheManualsFileLoads(t *testing.T) {
	dir := t.TempDir()
	write(dir, "client-secret", "\ufefffrom a file\r\n")
	t.Setenv("GUARD_WEBHOOK_KEY", "from the environment, and long")
	f, err := Load(write(dir, "guard.yaml", manual("reference/guard.md", "yaml")[0]))
	if err != nil {
		t.Fatal(err)
	}
	if c := f.Config; c.OAuth.ClientSecret != "from a file" || string(c.Confirm.WebhookKey) != "from the environment, and long" || c.Gateway.Service == "" {
		t.Errorf("%+v", c)
	}
}

// Each of the guide's blocks adds to the file so far, and each recipe stands alone.
func TestTheGuidesFilesLoad(t *testing.T) {
	dir, file := t.TempDir(), map[string]any{}
	write(dir, "client-secret", "from a file")
	t.Setenv("GUARD_WEBHOOK_KEY", "from the environment, and long")
	t.Setenv("GUARD_CLIENT_SECRET", "from the environment")
	for _, block := range append(manual("guides/guarded-app.md", "yaml"), manual("reference/guard-issuers.md", "yaml")...) {
		must(0, yaml.Unmarshal([]byte(block), &file))
		if _, err := Load(write(dir, "guard.yaml", string(must(yaml.Marshal(file))))); err != nil {
			t.Errorf("%s: %v", block, err)
		}
	}
}

func TestMistakesHaveTheirLine(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{sample, "", "1: the file is empty"},
		{sample, "- a", "1: expected lines of the form"},
		{"mode: enforce", "", "1: mode: choose enforce or observe"},
		{"listen: 127.0.0.1:8080", "listen: 8080", "1: listen: write an address"},
		{"http://127.0.0.1:3000", "localhost:3000", "2: upstream: write a URL"},
		{"https://id", "http://id", "4: oauth.issuer: plain HTTP"},
		{"oauth: {", "oauth: {client_secret: hunter2, ", "4: oauth.client_secret: a secret does not belong"},
		{"oauth: {", "oauth: {client_secret: {env: YETT_UNSET}, ", "4: oauth.client_secret: the file or variable"},
		{"oauth: {", "oauth: {introspect: true, ", "4: oauth.introspect: introspection needs"},
		{sample, "```yaml\n" + sample + "```\n", "1: this line is a Markdown code fence"},
		{"  POST /account/password: high", "\u00a0\u00a0POST /account/password:\u00a0hihg", "12: routes.POST /account/password.tier: choose low"},
		{"5m", "300", "5: reauth.max_age: expected a length of time"},
		{"reauth:", "store: mysql://db\nreauth:", "5: store: write a file's path"},
		{"GET /projects", "tool delete_*", "10: routes.tool delete_*: name one tool"},
		{"reauth:", "mode: observe\nreauth:", "5: mode: the key \"mode\" was already given"},
		{"client_id: sync", "keys: absent.json", "8: agents.1.keys: open "},
		{"nightly-sync", "assistant", "8: agents.1.name: each agent"},
		{"  GET /projects", "\tGET /projects", "10: this is not valid YAML"},
		{"GET /projects", "GET /projects/:id", "10: routes.GET /projects/:id: \":id\" would match only itself"},
		{"GET /projects", "PSOT /projects", "10: routes.PSOT /projects: \"PSOT\" is not an HTTP method"},
		{"GET /projects", "post /exports", "10: routes.post /exports: it overlaps POST /exports"},
		{`"projects:write"`, "“projects:write”", "11: routes.POST /projects.scope: it has curly"},
		{`"projects:write"`, "", "11: routes.POST /projects.scope: it has no value"},
		{"password: high", "password: hihg", "12: routes.POST /account/password.tier: choose low"},
		{"review: true", "reviewed: true", "13: routes.POST /exports.reviewed: unknown key"},
		{"review: true", "subject: user", "13: routes.POST /exports.subject: name a wildcard"},
		{"review: true", "enforce: 1", "13: routes.POST /exports.enforce: write a whole percentage"},
		{"review: true}", "review: true}\n---\nmode: observe", "15: a second document"},
	} {
		path := write(t.TempDir(), "guard.yaml", strings.Replace(sample, c.old, c.replacement, 1))
		_, err := Load(path)
		if err == nil || !strings.HasPrefix(err.Error(), path+":"+c.want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
	_, err := Load(write(t.TempDir(), "guard.yaml", strings.NewReplacer("5m", "soon", "low", "lowest", "enforce", "on").Replace(sample)))
	if strings.Count(err.Error(), "\n") != 2 {
		t.Errorf("three mistakes gave: %v", err)
	}
}
