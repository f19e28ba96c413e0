// Package gatewaytest runs a real gateway inside a test: store, socket and
// console. Only its clock, its sensor and its store's faults can be replaced.
package gatewaytest

import (
	"bytes"
	"context"
	"os/user"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/admin"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/store/audit"
	"example.com/yett/internal/store/storetest"
	"example.com/yett/internal/testenv"
	"example.com/yett/internal/wire"
)

// The first admin, and everyone's passphrase.
const (
	Admin      = "admin"
	Passphrase = "correct horse battery"
)

// workFactor keeps scrypt quick.
const workFactor = 10

// A Node is a running gateway.
type Node struct {
	*server.Server
	Options server.Options
	Clock   *Clock
	// Local has no proof. Admin is signed in, as of the last Unlock.
	Local, Admin *client.Client

	t testing.TB
}

// A Clock runs with the real one, and can be moved.
type Clock struct{ offset atomic.Int64 }

// Now is the clock's time.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())) }

// Advance moves the clock, backwards if d is negative.
func (c *Clock) Advance(d time.Duration) { c.offset.Add(int64(d)) }

// Start creates a vault, starts its gateway and unlocks it.
func Start(t testing.TB, adjust ...func(*server.Options)) *Node {
	t.Helper()
	return start(t, "", adjust)
}

// StartAlone is Start for someone who works alone: this test's agents ask in the admin's name.
func StartAlone(t testing.TB, adjust ...func(*server.Options)) *Node {
	t.Helper()
	account, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	return start(t, account.Username, adjust)
}

func start(t testing.TB, account string, adjust []func(*server.Options)) *Node {
	t.Helper()
	n := &Node{t: t, Clock: new(Clock), Options: server.Options{Listen: "127.0.0.1:0", Location: storetest.Location(t)}}
	for _, fn := range adjust {
		fn(&n.Options)
	}
	n.Options.Store.Now, n.Options.Gateway.Now, n.Options.Gateway.WorkFactor = n.Clock.Now, n.Clock.Now, workFactor
	if err := admin.Init(t.Context(), n.Options.Location, admin.Founder{Name: Admin, Account: account, Passphrase: Passphrase}, workFactor); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(n.Stop)
	n.Restart()
	n.Unlock()
	return n
}

// Peer starts and unlocks another node on n's PostgreSQL database.
func (n *Node) Peer() *Node {
	n.t.Helper()
	peer := &Node{t: n.t, Clock: n.Clock, Options: n.Options}
	peer.Options.Location.Home = testenv.ShortDir(n.t)
	n.t.Cleanup(peer.Stop)
	peer.Restart()
	peer.Unlock()
	return peer
}

// Home is the node's YETT_HOME.
func (n *Node) Home() string { return n.Options.Location.Home }

// Stop shuts the gateway down, cutting whatever still runs.
func (n *Node) Stop() {
	if n.Server != nil {
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = n.Close(now) // Tests of faults leave a store that cannot record this.
		n.Local.Close()
		n.Server = nil
	}
}

// Restart stops the gateway if it runs, and starts it locked.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	n.Options.Socket = filepath.Join(n.Home(), "yett.sock")
	var err error
	if n.Server, err = server.Start(n.t.Context(), n.Options); err != nil {
		n.t.Fatal(err)
	}
	n.Local = client.Local(n.Options.Socket)
}

// Must calls a route that has to succeed.
func Must[In, Out any](t testing.TB, c *client.Client, route wire.Route[In, Out], in In) Out {
	t.Helper()
	out, err := client.Do(t.Context(), c, route, in)
	if err != nil {
		t.Fatalf("%s: %v", route.Name, err)
	}
	return out
}

// Unlock opens the vault and signs the admin in.
func (n *Node) Unlock() {
	n.t.Helper()
	Must(n.t, n.Local, wire.Unlock, wire.UnlockProof{Passphrase: Passphrase})
	n.Admin = n.SignIn(Admin)
}

// SignIn gives a client that is signed in as the named approver.
func (n *Node) SignIn(name string) *client.Client {
	n.t.Helper()
	return n.Local.As(Must(n.t, n.Local, wire.SignIn, wire.SignInProof{Approver: name, Passphrase: Passphrase}).Token)
}

