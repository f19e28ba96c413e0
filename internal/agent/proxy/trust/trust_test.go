package trust

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestCertificatesSuitStrictClients(t *testing.T) {
	a, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.root.Leaf)
	for _, host := range []string{"api.example.com", "127.0.0.1", "::1", strings.Repeat("long.", 30) + "example.com"} {
		cert, err := a.Certificate(host)
		if err != nil {
			t.Fatal(err)
		}
		leaf := cert.Leaf
		if _, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots}); err != nil {
			t.Error(err)
		}
		if leaf.IsCA || len(leaf.SubjectKeyId) == 0 || len(leaf.AuthorityKeyId) == 0 || leaf.KeyUsage == 0 || leaf.VerifyHostname("other.example.com") == nil {
			t.Errorf("the certificate for %s is %+v", host, leaf)
		}
	}
}

func TestRootsAsPeopleSaveThem(t *testing.T) {
	ca := testenv.NewCA(t)
	key, _ := os.ReadFile(ca.KeyFile)
	for name, content := range map[string]string{
		"clean": ca.PEM, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(ca.PEM, "\n", "\r\n"),
		"no final newline": strings.TrimSpace(ca.PEM), "twice, with a key": "# ours\n" + ca.PEM + string(key) + ca.PEM,
	} {
		file := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, source := range []string{file, filepath.Dir(file)} {
			if got := string(certificatesIn([]string{"", source, file + ".missing"})); got != ca.PEM {
				t.Errorf("%s gave %q", name, got)
			}
		}
	}
}

func TestGitKeepsTheRootsInItsConfiguration(t *testing.T) {
	testenv.Program(t, "git", "git")
	ca, config := testenv.NewCA(t), filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(config, []byte("[http \"https://git.example.com\"]\nsslCAInfo = "+ca.File+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GIT_CONFIG_GLOBAL", config)
	t.Setenv(gitRoots, "")
	s := UserSettings()
	if !strings.Contains(string(certificatesIn(s[gitRoots])), ca.PEM) || strings.Contains(string(certificatesIn(s["PIP_CERT"])), ca.PEM) {
		t.Error("want git's root trusted by git alone")
	}
}
