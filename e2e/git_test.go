package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"strings"
	"testing"

	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// gitHome has a bare repository, server/app.git, with one commit on main.
func gitHome(t *testing.T) *home {
	testenv.Program(t, "git", "git")
	h := newHome(t)
	h.write(".gitconfig", "[user]\nname = sre-one\nemail = sre-one@example.com\n[init]\ndefaultBranch = main\n")
	h.start(h.program("sh", "-ec", `git init -q seed; git -C seed commit -q --allow-empty -m first
		git clone -q --bare seed server/app.git; git -C server/app.git config http.receivepack true`)).succeeds()
	return h
}

func (h *home) remoteRefs() string {
	return h.start(h.program("git", "-C", "server/app.git", "show-ref")).succeeds()
}

// overSSH and overHTTPS serve the repository, bind a credential, and give its URL.
func overSSH(h *home, flags ...string) string {
	server := testenv.SSHD(h.t, "AcceptEnv GIT_PROTOCOL")
	h.bindSSHServer(server, flags...)
	return "ssh://" + server.Account + h.dir + "/server/app.git"
}

func (h *home) bindSSHServer(server *testenv.SSHServer, flags ...string) {
	key, err := os.ReadFile(server.KeyFile)
	if err != nil {
		h.t.Fatal(err)
	}
	h.feed(string(key), append([]string{"credential", "add", "forge", "--ssh", server.Account, "--known-hosts", server.KnownHostsFile}, flags...)...)
}

func overHTTPS(h *home, flags ...string) string {
	s := newSite(h.t)
	h.serveGit(s)
	h.bindSite(s, "forge", "/git", append(flags, "--kind", "github")...)
	return s.url + "/git/app.git"
}

// serveGit serves the repository under /git, to whoever has runToken.
func (h *home) serveGit(s *site) {
	backend := &cgi.Handler{
		Path: testenv.Program(h.t, "git", "git"), Args: []string{"http-backend"}, Root: "/git",
		Env: []string{"GIT_PROJECT_ROOT=" + h.dir + "/server", "GIT_HTTP_EXPORT_ALL=1"},
	}
	s.HandleFunc("/git/", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "x-access-token" || password != runToken {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body) // CGI takes no chunks.
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(strings.NewReader(string(body))), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})
}

var gitTransports = map[string]func(*home, ...string) string{"ssh": overSSH, "https": overHTTPS}

func TestGitPushTakesOneCallCard(t *testing.T) {
	t.Parallel()
	for name, serve := range gitTransports {
		t.Run(name, func(t *testing.T) {
			h := gitHome(t)
			url := serve(h, "--per-call")
			h.noise("large", 3<<20) // Past 1 MiB, git probes and then sends chunks.
			sh := h.agentShell()
			sh.ok("git clone -q seed work && cd work && git remote set-url origin %s && mv ../large . && git add . && git commit -qm second", url)
			commits := strings.Fields(sh.ok("git rev-parse HEAD~ HEAD"))
			before := h.remoteRefs()

			wait := sh.begin("git push origin main")
			if card := h.approveNext(); card.Scope != wire.SessionScope {
				t.Fatalf("the listing raised %+v", card)
			}
			card := h.cards(1)[0]
			if mentions(t, card.Action, "app.git", fmt.Sprintf("main %.7s → %.7s", commits[0], commits[1])); card.Scope != wire.CallScope {
				t.Fatalf("the push raised %+v", card)
			}
			h.ok("deny", card.RequestID)
			output := sh.expect(false, wait)
			mentions(t, output, "[remote rejected] main -> main (yett: denied, rejected: A person refused this")
			omits(t, output, "Everything up-to-date")
			if h.remoteRefs() != before {
				t.Fatal("a denied push moved the remote")
			}

			_, card = sh.approved(h, "git push origin main main:topic")
			mentions(t, card.Action, "(created)")
			mentions(t, h.remoteRefs(), commits[1]+" refs/heads/main", commits[1]+" refs/heads/topic")
			mentions(t, sh.ok("git push origin main"), "Everything up-to-date")
			_, card = sh.approved(h, "git push origin :topic")
			mentions(t, card.Action, "(deleted)")
			omits(t, h.remoteRefs(), "topic")
		})
	}
}

