package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/yett/internal/secret/mask"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// An sshHome has a key for a real server in Yett and nowhere else. Its ssh calls the
// server "web", and the server's files are in a folder that the sandbox does not show.
type sshHome struct {
	*home
	server *testenv.SSHServer
	remote string
}

func newSSHHome(t *testing.T) *sshHome {
	testenv.Program(t, "scp", "openssh-client")
	h := &sshHome{home: newHome(t), server: testenv.SSHD(t), remote: testenv.ShortDir(t)}
	h.bindSSHServer(h.server)
	user, port, _ := strings.Cut(h.server.Account, "@127.0.0.1:")
	h.write("config", fmt.Sprintf("Host web\nHostName 127.0.0.1\nUser %s\nPort %s\n", user, port))
	return h
}

func (h *sshHome) onServer(name string) string {
	content, _ := os.ReadFile(filepath.Join(h.remote, name))
	return string(content)
}

func (h *sshHome) putOnServer(name, content string) {
	if err := os.WriteFile(filepath.Join(h.remote, name), []byte(content), 0o600); err != nil {
		h.t.Fatal(err)
	}
}

// decides runs a script that raises one card, approves that, and gives the script's
// output and all that the card said.
func (sh *agentShell) decides(h *home, format string, args ...any) (output, card string) {
	sh.t.Helper()
	wait := sh.begin(format, args...)
	id := h.cards(1)[0].RequestID
	card = h.ok("pending", id)
	h.ok("approve", id)
	return sh.expect(true, wait), card
}

// allowAnyCommand answers the first SSH command's card with a grant for similar calls.
func (sh *agentShell) allowAnyCommand(h *sshHome) {
	sh.t.Helper()
	wait := sh.begin("ssh -F config web true")
	card := h.cards(1)[0]
	similar, _ := json.Marshal(decode[wire.Card](sh.t, h.ok("pending", "--json", card.RequestID)))
	mentions(sh.t, string(similar), "any command on "+h.server.Account, "15 minutes")
	h.ok("approve", "--similar", card.RequestID)
	sh.expect(true, wait)
}

func TestPlainSSH(t *testing.T) {
	t.Parallel()
	h := newSSHHome(t)
	sh := h.agentShell()
	output, card := sh.decides(h.home, "echo shout | ssh -F config -o BatchMode=yes web -T 'tr a-z A-Z; exit 3'; test $? = 3")
	mentions(t, output, "SHOUT", "ssh is waiting for approval")
	mentions(t, card, "ssh "+h.server.Account+" tr a-z A-Z; exit 3", "shout")

	wait := sh.begin("ssh ssh://%s touch %s/denied; test $? = 255", h.server.Account, h.remote)
	h.ok("deny", h.cards(1)[0].RequestID)
	mentions(t, sh.expect(true, wait), "A person refused this")
	if _, err := os.Stat(h.remote + "/denied"); err == nil {
		t.Error("a denied command ran")
	}
	mentions(t, sh.fails("ssh -F config web"), "no interactive shell")
	mentions(t, sh.fails("ssh -F config -NL 8080:localhost:80 web"), "-N cannot be used")
	mentions(t, sh.fails("sftp -F config web"), "use scp or rsync")
	mentions(t, sh.ok("ssh -F config -G web; ssh -V"), "hostname 127.0.0.1", "OpenSSH")

	sh.allowAnyCommand(h)
	mentions(t, sh.ok("ssh -F config web echo granted"), "granted")

	direct := h.under("ssh", "-F", "config", "web", "echo", "direct")
	h.approveNext()
	mentions(t, direct.succeeds(), "direct")
}

func TestAnUnboundHostKeepsTheUsersOwnTools(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "rsync", "rsync")
	h := newSSHHome(t)
	mine := testenv.SSHD(t, "Subsystem sftp internal-sftp")
	user, port, _ := strings.Cut(mine.Account, "@127.0.0.1:")
	h.write("config", fmt.Sprintf("Host mine\nHostName 127.0.0.1\nUser %s\nPort %s\nUserKnownHostsFile %s\nIdentityFile %s\n", user, port, mine.KnownHostsFile, mine.KeyFile))
	sh := h.agentShell("--no-sandbox")
	mentions(t, sh.ok("scp -v -F config config mine:%s/a", h.remote), "subsystem: sftp")
	mentions(t, sh.ok("echo ls %s | sftp -b - -F config mine", h.remote), h.remote+"/a")
	mentions(t, sh.ok("rsync -zvv -e 'ssh -F config' config mine:%s/b", h.remote), "--server -vvze")
	mentions(t, sh.ok("ssh -F config mine cat %[1]s/a %[1]s/b | grep -c HostName", h.remote), "2")
	if len(h.events("request.created")) != 0 {
		t.Error("an unbound host went through the gateway")
	}
}

