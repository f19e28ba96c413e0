package trust

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// The variables that name a tool's roots, where they are treated apart.
const (
	gitRoots = "GIT_SSL_CAINFO"
	// nodeRoots adds to Node's roots. All the others replace a tool's.
	nodeRoots = "NODE_EXTRA_CA_CERTS"
)

var (
	// shared are the variables on which other tools fall back.
	shared    = []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}
	variables = append([]string{
		gitRoots, nodeRoots, "PIP_CERT", "AWS_CA_BUNDLE", "DENO_CERT", "CARGO_HTTP_CAINFO",
		"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE",
	}, shared...)
	// systemBundles are where Linux distributions and macOS keep their roots.
	systemBundles = []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
		"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	}
)

// Settings holds, for each variable, the files and directories of the roots that
// the user's tools trust outside `yett run`.
type Settings map[string][]string

// UserSettings reads the Settings from this process's environment.
func UserSettings() Settings {
	usual := filepath.SplitList(os.Getenv("SSL_CERT_DIR"))
	if i := slices.IndexFunc(systemBundles, exists); i >= 0 {
		usual = append(usual, systemBundles[i])
	}
	if runtime.GOOS == "darwin" {
		usual = append(usual, keychain)
	}
	for _, name := range shared {
		usual = append(usual, os.Getenv(name))
	}
	s := Settings{}
	for _, name := range variables {
		switch own := os.Getenv(name); {
		case own != "" || name == nodeRoots:
			s[name] = []string{own}
		case name == gitRoots:
			s[name] = append(gitConfigured(), usual...)
		default:
			s[name] = usual
		}
	}
	return s
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// gitConfigured lists the roots in git's configuration, which its variable overrides.
func gitConfigured() (files []string) {
	out, _ := exec.Command("git", "config", "--null", "--path", "--get-regexp", `^http\.(.*\.)?sslcainfo$`).Output()
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if _, file, ok := strings.Cut(entry, "\n"); ok {
			files = append(files, file)
		}
	}
	return files
}

// Extend writes bundles of the user's roots and a's into dir, and returns the
// NAME=FILE variables that point tools at them.
func (s Settings) Extend(a *Authority, dir string) (env []string, err error) {
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw})
	written := map[string]string{}
	for _, name := range variables {
		sources := strings.Join(s[name], "\x00")
		if written[sources] == "" {
			written[sources] = filepath.Join(dir, fmt.Sprintf("roots-%d.pem", len(written)))
			if err := os.WriteFile(written[sources], append(certificatesIn(s[name]), root...), 0o600); err != nil {
				return nil, err
			}
		}
		env = append(env, name+"="+written[sources])
	}
	wget, err := configureWget(dir, written[strings.Join(s[shared[0]], "\x00")])
	return append(env, wget), err
}

// configureWget adds bundle to the system's settings for wget, which reads no
// variable for its roots when it is built with GnuTLS, as on Debian and Fedora.
func configureWget(dir, bundle string) (variable string, err error) {
	const name = "SYSTEM_WGETRC"
	file := filepath.Join(dir, "wgetrc")
	settings, _ := os.ReadFile(cmp.Or(os.Getenv(name), "/etc/wgetrc"))
	return name + "=" + file, os.WriteFile(file, fmt.Appendf(settings, "\nca_certificate = %s\n", bundle), 0o600)
}

// Pool holds every root that the system or one of the user's tools trusts.
func (s Settings) Pool() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(certificatesIn(slices.Concat(slices.Collect(maps.Values(s))...)))
	return pool
}

// certificatesIn returns each certificate once, and never a key that shares its
// file. What cannot be read here could not be read by the tool either.
func certificatesIn(sources []string) (bundle []byte) {
	var files []string
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		files = append(files, source)
		entries, _ := os.ReadDir(source)
		for _, entry := range entries {
			files = append(files, filepath.Join(source, entry.Name()))
		}
	}
	seen := map[string]bool{}
	for _, file := range files {
		content, _ := os.ReadFile(file)
		if file == keychain {
			content = keychainRoots()
		}
		content = []byte(strings.TrimPrefix(string(content), "\ufeff"))
		for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
			if strings.HasSuffix(block.Type, "CERTIFICATE") && !seen[string(block.Bytes)] {
				seen[string(block.Bytes)] = true
				bundle = append(bundle, pem.EncodeToMemory(block)...)
			}
		}
	}
	return bundle
}
