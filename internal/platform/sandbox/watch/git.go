package watch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/platform/lazyregexp"
	"example.com/yett/internal/platform/sandbox/layout"
)

// These match a name as `git config --list` spells it, then a newline and its value.
var (
	// harmless settings are what everyday git commands write.
	harmless = lazyregexp.New(`(?s)^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf|sparsecheckout(cone)?)|` +
		`user\.(name|email)|(pull|push|init|lfs|gui|index)\.[a-z]+|extensions\.[a-z]+|(commit|tag)\.gpgsign|lfs\..*\.(access|locksverify)|` +
		`branch\..*\.(remote|pushremote|merge|rebase|description|vscode-merge-base|gh-merge-base)|submodule\..*\.active|` +
		`remote\..*\.(fetch|push|tagopt|promisor|partialclonefilter|gh-resolved))\n|` +
		`^(remote|submodule)\..*\.(push)?url\n(https?://|ssh://|git://|\w+@[\w.-]+:)|^core\.fsmonitor\n(true|false)$|` +
		`^filter\.lfs\.[a-z]+\n(true|git-lfs (clean -- %f|smudge -- %f|filter-process))$`)
	// immediate settings are run by a mere `git status`, and so by a shell's prompt
	// or an editor, before anyone could read an announcement.
	immediate = regexp.MustCompile(`^(core\.(fsmonitor|hookspath)|filter\..*|hook\..*|include\.path|includeif\..*)$`)
)

// gitFiles lists the files in a git directory that name programs, or are programs.
func gitFiles(dir string) (files []string) {
	for glob := range strings.FieldsSeq("config config.worktree commondir hooks/* worktrees/*/config.worktree worktrees/*/commondir modules/*/config") {
		files = append(files, layout.Pattern{Dir: dir, Glob: glob}.Find()...)
	}
	return slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, ".sample") })
}

// followConfig adds to the watch the hooks and further files that a configuration names, as
// a project does to keep them among its code. Tops are the checkouts that it governs.
func (w *Watcher) followConfig(file string, tops ...string) {
	content := w.files[file].content
	if lower := strings.ToLower(content); !strings.Contains(lower, "hookspath") && !strings.Contains(lower, "[include") {
		return // Most starts are spared running git.
	}
	for _, s := range w.gitSettings(content) {
		switch {
		case s.name == "core.hookspath":
			// In a linked worktree, git looks from that one's top.
			for _, from := range append([]string{w.layout.Dir}, tops...) {
				w.hooks = append(w.hooks, layout.Pattern{Dir: configuredPath(from, s.value), Glob: "*"})
			}
		case strings.HasPrefix(s.name, "include") && strings.HasSuffix(s.name, ".path") && len(w.includes) < maxIncludes:
			included := configuredPath(filepath.Dir(file), s.value)
			w.includes = append(w.includes, included)
			w.update(included)
			w.followConfig(included, tops...)
		}
	}
}

// maxIncludes ends a loop of files that include each other.
const maxIncludes = 64

// configuredPath reads a path in git's configuration, which may be relative to from.
func configuredPath(from, path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	} else if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(from, path)
}

// checkRepository announces changes in a git directory. If known, its state at
// the start was noted, so that what is new can be told from the rest, and undone.
func (w *Watcher) checkRepository(dir string, known bool) {
	for _, file := range gitFiles(dir) {
		_, noted := w.files[file]
		if info, err := os.Stat(file); err != nil || !known && !noted && changedAt(info).Before(w.since) {
			continue
		}
		before, after, changed := w.update(file)
		switch name := filepath.Base(file); {
		case !changed:
		case filepath.Base(filepath.Dir(file)) == "hooks":
			w.report(file, []setting{{}})
		case name != "commondir":
			w.checkConfig(file, before.content, after.content, known)
		case filepath.Base(filepath.Dir(filepath.Dir(file))) != "worktrees" || strings.TrimSpace(after.content) != "../..":
			// It has git read another folder's configuration and hooks.
			delete(w.files, file)
			w.setAside(file)
		}
	}
}

func (w *Watcher) checkConfig(file, before, after string, undo bool) {
	old := w.gitSettings(before)
	changes := slices.DeleteFunc(added(old, w.gitSettings(after)), func(s setting) bool { return harmless().MatchString(s.name + "\n" + s.value) })
	// Through a link, the edit would be made to some other file.
	undo = undo && len(layout.Links(file)) == 0
	w.report(file, slices.DeleteFunc(changes, func(s setting) bool {
		if !undo || !immediate.MatchString(s.name) || w.restore(file, s.name, old) != nil {
			return false
		}
		w.announce(fmt.Sprintf("%s was set in %s during this run, and taken out again, since a mere `git status` would run it outside the sandbox. "+
			"If you want it, set it to %q after the run.", s.name, file, s.value))
		return true
	}))
}

// restore gives a setting the values that it had.
func (w *Watcher) restore(file, name string, old []setting) error {
	_, err := w.gitConfig("", "--file", file, "--unset-all", "--", name)
	for _, s := range old {
		if s.name == name && err == nil {
			_, err = w.gitConfig("", "--file", file, "--add", "--", name, s.value)
		}
	}
	return err
}

// gitSettings has git read a configuration. One that it cannot read is one setting.
func (w *Watcher) gitSettings(content string) (settings []setting) {
	listing, err := w.gitConfig(content, "--file", "-", "--no-includes", "--null", "--list")
	if err != nil {
		return []setting{{value: content}}
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		if name, value, _ := strings.Cut(entry, "\n"); name != "" {
			settings = append(settings, setting{name, value})
		}
	}
	return settings
}

func (w *Watcher) gitConfig(input string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, w.git, append([]string{"config"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin = "/", []string{"GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(input)
	out, err := cmd.Output()
	return string(out), err
}

// maxFolders bounds the search for repositories, which goes level by level.
const maxFolders = 2000

// findRepositories lists the git directories under root, and those that .git
// files there name.
func findRepositories(root string) (found []string) {
	queue := []string{root}
	for i := 0; i < min(len(queue), maxFolders); i++ {
		dir := queue[i]
		entries, _ := os.ReadDir(dir)
		has := func(name string) bool {
			return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
		}
		if has("HEAD") && (has("config") || has("commondir")) {
			found = append(found, dir)
			queue = append(queue, filepath.Join(dir, "modules"))
			continue
		}
		for _, entry := range entries {
			switch path := filepath.Join(dir, entry.Name()); {
			case entry.Name() == ".git" && entry.Type().IsRegular():
				queue = append(queue, layout.Pointee(path))
			case entry.Name() == ".git", entry.IsDir() && entry.Name() != "node_modules":
				queue = append(queue, path)
			}
		}
	}
	return found
}
