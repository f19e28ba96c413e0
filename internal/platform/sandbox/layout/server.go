package layout

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ServerCache is where a server's sandbox has the one folder that outlasts it.
const ServerCache = "/run/yett-server"

// systemRoots are the folders of / that a server's sandbox shows.
const systemRoots = "bin sbin lib lib32 lib64 libx32 usr etc opt var sys nix gnu snap"

// A Server is a program that the gateway runs with a secret. Whatever it loads could
// read that secret, so it sees nothing that an agent can write, but for Shared.
type Server struct {
	// Cache is a folder of its own.
	Cache string
	// Copies are the places of its code, each with the copy that is shown there.
	Copies map[string]string
	// Shared are the paths that it works on, as IsShareable allows. Allowed are those
	// that the person named, and may be hidden ones. Neither may have a link in it.
	Shared, Allowed []string
}

// ForServer lays out a server's sandbox: the system, installed tools and the settings in
// the home, less all that an agent's sandbox hides. Of o it reads Getenv and Yett.
func ForServer(o Options, s Server) (*Layout, error) {
	for _, path := range slices.Concat(s.Shared, s.Allowed) {
		if links := Links(path); len(links) > 0 {
			return nil, fmt.Errorf("%s has become a link, which could lead anywhere", links[0])
		}
	}
	l, err := start(Options{Getenv: o.Getenv, Dir: o.Getenv("HOME"), Yett: o.Yett, Allow: s.Allowed})
	if err != nil {
		return nil, err
	}
	l.hideAgentsPlaces()
	for _, path := range s.Shared {
		if l.IsShareable(path) {
			l.Rules[path] = Rule{Path: path, Access: Writable, Why: whyAllowed}
		}
	}
	for path, from := range s.Copies {
		rule := Rule{Path: path, Access: ReadOnly, Why: "a copy of the server's code", source: from}
		if info, err := os.Lstat(from); err == nil && info.IsDir() {
			rule.Access = Writable // Interpreters and package managers keep caches beside the code.
		}
		l.Rules[path] = rule
	}
	l.Rules[ServerCache] = Rule{Path: ServerCache, Access: Writable, Why: "the server's cache", source: s.Cache}
	l.protectStartup()
	l.protectShared()
	l.finish()
	return l, nil
}

const (
	whyProjects = "where agents work"
	whyHome     = "the home, which shows only its settings"
)

// hideAgentsPlaces takes away every folder in which an agent may be at work.
func (l *Layout) hideAgentsPlaces() {
	for _, path := range (Pattern{"/", "*"}).Find() {
		if name := filepath.Base(path); isDir(path) && !slices.Contains(strings.Fields(systemRoots), name) {
			l.hide(path, whyProjects, "")
		}
	}
	for _, folder := range l.expand("$XDG_CACHE_HOME") {
		l.add(folder, Rule{Access: Private, Why: "a cache that agents can write"})
	}
	for _, t := range slices.Concat(caches, clients) {
		for _, folder := range l.expand(t.folders) {
			if isDir(folder) && l.Rules.For(folder).Access == ReadOnly {
				l.add(folder, Rule{Access: Private, Why: "a folder that agents can write"})
			}
		}
	}
	l.hide(l.expand(claudeState)[0], "an agent client's own state", "")
	if l.Rules[l.Dir].Access != Writable {
		l.Rules[l.Dir] = Rule{Path: l.Dir, Access: Private, Why: whyHome}
	}
	for _, path := range (Pattern{l.home, ".*"}).Find() {
		if resolved, _ := resolve(path); filepath.Base(path) != ".git" && !l.IsSecret(resolved) {
			l.add(path, Rule{Access: ReadOnly, Why: whySettings})
		}
	}
	for _, dir := range l.expand("$PATH") {
		if prefix := l.installation(dir); prefix != "" && !l.IsSecret(prefix) {
			l.add(prefix, Rule{Access: ReadOnly, Why: whyInstalled})
		}
	}
}

// protectShared keeps a server from doing for an agent what the agent's own sandbox
// would stop or announce.
func (l *Layout) protectShared() {
	for _, path := range append(l.expand("$PATH"), executable()) {
		if l.Rules.For(path).Why == whyAllowed {
			l.protect(path, "a program that you run")
		}
	}
	l.protectRepositories()
	for _, dir := range l.Exposed.GitDirs {
		l.protect(filepath.Join(dir, "config"), "where git finds programs to run")
	}
	for path, rule := range l.Rules {
		if rule.Why == whyAllowed {
			l.watchSettings(path, settings["."])
		}
	}
	for _, pattern := range l.Exposed.Settings {
		for _, file := range pattern.Find() {
			l.protect(file, "where a client finds programs to run")
		}
	}
}

// IsShareable reports whether a server may be given a path merely because its
// command names it. It may not if that is a key, a cache, a setting or the system's.
func (l *Layout) IsShareable(path string) bool {
	switch rule := l.Rules.at(path); {
	case rule.Why == whyProjects || rule.Why == whyHome || rule.Why == whyTemporary && path != rule.Path:
		return true
	default:
		return rule.Path == "/" && (Within(path, "/var") || Within(path, "/opt"))
	}
}

// IsInstalled reports whether a server's layout shows path as it is, in a place
// that agents' sandboxes keep read-only.
func (l *Layout) IsInstalled(path string) bool {
	return l.Rules.at(path).Access == ReadOnly && !l.IsShareable(path)
}

// IsSecret reports whether path is hidden from agents too.
func (l *Layout) IsSecret(path string) bool {
	rule := l.Rules.at(path)
	return rule.Access == Hidden && rule.Why != whyProjects
}
