package layout

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// A Kind is a way to put something at a path.
type Kind int

// The kinds of Mount.
const (
	// Bind shows Source read-only, and BindWritable as it is. Neither follows a link.
	Bind Kind = iota
	BindWritable
	// Folder is empty but for later mounts, and read-only. Scratch is writable.
	Folder
	Scratch
	// File is read-only, and holds Content.
	File
)

// A Mount is one step in building a sandbox's files.
type Mount struct {
	Kind    Kind
	Path    string
	Source  string `json:",omitempty"`
	Content []byte `json:",omitempty"`
	// Optional is set where failing only leaves less to see.
	Optional bool `json:",omitempty"`
}

const (
	// noteName is the file that a hidden folder has in place of its own.
	noteName = "HIDDEN-BY-YETT.txt"
	// maxEntries bounds a folder that is rebuilt entry by entry.
	maxEntries = 1000
)

// Mounts lists the steps that build the layout, each folder before what it holds.
func (l *Layout) Mounts() []Mount {
	mounts := plan{}
	rebuilt := map[string]Kind{}
	for path, rule := range l.Rules {
		parent := filepath.Dir(path)
		around := l.Rules.at(parent)
		switch {
		case around.source != "" && around.Access == Writable: // A copy has nothing of the machine's in it.
			continue
		case path == "/" && l.Dir == "/", rule.Access == Writable:
			mounts.put(Mount{Kind: BindWritable, Path: path, Source: cmp.Or(rule.source, path)})
		case rule.Access == Private:
			mounts.put(Mount{Kind: Scratch, Path: path})
		case rule.content != nil:
			mounts.put(Mount{Kind: File, Path: path, Content: rule.content})
		case rule.Access == ReadOnly:
			mounts.put(Mount{Kind: Bind, Path: path, Source: cmp.Or(rule.source, path)})
		case around.Access != Hidden && around.Access != Private:
			mounts.cover(rule)
		}
		// A cover falls off a file that is replaced from outside, as git replaces its
		// stored passwords, and cannot be put on one that is yet to be made.
		if around.Access == ReadOnly && (rule.Access == Hidden && !isDir(path) || rule.Fix != "" && rule.content != nil) {
			for missing(parent) {
				parent = filepath.Dir(parent)
			}
			rebuilt[parent] = Folder
		}
		// Renaming a folder would take what is protected in it out of the way.
		if around.Access == Writable && exists(path) {
			for dir := filepath.Dir(path); dir != around.Path; dir = filepath.Dir(dir) {
				mounts.put(Mount{Kind: BindWritable, Path: dir, Source: dir})
			}
			l.mountTarget(mounts, path)
		}
	}
	// A tool that is not among the known ones can then make a cache, for one run.
	for _, cache := range l.expand("$XDG_CACHE_HOME") {
		if cache, _ = resolve(cache); l.Rules.at(cache).Access == ReadOnly {
			rebuilt[cache] = Scratch
		}
	}
	for dir, kind := range rebuilt {
		if dir != "/" && l.Rules.at(dir).Access == ReadOnly {
			mounts.rebuild(dir, kind)
		}
	}
	return slices.SortedFunc(maps.Values(mounts), func(a, b Mount) int { return cmp.Compare(a.Path, b.Path) })
}

// mountTarget makes a mount point of what a link leads to. To make its sandbox,
// bwrap remounts every mount by its path, and so follows a link that is one.
func (l *Layout) mountTarget(mounts plan, link string) {
	target, _ := resolve(link)
	if _, own := l.Rules[target]; own || !exists(target) {
		return
	}
	if kind, shown := map[Access]Kind{Writable: BindWritable, ReadOnly: Bind}[l.Rules.at(target).Access]; shown {
		mounts.put(Mount{Kind: kind, Path: target, Source: target})
	}
}

// A plan has at most one mount for a path.
type plan map[string]Mount

func (p plan) put(m Mount) { p[m.Path] = m }

// cover puts a note in the place of what is hidden. As a comment, it leaves most
// kinds of settings file valid.
func (p plan) cover(rule Rule) {
	note := fmt.Appendf(nil, "# Hidden by Yett's sandbox: this is %s. %s\n", rule.Why, rule.Advice())
	switch info, err := os.Lstat(rule.Path); {
	case err != nil:
	case info.Mode().Type() == fs.ModeDir:
		p.put(Mount{Kind: Folder, Path: rule.Path})
		p.put(Mount{Kind: File, Path: filepath.Join(rule.Path, noteName), Content: note})
	default:
		p.put(Mount{Kind: File, Path: rule.Path, Content: note})
	}
}

// rebuild replaces a folder with one that has the entries that it has now.
func (p plan) rebuild(dir string, kind Kind) {
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) > maxEntries {
		return
	}
	p.put(Mount{Kind: kind, Path: dir})
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if _, taken := p[path]; !taken {
			p.put(Mount{Kind: Bind, Path: path, Source: path, Optional: true})
		}
	}
}

// Advice says how to get at what the rule keeps back, or is empty.
func (r Rule) Advice() string {
	switch allow := "start again with `yett run --allow PATH`."; {
	case r.Access == Writable:
		return ""
	case r.Why == whyYett:
		return r.Fix
	case r.Fix != "":
		return r.Fix + " Or the person can " + allow
	default:
		return "To open it, the person can " + allow
	}
}
