package sshcall

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
)

func TestSSHKeygenVerifiesEachKindOfSignature(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"-t", "ed25519"}, {"-t", "ecdsa", "-b", "384"}, {"-t", "rsa", "-b", "2048"}} {
		file, public := testenv.SSHKeygen(t, args...)
		secret, _, _ := ImportKey(read(t, file), nil)
		signature, err := sign(secret, strings.NewReader("an object"))
		must(t, err)
		must(t, os.WriteFile(file+".sig", []byte(signature), 0o600))
		must(t, os.WriteFile(file+".signers", []byte("me "+public+"\n"), 0o600))
		for namespace, valid := range map[string]bool{"git": true, "login": false} {
			verify := exec.Command("ssh-keygen", "-Y", "verify", "-n", namespace, "-I", "me", "-f", file+".signers", "-s", file+".sig")
			verify.Stdin = strings.NewReader("an object")
			if out, err := verify.CombinedOutput(); (err == nil) != valid {
				t.Errorf("%s, as %s: %s", args, namespace, out)
			}
		}
	}
}
