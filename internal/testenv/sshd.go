package testenv

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// An SSHServer is a real OpenSSH server on loopback, which lets in the user who
// runs the test.
type SSHServer struct {
	// Account is USER@127.0.0.1:PORT.
	Account string
	// KeyFile holds a private key that the server accepts.
	KeyFile string
	// KnownHostsFile lists HostKeys, which are the server's Ed25519 and ECDSA keys.
	KnownHostsFile string
	HostKeys       []string
	// Log has an "Accepted publickey" line for each connection.
	Log *Output

	dir, authorized string
}

// SSHD starts an SSHServer. Each option is a line of sshd_config.
func SSHD(t testing.TB, options ...string) *SSHServer {
	t.Helper()
	sshd := Program(t, "sshd", "openssh-server")
	me, err := user.Current()
	must(t, err)
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // Debian's sshd wants it; sshd says so if it is missing
	}
	addr := FreeAddr(t)
	s := &SSHServer{Account: me.Username + "@" + addr, dir: t.TempDir()}
	config := slices.Clone(options) // the first value of an option wins
	config = append(config,
		"ListenAddress "+addr, "AuthorizedKeysFile "+filepath.Join(s.dir, "authorized_keys"),
		"PidFile none", "StrictModes no", "UsePAM no", "PermitUserRC no", "SetEnv HOME="+s.dir,
		"PasswordAuthentication no", "KbdInteractiveAuthentication no")
	var knownHosts string
	for _, kind := range []string{"ed25519", "ecdsa"} {
		file, public := SSHKeygen(t, "-t", kind)
		config, s.HostKeys = append(config, "HostKey "+file), append(s.HostKeys, public)
		knownHosts += fmt.Sprintf("[127.0.0.1]:%d %s\n", netip.MustParseAddrPort(addr).Port(), public)
	}
	s.KnownHostsFile = writeFile(t, s.dir, "known_hosts", knownHosts)
	file, public := SSHKeygen(t, "-t", "ed25519")
	s.KeyFile = file
	s.Authorize(t, public)
	s.Log = Serve(t, exec.Command(sshd, "-D", "-e", "-f", writeFile(t, s.dir, "sshd_config", strings.Join(config, "\n")+"\n")), addr)
	return s
}

// Authorize makes the server accept another public key.
func (s *SSHServer) Authorize(t testing.TB, publicKey string) {
	t.Helper()
	s.authorized += publicKey + "\n"
	writeFile(t, s.dir, "authorized_keys", s.authorized)
}

// SSHKeygen makes a key, without a passphrase unless args give one, and returns
// its file and its public half.
func SSHKeygen(t testing.TB, args ...string) (file, publicKey string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "key")
	args = append([]string{"-q", "-N", "", "-C", "", "-f", file}, args...)
	if out, err := exec.Command(Program(t, "ssh-keygen", "openssh-client"), args...).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v\n%s", err, out)
	}
	public, err := os.ReadFile(file + ".pub")
	must(t, err)
	return file, strings.Join(strings.Fields(string(public))[:2], " ")
}

// SSHCertify has the key in the file authority sign the one in key, and returns
// the certificate's file. Args are ssh-keygen's, such as -h and -n.
func SSHCertify(t testing.TB, authority, key string, args ...string) (file string) {
	t.Helper()
	args = slices.Concat([]string{"-q", "-s", authority, "-I", "test"}, args, []string{key + ".pub"})
	if out, err := exec.Command(Program(t, "ssh-keygen", "openssh-client"), args...).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v\n%s", err, out)
	}
	return key + "-cert.pub"
}
