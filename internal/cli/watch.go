package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/wire"
)

const (
	frameEvery = 100 * time.Millisecond
	retryEvery = 500 * time.Millisecond
)

func watchCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "watch", Short: "Show cards as they come, and decide them", Args: cobra.NoArgs,
		Long: `Show cards as they come, and decide them. A decision is a letter and then Enter:
y approves, s also allows similar calls, f approves by fingerprint, n denies, and p
passes the card on. Tab goes to the next card, b opens a folded body, d shows a
card's details, and q quits.

Without a terminal, or with --json, it prints each card once and decides nothing.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			if err := a.watch(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
}

// A lostGateway ends one stretch of watching, and not the command.
type lostGateway struct{ error }

func (a *app) watch(ctx context.Context) error {
	printed := map[string]bool{}
	show := func() error { return a.printCards(ctx, printed) }
	if out, ok := a.stdout.(*os.File); ok && !a.json && term.IsTerminal(int(out.Fd())) && term.IsTerminal(int(a.stdin.Fd())) {
		show = func() error { return a.runBoard(ctx, out) }
	}
	for {
		if err := a.reconnect(ctx); err != nil {
			return err
		}
		err := show()
		lost, ok := errors.AsType[lostGateway](err)
		if !ok {
			return err
		}
		if wire.Is(lost.error, wire.Unauthenticated) || wire.Is(lost.error, wire.Locked) {
			a.gateway, a.signedIn = a.gateway.As(""), false
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// reconnect waits for an open gateway, and signs in if there is a way to. The
// passphrase is not kept for the next time: it would go, unattended, to whatever
// then listened on the socket.
func (a *app) reconnect(ctx context.Context) error {
	if _, err := a.client(); err != nil {
		return err
	}
	for said := ""; ; {
		err := a.requireOpen(ctx)
		if err == nil {
			err = a.signIn(ctx, false)
			if a.given = ""; err == nil || errors.Is(err, errNoTerminal) {
				return nil
			}
			if !wire.Is(err, wire.Locked) && (a.passphraseFile != "" || !wire.Is(err, wire.WrongProof)) {
				return err
			}
			said = ""
		}
		if ctx.Err() == nil && err.Error() != said {
			said = err.Error()
			a.note("Waiting: %s.", said)
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func (a *app) requireOpen(ctx context.Context) error {
	status, err := call(ctx, a, wire.Status, wire.None{})
	if err == nil && status.Vault != wire.VaultOpen {
		return wire.Errorf(wire.Locked, "the vault is locked: run `yett unlock`")
	}
	return err
}

// pause waits before another try.
func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retryEvery):
		return nil
	}
}

// printCards prints each card once. Without a sign-in it has their summaries.
func (a *app) printCards(ctx context.Context, printed map[string]bool) (err error) {
	var overview wire.Overview
	for {
		if a.signedIn {
			overview, err = client.Do(ctx, a.gateway, wire.Live, wire.Named{Name: overview.Version})
		} else if err = pause(ctx); err == nil {
			overview.Cards, err = client.Do(ctx, a.gateway, wire.Pending, wire.None{})
		}
		if !a.signedIn && wire.Is(err, wire.Unauthenticated) {
			return errNoTerminal
		} else if err != nil {
			return lostGateway{err}
		}
		for _, card := range overview.Cards {
			switch {
			case printed[card.RequestID]:
			case a.json:
				err = writeJSON(a.stdout, card)
			default:
				_, err = fmt.Fprintln(a.stdout, view(a.stdout, card))
			}
			if err != nil {
				return err
			}
		}
		clear(printed)
		for _, card := range overview.Cards {
			printed[card.RequestID] = true
		}
	}
}

// follow sends each new overview, until the gateway is lost.
func follow(ctx context.Context, gateway *client.Client, version string, overviews chan<- wire.Overview, lost chan<- error) {
	for {
		overview, err := client.Do(ctx, gateway, wire.Live, wire.Named{Name: version})
		if err != nil {
			lost <- err
			return
		}
		select {
		case overviews <- overview:
			version = overview.Version
		case <-ctx.Done():
		}
	}
}

// runBoard runs the screen. Keys are read before news is taken in, so that each
// applies to what was last drawn.
func (a *app) runBoard(ctx context.Context, out *os.File) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	gateway := a.gateway
	first, err := client.Do(ctx, gateway, wire.Live, wire.Named{})
	if err != nil {
		return lostGateway{err}
	}
	screen, err := termcard.OpenScreen(a.stdin, out)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, screen.Close()) }()
	overviews, lost, answers := make(chan wire.Overview), make(chan error, 1), make(chan termcard.Answer)
	go follow(ctx, gateway, first.Version, overviews, lost)

	// Countdowns run by the gateway's clock.
	skew := time.Until(first.Now)
	now := func() time.Time { return time.Now().Add(skew) }
	var board termcard.Board
	for board.Update(first, now()); ; {
		width, height := screen.Size()
		if err := screen.Show(board.Draw(width, height, now())); err != nil {
			return err
		}
		asked := now()
		keys, err := screen.Keys(frameEvery)
		if err != nil {
			return err
		} else if len(keys) == 0 {
			board.Quiet(asked)
		}
		for _, key := range keys {
			if key == "q" || key == termcard.Interrupt {
				return nil
			} else if order := board.Press(key, now()); order != nil {
				go carryOut(ctx, gateway, *order, answers)
			}
		}
		select {
		case overview := <-overviews:
			if board.Update(overview, now()) {
				screen.Ring()
			}
		case answer := <-answers:
			board.Answered(answer)
		case err := <-lost:
			return lostGateway{err}
		default:
		}
	}
}

func carryOut(ctx context.Context, gateway *client.Client, order termcard.Order, answers chan<- termcard.Answer) {
	answer, id := termcard.Answer{Order: order}, order.Card.RequestID
	named, seen := wire.Named{Name: id}, wire.Approval{RequestID: id, Digest: order.Card.Digest}
	var approved wire.Approved
	var err error
	switch order.Verb {
	case termcard.Approve:
		approved, err = client.Do(ctx, gateway, wire.Approve, seen)
		answer.Closed, answer.Message = true, "Approved "+id+"."
	case termcard.ApproveSimilar:
		seen.Similar = true
		_, err = client.Do(ctx, gateway, wire.Approve, seen)
		answer.Closed, answer.Message = true, "Approved "+id+", and calls like it. `yett sessions` shows the grant."
	case termcard.Deny:
		_, err = client.Do(ctx, gateway, wire.Deny, named)
		answer.Closed, answer.Message = true, "Denied "+id+"."
	case termcard.Pass:
		_, err = client.Do(ctx, gateway, wire.Pass, named)
		answer.Message = "Passed on. You can still decide it."
	case termcard.Scan:
		var scanned wire.Scanned
		scanned, err = client.Do(ctx, gateway, wire.Scan, seen)
		answer.Closed, answer.Message, approved.FirstOfTwo = scanned.Approved, scanned.Message, scanned.FirstOfTwo
	case termcard.CancelScan:
		_, err = client.Do(ctx, gateway, wire.CancelScan, named)
	case termcard.ReadBody:
		answer.Page = new(wire.BodyPage)
		*answer.Page, err = client.Do(ctx, gateway, wire.CardBody, wire.BodyRange{RequestID: id, Offset: order.Offset})
	}
	if approved.FirstOfTwo {
		answer.Closed, answer.Message = false, firstOfTwo
	}
	if err != nil {
		answer = termcard.Answer{Order: order, Message: "That did not work: " + err.Error()}
	}
	select {
	case answers <- answer:
	case <-ctx.Done():
	}
}
