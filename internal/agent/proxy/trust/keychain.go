package trust

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"os"
	"os/exec"
	"sync"
	"time"
)

// keychain stands in Settings for the roots that macOS keeps in its keychains, where
// an organisation installs its own.
const keychain = "macOS Keychain"

var keychainRoots = sync.OnceValue(func() []byte { return trustedByMacOS("/usr/bin/security") })

// trustedByMacOS gives the authorities in the user's and the system's keychains that
// macOS trusts for TLS. A keychain also holds ones that are distrusted or merely stored.
func trustedByMacOS(security string) []byte {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	stored, _ := exec.CommandContext(ctx, security, "find-certificate", "-a", "-p").Output()
	var authorities [][]byte
	for block, rest := pem.Decode(stored); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && cert.IsCA {
			authorities = append(authorities, pem.EncodeToMemory(block))
		}
	}
	var checks sync.WaitGroup
	for i, authority := range authorities {
		checks.Go(func() {
			if !verifies(ctx, security, authority) {
				authorities[i] = nil
			}
		})
	}
	checks.Wait()
	return bytes.Join(authorities, nil)
}

func verifies(ctx context.Context, security string, authority []byte) bool {
	file, err := os.CreateTemp("", "yett-root-*.pem")
	if err != nil {
		return false
	}
	defer os.Remove(file.Name())
	defer file.Close()
	_, err = file.Write(authority)
	// -l takes an authority as the certificate to check, and -L stays off the network.
	return err == nil && exec.CommandContext(ctx, security, "verify-cert", "-c", file.Name(), "-p", "ssl", "-l", "-L").Run() == nil
}
