package exposure

import (
	"crypto/ed25519"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/rules/profile"
	"example.com/yett/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func homeWith(t *testing.T, files map[string]string) string {
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return home
}

func agentWith(t *testing.T, key ed25519.PrivateKey) (socket string) {
	socket = filepath.Join(testenv.ShortDir(t), "agent")
	keyring, listener := agent.NewKeyring(), must(net.Listen("unix", socket))
	t.Cleanup(func() { _ = listener.Close() })
	if err := keyring.Add(agent.AddedKey{PrivateKey: key, Comment: "hunter2"}); err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(keyring, conn)
			_ = conn.Close()
		}
	}()
	return socket
}

func newKey(seed string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, ed25519.SeedSize)))
}

func TestFind(t *testing.T) {
	imported := newKey("a")
	public := must(ssh.NewPublicKey(imported.Public()))
	home := homeWith(t, map[string]string{
		".ssh/id_ed25519":      string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(imported, "")))),
		".ssh/work/key":        string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(newKey("b"), "")))),
		".config/gh/hosts.yml": "github.com:\n  user: sre-one\ngit.example.com:\n  oauth_token: hunter2\n",
		".git-credentials":     "https://sre-one:hunter2@git.example.com\r\nhttps://hunter2@b.example.com\n",
		".netrc":               "machine a.example.com login password password hunter2\nmachine hunter2 password hunter2",
		".aws/credentials":     "[default]\r\naws_secret_access_key = hunter2\r\n",
		".npmrc":               "\ufeff//npm.example.com/:_authToken=hunter2\n",
	})
	env := map[string]string{"SSH_AUTH_SOCK": agentWith(t, imported), "GH_TOKEN": "hunter2", "BILLING_KEY": "hunter2"}
	held := []credential.Credential{{Name: "db", SSH: &credential.SSHHost{PublicKey: credential.KeyLine(public)}}, {Env: []string{"BILLING_KEY"}}}
	var got []string
	for _, f := range Find(t.Context(), home, func(name string) string { return env[name] }, held) {
		if got = append(got, f.What); f.Fix == "" || strings.Contains(f.Fix, "hunter2") {
			t.Errorf("got %+v", f)
		}
	}
	want := []string{
		"~/.ssh/id_ed25519 is the key of the credential db, without a passphrase",
		"~/.ssh/work/key is a private key without a passphrase",
		"ssh-agent holds the key " + ssh.FingerprintSHA256(public) + ", which is that of the credential db",
		"gh is logged in to git.example.com",
		"gh is logged in to github.com",
		"~/.git-credentials holds a password or token for b.example.com, git.example.com",
		"~/.netrc holds a password or token for a.example.com",
		"~/.aws/credentials holds an AWS secret key",
		"~/.npmrc holds a password or token for npm.example.com",
		"BILLING_KEY is set in the environment",
		"GH_TOKEN is set in the environment",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestATidyHomeHasNoFindings(t *testing.T) {
	home := homeWith(t, map[string]string{
		".ssh/id_ed25519":      string(pem.EncodeToMemory(must(ssh.MarshalPrivateKeyWithPassphrase(newKey("a"), "", []byte("passphrase"))))),
		".ssh/config":          "Host db\n",
		".config/gh/hosts.yml": "{}\n",
		".netrc":               "# machine a.example.com password hunter2\n",
		".aws/credentials":     "[default]\naws_secret_access_key =\n; aws_secret_access_key = hunter2\n",
		".npmrc":               "//npm.example.com/:_authToken=${NPM_TOKEN}\n",
	})
	if err := syscall.Mkfifo(filepath.Join(home, ".ssh", "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"SSH_AUTH_SOCK": filepath.Join(home, "gone"), "GH_TOKEN": profile.Placeholder("GH_TOKEN"), "ANTHROPIC_API_KEY": "the-agents-own"}
	if got := Find(t.Context(), home, func(name string) string { return env[name] }, nil); len(got) > 0 {
		t.Errorf("got %+v", got)
	}
}
