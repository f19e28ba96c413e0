package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/yett/internal/action"
	"example.com/yett/internal/admin"
	"example.com/yett/internal/agent/knownclient"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// setupResult is what `yett setup` leaves in place.
type setupResult struct {
	Console   string   `json:"console"`
	Connected []string `json:"connected"`
}

func setupCommand(a *app) *cobra.Command {
	var undo bool
	var serve serveFlags
	cmd := &cobra.Command{
		Use: "setup [CLIENT]...", Short: "Set everything up: vault, gateway, keys, clients and console",
		Long: `Create the vault, start the gateway in the background, offer to store the keys that
are lying about, connect the clients that are installed, and open the console.
A CLIENT is claude, codex, gemini, opencode or cursor; by default, all that are found.

It shows each change to another program's files first, and is safe to run again.
The gateway's flags are saved, for "yett run" to start it with.`,
		Example: "  yett setup\n  yett setup cursor\n  yett setup --undo",
		RunE: func(cmd *cobra.Command, args []string) error {
			clients, err := namedClients(args)
			if err != nil {
				return err
			}
			if underRun() {
				return errors.New("this is for a person to run, in a terminal that is not under `yett run`")
			}
			saved, err := loadSetup()
			if err != nil {
				return err
			}
			if undo {
				return a.undoSetup(cmd.Context(), saved, clients)
			}
			if err := serve.settle(cmd.Flags()); err != nil {
				return err
			}
			return a.setup(cmd.Context(), saved, saved.takeFlags(cmd.Flags()), clients)
		},
	}
	serve.addSaved(cmd.Flags())
	cmd.Flags().BoolVar(&undo, "undo", false, "disconnect the clients, and with none named, stop the gateway; the vault stays")
	return cmd
}

func namedClients(names []string) (clients []*knownclient.Client, err error) {
	for _, name := range names {
		c := knownclient.Find(strings.ToLower(name))
		if c == nil {
			return nil, usagef("a client is claude, codex, gemini, opencode or cursor: any other works under `yett run`")
		}
		clients = append(clients, c)
	}
	return clients, nil
}

// setup goes on past an import or a client that fails, and reports it at the end.
func (a *app) setup(ctx context.Context, saved *savedSetup, flagsChanged bool, clients []*knownclient.Client) error {
	c, err := a.client()
	if err != nil {
		return err
	}
	// A team's gateway is not this machine's to start or to fill.
	if !c.IsRemote() {
		if err := a.setUpGateway(ctx, saved, flagsChanged); err != nil {
			return err
		}
	}
	status, err := call(ctx, a, wire.Status, wire.None{})
	if err != nil {
		return err
	}
	var failures error
	whole := len(clients) == 0 && !c.IsRemote() && status.Vault == wire.VaultOpen
	if whole {
		failures = a.offerImports(ctx)
	}
	connected, err := a.connectClients(saved, clients)
	failures = errors.Join(failures, err)
	if !c.IsRemote() && status.Vault == wire.VaultOpen {
		failures = errors.Join(failures, a.offerServers(ctx, connected))
	}
	if whole && a.attended() {
		a.openConsole(ctx, status.Console)
	}
	if len(clients) == 0 && !c.IsRemote() && !whole {
		a.note("Keys cannot be stored while it is locked: run `yett setup` again for those.")
	}
	next := "COMMAND"
	if len(connected) > 0 && connected[0] != "cursor" {
		next = connected[0]
	}
	err = a.say(setupResult{status.Console, connected}, "\nYett is ready. Next:\n  yett run -- %s\nDecide on what it asks at %s, or with `yett watch`.", next, status.Console)
	return errors.Join(failures, err)
}

// setUpGateway leaves a gateway running, and offers to open it. One that was started in another
// way is used as it is.
func (a *app) setUpGateway(ctx context.Context, saved *savedSetup, flagsChanged bool) error {
	running, err := a.gatewayRuns(ctx)
	if err != nil {
		return err
	}
	if !running {
		if err := a.ensureVault(ctx); err != nil {
			return err
		}
	}
	if err := saved.keepGateway(); err != nil {
		return err
	}
	if args := saved.Gateway.arguments(); len(args) > 0 {
		a.note("The gateway's saved settings: %s", strings.Join(args, " "))
	}
	switch {
	case !running:
		if err := saved.startGateway(); err != nil {
			return err
		}
		a.note("The gateway is running in the background. `yett stop` stops it.")
	case flagsChanged:
		a.note("The new settings take effect when the gateway next starts: `yett stop`, then `yett run`.")
	}
	return a.offerToOpen(ctx)
}

func (a *app) ensureVault(ctx context.Context) error {
	at, err := location()
	if err != nil {
		return err
	}
	if err := hasVault(ctx, at.Home); !errors.Is(err, store.ErrNoVault) {
		return err
	}
	a.note("Yett keeps your keys in a vault, in %s.", placeOf(at))
	_, err = a.createVault(ctx, at, admin.Founder{})
	return err
}

func (a *app) undoSetup(ctx context.Context, saved *savedSetup, clients []*knownclient.Client) error {
	if err := a.disconnectClients(saved, clients); err != nil {
		return err
	}
	if len(clients) > 0 {
		return a.say(done, "Done.")
	}
	if saved.Gateway != nil {
		if _, err := stopGateway(ctx, saved.home); err != nil {
			return err
		}
	}
	saved.Gateway = nil
	if err := saved.write(); err != nil {
		return err
	}
	return a.say(done, "Setup is undone, and `yett run` no longer starts the gateway.\n"+
		"The keys that were stored stay in %s, which may hold your only copy. One that\n"+
		"left a .env file or a client's settings is not put back: get it again from its provider.", saved.home)
}

// offer asks a question whose default answer is yes. --passphrase-file says yes.
func (a *app) offer(format string, args ...any) (bool, error) {
	if a.passphraseFile != "" {
		return true, nil
	}
	tty, err := terminal()
	if err != nil {
		return false, err
	}
	defer tty.Close()
	fmt.Fprint(tty, action.VisibleLines(fmt.Sprintf(format, args...)), " [Y/n] ")
	answer, err := bufio.NewReader(tty).ReadString('\n')
	return err == nil && slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(answer))), nil
}
