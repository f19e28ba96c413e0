package e2e_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestRunGivesAnUndumpableAgentItsOwnTrafficAndNoCredential(t *testing.T) {
	t.Parallel()
	h, s := newHome(t), newSite(t)
	h.bindSite(s, "api", "/v1")
	h.env = []string{"SSL_CERT_FILE=" + s.ca.File}
	args := []string{testenv.Yett(t), "run", "--no-sandbox", "--", python(t), "-c", `
import ctypes, sys, urllib.request, urllib.error
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
for path in "/model", "/v1/a":
    try:
        print(path, urllib.request.urlopen(sys.argv[1] + path).status)
    except urllib.error.HTTPError as refusal:
        print(path, refusal.code)
`, s.url}
	if os.Geteuid() == 0 { // Nothing is hidden from root, unless it gives up the right to look.
		args = append([]string{testenv.Program(t, "setpriv", "util-linux"), "--bounding-set=-sys_ptrace"}, args...)
	}
	mentions(t, h.start(h.program(args[0], args[1:]...)).succeeds(), "/model 200", "/v1/a 403")
	if seen := s.seen(); len(seen) != 1 || seen[0].Header.Get("Authorization") != "" {
		t.Errorf("the target saw %v", seen)
	}
}

func TestAKilledRunLeavesNoFolder(t *testing.T) {
	t.Parallel()
	h := newHome(t)
	p := h.under("sh", "-c", `dirname "$YETT_RUN_SOCKET"; exec cat`)
	testenv.Eventually(t, "the folder's name", func() bool { return p.stdout.String() != "" })
	folder := strings.TrimSpace(p.stdout.String())
	_ = p.Process.Kill()
	testenv.Eventually(t, folder+" to go", func() bool {
		_, err := os.Stat(folder)
		return errors.Is(err, fs.ErrNotExist)
	})
}
