package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"example.com/yett/internal/testenv"
)

// A script stands in for macOS's security command.
func TestOnlyTrustedAuthoritiesLeaveTheKeychain(t *testing.T) {
	trusted, distrusted := testenv.NewCA(t), testenv.NewCA(t)
	security := filepath.Join(t.TempDir(), "security")
	script := fmt.Sprintf(`#!/bin/sh
case $1 in
find-certificate) cat %q %q %q ;;
verify-cert) ! cmp -s "$3" %[1]q ;;
esac
`, distrusted.File, trusted.CertFile, trusted.File)
	if err := os.WriteFile(security, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	if got := trustedByMacOS(security); string(got) != trusted.PEM {
		t.Errorf("the keychain gave:\n%s", got)
	}
}
