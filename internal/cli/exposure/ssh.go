package exposure

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"example.com/yett/internal/rules/credential"
)

const (
	maxSSHFiles  = 1000
	agentTimeout = 5 * time.Second
)

func (f *finder) sshKeys() {
	dir, visited := filepath.Join(f.home, ".ssh"), 0
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if visited++; visited > maxSSHFiles {
			return fs.SkipAll
		}
		path := filepath.Join(dir, name)
		signer, err := ssh.ParsePrivateKey([]byte(read(path)))
		if err != nil {
			return nil //nolint:nilerr // it is no key, or needs a passphrase
		}
		shown := f.shown(path)
		if holder := f.holderOf(signer.PublicKey()); holder != "" {
			f.add(shown+" is the key of the credential "+holder+", without a passphrase", "delete the file: Yett has its own copy")
		} else {
			f.add(shown+" is a private key without a passphrase",
				fmt.Sprintf("move it into Yett with `yett credential add NAME --ssh USER@HOST < %s` and delete it, or give it a passphrase with `ssh-keygen -p`", shown))
		}
		return nil
	})
}

// holderOf returns the name of the credential that has key, or "".
func (f *finder) holderOf(key ssh.PublicKey) string {
	for _, c := range f.held {
		if c.SSH != nil && strings.HasPrefix(c.SSH.PublicKey, credential.KeyLine(key)) {
			return c.Name
		}
	}
	return ""
}

func (f *finder) sshAgent(ctx context.Context) {
	socket := f.getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	keys, _ := agent.NewClient(conn).List()
	for _, key := range keys {
		what := "ssh-agent holds the key " + ssh.FingerprintSHA256(key)
		if holder := f.holderOf(key); holder != "" {
			what += ", which is that of the credential " + holder
		}
		f.add(what, "empty the agent with `ssh-add -D`, or add the key with `ssh-add -c` so that each use asks you")
	}
}
