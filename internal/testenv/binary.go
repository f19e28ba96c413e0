package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// BinaryVariable hands the built binary to a test that runs itself again.
const BinaryVariable = "YETT_TEST_BINARY"

// buildYett builds into one place for each checkout and user, so that packages
// whose tests run side by side share the work.
var buildYett = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(BinaryVariable); path != "" {
		return path, nil
	}
	dir := filepath.Join(Root(), "dist", fmt.Sprint("test-", os.Getuid()))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "yett")
	// With no stamp, a commit or a stray file does not replace a binary that is in use.
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/yett")
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building yett: %w\n%s", err, out)
	}
	return path, nil
})

// Yett returns the path of the real binary, built from this checkout.
func Yett(t testing.TB) string {
	t.Helper()
	path, err := buildYett()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
