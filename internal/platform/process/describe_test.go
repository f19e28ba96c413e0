package process

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"example.com/yett/internal/action"
	"example.com/yett/internal/testenv"
)

func sha256Of(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func TestDescribeAProgram(t *testing.T) {
	self := must(filepath.EvalSymlinks(must(os.Executable())))
	p := start(t, exec.Command(self, "--token=hidden"), "pid").Describe()
	if p.Basis != action.Verified || p.Executable != self || p.Script != "" || p.Supplier != "" || p.User == "" ||
		p.SHA256 != sha256Of(must(os.ReadFile(self))) || p.Chain[0] != filepath.Base(self) || strings.Contains(fmt.Sprint(p), "hidden") {
		t.Errorf("%+v", p)
	}
}

func TestDescribeAnInterpreter(t *testing.T) {
	const code = "echo; read line"
	bash, dir := testenv.Program(t, "bash", "bash"), must(filepath.EvalSymlinks(t.TempDir()))
	script := filepath.Join(dir, "agent.sh")
	describe := func(args ...string) action.Process {
		if err := os.WriteFile(script, []byte(code), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command(bash, args...)
		cmd.Dir = dir
		return start(t, cmd, "").Describe()
	}
	if p := describe("-o", "pipefail", "agent.sh", "hidden"); p.Script != script || p.SHA256 != sha256Of([]byte(code)) || p.Supplier != "" {
		t.Errorf("a script: %+v", p)
	}
	if p := describe("-ec", code, "agent.sh"); p.Script != p.Executable+" (inline code)" || p.SHA256 != "" || p.Supplier != "" {
		t.Errorf("inline code: %+v", p)
	}
}

func TestOnlyARegularFileIsAScript(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := unix.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{fifo, t.TempDir(), "/dev/stdin", "/proc/self/status", "no-such-file"} {
		if file, _ := openScript(os.Getpid(), name); file != nil {
			t.Errorf("%s was opened", name)
		}
	}
}

func TestHashFollowsTheFile(t *testing.T) {
	f := must(os.Create(filepath.Join(t.TempDir(), "script")))
	defer f.Close()
	for _, content := range []string{"one", "two"} {
		must(f.WriteAt([]byte(content), 0))
		if err := os.Chtimes(f.Name(), time.Unix(1, 0), time.Unix(1, 0)); err != nil || hashOf(f) != sha256Of([]byte(content)) {
			t.Errorf("the hash of %q is wrong (%v)", content, err)
		}
	}
	if err := f.Truncate(maxHashed + 1); err != nil || hashOf(f) != "" {
		t.Errorf("a huge file was hashed (%v)", err)
	}
}

func TestFactsAreLearntOnceButFailuresAreNotKept(t *testing.T) {
	f := must(os.Open("/bin/sh"))
	defer f.Close()
	var c cache
	got := c.get(f, func(version) (string, error) { return "partial", errors.New("timed out") })
	for _, fact := range []string{"first", "second"} {
		got += c.get(f, func(version) (string, error) { return fact, nil })
	}
	if got != "firstfirst" {
		t.Errorf("got %q", got)
	}
}

func TestSourceOf(t *testing.T) {
	inline, stdin := source{note: inlineCode}, source{note: "code from standard input"}
	for command, want := range map[string]source{
		"curl agent.py":                           {},
		"python-config agent.py":                  {},
		"bash -l":                                 {},
		"bash -lc code agent.sh":                  inline,
		"bash -euo pipefail agent.sh":             {file: "agent.sh"},
		"bash +x -- -odd.sh":                      {file: "-odd.sh"},
		"dash -s agent.sh":                        stdin,
		"python3.13 -u -W ignore agent.py -c x":   {file: "agent.py"},
		"python3 -Wignore::ResourceWarning a.py":  {file: "a.py"},
		"Python -Ic code":                         inline,
		"python3 -m aider.main --key hidden":      {note: "module aider.main"},
		"python3 -umaider":                        {note: "module aider"},
		"python3 -m key=hidden":                   {note: unknownScript},
		"python3 - agent.py":                      stdin,
		"node --require ./hook.js --inspect a.js": {file: "a.js"},
		"node --env-file=.env a.js":               {file: "a.js"},
		"node --eval=code a.js":                   inline,
		"node -pe code":                           inline,
		"ruby3.1 -rset -I lib agent.rb":           {file: "agent.rb"},
		"perl -Mfeature=say -w agent.pl":          {file: "agent.pl"},
		"perl -ne code input.txt":                 inline,
		"bun run agent.ts":                        {file: "agent.ts"},
		"deno run -A --config deno.json agent.ts": {file: "agent.ts"},
		"deno eval code":                          inline,
	} {
		argv := strings.Fields(command)
		if got := sourceOf("/usr/bin/"+argv[0], argv); got != want {
			t.Errorf("%s: got %+v, want %+v", command, got, want)
		}
	}
	if got := sourceOf("/usr/bin/node", []string{"npm exec --token=hidden"}); got.note != unknownScript {
		t.Errorf("a process with a title: %+v", got)
	}
}