func TestSCP(t *testing.T) {
	t.Parallel()
	h := newSSHHome(t)
	h.write("site/index.html", "hello")
	h.noise("site/large", 3<<20)
	sh := h.agentShell()
	_, card := sh.decides(h.home, "scp -F config -rp site 'web:%s/my site'", h.remote)
	mentions(t, card, "Copy 2 files to "+h.remote+"/my site", "site/index.html", "site/large")
	if h.onServer("my site/index.html") != "hello" {
		t.Error("the file did not arrive")
	}
	_, card = sh.decides(h.home, "mkdir back && scp -F config 'web:%s/my site/*' back && diff -r site back", h.remote)
	mentions(t, card, "Copy "+h.remote+"/my site/* from")

	sh.allowAnyCommand(h)
	mentions(t, sh.fails("scp -F config site/large web:%s/absent/x", h.remote), "No such file")
	mentions(t, sh.fails("scp -F config web:%s/absent .", h.remote), "No such file")
	mentions(t, sh.fails("mkdir -p taken/large && scp -F config 'web:%s/my site/large' taken", h.remote), "Is a directory")
	sh.ok("scp -F config 'web:%[1]s/my site/index.html' web:%[1]s/twin", h.remote)

	h.feed(runToken, "credential", "add", "api", "--url", "https://api.example.com")
	h.putOnServer("app.env", "TOKEN="+runToken+"\n")
	output := sh.ok("scp -F config web:%s/app.env . && cat app.env", h.remote)
	mentions(t, output, "TOKEN=***"+mask.Marker, "Yett masked a secret")
	mentions(t, sh.fails("scp -F config app.env web:%s/", h.remote), "holds a mask")
	sh.ok("ssh -F config web gzip -k %s/app.env", h.remote)
	mentions(t, sh.fails("scp -F config web:%s/app.env.gz .", h.remote), "archive holds a stored secret")
	if h.wantNowhere(runToken, output); h.onServer("app.env") != "TOKEN="+runToken+"\n" || h.onServer("twin") != "hello" {
		t.Errorf("the server has %q and %q", h.onServer("app.env"), h.onServer("twin"))
	}
}

func TestRsync(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "rsync", "rsync")
	h := newSSHHome(t)
	h.write("site/index.html", "hello")
	h.noise("site/large", 3<<20)
	h.putOnServer("stale", "old")
	sh := h.agentShell()
	sh.ok("export RSYNC_RSH='ssh -F config'")
	_, card := sh.decides(h.home, "rsync -az --delete site/ web:%s/", h.remote)
	mentions(t, card, "Copy files to "+h.remote+"/", "deletes", "not shown")
	if h.onServer("index.html") != "hello" || h.onServer("stale") != "" {
		t.Error("the folders differ")
	}
	_, card = sh.decides(h.home, "RSYNC_RSH=ssh rsync -aze 'ssh -F config' web:%s/ back && diff -r site back", h.remote)
	mentions(t, card, "Copy "+h.remote+"/ from")

	sh.allowAnyCommand(h)
	h.feed(runToken, "credential", "add", "api", "--url", "https://api.example.com")
	h.putOnServer("app.env", strings.Repeat("TOKEN="+runToken+"\n", 9))
	mentions(t, sh.fails("rsync -az web:%s/ back", h.remote), "Yett masked a secret", "scp")
	mentions(t, sh.fails("rsync -a --zc=zlib web:%s/ back", h.remote), "compress")
	h.wantNowhere(runToken)
}

func TestAPushOverSSHAsksByItsBranch(t *testing.T) {
	t.Parallel()
	h := gitHome(t)
	h.start(h.program("sh", "-ec", "cd server/app.git; git branch trunk; git branch topic; git symbolic-ref HEAD refs/heads/trunk")).succeeds()
	sh := h.agentShell("--no-sandbox")
	sh.approved(h, "git clone %s work && cd work && git archive --remote=origin HEAD >/dev/null", overSSH(h))
	const push = "git commit -q --allow-empty -m more && git push origin HEAD:%s"
	wait := sh.begin(push, "topic")
	h.ok("approve", "--similar", h.cards(1)[0].RequestID)
	sh.expect(true, wait)
	sh.ok(push, "topic")
	_, card := sh.decides(h, "git reset -q --hard origin/trunk && "+push, "trunk")
	mentions(t, card, "the default branch")
	omits(t, card, "may be the default", "Similar")
}

