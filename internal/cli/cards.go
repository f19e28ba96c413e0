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
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/yett/internal/action"
	"example.com/yett/internal/cli/termcard"
	"example.com/yett/internal/wire"
)

func denyCommand(a *app) *cobra.Command {
	return a.refusal("deny ID", "Refuse a card; refusing a session card bars that session", wire.Deny, "Denied %s.")
}

func revokeCommand(a *app) *cobra.Command {
	return a.refusal("revoke ID", "End one grant, or a whole session with its grants and cards", wire.Revoke, "Revoked %s.")
}

func passCommand(a *app) *cobra.Command {
	return a.byName("pass ID", "Let the next in line decide a card at once", wire.Pass, "Passed %s on. You can still decide it.")
}

func sensorCommand(a *app) *cobra.Command {
	return parent("sensor", "Look after the fingerprint sensor", restoreSensorCommand(a))
}

// refusal is byName for what needs no proof. Given one, the record names who
// refused; a wrong one stops nothing.
func (a *app) refusal(use, short string, route wire.Route[wire.Named, wire.Withdrawn], said string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		withdrawn, err := call(cmd.Context(), a, route, wire.Named{Name: args[0]})
		if err != nil {
			return err
		}
		if withdrawn.Warning != "" {
			a.note("%s", withdrawn.Warning)
		}
		return a.say(done, said, args[0])
	}}
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		if a.passphraseFile != "" && wire.Is(a.signIn(cmd.Context(), true), wire.WrongProof) {
			a.note("The passphrase is wrong, so the record will not say who did this.")
		}
	}
	return cmd
}

func pendingCommand(a *app) *cobra.Command {
	var full bool
	cmd := &cobra.Command{
		Use: "pending [ID]", Short: "List the open cards, or show one with its whole body", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				return a.showCard(cmd.Context(), args[0])
			}
			if full = full || a.passphraseFile != ""; full {
				// A locked vault has no cards, and nobody can sign in to it.
				if err := a.signIn(cmd.Context(), true); err != nil && !wire.Is(err, wire.Locked) {
					return err
				}
			}
			cards, err := call(cmd.Context(), a, wire.Pending, wire.None{})
			if err != nil {
				return err
			}
			return a.print(cards, func(w io.Writer) { listCards(w, cards, full) })
		},
	}
	cmd.Flags().BoolVar(&full, "full", false, "sign in, and show each card in full")
	return cmd
}

func listCards(w io.Writer, cards []wire.Card, full bool) {
	var rows [][]string
	var drawn []string
	for _, c := range cards {
		rows = append(rows, []string{c.RequestID, termcard.Countdown(c.ExpiresAt, time.Now()), string(c.Scope), c.Service, cell(c.Owner), cell(c.Credential), c.Action})
		drawn = append(drawn, detailed(view(w, c)).String())
	}
	if full && len(cards) > 0 {
		fmt.Fprint(w, strings.Join(drawn, "\n"))
		return
	}
	table(w, "No card is open.", []string{"ID", "LEFT", "SCOPE", "SERVICE", "OWNER", "CREDENTIAL", "ACTION"}, rows)
}

// view fits a card to w.
func view(w io.Writer, c wire.Card) termcard.View {
	return termcard.View{Card: c, Now: time.Now(), Width: widthOf(w), HowToUnfold: "`yett pending " + c.RequestID + "` shows them"}
}

func detailed(v termcard.View) termcard.View {
	v.Detailed = true
	return v
}

// card signs in and finds an open card.
func (a *app) card(ctx context.Context, id string) (wire.Card, error) {
	if err := a.signIn(ctx, true); err != nil {
		return wire.Card{}, err
	}
	cards, err := call(ctx, a, wire.Pending, wire.None{})
	if err != nil {
		return wire.Card{}, err
	}
	if i := slices.IndexFunc(cards, func(c wire.Card) bool { return c.RequestID == id }); i >= 0 {
		return cards[i], nil
	}
	fate, err := call(ctx, a, wire.Fate, wire.Named{Name: id})
	switch {
	case err != nil:
		return wire.Card{}, wire.Errorf(wire.NotFound, "there is no open card for %s: `yett pending` lists them", id)
	case fate.Status == action.AwaitingHuman:
		return wire.Card{}, fmt.Errorf("%s waits behind a session card, and is decided with it: `yett pending` shows which", id)
	default:
		return wire.Card{}, wire.Errorf(wire.NotFound, "%s has no open card: it is %s", id, fateText(fate))
	}
}

