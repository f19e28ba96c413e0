package testenv

import (
	"os/exec"
	"sync"
	"testing"
)

// CanConfine reports whether this kernel gives this user the namespaces of a sandbox.
var CanConfine = sync.OnceValue(func() bool {
	return exec.Command("unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true").Run() == nil
})

// Sandbox skips the test where there can be no sandbox.
func Sandbox(t testing.TB) {
	t.Helper()
	if !CanConfine() {
		t.Skip("there can be no sandbox here: it needs Linux, with user namespaces")
	}
}
