package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/secret/vault"
	"example.com/yett/internal/wire"
)

// client gives the client of this home's gateway.
func (a *app) client() (*client.Client, error) {
	if a.gateway != nil {
		return a.gateway, nil
	}
	home, err := client.Home()
	if err != nil {
		return nil, err
	}
	if a.gateway, err = client.Open(home); err == nil && a.as == "" {
		a.as = a.gateway.Owner()
	}
	return a.gateway, err
}

// call calls a route, and signs the person in if it turns out to need that.
func call[In, Out any](ctx context.Context, a *app, route wire.Route[In, Out], in In) (out Out, err error) {
	c, err := a.client()
	if err != nil {
		return out, err
	}
	if route.Access < wire.Auditors || a.signedIn {
		out, err = do(ctx, c, route, in)
		if !wire.Is(err, wire.Unauthenticated) || route.Access != wire.Locals || a.signedIn {
			return out, err
		}
	}
	if err := a.signIn(ctx, true); err != nil {
		return out, err
	}
	return do(ctx, a.gateway, route, in)
}

// do is client.Do, with a call that got no answer marked as such.
func do[In, Out any](ctx context.Context, c *client.Client, route wire.Route[In, Out], in In) (Out, error) {
	out, err := client.Do(ctx, c, route, in)
	if _, refused := errors.AsType[*wire.Error](err); err != nil && !refused {
		err = unanswered{err}
	}
	return out, err
}

// signIn asks for the person's passphrase, once it is known to be of use. A
// brief sign-in lasts for one command.
func (a *app) signIn(ctx context.Context, brief bool) error {
	if a.signedIn {
		return nil
	}
	if err := a.requireOpen(ctx); err != nil {
		return err
	}
	prompt := "Passphrase: "
	if a.as != "" {
		prompt = "Passphrase of " + a.as + ": "
	}
	passphrase, err := a.passphrase(prompt)
	if err != nil {
		return err
	}
	in, err := a.prove(ctx, wire.SignInProof{Approver: a.as, Passphrase: passphrase, Brief: brief})
	switch wrong := wire.Is(err, wire.WrongProof); {
	case wrong && vault.IsRecoveryKey(passphrase):
		return fmt.Errorf("%w: a recovery key signs nobody in, but `yett recover` takes it and sets a new passphrase", err)
	case wrong && a.as == "":
		return fmt.Errorf("%w for the first admin: anyone else adds --as NAME", err)
	case wrong:
		return fmt.Errorf("%w, or no approver named %s has joined", err, a.as)
	case err == nil:
		a.gateway, a.signedIn, a.as = a.gateway.As(in.Token), true, in.Approver.Name
	}
	return err
}

// linePatience is how long a sign-in waits for room in the gateway's line, which
// checks one passphrase at a time. Commands run in parallel can fill it.
const linePatience = time.Minute

func (a *app) prove(ctx context.Context, proof wire.SignInProof) (wire.SignedIn, error) {
	for deadline := time.Now().Add(linePatience); ; {
		in, err := do(ctx, a.gateway, wire.SignIn, proof)
		if !wire.Is(err, wire.TooMany) || time.Now().After(deadline) || pause(ctx) != nil {
			return in, err
		}
	}
}

// byName makes a command that gives its one argument to a route.
func (a *app) byName(use, short string, route wire.Route[wire.Named, wire.None], said string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		if err := change(cmd.Context(), a, route, wire.Named{Name: args[0]}); err != nil {
			return err
		}
		return a.say(done, said, args[0])
	}}
}

// offerConsole adds --console to a command that makes its change through change.
func (a *app) offerConsole(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.onConsole, "console", false, "have an admin confirm on a card, instead of giving a passphrase")
	return cmd
}

// change is call for a route that an admin can confirm on a card instead.
func change[In, Out any](ctx context.Context, a *app, route wire.Route[In, Out], in In) error {
	if !a.onConsole {
		_, err := call(ctx, a, route, in)
		return err
	}
	c, err := a.client()
	if err != nil {
		return err
	}
	input, err := json.Marshal(in)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	session := c.Session(wire.OneCall, 0)
	defer session.Close()
	result := session.Do(ctx, client.Call{
		Ask: wire.Ask{Action: action.Action{Channel: action.Change, Target: route.Name}}, Content: input,
		Progress: func(r action.Result) {
			if r.ApprovalURL != "" {
				a.note("Confirm this change at %s", r.ApprovalURL)
			}
		},
	})
	if result.Status != action.Completed {
		return errors.New(string(result.Status) + ": " + result.Recovery)
	}
	return nil
}
