package stdio

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

func TestInstallCopiesCodeAndSharesData(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	t.Setenv("HOME", home)
	for file := range strings.FieldsSeq(`app/package.json app/dist/main.js app/.git/config py/pyproject.toml py/.venv/pyvenv.cfg py/.venv/bin/serve
		tools/node_modules/a/package.json tools/node_modules/a/cli.js lone.py notes/a.txt notes/config.json
		.npm/_npx/a/package.json .npm/_npx/a/a.js .nvm/bin/node .nvm/lib/a.js .ssh/id_ed25519 .config/tool/a`) {
		path := filepath.Join(home, file)
		if _ = os.MkdirAll(filepath.Dir(path), 0o700); os.WriteFile(path, nil, 0o700) != nil {
			t.Fatal("could not write " + path)
		}
	}
	// As `npm link` leaves it.
	if err := os.Symlink(home+"/app/dist/main.js", home+"/.nvm/bin/linked"); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]string{
		"node ~/app/dist/main.js ~/notes":                   "copies ~/app; shares ~/notes",
		"linked --root=~/notes":                             "copies ~/app; shares ~/notes",
		"node ~/app":                                        "copies ~/app; shares ",
		"~/py/.venv/bin/serve --config ~/notes/config.json": "copies ~/notes/config.json ~/py; shares ",
		"node ~/tools/node_modules/a/cli.js":                "copies ~/tools/node_modules; shares ",
		"node ~/lone.py":                                    "copies ~/lone.py; shares ",
		"node ~/.npm/_npx/a/a.js":                           "copies ~/.npm/_npx/a; shares ",
		"node ~/.nvm/lib/a.js ~/.ssh ~/.config/tool /etc /": "copies ; shares ",
		"node ~/app/dist/main.js ~/app/dist":                "the server's code and its data are both in ~/app",
		"absent":                                            "the gateway's machine has no program absent",
	} {
		args, _ := shellquote.Split(strings.ReplaceAll(command, "~", home))
		made, err := Host{Home: home + "/.yett"}.Install(t.Context(), Program{Name: "a", Args: args, Path: home + "/.nvm/bin"})
		got := "copies " + strings.Join(made.Copied, " ") + "; shares " + strings.Join(made.Shared, " ")
		if got = strings.ReplaceAll(got, home, "~"); err != nil && !strings.HasPrefix(strings.ReplaceAll(err.Error(), home, "~"), want) || err == nil && got != want {
			t.Errorf("%s %s (%v), want: %s", command, got, err, want)
		}
	}
}
