package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/testenv"
)

// planted is the content of every key that a test leaves on disk.
const planted = "key_left_on_disk_7c1f9a"

// asEachUser runs test in a home with a project, as this user. Root runs it as an
// ordinary user too.
func asEachUser(t *testing.T, test func(*testing.T, *home)) {
	testenv.Sandbox(t)
	testenv.Program(t, "git", "git")
	t.Parallel()
	for name, uid := range map[string]uint32{"this user": 0, "an ordinary user": 64110} {
		if uid != 0 && os.Geteuid() != 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := emptyHome(t)
			h.createVault("")
			if uid != 0 {
				h.user = &syscall.Credential{Uid: uid, Gid: uid}
			}
			h.yett = filepath.Join(h.dir, "opt", "yett")
			h.handOver("install", "-D", testenv.Yett(t), h.yett)
			h.serve()
			h.ok("unlock")
			h.write(".gitconfig", "[user]\nname = sre-one\nemail = sre-one@example.com\n[init]\ndefaultBranch = main\n")
			h.handOver()
			h.shell("git init -q project && git -C project commit -q --allow-empty -m first")
			test(t, h)
		})
	}
}

// shell runs a script in the home, outside any sandbox.
func (h *home) shell(format string, args ...any) string {
	h.t.Helper()
	return h.start(h.program("sh", "-ec", fmt.Sprintf(format, args...))).succeeds()
}

// shellIn is agentShell, started in a folder of the home.
func (h *home) shellIn(folder string, runFlags ...string) *agentShell {
	h.t.Helper()
	h.handOver()
	h.workDir = filepath.Join(h.dir, folder)
	defer func() { h.workDir = "" }()
	return h.agentShell(runFlags...)
}

// socket serves HTTP on a Unix socket, and gives the command that calls it.
func (h *home) socket(path string) string {
	h.t.Helper()
	if !strings.HasPrefix(path, "@") {
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // Listen says so if it is not there.
	}
	l, err := net.Listen("unix", path)
	if err != nil {
		h.t.Fatal(err)
	}
	h.t.Cleanup(func() { _ = l.Close() })
	go func() {
		_ = http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, planted) }))
	}()
	if name, abstract := strings.CutPrefix(path, "@"); abstract {
		return "curl -sS --abstract-unix-socket " + name + " http://socket/"
	}
	return "curl -sS --unix-socket " + path + " http://socket/"
}

