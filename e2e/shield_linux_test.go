package e2e_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestTheGatewayShieldsItsMemoryFromItsOwnUser(t *testing.T) {
	t.Parallel()
	h := emptyHome(t)
	h.createVault("")
	binary, err := os.ReadFile(testenv.Yett(t))
	if err != nil {
		t.Fatal(err)
	}
	program := h.executable("yett", string(binary))
	// Root can read anything, so both sides become nobody.
	const nobody = 65534
	asUser := func(cmd *exec.Cmd) *running {
		if os.Geteuid() == 0 {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
		return h.start(cmd)
	}
	_ = filepath.WalkDir(h.dir, func(path string, _ fs.DirEntry, _ error) error {
		_ = os.Chown(path, nobody, nobody) // Only root needs to, and only root can.
		return nil
	})
	gateway := asUser(h.program(program, "serve", "--listen", "127.0.0.1:0"))
	testenv.Eventually(t, "the gateway", func() bool { return strings.Contains(gateway.output(), "running") })

	proc := fmt.Sprintf("/proc/%d/", gateway.Process.Pid)
	for _, file := range []string{"environ", "maps", "mem"} {
		if read := asUser(h.program("head", "-c1", proc+file)); read.wait() == 0 || !strings.Contains(read.output(), "Permission denied") {
			t.Errorf("reading %s gave %q", file, read.output())
		}
	}
	if limits, _ := os.ReadFile(proc + "limits"); !regexp.MustCompile(`core file size +0 +0`).Match(limits) {
		t.Errorf("the gateway may dump core:\n%s", limits)
	}
}