func fateText(fate wire.RequestFate) string {
	if fate.Reason == "" {
		return words(fate.Status)
	}
	return words(fate.Status) + " (" + words(fate.Reason) + ")"
}

func (a *app) showCard(ctx context.Context, id string) error {
	card, err := a.card(ctx, id)
	if err != nil {
		return err
	}
	if a.json {
		return writeJSON(a.stdout, card)
	}
	v := detailed(view(a.stdout, card))
	v.HowToUnfold = "they follow the card"
	if fmt.Fprint(a.stdout, v); !termcard.Folds(card) {
		return nil
	}
	return a.writeBody(ctx, a.stdout, card)
}

// writeBody writes all of a card's body, a page at a time.
func (a *app) writeBody(ctx context.Context, w io.Writer, card wire.Card) error {
	label := "Whole body"
	for offset := int64(0); ; label = "" {
		page, err := call(ctx, a, wire.CardBody, wire.BodyRange{RequestID: card.RequestID, Offset: offset})
		if err != nil {
			return err
		}
		s := sheet(w)
		s.Quote(label, page.Text)
		if fmt.Fprint(w, s); page.NextOffset == 0 {
			return nil
		}
		offset = page.NextOffset
	}
}

const firstOfTwo = "You have approved. It runs when a second person does."

func approveCommand(a *app) *cobra.Command {
	var finger, similar bool
	var lasts time.Duration
	cmd := &cobra.Command{
		Use: "approve ID", Short: "Show a card, and approve it", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			card, err := a.card(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			seen := wire.Approval{RequestID: card.RequestID, Digest: card.Digest, Extent: wire.Extent{Similar: similar, Seconds: int(lasts.Seconds())}}
			switch {
			case cmd.Flags().Changed("for") && seen.Seconds < 1:
				return usagef("--for takes a length of time, such as 30m or 2h")
			case similar && card.Similar == "":
				return errors.New("this card offers no grant for similar calls: approve it by itself")
			case seen.Seconds > 0 && !similar && card.Grant == nil:
				return usagef("--for says how long a grant lasts, and this card is for one call: add --similar, or leave it out")
			}
			if err := a.review(cmd.Context(), card, &seen.Extent); err != nil {
				return err
			}
			var approved wire.Approved
			if finger || card.Terms.Confirm == action.Biometric {
				approved, err = a.scanUntilDecided(cmd.Context(), seen)
			} else {
				approved, err = call(cmd.Context(), a, wire.Approve, seen)
			}
			if err != nil {
				return err
			}
			if approved.FirstOfTwo {
				return a.say(map[string]bool{"ok": true, "first_of_two": true}, "%s", firstOfTwo)
			}
			if seen.Similar {
				return a.say(done, "Approved %s, and calls like it. `yett sessions` shows the grant.", card.RequestID)
			}
			return a.say(done, "Approved %s.", card.RequestID)
		},
	}
	cmd.Flags().BoolVar(&similar, "similar", false, "also allow the similar calls that the card describes")
	cmd.Flags().DurationVar(&lasts, "for", 0, "end the grant after this `DURATION`, such as 30m (8h at most)")
	cmd.Flags().BoolVar(&finger, "fingerprint", false, "confirm with the fingerprint sensor, though the card does not need it")
	return cmd
}

