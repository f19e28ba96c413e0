// Package desk walks a person through five tests of how approval fails on their
// own hardware. It plays the agent and the target; the gateway, the sensor and
// the log are the real ones.
package desk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/wire"
)

// ErrSkipped ends a test that this desk, or its person, does not allow.
var ErrSkipped = errors.New("skipped")

// A Person is whoever sits at the desk.
type Person interface {
	Tell(text string)
	// Await asks for something to be done, and may return ErrSkipped.
	Await(ctx context.Context, text string) error
}

// An Outcome is how one test went: "passed", "failed" or "skipped".
type Outcome struct {
	Test   string `json:"test"`
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// Failed is the Result of a test that found a fault.
const Failed = "failed"

// A Desk is one run of the tests.
type Desk struct {
	// Gateway is on this machine, and signed in as an admin.
	Gateway *client.Client
	// Passphrase is that admin's, with which a lockout is ended.
	Passphrase string
	Person     Person

	agent  *client.Session
	target string
	// requests are those of the test under way.
	requests []*request
	mu       sync.Mutex
	hits     map[string]int
}

// Run takes the person through the tests, and removes what it set up.
func (d *Desk) Run(ctx context.Context) (outcomes []Outcome, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d.target, d.hits = "http://"+listener.Addr().String(), map[string]int{}
	server := &http.Server{Handler: http.HandlerFunc(d.count), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends with Close.
	defer server.Close()
	d.agent = d.Gateway.As("").Session(wire.MCP, 0)
	defer d.agent.Close()

	for _, confirm := range []action.Confirm{action.Click, action.Biometric} {
		name := "desk-test-" + string(confirm) + "-" + strings.ToLower(rand.Text()[:6])
		c := credential.Credential{Name: name, URLs: []string{d.target + "/" + string(confirm)}, PerCall: true, Confirm: confirm}
		if _, err := client.Do(ctx, d.Gateway, wire.AddCredential, wire.NewCredential{Credential: c, Secret: credential.Secret(rand.Text())}); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, d.remove(context.WithoutCancel(ctx), name)) }()
	}
	for i, test := range tests {
		d.Person.Tell(fmt.Sprintf("\nTest %d of %d: %s", i+1, len(tests), test.name))
		outcome := d.try(ctx, test)
		if ctx.Err() != nil {
			return outcomes, errors.New("interrupted")
		}
		d.Person.Tell(strings.ToUpper(outcome.Result) + ": " + outcome.Detail)
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func (d *Desk) remove(ctx context.Context, name string) error {
	if _, err := client.Do(ctx, d.Gateway, wire.RemoveCredential, wire.Named{Name: name}); err != nil {
		return fmt.Errorf("a test credential is left (%w): run `yett credential remove %s`", err, name)
	}
	return nil
}

func (d *Desk) count(_ http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hits[r.URL.Path]++
}

func (d *Desk) arrivals(path string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.hits[path]
}

// try runs one test, withdraws what it left open, and checks the log.
func (d *Desk) try(ctx context.Context, t test) Outcome {
	running, withdraw := context.WithCancel(ctx)
	d.requests = nil
	err := t.run(d, running)
	withdraw()
	for _, r := range d.requests {
		<-r.over
		if err == nil {
			err = d.checkLog(ctx, r)
		}
	}
	switch {
	case err == nil:
		return Outcome{t.name, "passed", t.shows + " The log agrees."}
	case errors.Is(err, ErrSkipped):
		return Outcome{t.name, "skipped", strings.TrimPrefix(err.Error(), ErrSkipped.Error()+": ")}
	default:
		return Outcome{t.name, Failed, err.Error()}
	}
}
