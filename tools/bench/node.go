//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

const passphrase = "tundra ketchup violin orbit marble"

// A home is where yett's commands run.
type home struct {
	r   *rig
	dir string
	env []string
}

func (r *rig) home(env ...string) home {
	dir := filepath.Join(r.TempDir(), "home")
	check(os.WriteFile(dir+".passphrase", []byte(passphrase), 0o600))
	return home{r, dir, append(env, "YETT_HOME="+dir)}
}

func (h home) command(args ...string) *exec.Cmd {
	return h.r.command(h.env, append([]string{h.r.yett}, args...)...)
}

// person runs a command that needs the passphrase.
func (h home) person(input string, args ...string) []byte {
	cmd := h.command(append([]string{"--passphrase-file", h.dir + ".passphrase"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

// start starts a command of yett's.
func (h home) start(args ...string) *child {
	c := h.r.start(h.env, append([]string{h.r.yett}, args...)...)
	h.r.watched = append(h.r.watched, c)
	return c
}

// under starts a command under `yett run`.
func (h home) under(command ...string) *child {
	return h.start(append([]string{"run", "--"}, command...)...)
}

func (h home) shell() shell { return shell{h.under(bash...)} }

// A node is `yett serve`, unlocked.
type node struct {
	home
	serving      *child
	local, admin *client.Client
}

// node makes a vault that has a credential for the target, and serves it.
func (r *rig) node(flags ...string) *node { return r.home().found(flags...) }

func (h home) found(flags ...string) *node {
	h.person("", "init", "--name", "admin")
	n := h.serve(flags...)
	n.bind(credential.Credential{Name: "target", URLs: []string{h.r.target}, Env: []string{"TOKEN"}, Writes: "session"}, token)
	return n
}

func (h home) serve(flags ...string) *node {
	if !slices.Contains(flags, "--listen") {
		flags = append(flags, "--listen", "127.0.0.1:0")
	}
	n := &node{home: h, serving: h.start(append([]string{"serve", "--json"}, flags...)...), local: client.Local(client.Socket(h.dir))}
	n.serving.line()
	n.unlock()
	return n
}

func do[In, Out any](c *client.Client, route wire.Route[In, Out], in In) Out {
	return must(client.Do(context.Background(), c, route, in))
}

func (n *node) unlock() {
	do(n.local, wire.Unlock, wire.UnlockProof{Passphrase: passphrase})
	n.admin = n.local.As(do(n.local, wire.SignIn, wire.SignInProof{Passphrase: passphrase}).Token)
}

func (n *node) bind(c credential.Credential, secret string) {
	c.Kind, c.CA = credential.Bearer, n.r.ca.PEM
	do(n.admin, wire.AddCredential, wire.NewCredential{Credential: c, Secret: credential.Secret(secret)})
}

// approveAll approves each card as it comes, with any similar calls that it offers, until
// stop is called or the group ends.
func (n *node) approveAll() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	n.r.Cleanup(stop)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			// A card that is not approved expires, and fails its row.
			cards, _ := client.Do(ctx, n.admin, wire.Pending, wire.None{})
			for _, card := range cards {
				_, _ = client.Do(ctx, n.admin, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest, Extent: wire.Extent{Similar: card.Similar != ""}})
			}
		}
	}()
	return stop
}

// granted runs a session's first call, and approves its card.
func (n *node) granted(first func()) {
	defer n.approveAll()()
	first()
}

// get makes a call on the gateway's socket, and gives its id.
func get(s *client.Session, url string) string {
	result := s.Do(context.Background(), client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.HTTP, Operation: "GET", Target: url}}})
	if result.Status != action.Completed {
		panic(result.Summary())
	}
	return result.RequestID
}
