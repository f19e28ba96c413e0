package process

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"

	"example.com/yett/internal/action"
)

var suppliers cache

// supplierOf names the package that shipped file, as it is now, at its path.
func supplierOf(ctx context.Context, p action.Process, file *os.File) string {
	return suppliers.get(file, func(v version) (string, error) {
		if v.owner != 0 {
			return "", nil
		}
		c := candidate{path: p.Program(), sha256: p.SHA256, content: io.NewSectionReader(file, 0, v.size)}
		return c.supplier(ctx, os.DirFS("/")), ctx.Err()
	})
}

// A candidate is a file that a package may have installed. Each package manager
// is asked by the digest that it keeps, MD5 and SHA-1 included: passing for an
// existing file takes a second preimage, which neither is known to allow.
type candidate struct {
	path, sha256 string
	content      *io.SectionReader
}

func (c candidate) supplier(ctx context.Context, root fs.FS) string {
	for _, manager := range []struct {
		name  string
		owner func() string
	}{
		{"dpkg", func() string { return c.inDpkg(root) }},
		{"apk", func() string { return c.inApk(root) }},
		{"pacman", func() string { return c.inPacman(root) }},
		{"rpm", func() string { return c.inRPM(queryRPM(ctx, c.path)) }},
	} {
		if name := manager.owner(); name != "" {
			return fmt.Sprintf("package %s (%s)", name, manager.name)
		}
	}
	return ""
}

// isAt allows for /bin and /lib being links into /usr.
func (c candidate) isAt(listed string) bool {
	listed = path.Join("/", listed)
	return c.path == listed || c.path == "/usr"+listed
}

func (c candidate) inDpkg(root fs.FS) string {
	lists, _ := fs.Glob(root, "var/lib/dpkg/info/*.md5sums")
	if len(lists) == 0 {
		return ""
	}
	sum, _ := digest(md5.New(), c.content, c.content.Size())
	prefix := fmt.Appendf(nil, "%x  ", sum)
	for _, list := range lists {
		data, _ := fs.ReadFile(root, list)
		for line := range bytes.Lines(data) {
			if listed, ok := bytes.CutPrefix(line, prefix); ok && c.isAt(strings.TrimSpace(string(listed))) {
				name, _, _ := strings.Cut(strings.TrimSuffix(path.Base(list), ".md5sums"), ":")
				return name
			}
		}
	}
	return ""
}

func (c candidate) inApk(root fs.FS) string {
	data, err := fs.ReadFile(root, "lib/apk/db/installed")
	if err != nil {
		return ""
	}
	sum, _ := digest(sha1.New(), c.content, c.content.Size())
	want := "Q1" + base64.StdEncoding.EncodeToString(sum)
	latest := make(map[string]string) // P is the package, F the folder, R the file
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		latest[key] = value
		if key == "Z" && value == want && c.isAt(path.Join(latest["F"], latest["R"])) {
			return latest["P"]
		}
	}
	return ""
}

func (c candidate) inPacman(root fs.FS) string {
	lists, _ := fs.Glob(root, "var/lib/pacman/local/*/files")
	for _, list := range lists {
		if data, _ := fs.ReadFile(root, list); !bytes.Contains(data, []byte("\n"+c.path[1:]+"\n")) {
			continue
		}
		dir := path.Dir(list)
		packed, _ := fs.ReadFile(root, dir+"/mtree")
		unpacked, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			continue
		}
		tree, _ := io.ReadAll(unpacked)
		for line := range strings.Lines(string(tree)) {
			if strings.HasPrefix(line, "."+c.path+" ") && slices.Contains(strings.Fields(line), "sha256digest="+c.sha256) {
				parts := strings.Split(path.Base(dir), "-") // name, version, release
				return strings.Join(parts[:max(len(parts)-2, 1)], "-")
			}
		}
	}
	return ""
}

// queryRPM gives rpm no environment, since macros in $HOME can move its database.
func queryRPM(ctx context.Context, file string) string {
	cmd := exec.CommandContext(ctx, "/usr/bin/rpm", "-qf", "--qf", `[%{=NAME} %{FILEDIGESTS} %{FILENAMES}\n]`, file)
	cmd.Env = []string{"HOME=/nonexistent"}
	out, _ := cmd.Output()
	return string(out)
}

func (c candidate) inRPM(listing string) string {
	for line := range strings.Lines(listing) {
		if name, listed, ok := strings.Cut(strings.TrimSpace(line), " "+c.sha256+" "); ok && c.isAt(listed) {
			return name
		}
	}
	return ""
}