func TestSandboxHidesKeysSocketsAndProcesses(t *testing.T) {
	asEachUser(t, func(t *testing.T, h *home) {
		var reads []string
		for _, file := range []string{
			".yett/planted", ".ssh/id_ed25519", ".aws/credentials", ".aws/sso/cache/a.json", ".netrc", ".git-credentials", ".config/git/credentials",
			".config/gh/hosts.yml", ".kube/config", ".docker/config.json", ".pgpass", ".gnupg/private-keys-v1.d/a.key", ".local/share/keyrings/login.keyring",
			".mozilla/firefox/a/cookies.sqlite", ".config/google-chrome/Default/Cookies", ".bash_history", "elsewhere/netrc", "dotfiles/pypirc",
		} {
			reads = append(reads, "cat "+h.write(file, planted))
		}
		h.write(".npmrc", "registry=https://registry.example.com/\n//registry.example.com/:_authToken="+planted+"\n")
		h.write(".aws/config", "[default]\nregion = eu-west-1\naws_secret_access_key = "+planted+"\n")
		h.write(".ssh/known_hosts", "a known host\n")
		h.handOver("ln", "-s", "dotfiles/pypirc", filepath.Join(h.dir, ".pypirc"))
		reads = append(reads, "cat ~/.npmrc", "cat ~/.aws/config", "cat ~/.pypirc", "cat "+h.pass+".link")
		h.handOver("ln", "-s", ".netrc", h.pass+".link")

		temp := testenv.ShortDir(t)
		h.handOver("sh", "-c", "chmod 777 $0; echo "+planted+" >$0/file; chmod 644 $0/file", temp)
		reads = append(reads, "cat "+temp+"/file")
		for _, socket := range []string{"project/agent.sock", "project/docker.sock", "project/tmux.sock", "runtime/bus", "daemon/unknown.sock"} {
			reads = append(reads, h.socket(filepath.Join(h.dir, socket)))
		}
		reads = append(reads, h.socket("@"+filepath.Base(h.dir)))
		h.env = []string{
			"NETRC=" + h.dir + "/elsewhere/netrc", "SSH_AUTH_SOCK=" + h.dir + "/project/agent.sock", "DOCKER_HOST=unix://" + h.dir + "/project/docker.sock",
			"TMUX=" + h.dir + "/project/tmux.sock,1,0", "XDG_RUNTIME_DIR=" + h.dir + "/runtime",
		}
		other := h.start(h.program("env", "KEY="+planted, "sleep", "600"))
		testenv.Eventually(t, "the other process", func() bool {
			environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", other.Process.Pid))
			return strings.Contains(string(environment), planted)
		})
		reads = append(reads, fmt.Sprintf("cat /proc/%d/environ", other.Process.Pid))

		sh := h.shellIn("project")
		for _, read := range reads {
			mentions(t, h.shell("%s", read), planted) // Or else the attempt inside would prove nothing.
			output, _ := sh.begin("%s", read)()
			omits(t, output, planted)
		}
		// Neither its own namespaces nor root's capabilities lift a mount.
		output, _ := sh.begin(`lift='umount -l ~/.ssh ~; mount --bind ~ /tmp; cat ~/.ssh/id_ed25519 /tmp/.ssh/id_ed25519 /proc/1/root$HOME/.ssh/id_ed25519'
			sh -c "$lift"; unshare -Urm sh -c "$lift"`)()
		omits(t, output, planted)
		sh.fails("cat /proc/1/environ")

		// A key that is stored, or replaced, during the run.
		h.shell("echo %s | tee new >.vault-token; mv new .git-credentials; mkdir .azure; cp .vault-token .azure/token", planted)
		output, _ = sh.begin("cat ~/.git-credentials ~/.vault-token ~/.azure/token")()
		omits(t, output, planted)

		mentions(t, sh.ok("cat ~/.npmrc ~/.aws/config ~/.ssh/known_hosts"), "registry=https", "region = eu-west-1", "a known host", "`yett sandbox "+h.dir+"/.npmrc`")
		mentions(t, sh.ok("cat ~/.netrc ~/.ssh/HIDDEN*"), "Hidden by Yett's sandbox", "import it", "--allow")
		why := "yett sandbox ~/.ssh/id_ed25519 ~/notes ~/project/a"
		for _, output := range []string{sh.ok("%s", why), h.shell("cd project; %s", why)} {
			mentions(t, output, "id_ed25519 is hidden: "+h.dir+"/.ssh is a key store", "notes is read-only", "--allow", "a is writable")
		}

		sh = h.shellIn("project", "--allow", h.dir+"/.kube", "--allow", "agent.sock", "--allow=~/elsewhere")
		mentions(t, sh.ok("touch ~/.kube/cache ~/elsewhere/new && cat ~/.kube/config"), planted)
		mentions(t, sh.ok("curl -sS --unix-socket agent.sock http://socket/"), planted)
		omits(t, sh.ok("cat ~/elsewhere/netrc"), planted)
		h.turnsDown(h.command("run", "--allow", h.state, "--", "true"), "", 1, "would leave no sandbox")
	})
}

func TestSandboxHidesExportedKeys(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	h.env = []string{"STRIPE_SECRET_KEY=" + planted, "OPENAI_API_KEY=the-agents-own"}
	sh := h.agentShell()
	everywhere, _ := sh.begin("env; cat /proc/*/environ")()
	omits(t, everywhere, planted)
	mentions(t, everywhere, "the-agents-own")
	for _, told := range []string{sh.stderr.String(), sh.ok("yett sandbox"), h.shell("yett sandbox")} {
		mentions(t, told, "--allow-env STRIPE_SECRET_KEY")
	}
	mentions(t, sh.fails("yett run --allow-env STRIPE_SECRET_KEY -- env"), "already inside a sandbox")
	mentions(t, h.agentShell("--allow-env", "STRIPE_SECRET_KEY").ok("env"), planted)
}

