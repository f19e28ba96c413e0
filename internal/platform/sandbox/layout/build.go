package layout

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Options say whose sandbox it is. They must come from the person: nothing here
// may be read from a place that a confined program can write.
type Options struct {
	// Getenv reads the person's environment, in which HOME must be set.
	Getenv func(string) string
	// Dir is the working directory.
	Dir string
	// Command is the program that will run.
	Command string
	// Yett lists Yett's own homes and sockets, which nothing can reveal.
	Yett []string
	// Allow lists more paths to make writable, hidden ones included.
	Allow []string
}

// ForAgent lays out the sandbox of `yett run`, in which ordinary work goes on.
func ForAgent(o Options) (*Layout, error) {
	l, err := start(o)
	if err != nil {
		return nil, err
	}
	if rule := l.Rules.at(l.Dir); rule.Access == Hidden && rule.Path != "/run" {
		return nil, fmt.Errorf("the working directory is hidden in the sandbox, since %s is %s: start in another", rule.Path, rule.Why)
	}
	if l.Dir != "/" {
		delete(l.Rules, l.Dir)
	}
	l.add(o.Dir, Rule{Access: Writable, Why: "the working directory"})
	l.openRepository()
	l.openTools(caches, o.Command, "a package cache")
	l.openClients(o.Command)
	l.protectPrograms(o.Command)
	l.protectStartup()
	l.protectRepositories()
	l.finish()
	return l, nil
}

// start sets the rules that every sandbox has.
func start(o Options) (*Layout, error) {
	l := &Layout{Rules: Rules{}, getenv: o.Getenv, home: o.Getenv("HOME")}
	if !filepath.IsAbs(l.home) {
		return nil, fmt.Errorf("HOME is %q, so the sandbox cannot tell where your keys are", l.home)
	}
	l.Dir, _ = resolve(o.Dir)
	l.add("/", Rule{Access: ReadOnly, Why: whyOutside})
	l.add("/run", Rule{Access: Hidden, Why: "where the machine's services take orders: Docker, the session bus, ssh-agent"})
	for _, dir := range l.expand("/tmp /var/tmp /dev/shm $XDG_RUNTIME_DIR") {
		if isDir(dir) {
			l.add(dir, Rule{Access: Private, Why: whyTemporary})
		}
	}
	if isDir(l.home) {
		l.add(l.home, Rule{Access: ReadOnly, Why: whyOutside})
	}
	for _, path := range o.Yett {
		l.add(path, Rule{Access: Hidden, Why: whyYett, Fix: "Use Yett's own commands in a terminal outside."})
	}
	for _, path := range o.Allow {
		if err := l.allow(path); err != nil {
			return nil, err
		}
	}
	l.hideSecrets()
	return l, nil
}

const (
	whyOutside = "outside the working directory"
	whyYett    = "Yett's own"
	whyAllowed = "named by --allow"

	whyTemporary = "a temporary folder"
	whySettings  = "a program's settings, in your home"
	whyInstalled = "an installation whose programs are on PATH"
)

func (l *Layout) allow(path string) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("--allow needs a path that exists: %w", err)
	}
	resolved, links := resolve(path)
	if rule := l.Rules.at(resolved); rule.Why == whyYett || Within(resolved, "/proc") || resolved == "/" {
		return fmt.Errorf("--allow cannot open %s, which would leave no sandbox", path)
	}
	// An earlier run may have left such a link, for the next one to follow.
	if i := slices.IndexFunc(links, func(link string) bool { return Within(link, l.Dir) }); i >= 0 && !Within(resolved, l.Dir) {
		return fmt.Errorf("%s is a link that an agent can change: if you mean %s, give that to --allow", links[i], resolved)
	}
	delete(l.Rules, resolved)
	l.add(path, Rule{Access: Writable, Why: whyAllowed})
	return nil
}

// openTools makes the tools' folders writable, but never one that is hidden, or
// that a link or a variable has put around the home.
func (l *Layout) openTools(tools []tool, command, why string) {
	home, _ := resolve(l.home)
	for _, t := range tools {
		folders := l.expand(t.folders)
		if slices.ContainsFunc(folders, missing) && l.installed(t, command) {
			for _, folder := range folders {
				_ = os.MkdirAll(folder, 0o700) // The tool will say so if it needs the folder.
			}
		}
		for _, folder := range folders {
			resolved, links := resolve(folder)
			switch around := l.Rules.at(resolved).Access; {
			case around == Hidden || Within(home, resolved):
			case isDir(resolved):
				l.add(folder, Rule{Access: Writable, Why: why})
			case around == Writable && !slices.ContainsFunc(links, func(link string) bool { return l.Rules.at(link).Access == Writable }):
				l.Exposed.Unmade = append(l.Exposed.Unmade, resolved)
			}
		}
	}
}

