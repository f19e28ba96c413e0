// Package layout decides what a sandbox shows of the machine's files: which paths
// are writable, read-only or hidden, and why. It reads the file system and makes
// missing cache folders, but mounts nothing.
package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Access is what a confined program can do with a path.
type Access string

// The kinds of access. A private folder starts empty, and ends with the sandbox.
const (
	Writable Access = "writable"
	ReadOnly Access = "read-only"
	Hidden   Access = "hidden"
	Private  Access = "private"
)

// A Rule holds for a path and all beneath it, unless a deeper rule says otherwise.
type Rule struct {
	Path   string `json:"path"`
	Access Access `json:"access"`
	// Why completes "It is ...".
	Why string `json:"why"`
	// Fix says what to do about it, where that is more than --allow.
	Fix string `json:"fix,omitempty"`

	// content stands in for the file, and source is shown in its place.
	content []byte
	source  string
}

// Rules are keyed by their paths, in which no folder is a symbolic link.
type Rules map[string]Rule

// For returns the rule that holds for a path, after following its links.
func (rules Rules) For(path string) Rule {
	resolved, _ := resolve(path)
	return rules.at(resolved)
}

func (rules Rules) at(path string) Rule {
	for {
		if rule, ok := rules[path]; ok || path == "/" {
			return rule
		}
		path = filepath.Dir(path)
	}
}

// Present leaves out the rules for paths that do not exist: most of the places
// where keys can be are not on any one machine.
func (rules Rules) Present() Rules {
	present := maps.Clone(rules)
	maps.DeleteFunc(present, func(path string, _ Rule) bool { return missing(path) })
	return present
}

// Explain says what can be done with a path, why, and what would change that.
func (r Rule) Explain(path string) string {
	subject := r.Path
	if r.Path == path || r.Why == whyOutside {
		subject = "it"
	}
	return strings.TrimSpace(fmt.Sprintf("%s is %s: %s is %s. %s", path, r.Access, subject, r.Why, r.Advice()))
}

// A Layout is one sandbox's view of the files.
type Layout struct {
	Rules Rules
	// Dir is the working directory.
	Dir string
	// Exposed is what no mount can protect, and so must be watched.
	Exposed Exposed

	home   string
	getenv func(string) string
}

// Exposed lists writable places whose content may later run outside the sandbox.
type Exposed struct {
	// GitDirs hold a repository's configuration, or would after `git init`.
	GitDirs []string
	// GitConfigs are the person's own. They are read-only, but can name hooks that are not.
	GitConfigs []string
	// Settings are patterns for the files that name programs to run, or are such.
	Settings []Pattern
	// Absent paths would be read-only if they existed.
	Absent []string
	// Unmade paths are writable in later sandboxes, so none may become a link.
	Unmade []string
	// Fixed paths are read-only or hidden, in a folder that is writable.
	Fixed []string
}

// A Pattern is a glob in a folder, whose own name may hold any character.
type Pattern struct{ Dir, Glob string }

// add sets a rule, unless its path has one: those that come first matter more.
// It returns the path with its links followed.
func (l *Layout) add(path string, rule Rule) string {
	resolved, links := resolve(path)
	if _, taken := l.Rules[resolved]; !taken {
		rule.Path = resolved
		l.Rules[resolved] = rule
	}
	for _, link := range links {
		// A link in a writable folder could be pointed elsewhere, and one in an
		// emptied folder would be missing.
		around := l.Rules.at(link).Access
		if around == Writable && rule.Access != Writable || (around == Hidden || around == Private) && rule.Access != Hidden {
			l.Rules[link] = Rule{Path: link, Access: ReadOnly, Why: "a link to " + rule.Why}
		}
	}
	return resolved
}

// Replace shows a read-only file with the given content at path.
func (l *Layout) Replace(path string, content []byte, why string) {
	l.add(path, Rule{Access: ReadOnly, Why: why, content: content})
}

// Show makes source, a file, folder or socket, appear read-only at path.
func (l *Layout) Show(source, path, why string) {
	source, _ = resolve(source)
	resolved, _ := resolve(path)
	delete(l.Rules, resolved)
	l.add(path, Rule{Access: ReadOnly, Why: why, source: source})
}

// Share makes a folder writable.
func (l *Layout) Share(path, why string) { l.add(path, Rule{Access: Writable, Why: why}) }

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// resolve follows the symbolic links in an absolute path, and lists them. Unlike
// filepath.EvalSymlinks, it takes a path that does not exist.
func resolve(path string) (resolved string, links []string) {
	resolved = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if errors.Is(err, fs.ErrNotExist) && !slices.Contains(rest, "..") {
			return filepath.Join(next, filepath.Join(rest...)), links
		}
		if err != nil || len(links) == maxLinks {
			resolved = next
			continue
		}
		links = append(links, next)
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, links
}

// Links lists the symbolic links that lead to path.
func Links(path string) []string {
	_, links := resolve(path)
	return links
}

// Within reports whether path is dir, or lies beneath it.
func Within(path, dir string) bool {
	return path == dir || dir == "/" || strings.HasPrefix(path, dir+"/")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Find lists the files that match.
func (p Pattern) Find() []string {
	names, _ := fs.Glob(os.DirFS(p.Dir), p.Glob) // The globs are constants.
	for i, name := range names {
		names[i] = filepath.Join(p.Dir, name)
	}
	return names
}