// review shows a card and asks. It asks nothing of a card that no terminal can
// approve: the gateway then says where to go. The answer may widen the extent.
func (a *app) review(ctx context.Context, card wire.Card, extent *wire.Extent) error {
	if a.passphraseFile != "" {
		if !a.json {
			fmt.Fprint(a.stderr, view(a.stderr, card))
		}
		return nil
	}
	tty, err := terminal()
	if err != nil {
		return err
	}
	defer tty.Close()
	v, question, choices := view(tty, card), "Approve", "y/N"
	if extent.Similar {
		question += ", and allow similar calls"
	} else if card.Similar != "" {
		choices += ", or s to allow similar calls too"
	}
	if extent.Seconds > 0 {
		question += " for " + action.Duration(time.Duration(extent.Seconds)*time.Second)
	}
	if termcard.Folds(card) {
		v.HowToUnfold, choices = "answer b to see them", choices+", or b for the whole body"
	}
	fmt.Fprint(tty, "\n", v, "\n")
	_, height, _ := term.GetSize(int(tty.Fd()))
	for scrolled := height > 0 && len(v.Lines())+2 > height; card.Terms.Confirm != action.Passkey && card.Document.Elsewhere == nil; scrolled = true {
		if scrolled && v.Width > 0 {
			fmt.Fprintln(tty, v.Reminder())
		}
		switch answer := ask(tty, question+"? ["+choices+"]"); {
		case answer == "s" && card.Similar != "":
			extent.Similar = true
			return nil
		case answer == "y" || answer == "yes":
			return nil
		case answer != "b" || !termcard.Folds(card):
			return fmt.Errorf("not approved: the card stays open, and `yett deny %s` refuses it", card.RequestID)
		}
		if err := a.writeBody(ctx, tty, card); err != nil {
			return err
		}
	}
	return nil
}

// scanUntilDecided scans again after each finger that was not recognised. The
// card's expiry and the sensor's lockout bound that.
func (a *app) scanUntilDecided(ctx context.Context, seen wire.Approval) (wire.Approved, error) {
	for {
		scanned, err := a.scan(ctx, seen)
		if err != nil || scanned.Approved {
			return wire.Approved{FirstOfTwo: scanned.FirstOfTwo}, err
		}
		if !scanned.Missed {
			return wire.Approved{}, errors.New("not approved: " + scanned.Message)
		}
		a.note("%s", scanned.Message)
	}
}

// scan asks for one fingerprint. An interrupt cancels it in the person's name.
func (a *app) scan(ctx context.Context, seen wire.Approval) (wire.Scanned, error) {
	if overview, err := call(ctx, a, wire.Live, wire.Named{}); err == nil && overview.Sensor.Ready {
		a.note("Touch the fingerprint sensor (Ctrl-C cancels).")
	}
	interrupted, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	defer context.AfterFunc(interrupted, func() {
		stop() // A second interrupt ends the command.
		_, _ = call(ctx, a, wire.CancelScan, wire.Named{Name: seen.RequestID})
	})()
	return call(ctx, a, wire.Scan, seen)
}

func restoreSensorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "restore", Short: "End the lockout that follows five failed scans; it approves nothing", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.signIn(cmd.Context(), true); err != nil {
				return err
			}
			if _, err := call(cmd.Context(), a, wire.RestoreSensor, wire.FreshProof{Passphrase: a.given}); err != nil {
				return err
			}
			overview, err := call(cmd.Context(), a, wire.Live, wire.Named{})
			if err != nil {
				return err
			}
			if !overview.Sensor.Ready {
				return errors.New("the sensor still cannot be used. " + overview.Sensor.Advice)
			}
			return a.say(overview.Sensor, "The sensor is ready. Nothing was approved.")
		},
	}
}

func sessionsCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "sessions", Short: "List the agents' sessions and what each was granted", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sessions, err := call(cmd.Context(), a, wire.Sessions, wire.None{})
			if err != nil {
				return err
			}
			return a.print(sessions, func(w io.Writer) { sheets(w, "No session is live.", sessions, showSession) })
		},
	}
}

func showSession(s *termcard.Sheet, session wire.Session) {
	s.Text(fmt.Sprintf("%s · %s · %s · %s · since %s", session.SessionID, session.State, program(session.Process), session.Requester, clock(session.Started)))
	for _, g := range session.Grants {
		s.Row("Grant", g.Words+".")
		s.Row("", fmt.Sprintf("%s, in %s, from %s until %s", g.ID, g.Service, g.Approver, clock(g.Until)))
	}
	s.Rows("Running", session.Running)
}

// program names a process in a few words.
func program(p action.Process) string {
	name := p.Name()
	if p.Basis == action.Declared {
		return fmt.Sprintf("%s (pid %d, declared)", name, p.PID)
	}
	return fmt.Sprintf("%s (pid %d)", name, p.PID)
}