func (l *Layout) openClients(command string) {
	const why = "an agent client's own state"
	l.openTools(clients, command, why)
	state := l.expand(claudeState)[0]
	if missing(state) && l.getenv("CLAUDE_CONFIG_DIR") == "" && l.installed(tool{programs: "claude"}, command) {
		_ = os.WriteFile(state, []byte("{}\n"), 0o600) // Claude Code will say so if it needs the file.
	}
	if info, err := os.Stat(state); err == nil && info.Mode().IsRegular() {
		l.add(state, Rule{Access: Writable, Why: why})
	}
	for _, folder := range l.expand(clientScratch) {
		if l.Rules.For(folder).Access == Writable && isDir(filepath.Dir(folder)) && os.MkdirAll(folder, 0o700) == nil {
			l.add(folder, Rule{Access: Private, Why: "where a client keeps the shell code of each session"})
		}
	}
	for _, folder := range l.expand(clientPrograms) {
		if exists(folder) {
			l.protect(folder, "code that a client runs outside the sandbox too")
		}
	}
	for root, globs := range settings {
		dirs := l.expand(root)
		if root == "." {
			dirs = []string{l.Dir}
		}
		for _, dir := range dirs {
			l.watchSettings(dir, globs)
		}
	}
}

func (l *Layout) watchSettings(dir, globs string) {
	for glob := range strings.FieldsSeq(globs) {
		l.Exposed.Settings = append(l.Exposed.Settings, Pattern{dir, glob})
	}
}

// protect keeps a path read-only, even in a writable folder, and visible, even
// in a private one.
func (l *Layout) protect(path, why string) {
	resolved, links := resolve(path)
	around := l.Rules.at(resolved)
	switch {
	case around.Access == Hidden && around.Path != "/run":
	case missing(resolved):
		if around.Access == Writable {
			l.Exposed.Absent = append(l.Exposed.Absent, resolved)
		}
	case around.Access != ReadOnly || len(links) > 0:
		l.add(path, Rule{Access: ReadOnly, Why: why})
	}
}

// protectPrograms covers PATH and Yett's binary. A project's own folders on PATH
// stay writable, or nothing could be installed there.
func (l *Layout) protectPrograms(command string) {
	venv := filepath.Join(cmp.Or(l.getenv("VIRTUAL_ENV"), "/nonexistent"), "bin")
	for _, dir := range filepath.SplitList(l.getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			l.watchSettings(filepath.Join(l.Dir, dir), impostors)
		} else if own := dir == venv || strings.HasSuffix(dir, "/node_modules/.bin") || dir == l.Dir; own && l.Rules.For(dir).Access == Writable {
			l.watchSettings(dir, impostors)
		} else {
			l.protect(dir, "on PATH")
			if prefix := l.installation(dir); prefix != "" && !Within(l.Dir, prefix) {
				l.protect(prefix, whyInstalled)
			}
		}
	}
	l.protect(executable(), "Yett's binary")
	if filepath.IsAbs(command) && l.Rules.For(command).Access == Private {
		l.protect(command, "the command")
	}
}

// installation returns the prefix, such as a conda environment's, of which dir on
// PATH is the bin. It is empty for a project's own bin, or any other folder.
func (l *Layout) installation(dir string) string {
	prefix := filepath.Dir(dir)
	has := func(name string) bool { return exists(filepath.Join(prefix, name)) }
	if filepath.Base(dir) != "bin" || Within(l.home, prefix) || has(".git") || has("pyvenv.cfg") || !has("lib") {
		return ""
	}
	return prefix
}

// executable is the path of this binary, or / if that is unknown.
func executable() string {
	path, _ := os.Executable()
	return cmp.Or(path, "/")
}

func (l *Layout) protectStartup() {
	for _, path := range l.expand(startup) {
		l.protect(path, "read when you log in, open a shell or use an everyday tool")
	}
	for _, path := range l.expand(system) {
		l.protect(path, "part of the system")
	}
	// Too many programs run what they find in a home for any list to name them all.
	if l.Rules.For(l.home).Access == Writable {
		for _, path := range (Pattern{l.home, ".*"}).Find() {
			if filepath.Base(path) != ".git" {
				l.protect(path, whySettings)
			}
		}
	}
}

// finish adds the rules that depend on all the others.
func (l *Layout) finish() {
	for _, dir := range l.expand("$TMPDIR") {
		if l.Rules.For(dir).Access != Writable && isDir(dir) {
			l.add(dir, Rule{Access: Private, Why: whyTemporary})
		}
	}
	for _, path := range l.expand(runKept) {
		if exists(path) {
			l.add(path, Rule{Access: ReadOnly, Why: "a service of this machine"})
		}
	}
	// Root's files seem to be nobody's inside, and ssh refuses to include those.
	for _, file := range (Pattern{"/etc/ssh/ssh_config.d", "*.conf"}).Find() {
		if content, err := os.ReadFile(file); err == nil {
			l.Replace(file, append(content, '\n'), "part of the system")
		}
	}
	l.hideSockets()
	for path, rule := range l.Rules {
		if (rule.Access == ReadOnly || rule.Access == Hidden) && path != "/" && l.Rules.at(filepath.Dir(path)).Access == Writable && exists(path) {
			l.Exposed.Fixed = append(l.Exposed.Fixed, path)
		}
	}
}