func TestCommitSigning(t *testing.T) {
	t.Parallel()
	h := gitHome(t)
	server := testenv.SSHD(t)
	h.bindSSHServer(server)
	public, err := os.ReadFile(server.KeyFile + ".pub")
	if err != nil {
		t.Fatal(err)
	}
	h.write(".ssh/id_ed25519.pub", string(public))
	h.write(".ssh/allowed_signers", "sre-one@example.com "+string(public))
	h.write(".gitconfig", "[user]\nname = sre-one\nemail = sre-one@example.com\nsigningKey = ~/.ssh/id_ed25519\n"+
		"[gpg]\nformat = ssh\n[gpg \"ssh\"]\nallowedSignersFile = ~/.ssh/allowed_signers\n[commit]\ngpgSign = true\n")
	sh := h.agentShell()
	output, card := sh.decides(h, "cd seed && git commit --allow-empty -m second && git verify-commit HEAD")
	mentions(t, output, `Good "git" signature for sre-one@example.com`)
	mentions(t, card, "sign git commits")
	sh.ok("git -c user.signingKey='key::%s' tag -sm v1 v1 && git verify-tag v1", strings.TrimSpace(string(public)))
	mentions(t, h.ok("audit", "log"), "sign the commit \"second\"")

	mentions(t, sh.fails("echo challenge > c && ssh-keygen -Y sign -n git -f ~/.ssh/id_ed25519 c"), "only git's commits")
	sh.fails("git cat-file commit HEAD~ > c && ssh-keygen -Y sign -n login -f ~/.ssh/id_ed25519 c")
	sh.fails("test -e c.sig")
}

func TestCertificatesAndAJumpHost(t *testing.T) {
	t.Parallel()
	h := newSSHHome(t)
	authority, trusted := testenv.SSHKeygen(t, "-t", "ed25519")
	hostKey, _ := testenv.SSHKeygen(t, "-t", "ed25519")
	inner := testenv.SSHD(t, "TrustedUserCAKeys "+authority+".pub", "HostKey "+hostKey,
		"HostCertificate "+testenv.SSHCertify(t, authority, hostKey, "-h", "-n", "127.0.0.1"))
	user, _, _ := strings.Cut(inner.Account, "@")
	add := []string{"credential", "add", "db", "--ssh", inner.Account, "--generate"}
	known := h.write("known_hosts", "@cert-authority 127.0.0.* "+trusted+"\n")
	h.turnsDown(h.person(append(add, "--jump", "forge")...), "", 2, "--fingerprint")
	h.turnsDown(h.person(append(add, "--jump", "absent", "--known-hosts", known)...), "", 1, "no other SSH credential")
	made := strings.TrimSuffix(h.write("made.pub", h.ok(append(add, "--jump", "forge", "--known-hosts", known)...)), ".pub")
	h.turnsDown(h.person("credential", "edit", "db", "--ssh-cert", testenv.SSHCertify(t, authority, h.server.KeyFile, "-n", user)), "", 1, "another key")
	h.turnsDown(h.person("credential", "edit", "forge", "--jump", "db"), "", 1, "only one")
	h.ok("credential", "edit", "db", "--ssh-cert", testenv.SSHCertify(t, authority, made, "-n", user))
	mentions(t, h.ok("credential", "list"), inner.Account+" through forge")

	sh := h.agentShell()
	output, card := sh.decides(h.home, "ssh ssh://%s echo inside", inner.Account)
	mentions(t, output, "inside")
	mentions(t, card, h.server.Account)
	mentions(t, h.server.Log.String(), "Accepted publickey")
	mentions(t, inner.Log.String(), "ED25519-CERT")

	h.ok("credential", "remove", "forge")
	mentions(t, sh.fails("ssh ssh://%s true", inner.Account), "jump host", "--jump")
	h.ok("credential", "edit", "db", "--jump", "")
	sh.decides(h.home, "ssh ssh://%s true", inner.Account)
	if rotated := decode[wire.Credential](t, h.ok("credential", "rotate", "db", "--generate", "--json")); rotated.SSH.Certificate != "" {
		t.Error("a new key kept the old one's certificate")
	}
}

func TestRevokeSaysThatACommandMayRunOn(t *testing.T) {
	t.Parallel()
	h := newSSHHome(t)
	sh := h.agentShell()
	wait := sh.begin("ssh -F config web 'echo up > %s/started; while echo; do sleep 0.1; done'", h.remote)
	card := h.approveNext()
	testenv.Eventually(t, "the command to start", func() bool { return h.onServer("started") != "" })
	revoke := h.start(h.person("revoke", card.SessionID))
	revoke.succeeds()
	mentions(t, revoke.output(), "may still run", card.RequestID)
	mentions(t, sh.expect(false, wait), "outcome_unknown")
}
