package e2e_test

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/server/gatewaytest"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// cutting is a writer that breaks the network after each megabyte.
type cutting struct {
	bytes.Buffer
	relay *wireRelay
}

func (c *cutting) Write(p []byte) (int, error) {
	if (c.Len()+len(p))>>20 > c.Len()>>20 {
		c.relay.setDown(false)
	}
	return c.Buffer.Write(p)
}

func TestRemoteBreakLosesNothing(t *testing.T) {
	t.Parallel()
	tm, relay := newRelayedTeam(t)
	node, s := tm.nodes[0], tm.session(tm.adminLogin())
	first := tm.ask(s, "/api/first")
	node.approveNext()
	tm.want(first, action.Completed, "")

	out := &cutting{relay: relay}
	call := gatewaytest.HTTP("POST", tm.target.URL+"/admin/big", "{}")
	call.Out = out
	big := gatewaytest.Ask(t, s, call)
	node.cards(1)
	relay.setDown(true)
	node.approveNext()
	testenv.Eventually(t, "the action to run during the break", func() bool { return tm.hit("/admin/big") > 0 })
	relay.setDown(false)
	tm.want(big, action.Completed, "")
	if out.String() != bigAnswer() || tm.hit("/admin/big") != 1 {
		t.Fatalf("it ran %d times, and %d bytes of %d came", tm.hit("/admin/big"), out.Len(), len(bigAnswer()))
	}

	relay.setDown(true)
	during := tm.ask(s, "/api/during")
	time.AfterFunc(500*time.Millisecond, func() { relay.setDown(false) })
	tm.want(during, action.Completed, "")
	if tm.hit("/api/during") != 1 {
		t.Fatalf("a call made during a break ran %d times", tm.hit("/api/during"))
	}
}

func TestRemoteLeaseEndsAfterSilence(t *testing.T) {
	t.Parallel()
	tm, relay := newRelayedTeam(t)
	node, s := tm.nodes[0], tm.session(tm.adminLogin())
	first := tm.ask(s, "/api/first")
	node.approveNext()
	tm.want(first, action.Completed, "")
	card := tm.ask(s, "/admin/never")
	node.cards(1)

	cut := time.Now()
	relay.setDown(true)
	tm.want(card, action.OutcomeUnknown, "")
	testenv.Eventually(t, "the session to end", func() bool {
		return len(decode[[]wire.Session](t, node.ok("sessions", "--json"))) == 0
	})
	if silence := time.Since(cut); silence < 20*time.Second {
		t.Errorf("the lease ended after %s", silence)
	}
	if entries := node.log("--request", card.ID); entries[len(entries)-1].Event != audit.RequestCancelled || tm.hit("/admin/never") != 0 {
		t.Errorf("the card ended as %s", entries[len(entries)-1].Event)
	}

	relay.setDown(false)
	again := tm.ask(s, "/api/again")
	if node.approveNext().Scope != wire.SessionScope {
		t.Error("the grant outlasted the lease")
	}
	tm.want(again, action.Completed, "")
}

func TestRemoteFrontDoors(t *testing.T) {
	t.Parallel()
	tm, _ := newRelayedTeam(t)
	node, agent := tm.nodes[0], tm.adminLogin()
	if info, err := os.Stat(client.LoginFile(agent.state)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the device key's file: %v, %v", info, err)
	}
	approve := func(door wire.Door, program string) {
		t.Helper()
		if card := node.approveNext(); card.Door != door || card.Process.Basis != action.Declared || !strings.Contains(card.Process.Program(), program) {
			t.Errorf("the card is for %s of %+v, want %s of %s", card.Door, card.Process, door, program)
		}
	}
	self := filepath.Base(os.Args[0])

	curl(t)
	script := agent.write("job.sh", "curl -sS "+tm.target.URL+"/api/curl && yett http GET "+tm.target.URL+"/api/nested && yett status\n")
	run := agent.start(agent.command("run", "--", "sh", script))
	approve(wire.Run, "job.sh")
	if out := run.succeeds(); strings.Count(out, "took 0 bytes") != 2 || !strings.Contains(out, "vault is open") || strings.Contains(out, teamSecret) {
		t.Errorf("the run printed %q", out)
	}

	sshd := testenv.SSHD(t)
	key, _ := os.ReadFile(sshd.KeyFile)
	agent.feed(string(key), "credential", "add", "box", "--ssh", sshd.Account, "--known-hosts", sshd.KnownHostsFile)
	count := agent.command("ssh", "box", "wc", "-c")
	count.Stdin = io.LimitReader(strings.NewReader(bigAnswer()), 3<<20)
	ssh := agent.start(count)
	approve(wire.OneCall, self)
	if out := strings.TrimSpace(ssh.succeeds()); out != "3145728" {
		t.Errorf("the host counted %s bytes", out)
	}

	tools, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: agent.command("mcp")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer tools.Close()
	request := func(wait int) string {
		t.Helper()
		result, err := tools.CallTool(t.Context(), &mcp.CallToolParams{Name: "http_request", Arguments: map[string]any{"method": "GET", "url": tm.target.URL + "/api/mcp", "wait_seconds": wait}})
		if err != nil {
			t.Fatal(err)
		}
		return result.StructuredContent.(map[string]any)["status"].(string)
	}
	request(0)
	approve(wire.MCP, self)
	if status := request(45); status != "completed" || tm.hit("/api/mcp") == 0 {
		t.Errorf("over MCP: %s", status)
	}

	for _, command := range []string{"pending", "lock", "sessions"} {
		if p := agent.start(agent.command(command)); p.wait() != 1 {
			t.Errorf("the device key alone was enough for %s", command)
		}
	}
	if p := agent.start(agent.command("backup", "copy")); p.wait() != 1 || !strings.Contains(p.output(), "where the gateway keeps") {
		t.Errorf("a backup from an agent's machine: %s", p.output())
	}
	agent.ok("device", "revoke", decode[[]wire.Device](t, agent.ok("device", "list", "--json"))[0].ID)
	if status, got := request(45), tm.fails(agent, "/api/revoked"); status != "denied" || got.Reason != action.SessionRevoked || got.Next != action.Stop {
		t.Errorf("a revoked machine got %s over MCP, and then %+v", status, got)
	}
	agent.ok("logout")
	if p := agent.start(agent.command("status")); p.wait() != 1 || !strings.Contains(p.output(), "no gateway is running") {
		t.Errorf("after a logout: %s", p.output())
	}
}