// StepBack sets the clock back, waits until that has signed the admin out, and
// signs in again.
func (n *Node) StepBack(by time.Duration) {
	n.t.Helper()
	n.Clock.Advance(-by)
	testenv.Eventually(n.t, "the sign-in to end", func() bool {
		_, err := client.Do(n.t.Context(), n.Admin, wire.ListApprovers, wire.None{})
		return wire.Is(err, wire.Unauthenticated)
	})
	n.Admin = n.SignIn(Admin)
}

// AddApprover invites NAME@example.com, has them join, and gives their client.
func (n *Node) AddApprover(name string) *client.Client {
	n.t.Helper()
	invite := Must(n.t, n.Admin, wire.AddApprover, wire.NewApprover{Name: name, Email: name + "@example.com"})
	return n.Local.As(Must(n.t, n.Local, wire.Join, wire.Joining{Invite: invite.Invite, Passphrase: Passphrase}).Token)
}

// AddCredential stores a credential, a bearer token unless it says otherwise.
func (n *Node) AddCredential(c credential.Credential, secret credential.Secret) wire.Credential {
	n.t.Helper()
	if c.Kind == "" {
		c.Kind = credential.Bearer
	}
	return Must(n.t, n.Admin, wire.AddCredential, wire.NewCredential{Credential: c, Secret: secret})
}

// Cards waits until exactly count cards are open, and gives them in full.
func (n *Node) Cards(count int) (cards []wire.Card) {
	n.t.Helper()
	testenv.Eventually(n.t, "the open cards", func() bool {
		cards = Must(n.t, n.Admin, wire.Pending, wire.None{})
		return len(cards) == count
	})
	return cards
}

// CardOf waits for the card of c. Another node may still show an earlier one.
func (n *Node) CardOf(c *Call) (card wire.Card) {
	n.t.Helper()
	testenv.Eventually(n.t, "the card of "+c.ID, func() bool {
		for _, card = range Must(n.t, n.Admin, wire.Pending, wire.None{}) {
			if card.RequestID == c.ID {
				return true
			}
		}
		return false
	})
	return card
}

// ApproveNext waits for the one open card, approves it as the admin, and gives it.
func (n *Node) ApproveNext() wire.Card {
	n.t.Helper()
	card := n.Cards(1)[0]
	Must(n.t, n.Admin, wire.Approve, wire.Approval{RequestID: card.RequestID, Digest: card.Digest})
	return card
}

// Log gives all the entries that q selects.
func (n *Node) Log(q wire.LogQuery) (entries []audit.Entry) {
	n.t.Helper()
	for {
		page := Must(n.t, n.Admin, wire.ReadLog, q)
		if entries, q.From = append(entries, page.Entries...), page.Next; q.From == 0 {
			return entries
		}
	}
}

// A Call is an agent's request, under way.
type Call struct {
	ID     string
	Cancel context.CancelFunc

	progress atomic.Pointer[action.Result]
	output   bytes.Buffer
	result   action.Result
	done     chan struct{}
}

// Ask starts a call in a session, and returns at once.
func Ask(t testing.TB, s *client.Session, call client.Call) *Call {
	if call.ID == "" {
		call.ID = action.NewRequestID()
	}
	ctx, cancel := context.WithCancel(t.Context())
	c := &Call{ID: call.ID, Cancel: cancel, done: make(chan struct{})}
	call.Progress = func(r action.Result) { c.progress.Store(&r) }
	if call.Out == nil {
		call.Out = &c.output
	}
	go func() {
		defer close(c.done)
		c.result = s.Do(ctx, call)
	}()
	return c
}

// HTTP is the call of one HTTP request.
func HTTP(method, url, body string) client.Call {
	return client.Call{Ask: wire.Ask{Action: action.Action{Channel: action.HTTP, Operation: method, Target: url}}, Content: []byte(body)}
}

// Progress is the last that the agent heard before the end.
func (c *Call) Progress() action.Result {
	if r := c.progress.Load(); r != nil {
		return *r
	}
	return action.Result{}
}

// Ended reports whether the call has its final result.
func (c *Call) Ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Result waits for the final result.
func (c *Call) Result(t testing.TB) action.Result {
	t.Helper()
	testenv.Eventually(t, "the result of "+c.ID, c.Ended)
	return c.result
}

// Output waits for the call to end, and gives its body or standard output.
func (c *Call) Output(t testing.TB) string {
	t.Helper()
	c.Result(t)
	return c.output.String()
}
