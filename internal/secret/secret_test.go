package secret_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/yett/internal/secret"
	"example.com/yett/internal/testenv"
)

// mayLease lists every file that can open a secret, by the kind of lease that it takes.
// Adding to it widens what a reviewer must read.
var mayLease = map[string][]string{
	"ForAction":       {"internal/gateway/perform.go"},
	"ForRenewal":      {"internal/gateway/renew.go"},
	"ForListing":      {"internal/gateway/tools.go"},
	"ForMask":         {"internal/gateway/mask.go"},
	"ForFeed":         {"internal/oncall/feeds.go"},
	"ForSignIn":       {"internal/identity/sso.go"},
	"ForNotification": {"internal/state/route.go"},
}

func TestOnlyTheListedFilesTakeALease(t *testing.T) {
	leases, imported := regexp.MustCompile(`\bsecret\.(For\w+)`), regexp.MustCompile(`(\S*)\s?"example.com/yett/internal/secret"`)
	found := map[string][]string{}
	err := fs.WalkDir(os.DirFS(testenv.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(filepath.Join(testenv.Root(), path))
		if named := imported.FindSubmatch(source); named != nil && len(named[1]) > 0 && string(named[1]) != "import" {
			t.Errorf("%s imports package secret under another name", path)
		} else if named != nil && (strings.HasPrefix(path, "internal/wire/") || strings.HasPrefix(path, "internal/store/")) {
			t.Errorf("%s could put a secret into the API or the log", path)
		}
		for _, lease := range leases.FindAllSubmatch(source, -1) {
			found[string(lease[1])] = slices.Compact(append(found[string(lease[1])], path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if !maps.EqualFunc(found, mayLease, slices.Equal) {
		t.Errorf("leases are taken by %v\nbut may be only by %v", found, mayLease)
	}
}

func TestASealedValueShowsOnlyThroughALiveLease(t *testing.T) {
	sealed := secret.Seal("the-key")
	lease := secret.ForAction(sealed)
	holder := struct{ hidden secret.Sealed[string] }{sealed}
	if printed := fmt.Sprintf("%v %+v %#v %s %+v %+v", sealed, sealed, sealed, sealed, holder, lease); strings.Contains(printed, "the-key") {
		t.Errorf("it prints as %s", printed)
	}
	if text, err := lease.Reveal(); text != "the-key" || err != nil {
		t.Errorf("a live lease gives %q, %v", text, err)
	}
	lease.End()
	if text, err := lease.Reveal(); text != "" || err == nil {
		t.Errorf("an ended lease gives %q, %v", text, err)
	}
}