func TestGitOnASessionGrant(t *testing.T) {
	t.Parallel()
	for name, serve := range gitTransports {
		t.Run(name, func(t *testing.T) {
			h := gitHome(t)
			url := serve(h, "--writes", "session")
			h.noise("large", 3<<20)
			sh := h.agentShell()
			sh.approved(h, "git clone %[1]s work && git clone %[1]s other", url)
			sh.ok("cd work && mv ../large . && git add . && git commit -qm second && git push origin main")
			sh.ok("git -C ../other pull && git push --dry-run origin main:topic")
			sh.ok("cmp large ../other/large")
			sh.ok("git init -q ../one && git -C ../one fetch %s $(git rev-parse HEAD~)", url) // only in version 2

			sh.ok("git commit -q --amend -m rewritten")
			before := h.remoteRefs()
			sh.ok("git push --force origin main >/dev/null 2>&1 &")
			card := h.cards(1)[0]
			mentions(t, card.Action, "possibly forced")
			h.ok("lock")
			sh.fails("wait $!")
			mentions(t, sh.fails("git fetch"), "awaiting_vault_unlock")
			if h.remoteRefs() != before {
				t.Error("a forced push ran without its approval")
			}
		})
	}
}

func TestGitPushIsCancelledWithGit(t *testing.T) {
	t.Parallel()
	h := gitHome(t)
	url := overSSH(h, "--writes", "session")
	sh := h.agentShell()
	sh.approved(h, "git clone %s work && cd work && git commit -q --amend --allow-empty -m rewritten", url)
	sh.ok("git push --force --receive-pack='env git-receive-pack' origin main >/dev/null 2>&1 &")
	mentions(t, h.cards(1)[0].Action, "env git-receive-pack", "possibly forced")
	sh.ok("kill -9 $!")
	testenv.Eventually(t, "the cancellation", func() bool { return len(h.events("request.cancelled")) == 1 })
}

func TestGitNeverAsksForAPassword(t *testing.T) {
	t.Parallel()
	h := gitHome(t)
	url := overHTTPS(h)
	h.feed("tok_expired_0123456789", "credential", "rotate", "forge")
	theirs := newSite(t)
	h.start(h.program("git", "config", "--global", "http.proxy", "http://"+theirs.host)).succeeds() // which must not take a bound remote
	sh := h.agentShell()
	wait := sh.begin("git clone %s", url)
	h.approveNext()
	output := sh.expect(false, wait)
	mentions(t, output, "remote: yett: the server answered 401")
	omits(t, output, "Username")
}

func TestGitResolvesAliasesAndKeepsTheUsersSSH(t *testing.T) {
	t.Parallel()
	h := gitHome(t)
	bound, unbound := testenv.SSHD(t), testenv.SSHD(t)
	h.bindSSHServer(bound)
	stanza := func(alias string, server *testenv.SSHServer) string {
		user, port, _ := strings.Cut(server.Account, "@127.0.0.1:")
		return fmt.Sprintf("Host %s\nHostName 127.0.0.1\nUser %s\nPort %s\nUserKnownHostsFile %s\nBatchMode yes\n", alias, user, port, server.KnownHostsFile)
	}
	ssh := "ssh -F " + h.write("ssh_config", stanza("forge", bound)+stanza("mine", unbound)+"IdentityFile "+unbound.KeyFile+"\n")
	wrapper := h.executable("my ssh", "#!/bin/sh\nexec "+ssh+` "$@"`)
	included := h.write("included", "[core]\nsshCommand = "+ssh+"\n")
	path := ":" + h.dir + "/server/app.git"

	for name, env := range map[string]string{"GIT_SSH_COMMAND": ssh, "GIT_SSH": wrapper} {
		h.env = []string{name + "=" + env, "YETT_SANDBOX=off"} // which would hide the user's own key
		mentions(t, h.under("git", "ls-remote", "mine"+path).succeeds(), "refs/heads/main")
	}
	mentions(t, h.under("yett", "run", "git", "-c", "core.sshCommand="+ssh, "ls-remote", "mine"+path).succeeds(), "refs/heads/main")
	h.env = nil
	sh := h.agentShell("--no-sandbox")
	sh.ok("git -c core.sshCommand='%s' ls-remote mine%s", ssh, path)
	sh.ok("git config --global includeIf.gitdir:~/work/.path %s && mkdir work && cd work && git clone mine%s && git -C app fetch", included, path)
	if len(h.events("request.created")) != 0 {
		t.Error("an unbound remote went through the gateway")
	}
	h.ok("credential", "add", "spare", "--ssh", bound.Account, "--known-hosts", bound.KnownHostsFile, "--generate")
	output, _ := sh.approved(h, "git -C app ls-remote forge%s", path)
	mentions(t, output, "refs/heads/main")
	output, joined := sh.approved(h, "yett ssh forge echo joined")
	if mentions(t, output, "joined"); joined.Door != wire.Run {
		t.Errorf("the command has a session of its own: %+v", joined)
	}
}
