package process

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
)

func TestSupplierOfAnInstalledProgram(t *testing.T) {
	if _, err := exec.LookPath("dpkg"); err != nil {
		t.Skip("this system does not use dpkg")
	}
	cat := exec.Command("/bin/cat", "/etc/passwd", "-")
	if p := start(t, cat, "").Describe(); !strings.HasSuffix(p.Supplier, "coreutils (dpkg)") {
		t.Errorf("%+v", p)
	}
}

func TestAPackageVouchesOnlyForWhatItShipped(t *testing.T) {
	const shipped = "abc"
	file := func(path, content string) candidate {
		return candidate{path, sha256Of([]byte(content)), io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))}
	}
	var mtree bytes.Buffer
	w := gzip.NewWriter(&mtree)
	fmt.Fprintf(w, "#mtree\n./usr/bin/tool time=1.0 size=3 sha256digest=%s\n", sha256Of([]byte(shipped)))
	w.Close()
	root := fstest.MapFS{
		"var/lib/dpkg/info/my-tool:amd64.md5sums":  {Data: []byte("900150983cd24fb0d6963f7d28e17f72  bin/tool\n")},
		"lib/apk/db/installed":                     {Data: []byte("P:musl\nF:lib\n\nP:my-tool\nF:usr/bin\nR:tool\na:0:0:755\nZ:Q1qZk+NkcGgWq6PiVxeFDCbJzQ2J0=\n")},
		"var/lib/pacman/local/my-tool-1.2-3/files": {Data: []byte("%FILES%\nusr/bin/\nusr/bin/tool\n")},
		"var/lib/pacman/local/my-tool-1.2-3/mtree": {Data: mtree.Bytes()},
	}
	rpm := "my-tool  /usr/share/doc\nmy-tool " + sha256Of([]byte(shipped)) + " /usr/bin/tool\n"
	for c, want := range map[candidate]string{
		file("/usr/bin/tool", shipped):  "my-tool",
		file("/usr/bin/tool", "edited"): "",
		file("/opt/tool", shipped):      "",
	} {
		got := [...]string{c.inDpkg(root), c.inApk(root), c.inPacman(root), c.inRPM(rpm)}
		if got != [...]string{want, want, want, want} {
			t.Errorf("%s: got %q, want %q", c.path, got, want)
		}
	}
}