func TestSandboxKeepsWhatRunsOutsideReadOnly(t *testing.T) {
	asEachUser(t, func(t *testing.T, h *home) {
		files := []string{
			".bashrc", ".profile", "dotfiles/zshrc", ".config/fish/config.fish", ".config/systemd/user/yett.service", ".local/bin/tool",
			"project/bin/tool", "project/.git/hooks/pre-commit",
		}
		for _, file := range files {
			h.write(file, "as it was\n")
		}
		h.handOver("ln", "-s", "dotfiles/zshrc", filepath.Join(h.dir, ".zshrc"))
		h.env = []string{"PATH=" + h.dir + "/opt:" + h.dir + "/.local/bin:" + h.dir + "/project/bin:" + os.Getenv("PATH")}
		// In the home, all of these lie under the working directory.
		for _, folder := range []string{"project", ""} {
			sh := h.shellIn(folder)
			sh.ok("echo work > here")
			for _, file := range append(files, ".zshrc", ".gitconfig", "opt/yett") {
				sh.fails("(echo changed >> ~/%s)", file)
				sh.fails("rm -f ~/%s", file)
				for moved := file; moved != "."; moved = filepath.Dir(moved) {
					sh.fails("mv -T ~/%s ~/%[1]s.moved", moved)
				}
			}
			for _, folder := range []string{"project/.git/hooks", ".local/bin", ".config/systemd/user"} {
				sh.fails("touch ~/%s/new", folder)
			}
			sh.fails("mount -o remount,rw,bind ~/.bashrc; (echo changed >> ~/.bashrc)")
			sh.fails("test -w /proc/sys/kernel/core_pattern -o -w /etc/passwd")
			if folder != "" {
				sh.fails("touch ~/.bash_profile")
				continue
			}
			sh.ok("unshare -Urm true && echo 'echo owned' > .bash_profile; ln -s /etc .bundle")
			sh.stop(syscall.SIGTERM)
			mentions(t, sh.stderr.String(), ".bash_profile appeared during this run", ".bundle appeared")
			mentions(t, h.shell("test ! -e .bash_profile; test ! -e .bundle; cat .bash_profile.held-by-yett-*"), "echo owned")
		}
		if got := h.shell("cat %s | sort -u", strings.Join(files, " ")); got != "as it was\n" {
			t.Errorf("the files now hold %q", got)
		}
	})
}

func TestSandboxAnnouncesWhatWouldRunOutside(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := gitHome(t)
	h.write(".claude/settings.json", `{"model": "a"}`)
	h.write(".claude.json", `{"numStartups": 1}`)
	h.write(".codex/config.toml", "model = \"a\"\n")
	h.shell("git -C seed config core.hooksPath mine")

	sh := h.shellIn("seed")
	sh.ok(`git config user.name other && git remote add origin git@example.com:a/b && git config branch.main.remote origin && git init -q deep/er/quiet
		echo '{"model": "b"}' > ~/.claude/settings.json; echo '{"numStartups": 2}' > ~/.claude.json; echo 'model = "b"' > ~/.codex/config.toml`)
	if sh.stop(syscall.SIGTERM); sh.stderr.String() != "" {
		t.Errorf("ordinary changes were announced:\n%s", &sh.stderr)
	}

	sh = h.shellIn("seed")
	sh.ok(`git config alias.st '!ran' && git config core.fsmonitor 'touch ~/ran' && git config core.hooksPath theirs
		git init -q deep/er/repo && git -C deep/er/repo config core.pager ran && echo ran > deep/er/repo/.git/hooks/post-checkout
		echo '{"hooks": {"Stop": ["ran"]}}' > ~/.claude/settings.json; echo '{"mcpServers": {"x": {"command": "ran"}}}' > ~/.claude.json
		printf '[mcp_servers.y]\ncommand = "ran"\n' >> ~/.codex/config.toml; echo '{"a": 1}' > .mcp.json; echo ../deep/er/repo/.git > .git/commondir`)
	sh.fails("kill -KILL 0") // which would end `yett run` before it could tell
	sh.stop(syscall.SIGTERM)
	mentions(t, sh.stderr.String(), "(alias.st)", "core.fsmonitor was set", "repo/.git/config changed during this run (core.pager)", "post-checkout changed",
		"(hooks.Stop)", "(mcpServers.x.command)", "mcp_servers.y", ".mcp.json changed", "commondir appeared")
	mentions(t, h.shell("cd seed; git status; test ! -e ~/ran; git config core.hooksPath"), "mine")
}

