package stdio

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/yett/internal/platform/sandbox/layout"
)

// The limits on a copy of a server's code.
const (
	maxCopyBytes = 2 << 30
	maxCopyFiles = 200_000
)

const (
	manifestName = "manifest.json"
	// scripts and settings decide what a server does, where other files are its data.
	scripts  = ".js .mjs .cjs .ts .mts .py .pyz .rb .php .pl .sh .jar .dll .tgz .whl"
	settings = ".json .yaml .yml .toml .ini .conf .cfg .env"
	// projectFiles mark the top of a program's code.
	projectFiles = "package.json pyproject.toml setup.py requirements.txt deno.json Gemfile composer.json"
	// codeAfter are the words after which a folder is one to run.
	codeAfter = "node bun deno python python3 npx uvx run -y --yes --directory --project --prefix --cwd --from --package"
)

// An Installation is what a program sees beyond the system's files.
type Installation struct {
	ID string
	// Copied are the places of its code, and Shared those of the data that it can change.
	Copied, Shared []string
}

// Install copies whatever code of p's an agent could edit to where none can, and settles
// which paths p works on. It leaves the installation that p names, and removes older ones.
func (h Host) Install(ctx context.Context, p Program) (Installation, error) {
	if p.Unconfined {
		return Installation{}, nil
	}
	view, err := layout.ForServer(h.options(p), layout.Server{})
	if err != nil {
		return Installation{}, err
	}
	server, code, err := survey(p, view)
	if err != nil {
		return Installation{}, err
	}
	for _, old := range (layout.Pattern{Dir: h.folder(p.Name), Glob: "code-*"}).Find() {
		if filepath.Base(old) != p.Installation {
			removeAll(old)
		}
	}
	made := Installation{ID: "code-" + strings.ToLower(rand.Text()[:8]), Copied: code, Shared: slices.Concat(server.Shared, server.Allowed)}
	if current, err := h.installed(p); err == nil && len(code)+len(current.Copies) == 0 && slices.Equal(current.Shared, server.Shared) && slices.Equal(current.Allowed, server.Allowed) {
		made.ID = p.Installation
		return made, nil
	}
	dir := filepath.Join(h.folder(p.Name), made.ID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return made, err
	}
	c := copier{skip: view.IsSecret}
	for i, path := range code {
		server.Copies[path] = strconv.Itoa(i)
		if err := c.copy(ctx, path, filepath.Join(dir, server.Copies[path])); err != nil {
			removeAll(dir)
			return made, fmt.Errorf("copying the server's code from %s: %w", path, err)
		}
	}
	manifest, _ := json.Marshal(server) // It is plain data.
	return made, os.WriteFile(filepath.Join(dir, manifestName), manifest, 0o600)
}

// installed reads what Install settled.
func (h Host) installed(p Program) (server layout.Server, _ error) {
	dir, _ := filepath.EvalSymlinks(filepath.Join(h.folder(p.Name), p.Installation))
	manifest, err := os.ReadFile(filepath.Join(dir, manifestName))
	if dir == "" || err != nil {
		return server, fmt.Errorf("it is not installed on this gateway: an admin does that with `yett credential tools %s`", p.Name)
	}
	err = json.Unmarshal(manifest, &server)
	for path, name := range server.Copies {
		server.Copies[path] = filepath.Join(dir, name)
	}
	return server, err
}

