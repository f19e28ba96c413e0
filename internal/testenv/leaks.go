package testenv

import (
	"fmt"
	"os"
	"testing"

	"go.uber.org/goleak"
)

// RunWithoutLeaks is a TestMain that fails if a goroutine outlives the tests.
// goleak alone waits under half a second, which a busy machine can exceed. This
// waits about ten, still less than an idle connection takes to close by itself.
func RunWithoutLeaks(m *testing.M) {
	if code := m.Run(); code != 0 {
		os.Exit(code)
	}
	var err error
	for range 25 {
		if err = goleak.Find(); err == nil {
			return
		}
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}
