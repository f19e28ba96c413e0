package layout

import (
	"os"
	"path/filepath"
	"strings"
)

// maxNested bounds the repositories in the working directory that get mounts.
const maxNested = 64

// openRepository makes the working directory's repository writable, where that
// is kept elsewhere: above it, or with the main worktree.
func (l *Layout) openRepository() {
	l.Exposed.GitDirs = []string{filepath.Join(l.Dir, ".git")}
	l.Exposed.GitConfigs = l.expand("~/.gitconfig $XDG_CONFIG_HOME/git/config $GIT_CONFIG_GLOBAL")
	home, _ := resolve(l.home)
	// A repository at the home or above it holds start-up files, and not this project.
	for top := l.Dir; !Within(home, top); top = filepath.Dir(top) {
		if !exists(filepath.Join(top, ".git")) {
			continue
		}
		if dir := repositoryOf(top); dir != "" && l.Rules.at(dir).Access != Hidden {
			l.add(dir, Rule{Access: Writable, Why: "the working directory's repository"})
			l.Exposed.GitDirs = append(l.Exposed.GitDirs, dir)
			// Under /tmp the rest of the checkout would be missing, and git would not find its top.
			if around := l.Rules.at(top); around.Access == Private && around.Path != top {
				l.add(top, Rule{Access: ReadOnly, Why: whyOutside})
			}
		}
		return
	}
}

// repositoryOf returns the git directory of a checkout, or "". An agent can write
// a .git file or link, so that is believed only where the other side agrees.
func repositoryOf(top string) string {
	entry := filepath.Join(top, ".git")
	if info, err := os.Lstat(entry); err == nil && info.IsDir() {
		return entry
	}
	dir := Pointee(entry)
	if filepath.Base(filepath.Dir(dir)) == "worktrees" && Pointee(filepath.Join(dir, "gitdir")) == entry {
		return filepath.Dir(filepath.Dir(dir))
	}
	if super, _, isSubmodule := strings.Cut(dir, "/.git/modules/"); isSubmodule && Within(top, super) {
		return dir
	}
	return ""
}

// Pointee returns the path that one of git's one-line files names, or "".
func Pointee(file string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 4096 {
		return ""
	}
	content, _ := os.ReadFile(file)
	path := strings.TrimRight(strings.TrimPrefix(string(content), "gitdir: "), "\r\n")
	if !filepath.IsAbs(path) {
		path = filepath.Dir(file) + "/" + path
	}
	resolved, _ := resolve(path)
	return resolved
}

// protectRepositories covers the hooks of the repositories at the top of each
// folder that the person chose, and one level down.
func (l *Layout) protectRepositories() {
	for path, rule := range l.Rules {
		if rule.Access == Writable && (path == l.Dir || rule.Why == whyAllowed) {
			nested := append(Pattern{path, ".git"}.Find(), Pattern{path, "*/.git"}.Find()...)
			l.Exposed.GitDirs = append(l.Exposed.GitDirs, nested[:min(len(nested), maxNested)]...)
		}
	}
	const why = "where git finds programs to run, outside the sandbox too"
	for _, dir := range l.Exposed.GitDirs {
		hooks := filepath.Join(dir, "hooks")
		if !exists(dir) || l.Rules.at(dir).Access != Writable {
			continue
		} else if !isDir(dir) {
			l.protect(dir, why)
			continue
		}
		_ = os.Mkdir(hooks, 0o755) // If it cannot be made, it is watched.
		l.protect(hooks, why)
		for _, more := range (Pattern{dir, "modules/*/hooks"}).Find() {
			l.protect(more, why)
		}
	}
}