// survey sorts the paths that p names into code, which must be copied, and data.
// View is the layout that p would have with neither.
func survey(p Program, view *layout.Layout) (server layout.Server, code []string, err error) {
	command, err := lookPath(p.Args[0], p.Path)
	if err != nil {
		return server, nil, err
	}
	server.Copies = map[string]string{}
	for _, path := range p.Allow {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return server, nil, fmt.Errorf("--allow needs a path that exists: %w", err)
		}
		server.Allowed = append(server.Allowed, resolved)
	}
	roots := map[string]bool{}
	for i, path := range append([]string{command}, p.Args[1:]...) {
		if _, value, isOption := strings.Cut(path, "="); isOption && strings.HasPrefix(path, "-") {
			path = value
		}
		resolved, err := filepath.EvalSymlinks(path)
		if !filepath.IsAbs(path) || err != nil || slices.Contains(server.Allowed, resolved) {
			continue
		}
		isSetting := among(settings, filepath.Ext(resolved))
		if i > 0 && !isSetting && !among(scripts, filepath.Ext(resolved)) && !among(codeAfter, filepath.Base(p.Args[i-1])) {
			if view.IsShareable(resolved) {
				server.Shared = append(server.Shared, resolved)
			}
			continue
		}
		for _, place := range append(layout.Links(path), resolved) {
			if view.IsInstalled(place) || view.IsSecret(place) {
				continue
			} else if !isSetting {
				place = projectOf(place)
			}
			roots[place] = true
		}
	}
	// A folder sorts before what it holds.
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		holds := func(path string) bool { return layout.Within(path, root) }
		if slices.ContainsFunc(slices.Concat(server.Shared, server.Allowed), holds) {
			return server, nil, fmt.Errorf("the server's code and its data are both in %s, and agents must not change its code: move one of them", root)
		}
		if !slices.ContainsFunc(code, func(outer string) bool { return layout.Within(root, outer) }) {
			code = append(code, root)
		}
	}
	return server, code, nil
}

func among(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// lookPath is exec.LookPath on a PATH that is not this process's.
func lookPath(command, path string) (string, error) {
	dirs := filepath.SplitList(path)
	if filepath.IsAbs(command) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		file := filepath.Join(dir, command)
		if info, err := os.Stat(file); err == nil && filepath.IsAbs(file) && !info.IsDir() && info.Mode()&0o111 != 0 {
			return file, nil
		}
	}
	return "", fmt.Errorf("the gateway's machine has no program %s: install it there, or give its whole path", command)
}

// projectOf returns the top of the code that path is part of: the project that holds
// it, or else a script's folder, or else path itself.
func projectOf(path string) string {
	home, _ := filepath.EvalSymlinks(os.Getenv("HOME"))
	// These hold much else, and are never one program's.
	tooWide := func(dir string) bool { return layout.Within(home, dir) || filepath.Dir(dir) == "/" }
	top, _, isDependency := strings.Cut(path, "/node_modules/")
	for dir := top; !tooWide(dir); dir = filepath.Dir(dir) {
		has := func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err == nil
		}
		if has("pyvenv.cfg") {
			top = dir
		} else if slices.ContainsFunc(strings.Fields(projectFiles), has) && !isProgram(top) {
			return dir
		}
	}
	switch {
	case isDependency:
		return top + "/node_modules"
	case among(scripts, filepath.Ext(top)) && !tooWide(filepath.Dir(top)):
		return filepath.Dir(top)
	default:
		return top
	}
}

// isProgram reports whether a file is a binary, which needs nothing around it. A link is not one.
func isProgram(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var magic [4]byte
	_, _ = io.ReadFull(file, magic[:])
	return string(magic[:]) == "\x7fELF"
}

// A copier copies trees, within the limits. It follows no link.
type copier struct {
	skip         func(path string) bool
	files, bytes int64
}

func (c *copier) copy(ctx context.Context, from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		c.files, c.bytes = c.files+1, c.bytes+info.Size()
		switch target := to + strings.TrimPrefix(path, from); {
		case c.files > maxCopyFiles || c.bytes > maxCopyBytes:
			return fmt.Errorf("it has over %d files or %d GiB: give the server a folder of its own", maxCopyFiles, maxCopyBytes>>30)
		case entry.IsDir() && (entry.Name() == ".git" || c.skip(path)):
			return filepath.SkipDir
		case entry.IsDir():
			return errors.Join(ctx.Err(), os.Mkdir(target, 0o700))
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(link, target))
		case entry.Type().IsRegular() && !c.skip(path):
			return copyFile(path, target, info)
		default:
			return nil
		}
	})
}

func copyFile(from, to string, info fs.FileInfo) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	// An agent at work in that folder could have put a link to a key in its place.
	if opened, err := source.Stat(); err != nil || !os.SameFile(info, opened) || len(layout.Links(from)) > 0 {
		return fmt.Errorf("%s changed while it was being copied", from)
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()&0o100|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