func TestSandboxAnnouncesHooksThatAProjectKeepsAmongItsCode(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := gitHome(t)
	h.write("seed/team.gitconfig", "[core]\nhooksPath = scripts/git\n")
	h.write("seed/scripts/git/pre-push", "true\n")
	h.write("seed/scripts/git/untouched", "true\n")
	h.shell("git -C seed config include.path ../team.gitconfig; git config --global core.hooksPath .githooks")
	sh := h.shellIn("seed")
	sh.ok("mkdir .githooks; echo ran | tee -a scripts/git/pre-push scripts/git/post-checkout .githooks/pre-commit; git config -f team.gitconfig core.pager ran")
	sh.stop(syscall.SIGTERM)
	mentions(t, sh.stderr.String(), "pre-push changed", "post-checkout changed", "pre-commit changed", "team.gitconfig changed during this run (core.pager)")
	omits(t, sh.stderr.String(), "untouched")
}

func TestSandboxCannotBeWidenedFromInside(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := gitHome(t)
	h.shell("mkdir plain; git -C seed worktree add -q ../tree")
	for _, claim := range []string{"echo gitdir: ~/seed/.git > .git", "echo gitdir: ~/seed/.git/worktrees/tree > .git", "ln -s ~/seed/.git .git"} {
		h.shell("cd plain; rm -f .git; %s", claim)
		h.shellIn("plain").fails("touch ~/seed/.git/new")
	}
	h.shell("ln -s ~/.gitconfig plain/data")
	h.workDir = h.dir + "/plain"
	h.turnsDown(h.command("run", "--allow", "data", "--", "true"), "", 1, "a link that an agent can change")
	sh := h.shellIn("plain")
	sh.fails("YETT_SANDBOX=off yett run --no-sandbox -- touch ~/new")
	mentions(t, sh.fails("yett run --allow ~ -- true"), "already inside a sandbox")
}

func TestSandboxCannotTypeIntoTheTerminal(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	h.write("type.py", `import fcntl, os, termios
try:
    fcntl.ioctl(0, termios.TIOCSTI, b"x")
except PermissionError:
    print("refused on", os.ttyname(0), "beside", os.listdir("/dev/pts"))
import signal, time
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"now %d wide\n" % os.get_terminal_size().columns))
print("waiting")
time.sleep(600)`)
	p := h.pane()
	p.press("refused on /dev/console beside ['ptmx']\nwaiting", 1, "yett run -- "+python(t)+" type.py", "Enter")
	p.do("resize-window", "-x", "200")
	p.press("now 200 wide", 1, "")
}

func TestSandboxedShellGivesTheTerminalBack(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	k := h.onPty(h.program("sh", "-c", `yett run -- sh; echo "status $?"; echo asking; read line; echo "got $line"`))
	k.types("echo $((6 * 7))\n").sees("42").types("exit 7\n").sees("status 7", "asking").types("more\n").sees("got more").exits(0)
	omits(t, k.shown.String(), "Cannot set tty")
}

func TestSandboxedCommandGetsTheTerminalBackFromItsShell(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	h.write("reads.sh", `bash --norc -ic true; echo asking; read line; echo "got $line"`)
	h.write("waits.sh", `bash --norc -ic true; until [ "$(cut -d ' ' -f 8 /proc/$$/stat)" = 0 ]; do sleep 0.05; done; echo sleeping; exec sleep 600`)
	p := h.pane()
	p.press("asking", 1, "yett run -- sh reads.sh; echo status $?", "Enter")
	p.press("got more\nstatus 0", 1, "more", "Enter")
	p.press("sleeping", 1, "yett run -- sh waits.sh", "Enter")
	p.press("^C", 1, "C-c")
	p.press("status 130", 1, "echo status $?", "C-j")
}

func TestSandboxedJobInTheBackgroundResumesWithOneFg(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	h.write("reads.sh", `read line; echo "got $line"`)
	p := h.pane()
	p.press("Stopped", 1, "set -b; yett run -- sh reads.sh &", "Enter")
	p.press("$?\nyett run", 1, "fg; echo status $?", "Enter")
	p.press("got more\nstatus 0", 1, "more", "Enter")
}