func TestRemoteRunnerEnrolsByToken(t *testing.T) {
	t.Parallel()
	tm, _ := newRelayedTeam(t)
	node, runner := tm.nodes[0], emptyHome(t)
	for _, e := range node.log() {
		if e.Event == "vault.unlocked" && !e.ExpiresAt.IsZero() {
			t.Error("a served gateway has a timed lock that nobody set")
		}
	}
	token := decode[wire.RunnerToken](t, node.ok("device", "token", "deploy", "--expires", "1h", "--json"))
	file := runner.write("token", "\ufeff"+token.Token+"\r\n")
	for want, args := range map[string][]string{
		"unknown authority": {tm.url, "--token-file", file},
		"is https":          {strings.Replace(tm.url, "https", "http", 1)},
		"token is wrong":    {tm.url, "--ca", tm.ca.File, "--token-file", runner.pass},
	} {
		if p := runner.start(runner.command(append([]string{"login"}, args...)...)); p.wait() == 0 || !strings.Contains(p.output(), want) {
			t.Errorf("want %q, got %s", want, p.output())
		}
	}
	runner.start(runner.command("login", strings.ToUpper(tm.url)+"/", "--ca", tm.ca.File, "--token-file", file)).succeeds()
	call := runner.start(runner.command("http", "--json", "GET", tm.target.URL+"/api/ci"))
	if card := node.cards(1)[0]; card.Requester != "ci:deploy" {
		t.Errorf("the requester is %s", card.Requester)
	}
	node.ok("device", "revoke", token.ID)
	if call.wait(); decode[action.Result](t, call.stdout.String()).Reason != action.SessionRevoked {
		t.Errorf("revoking the token left %s", call.output())
	}
}

func TestOwnUserServesAnotherUsersAgents(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can run programs as other users")
	}
	t.Parallel()
	const gatewayID, agentID, strangerID = 64101, 64102, 64103
	tm, shared, node := newTeam(t, ""), testenv.ShortDir(t), emptyHome(t)
	node.createVault("")
	program, runtime := filepath.Join(shared, "yett"), filepath.Join(shared, "run")
	setup := `install -m 755 "$1" "$2" && chmod 755 "$3" && install -d -m 750 -o 64101 -g 64101 "$4" && chown -R 64101:64101 "$5"`
	if out, err := exec.Command("sh", "-c", setup, "sh", testenv.Yett(t), program, shared, runtime, node.dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	node.env, tm.nodes = []string{"YETT_SOCKET=" + filepath.Join(runtime, "yett.sock")}, []*home{node}
	as := func(uid uint32, groups []uint32, args ...string) *running {
		cmd := node.program(args[0], args[1:]...)
		cmd.Dir, cmd.SysProcAttr.Credential = shared, &syscall.Credential{Uid: uid, Gid: uid, Groups: groups}
		if uid != gatewayID {
			cmd.Env = append(cmd.Env, "HOME="+shared)
		}
		return node.start(cmd)
	}
	gateway := as(gatewayID, nil, program, "serve", "--listen", "127.0.0.1:0")
	testenv.Eventually(t, "the gateway", func() bool { return gateway.ended() || strings.Contains(gateway.output(), "Yett is running") })
	node.ok("unlock")
	tm.stock()

	member := []uint32{gatewayID}
	call := as(agentID, member, program, "http", "GET", tm.target.URL+"/api/shared")
	if card := node.approveNext(); card.Process.User != "64102" || card.Process.Basis != action.Declared {
		t.Errorf("the card describes %+v", card.Process)
	}
	call.succeeds()
	if p := as(strangerID, nil, program, "status"); p.wait() != 1 || !strings.Contains(p.output(), "may not open") {
		t.Errorf("a user outside the group got: %s", p.output())
	}
	if as(agentID, member, "ls", node.state).wait() == 0 {
		t.Error("the agent's user can list the gateway's home")
	}
}

func TestLoginAndLogoutRevokeEveryCopyOfTheOldKey(t *testing.T) {
	t.Parallel()
	tm, _ := newRelayedTeam(t)
	agent, thief := tm.adminLogin(), emptyHome(t)
	token := agent.write("token", tm.nodes[0].ok("device", "token", "runner"))
	// The key is revoked where it is good, though commands go elsewhere.
	agent.env = []string{"YETT_SOCKET=" + client.Socket(tm.nodes[0].state)}
	for _, args := range [][]string{{"login", tm.url, "--ca", tm.ca.File, "--token-file", token}, {"logout"}} {
		key, err := os.ReadFile(client.LoginFile(agent.state))
		if err != nil {
			t.Fatal(err)
		}
		thief.write(filepath.Join(".yett", filepath.Base(client.LoginFile(agent.state))), string(key))
		thief.ok("credential", "list")
		agent.start(agent.command(args...)).succeeds()
		if got := tm.fails(thief, "/unbound"); got.Reason != action.SessionRevoked {
			t.Errorf("after %s, a copy of the key got %+v", args[0], got)
		}
	}
}
