package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

const module = "example.com/yett/"

// goTool runs the go command in dir, with no network.
func goTool(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := exec.Command("go", args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, slices.Concat(os.Environ(), []string{"GOPROXY=off", "GOWORK=off"}, env)
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// within reports whether pkg is one of the trees, or inside one.
func within(pkg string, trees ...string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") })
}

// guardLinks is all of the project that the guard may link.
var guardLinks = []string{"guard", "action", "identity/botauth", "identity/oidc", "platform/lazyregexp", "rules/httpmatch", "rules/httpnorm", "rules/yamlfile", "wire/webhook"}

func TestAnotherModuleImportsTheGuardAlone(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	sums, err := os.ReadFile(filepath.Join(testenv.Root(), "go.sum"))
	if err != nil {
		t.Fatal(err)
	}
	// The app starts from Yett's own requirements, which the module cache has.
	own, err := os.ReadFile(filepath.Join(testenv.Root(), "go.mod"))
	if err != nil {
		t.Fatal(err)
	}
	h.write("go.sum", string(sums))
	h.write("go.mod", string(own))
	goTool(t, h.dir, nil, "mod", "edit", "-module=example.com/app", "-require=example.com/yett@v0.0.0", "-replace=example.com/yett="+testenv.Root())
	if err := os.CopyFS(filepath.Join(h.dir, "app"), os.DirFS(filepath.Join(testenv.Root(), "examples", "projects"))); err != nil {
		t.Fatal(err)
	}
	goTool(t, h.dir, nil, "build", "-o", os.DevNull, "./app")

	linked := strings.Fields(goTool(t, h.dir, nil, "list", "-deps", "./app"))
	if !slices.Contains(linked, module+"guard") {
		t.Fatal("the app does not use the guard")
	}
	for _, pkg := range linked {
		if strings.HasPrefix(pkg, module) && !within(short(pkg), guardLinks...) ||
			within(pkg, "database/sql", "modernc.org", "github.com/jackc", "filippo.io/age") {
			t.Errorf("an app that imports the guard links %s", pkg)
		}
	}
}

// layers lists the project's trees from the top. A package belongs to the longest
// tree that holds it, and imports only from that tree and from the layers below.
var layers = [][]string{
	{"cmd", "tools", "examples", "e2e"},
	{"cli"},
	{"server", "guard", "packaging"},
	{"agent", "admin"},
	{"gateway/inbox"},
	{"gateway"},
	{"oncall"},
	{"identity"},
	{"state"},
	{"channel", "store/activity", "identity/biometric"},
	{"wire"},
	{"state/approval", "gateway/ladder", "identity/approver", "identity/oidc", "oncall/notify", "store", "cli/dotenv", "cli/kubeconfig", "card"},
	{"rules"},
	{"channel/filecopy", "channel/gitwire", "channel/grpcwire", "secret/mask", "oncall/ical"},
	{"store/audit", "rules/credential", "rules/httpmatch", "rules/yamlfile", "platform", "secret/spool", "wire/link", "wire/webhook", "identity/botauth"},
	{"secret", "action", "rules/httpnorm", "secret/strength", "testenv"},
	{"platform/lazyregexp"},
}

// placeOf gives pkg's tree and its layer, which is -1 if it has none.
func placeOf(pkg string) (tree string, layer int) {
	layer = -1
	for i, trees := range layers {
		for _, t := range trees {
			if within(pkg, t) && len(t) > len(tree) {
				tree, layer = t, i
			}
		}
	}
	return tree, layer
}

// short drops the module and "internal" from an import path.
func short(path string) string {
	return strings.Replace(strings.TrimPrefix(path, module), "internal/", "", 1)
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"linux", "darwin"} {
		listing := goTool(t, testenv.Root(), []string{"GOOS=" + system}, "list", "-e", "-f", `{{.ImportPath}} {{join .Imports " "}} | {{join .Deps " "}}`, "./...")
		for line := range strings.Lines(listing) {
			direct, all, _ := strings.Cut(line, "|")
			paths := strings.Fields(direct)
			pkg := short(paths[0])
			if _, layer := placeOf(pkg); layer < 0 {
				t.Errorf("%s is in no layer: add it to layers", pkg)
				continue
			}
			for _, path := range paths[1:] {
				if why := mayNotImport(pkg, path); why != "" {
					t.Errorf("on %s, %s imports %s: %s", system, pkg, path, why)
				}
			}
			for _, path := range strings.Fields(all) {
				if why := mayNotLink(pkg, path); why != "" {
					t.Errorf("on %s, %s links %s: %s", system, pkg, path, why)
				}
			}
		}
	}
}

func mayNotImport(pkg, path string) (why string) {
	to := short(path)
	tree, layer := placeOf(pkg)
	toTree, toLayer := placeOf(to)
	switch {
	case within(pkg, "gateway/ladder", "state/approval") && !within(to, pure...):
		return "it must stay pure"
	case !strings.HasPrefix(path, module) || toTree == tree:
		return ""
	case toLayer <= layer:
		return "that is not a lower layer"
	}
	return ""
}

// pure is what the decision and the state machine may import.
var pure = []string{"action", "store/audit", "rules/credential", "cmp", "errors", "fmt", "iter", "maps", "net/url", "slices", "strings", "time", "unicode"}

func mayNotLink(pkg, path string) (why string) {
	switch ours, to := strings.HasPrefix(path, module), short(path); {
	case ours && within(pkg, "agent", "guard") && slices.Contains([]string{"gateway", "admin", "state", "store", "channel"}, to):
		return "the agent's side reaches the gateway only through its API"
	case ours && within(pkg, "guard") && pkg != "guard/gatewaylink" && !within(to, guardLinks...):
		return "the guard links none of the gateway"
	case pkg == "cmd/yett" && (path == "testing" || within(path, "github.com/spf13/cobra/doc") || ours && strings.HasSuffix(to, "test")):
		return "that is not for the shipped binary"
	}
	return ""
}

func TestOnlyCredentialCommandsImportAChannel(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(testenv.Root(), "internal", "cli", "*.go"))
	if len(files) == 0 {
		t.Fatal("found no commands")
	}
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if name := filepath.Base(file); strings.Contains(string(source), `"`+module+"internal/channel/sshcall") && !strings.HasPrefix(name, "credential") {
			t.Errorf("%s imports a channel", name)
		}
	}
}
