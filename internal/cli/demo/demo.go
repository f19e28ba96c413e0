// Package demo is Yett's tour. It runs the real gateway in a throwaway home,
// with a sample API on loopback and a scripted agent behind a real `yett mcp`.
// Every step checks what it claims.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"example.com/yett/internal/admin"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/rules/credential"
	"example.com/yett/internal/server"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// Options say who watches the tour.
type Options struct {
	Out io.Writer
	// Draw shows a card.
	Draw func(wire.Card) string
	// Typed gives the lines that the person types. If it is nil, the tour plays
	// their part.
	Typed <-chan string
}

// A Step is one thing that the tour showed.
type Step struct {
	Title  string `json:"step"`
	Result string `json:"result"`
}

type tour struct {
	Options
	passphrase string
	at         store.Location
	node       *server.Server
	local      *client.Client
	admin      *client.Client
	api        *sampleAPI
	agent      *agent
	// away says that a card closed with no answer on the terminal.
	away bool
	// cards counts those that were shown.
	cards int
}

// Run gives the tour, and removes all that it made.
func Run(ctx context.Context, o Options) (steps []Step, err error) {
	home, err := os.MkdirTemp("", "yett-demo-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	t := &tour{Options: o, passphrase: strings.ToLower(rand.Text()[:12]), at: store.Location{Home: home}}
	defer func() { err = errors.Join(err, t.stop()) }()
	if err := t.start(ctx); err != nil {
		return nil, err
	}

	t.say("This is a real gateway in a throwaway home, a stand-in for GitHub, and a scripted\nagent. The token is in the vault, as `yett credential add github` leaves it, and\nnothing else is configured. The agent never has the token.")
	if o.Typed == nil {
		t.say("\nThere is no terminal, so the demo plays the approver's part itself.")
	} else {
		t.say("\nYou are the approver. Decide here, or in the console:\n  %s    passphrase: %s", t.node.URL, t.passphrase)
	}
	for i, scene := range []struct {
		title string
		play  func(context.Context) (string, error)
	}{
		{"Reading is approved once", t.session},
		{"Small changes are approved together", t.similar},
		{"A risky call is approved on its own", t.perCall},
		{"An echoed secret is masked", t.echo},
		{"A locked vault runs nothing", t.locked},
		{"A tampered log is caught", t.tamper},
	} {
		t.say("\n── %d. %s ──\n", i+1, scene.title)
		result, err := scene.play(ctx)
		if err != nil {
			return steps, fmt.Errorf("%s: %w", strings.ToLower(scene.title), err)
		}
		t.say("\n%s", result)
		steps = append(steps, Step{scene.title, result})
	}
	t.say("\nThat was the tour, and its home is gone. For your own: yett setup")
	return steps, nil
}

func (t *tour) say(format string, args ...any) { fmt.Fprintf(t.Out, format+"\n", args...) }

// workFactor is a light one: the passphrase is random, and guards nothing real.
const workFactor = 14

func (t *tour) start(ctx context.Context) (err error) {
	if t.api, err = startSampleAPI(); err != nil {
		return err
	}
	if err := admin.Init(ctx, t.at, admin.Founder{Name: "you", Passphrase: t.passphrase}, workFactor); err != nil {
		return err
	}
	socket := filepath.Join(t.at.Home, "yett.sock")
	if t.node, err = server.Start(ctx, server.Options{Location: t.at, Socket: socket, Listen: "127.0.0.1:0"}); err != nil {
		return err
	}
	t.local = client.Local(socket)
	if err := t.unlock(ctx); err != nil {
		return err
	}
	github := credential.Credential{Name: "github", Kind: credential.GitHub, Profile: "github", URLs: []string{t.api.url}}
	if _, err := client.Do(ctx, t.admin, wire.AddCredential, wire.NewCredential{Credential: github, Secret: t.api.key}); err != nil {
		return err
	}
	t.agent = &agent{socket: socket, home: t.at.Home}
	return t.agent.restart(ctx)
}

func (t *tour) unlock(ctx context.Context) error {
	if _, err := client.Do(ctx, t.local, wire.Unlock, wire.UnlockProof{Passphrase: t.passphrase}); err != nil {
		return err
	}
	in, err := client.Do(ctx, t.local, wire.SignIn, wire.SignInProof{Passphrase: t.passphrase})
	t.admin = t.local.As(in.Token)
	return err
}

// stop may be called more than once.
func (t *tour) stop() (err error) {
	if t.agent != nil {
		t.agent.stop()
	}
	if t.node != nil {
		grace, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		err, t.node = t.node.Close(grace), nil
	}
	if t.api != nil {
		_ = t.api.server.Close()
	}
	return err
}
