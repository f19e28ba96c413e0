package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/testenv"
	"example.com/yett/packaging"
)

func TestAnInstallWaitsForTheOldServiceToGo(t *testing.T) {
	asked := filepath.Join(t.TempDir(), "asked")
	goneAtSecondLook := []string{"sh", "-c", `printf x >>"$0"; test "$(cat "$0")" = x`, asked}
	err := apply(t.Context(), packaging.Setup{Stop: [][]string{{"true"}}, Stopping: goneAtSecondLook})
	if looks, _ := os.ReadFile(asked); err != nil || len(looks) != 2 {
		t.Errorf("it looked %d times: %v", len(looks), err)
	}
}

func TestASystemServiceTakesNoFileThatItCannotSee(t *testing.T) {
	for file, visible := range map[string]bool{"": true, "/etc/yett/key": true, "/homes/key": true, "/home/sre-one/key": false, "/etc/../tmp/key": false} {
		if err := outsideHiddenFolders(serveFlags{unlockWith: file}); (err == nil) != visible {
			t.Errorf("%q gave %v", file, err)
		}
	}
}

func TestASystemServicesSecretsAreItsAlone(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run programs as other users")
	}
	const id = 64101
	dir := testenv.ShortDir(t)
	f := serveFlags{unlockWith: filepath.Join(dir, "key")}
	for _, c := range []struct {
		owner       int
		mode        os.FileMode
		checkpoints string
		want        string
	}{
		{id, 0o600, "", "<nil>"},
		{0, 0o600, "", "cannot read"},
		{0, 0o640, "", "agents could read"},
		{id, 0o600, filepath.Join(dir, "checkpoints"), "cannot write"},
	} {
		if err := errors.Join(os.Chmod(dir, 0o755), os.WriteFile(f.unlockWith, nil, 0), os.Chown(f.unlockWith, c.owner, id), os.Chmod(f.unlockWith, c.mode)); err != nil {
			t.Fatal(err)
		}
		f.options.Checkpoints.File = c.checkpoints
		if err := checkAccess(t.Context(), f, syscall.Credential{Uid: id, Gid: id}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
