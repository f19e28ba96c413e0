//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

const passphrase = "a passphrase for the benchmark"

// A child answers a line for each line that it is told.
type child struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func start(env []string, program string, args ...string) *child {
	c := &child{Cmd: exec.Command(program, args...)}
	c.Env, c.Stderr, c.SysProcAttr = env, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	c.in, c.out = must(c.StdinPipe()), bufio.NewReader(must(c.StdoutPipe()))
	check(c.Start())
	return c
}

func (c *child) line() string { return strings.TrimSpace(must(c.out.ReadString('\n'))) }

func (c *child) tell(order string) string {
	must(fmt.Fprintln(c.in, order))
	return c.line()
}

func (c *child) stop() {
	_ = c.in.Close()
	_ = c.Process.Signal(syscall.SIGTERM)
	_ = c.Wait()
}

// A node is `yett serve` on a home of its own, unlocked.
type node struct {
	*child
	yett, home   string
	env          []string
	local, admin *client.Client
}

func build(dir string) string {
	if *yettAt != "" {
		return *yettAt
	}
	path := filepath.Join(dir, "yett")
	cmd := exec.Command("go", "build", "-o", path, "example.com/yett/cmd/yett")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(cmd.Run())
	return path
}

func startNode(yett, home string) *node {
	n := &node{yett: yett, home: home, env: []string{"YETT_HOME=" + home, "HOME=" + home}}
	check(os.WriteFile(home+".passphrase", []byte(passphrase), 0o600))
	n.run("init", "--name", "admin", "--passphrase-file", home+".passphrase")
	n.child = start(n.env, yett, "serve", "--json", "--listen", "127.0.0.1:0")
	n.line()
	n.local = client.Local(filepath.Join(home, "yett.sock"))
	n.unlock()
	return n
}

func (n *node) run(args ...string) []byte {
	cmd := exec.Command(n.yett, args...)
	cmd.Env, cmd.Stderr = n.env, os.Stderr
	return must(cmd.Output())
}

func do[In, Out any](c *client.Client, route wire.Route[In, Out], in In) Out {
	return must(client.Do(context.Background(), c, route, in))
}

func (n *node) unlock() {
	do(n.local, wire.Unlock, wire.UnlockProof{Passphrase: passphrase})
	n.admin = n.local.As(do(n.local, wire.SignIn, wire.SignInProof{Passphrase: passphrase}).Token)
}

func (n *node) bind(c credential.Credential) {
	c.Kind = credential.Bearer
	do(n.admin, wire.AddCredential, wire.NewCredential{Credential: c, Secret: token})
}

// nextCard waits for a card, and gives what approves it.
func (n *node) nextCard() (approve func()) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		for _, card := range do(n.admin, wire.Pending, wire.None{}) {
			return func() { do(n.admin, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest}) }
		}
	}
	panic("no card came")
}

func get(s *client.Session, url string, progress func(action.Result)) {
	call := client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.HTTP, Operation: "GET", Target: url}}, Progress: progress}
	if result := s.Do(context.Background(), call); result.Status != action.Completed {
		panic(result.Recovery)
	}
}
