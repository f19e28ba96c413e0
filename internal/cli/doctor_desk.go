package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/cli/desk"
	"example.com/yett/internal/wire"
)

func (a *app) deskTests(ctx context.Context) error {
	tty, err := terminal()
	if err != nil {
		return errors.New("the desk tests need a person at a terminal")
	}
	defer tty.Close()
	// Only the socket answers this with no sign-in.
	if gateway, err := a.client(); err != nil {
		return err
	} else if _, err := client.Do(ctx, gateway, wire.Slots, wire.None{}); wire.Is(err, wire.Unauthenticated) {
		return errors.New("the desk tests try the gateway's own sensor: run them on its machine")
	}
	if err := a.signIn(ctx, false); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	person := deskPerson{tty}
	person.Tell("These tests use a target on this machine, and two credentials that are removed afterwards.\nAt any question, s and Enter skips that test.")
	outcomes, err := (&desk.Desk{Gateway: a.gateway, Passphrase: a.given, Person: person}).Run(ctx)
	if err != nil {
		return err
	}
	err = a.print(outcomes, func(w io.Writer) {
		fmt.Fprintln(w)
		for _, o := range outcomes {
			fmt.Fprintf(w, "  %-8s %s\n", o.Result, o.Test)
		}
	})
	if err == nil && slices.ContainsFunc(outcomes, func(o desk.Outcome) bool { return o.Result == desk.Failed }) {
		return exitStatus(1)
	}
	return err
}

type deskPerson struct{ tty *os.File }

func (p deskPerson) Tell(text string) {
	s := sheet(p.tty)
	for line := range strings.SplitSeq(text, "\n") {
		s.Text(line)
	}
	fmt.Fprint(p.tty, s)
}

func (p deskPerson) Await(ctx context.Context, text string) error {
	p.Tell(text)
	answered := make(chan string, 1)
	go func() { answered <- ask(p.tty, ">") }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if strings.HasPrefix(answer, "s") {
			return fmt.Errorf("%w: you chose to", desk.ErrSkipped)
		}
		return nil
	}
}
