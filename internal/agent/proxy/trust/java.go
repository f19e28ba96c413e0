package trust

import (
	"bytes"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// ExtendJava writes the user's roots and a's into dir as a Java trust store, and
// returns the variable that names it. It returns none where Java is not installed,
// or where the user has chosen a store.
func (s Settings) ExtendJava(a *Authority, dir string) (env []string, err error) {
	const name, option = "JAVA_TOOL_OPTIONS", "-Djavax.net.ssl.trustStore="
	own := os.Getenv(name)
	if _, err := exec.LookPath("java"); err != nil && os.Getenv("JAVA_HOME") == "" || strings.Contains(own, option) {
		return nil, nil
	}
	store, count := keystore.New(), 0
	add := func(der []byte) {
		count++
		entry := keystore.TrustedCertificateEntry{CreationTime: a.root.Leaf.NotBefore, Certificate: keystore.Certificate{Type: "X.509", Content: der}}
		err = errors.Join(err, store.SetTrustedCertificateEntry(strconv.Itoa(count), entry))
	}
	add(a.root.Leaf.Raw)
	for block, rest := pem.Decode(certificatesIn(s[shared[0]])); block != nil; block, rest = pem.Decode(rest) {
		add(block.Bytes)
	}
	var content bytes.Buffer
	// The password only checks the file, and this is the one that every JDK ships with.
	err = errors.Join(err, store.Store(&content, []byte("changeit")))
	file := filepath.Join(dir, "roots.jks")
	variable := strings.TrimSpace(fmt.Sprintf(`%s="%s%s" %s`, name, option, file, own))
	return []string{variable}, errors.Join(err, os.WriteFile(file, content.Bytes(), 0o600))
}
