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
		name, ours := strings.CutPrefix(pkg, module)
		if ours && !within(name, "guard", "internal/action", "internal/botauth", "internal/spelling", "internal/webhook", "internal/rules/httpmatch", "internal/rules/yamlfile", "internal/identity/oidc") ||
			within(pkg, "database/sql", "modernc.org", "github.com/jackc", "filippo.io/age") {
			t.Errorf("an app that imports the guard links %s", pkg)
		}
	}
}

// layers lists the project's trees from the top. A tree imports only from the
// layers below its own.
var layers = [][]string{
	{"cmd", "tools", "examples", "e2e"},
	{"cli"},
	{"demo", "gatewaytest", "desk", "termcard", "exposure", "packaging"},
	{"server", "mcpserver", "proxy", "guard"},
	{"client", "api", "console"},
	{"gateway"},
	{"channel", "activity"},
	{"wire"},
	{"approval", "ladder", "service", "approver", "store", "notify", "dotenv", "identity/oidc"},
	{"audit", "credential", "process", "sensor", "redact", "gitwire", "egress", "spool", "link", "botauth", "webhook", "desktop", "rules/httpmatch", "rules/yamlfile"},
	{"vault", "action", "spelling", "testenv"},
}

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(trees []string) bool { return within(pkg, trees...) })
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
			if layerOf(pkg) < 0 {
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
	tree, _, _ := strings.Cut(pkg, "/")
	switch to := short(path); {
	case within(pkg, "ladder", "approval") && !within(to, pure...):
		return "it must stay pure"
	case !strings.HasPrefix(path, module) || within(to, tree):
		return ""
	case within(to, "channel") && pkg != "gateway" && pkg != "cli":
		return "only the gateway uses a secret"
	case layerOf(to) <= layerOf(pkg):
		return "that is not a lower layer"
	}
	return ""
}

// pure is what the decision and the state machine may import.
var pure = []string{"action", "audit", "credential", "cmp", "errors", "fmt", "iter", "maps", "net/url", "slices", "strings", "time", "unicode"}

func mayNotLink(pkg, path string) (why string) {
	switch ours, to := strings.HasPrefix(path, module), short(path); {
	case ours && within(pkg, "mcpserver", "proxy", "client", "guard") && within(to, "gateway", "store", "channel"):
		return "the agent's side reaches the gateway only through its API"
	case ours && within(pkg, "guard") && pkg != "guard/gatewaylink" && !within(to, "guard", "action", "botauth", "spelling", "webhook", "rules/httpmatch", "rules/yamlfile", "identity/oidc"):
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
		if name := filepath.Base(file); strings.Contains(string(source), `"`+module+"internal/channel") && !strings.HasPrefix(name, "credential") {
			t.Errorf("%s imports a channel", name)
		}
	}
}
