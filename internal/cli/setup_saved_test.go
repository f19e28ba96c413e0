package cli

import (
	"path/filepath"
	"testing"
)

func TestTheGatewaysPathLeavesOutWhatAnAgentCanWrite(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("VIRTUAL_ENV", "/elsewhere/.venv")
	kept := filepath.Join(home, "bin") + ":/usr/bin"
	t.Setenv("PATH", ".:bin:/elsewhere/.venv/bin:/elsewhere/node_modules/.bin:"+kept+":"+project+"/bin")
	for dir, want := range map[string]string{project: kept, home: kept + ":" + project + "/bin"} {
		if t.Chdir(dir); pathOutsideProject() != want {
			t.Errorf("in %s: got %s", dir, pathOutsideProject())
		}
	}
}
