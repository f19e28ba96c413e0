// Package watch looks after the files that a sandbox must leave writable, yet
// whose content may later run outside it: git's configuration, a client's
// settings, and start-up files that do not exist yet. It cannot tell who wrote to
// one, so it says what changed, and whatever it undoes can be put back.
package watch

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/yett/internal/platform/sandbox/layout"
)

const (
	every = 250 * time.Millisecond
	// maxFile is more than any settings file holds. A larger one is announced.
	maxFile = 32 << 20
	// maxNamed bounds the settings that one announcement names.
	maxNamed = 5
)

// A Watcher announces changes, from the moment when it was made.
type Watcher struct {
	layout   *layout.Layout
	announce func(string)
	since    time.Time
	// git is found before a confined program could put another on PATH.
	git string
	// hooks and includes are what git's configuration named at the start.
	hooks    []layout.Pattern
	includes []string

	mu    sync.Mutex
	files map[string]snapshot
	fixed map[string]os.FileInfo
}

// A snapshot is a file at one moment. The zero one is a file that does not exist.
type snapshot struct {
	info    os.FileInfo
	content string
}

// New notes what the exposed files hold. Call it before the command starts.
func New(l *layout.Layout, announce func(string)) *Watcher {
	w := &Watcher{layout: l, announce: announce, files: map[string]snapshot{}, fixed: map[string]os.FileInfo{}}
	w.since = time.Now().Add(-10 * time.Millisecond) // Files are dated by a coarser clock.
	w.git, _ = exec.LookPath("git")                  // Without it, any change to a configuration is announced.
	var tops []string
	for _, dir := range l.Exposed.GitDirs {
		for _, file := range gitFiles(dir) {
			w.update(file)
		}
		w.followConfig(filepath.Join(dir, "config"), filepath.Dir(dir))
		tops = append(tops, filepath.Dir(dir))
	}
	for _, file := range l.Exposed.GitConfigs {
		w.update(file)
		w.followConfig(file, tops...)
	}
	for _, file := range w.settings() {
		w.update(file)
	}
	for _, path := range l.Exposed.Fixed {
		w.fixed[path], _ = os.Lstat(path)
	}
	return w
}

// Follow checks again and again, until ctx ends.
func (w *Watcher) Follow(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
			w.Check()
		}
	}
}

// Check announces what has changed since the last check.
func (w *Watcher) Check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	exposed := w.layout.Exposed
	for _, dir := range exposed.GitDirs {
		w.checkRepository(dir, true)
	}
	for _, file := range w.includes {
		if before, after, changed := w.update(file); changed {
			w.checkConfig(file, before.content, after.content, false)
		}
	}
	for _, file := range w.settings() {
		if before, after, changed := w.update(file); changed {
			w.report(file, added(settingsIn(file, before.content), settingsIn(file, after.content)))
		}
	}
	for _, path := range exposed.Absent {
		if _, err := os.Lstat(path); err == nil {
			w.setAside(path)
		}
	}
	for _, path := range exposed.Unmade {
		if links := layout.Links(path); len(links) > 0 {
			w.setAside(links[0])
		}
	}
	// A mount can be moved aside, with its folder, from a namespace that lacks it.
	for path, before := range w.fixed {
		if now, err := os.Lstat(path); err != nil || !os.SameFile(before, now) {
			delete(w.fixed, path)
			w.announce(path + " was moved or replaced during this run. If that was not you, look at it before anything runs it.")
		}
	}
}

// Finish is the last check. It also looks for repositories that are deeper down.
func (w *Watcher) Finish() {
	w.Check()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, dir := range findRepositories(w.layout.Dir) {
		w.checkRepository(dir, false)
	}
}

func (w *Watcher) settings() (files []string) {
	for _, pattern := range slices.Concat(w.layout.Exposed.Settings, w.hooks) {
		files = append(files, pattern.Find()...)
	}
	return files
}

// update reads a file again if the kernel says that it has changed.
func (w *Watcher) update(file string) (before, after snapshot, changed bool) {
	before = w.files[file]
	info, err := os.Stat(file)
	if err != nil || info.IsDir() {
		return before, before, false
	}
	// Two writes within one tick of the kernel's clock get the same time.
	settled := time.Since(changedAt(info)) > 2*every
	if before.info != nil && os.SameFile(before.info, info) && changedAt(before.info).Equal(changedAt(info)) && settled {
		return before, before, false
	}
	after = snapshot{info, read(file, info)}
	w.files[file] = after
	return before, after, after.content != before.content
}

// read returns what a file holds, or else words that differ whenever it changes.
func read(file string, info os.FileInfo) string {
	if info.Mode().IsRegular() && info.Size() <= maxFile {
		// It may be a pipe by now, which must not hold the watcher up.
		if f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			defer f.Close()
			_ = f.SetReadDeadline(time.Now())
			content, _ := io.ReadAll(io.LimitReader(f, maxFile))
			return string(content)
		}
	}
	return fmt.Sprint("unreadable since ", changedAt(info))
}

// A setting is one value in a file. Its name is empty where the file has no names.
type setting struct{ name, value string }

func added(before, after []setting) []setting {
	known := map[setting]bool{}
	for _, s := range before {
		known[s] = true
	}
	return slices.DeleteFunc(slices.Clone(after), func(s setting) bool { return known[s] })
}

// report names settings and not their values, which may be secrets.
func (w *Watcher) report(file string, changes []setting) {
	if len(changes) == 0 {
		return
	}
	var names []string
	for _, s := range changes {
		if s.name != "" && !slices.Contains(names, s.name) {
			names = append(names, s.name)
		}
		if len(names) > maxNamed {
			names[maxNamed] = "and more"
			break
		}
	}
	what := file + " changed during this run"
	if len(names) > 0 {
		what += " (" + strings.Join(names, ", ") + ")"
	}
	w.announce(what + ". It can run programs outside the sandbox: if that was not you, look at it first.")
}

// setAside gives a path a name that nothing reads.
func (w *Watcher) setAside(path string) {
	aside := path + ".held-by-yett-" + strings.ToLower(rand.Text()[:4])
	if err := os.Rename(path, aside); err != nil {
		w.announce(fmt.Sprintf("%s appeared during this run, and takes effect outside the sandbox. Look at it now: it could not be set aside (%v).", path, err))
		return
	}
	w.announce(fmt.Sprintf("%s appeared during this run, and would take effect outside the sandbox. It is now %s: if you want it, rename it after the run.", path, aside))
}