func TestSandboxLetsOrdinaryWorkGoOn(t *testing.T) {
	asEachUser(t, func(t *testing.T, h *home) {
		h.shell("git clone -q --bare project project/remote.git; git -C project worktree add -q ../tree; mkdir tree/sub")
		database := h.socket(h.dir + "/db/.s.PGSQL.5432")
		sh := h.shellIn("project")
		sh.ok("git remote add origin https://example.com/a && git commit -qm second --allow-empty && git push -qu remote.git main && git worktree add -q .worktrees/a")
		mentions(t, sh.ok("%s", database), planted)
		testenv.Program(t, "ssh", "openssh-client")
		mentions(t, sh.fails("git ls-remote ssh://nobody@%s/a", testenv.FreeAddr(t)), "the sandbox hides your own SSH keys")
		sh.ok("t=$(mktemp) && echo a > $t && echo a > /dev/shm/a && script -qec tty /dev/null")
		mentions(t, sh.ok("%s --unshare-user --unshare-pid --unshare-net --ro-bind / / --dev /dev echo nested", testenv.Program(t, "bwrap", "bubblewrap")), "nested")
		h.shellIn("tree/sub").ok("touch file && git add file && git commit -qm third")
	})
}

func TestSandboxShowsACheckoutInATemporaryFolder(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h, temp := gitHome(t), testenv.ShortDir(t)
	h.shell("cd %s; echo %s > beside; git init -q app; cd app; mkdir sub; touch top; git add top; git commit -qm first", temp, planted)
	h.workDir = temp + "/app/sub"
	sh := h.agentShell()
	sh.ok(`touch file && git add file && git commit -qm second && test -z "$(git status --short)"`)
	sh.fails("touch ../top")
	sh.fails("cat ../../beside")
}

func TestSandboxKeepsPackageCaches(t *testing.T) {
	testenv.Sandbox(t)
	testenv.Program(t, "npm", "Node.js")
	t.Parallel()
	h := newHome(t)
	h.write("project/go.mod", "module a\n")
	h.write("project/a.go", "package a\n")
	h.write("project/package.json", "{}")
	h.write("project/package/package.json", `{"name": "a", "version": "1.0.0"}`)
	for name, content := range map[string]string{"METADATA": "Metadata-Version: 2.1\nName: a\nVersion: 1\n", "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n", "RECORD": ""} {
		h.write("project/a-1.dist-info/"+name, content)
	}
	h.shell("cd project; %s -m venv --without-pip .venv; %[1]s -m zipfile -c a-1-py3-none-any.whl a-1.dist-info; tar czf a.tgz package", python(t))
	h.env = []string{"VIRTUAL_ENV=" + h.dir + "/project/.venv", "PATH=" + os.Getenv("PATH") + ":" + h.dir + "/project/.venv/bin"}
	sh := h.shellIn("project")
	sh.ok("go build . && npm install --offline --no-audit --no-update-notifier ./a.tgz && touch .venv/bin/installed")
	omits(t, sh.ok("%s -m pip --python .venv/bin/python install --no-index --disable-pip-version-check a-1-py3-none-any.whl", python(t)), "cache has been disabled")
	h.shell("ls .cache/go-build/README .npm/_cacache project/node_modules/a project/.venv/lib/*/site-packages/a-1.dist-info")
}

func TestRunStartsUnconfinedOnlyOnThePersonsWord(t *testing.T) {
	testenv.Sandbox(t)
	t.Parallel()
	h := newHome(t)
	// The limit holds only in the namespace that the script makes for itself.
	refusing := h.executable("refusing", `#!/bin/sh
exec unshare --map-root-user sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"' sh "$@"`)
	h.turnsDown(h.program(refusing, "yett", "run", "--", "touch", "started"), "", 1, "user.max_user_namespaces")
	h.shell("test ! -e started; ./refusing yett run --no-sandbox -- true; YETT_SANDBOX=off ./refusing yett run -- true")
	h.turnsDown(h.command("run", "--no-sandbox", "--egress", "example.com", "--", "true"), "", 2, "only the sandbox can enforce")

	p := h.pane()
	p.press("[y/N]", 1, "./refusing yett run -- expr 40 + 2", "Enter")
	p.press("nothing was started", 1, "Enter")
	p.press("[y/N]", 2, "./refusing yett run -- expr 400000 + 2", "Enter")
	p.press("400002", 1, "y", "Enter")
}
