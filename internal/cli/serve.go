package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/yett/internal/client"
	"example.com/yett/internal/desktop"
	"example.com/yett/internal/gateway"
	"example.com/yett/internal/sensor"
	"example.com/yett/internal/server"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

// shutdownGrace is how long running actions may go on after a first signal.
const shutdownGrace = 30 * time.Second

func init() {
	groups = append(groups, func(a *app) []*cobra.Command { return []*cobra.Command{serveCommand(a)} })
}

type serveFlags struct {
	options    server.Options
	withScreen bool
}

func serveCommand(a *app) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		GroupID: forVault, Use: "serve", Short: "Run the gateway", Args: cobra.NoArgs,
		Long: "Run the gateway in the foreground. It starts locked. On a terminal it creates the\nvault the first time, and offers to unlock it.",
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.options.Listen, "listen", "", "serve the console on `ADDRESS` (default "+server.DefaultListen+")")
	flags.DurationVar(&f.options.Gateway.ApprovalTimeout, "approval-timeout", 2*time.Minute, "how long a card lasts, 10m at most")
	flags.DurationVar(&f.options.Gateway.AutoLock, "auto-lock", 8*time.Hour, "lock this long after each unlock; 0 for never")
	flags.BoolVar(&f.withScreen, "lock-with-screen", false, "also lock when the screen locks")
	return cmd
}

func (a *app) serve(ctx context.Context, f serveFlags) (err error) {
	o := f.options
	if t := o.Gateway.ApprovalTimeout; t <= 0 || t > 10*time.Minute || o.Gateway.AutoLock < 0 {
		return usagef("--approval-timeout is above 0 and 10m at most, and --auto-lock is not negative")
	}
	if err := a.shield(); err != nil {
		return err
	}
	if o.Location, err = location(); err != nil {
		return err
	}
	o.Socket = client.Socket(o.Location.Home)
	o.Gateway.Log = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	o.Gateway.Sensor = sensor.System()
	o.Gateway.Desktop = func(title, text string) {
		_ = desktop.Notify(ctx, title, text) // Many machines have no desktop.
	}
	attended := a.passphraseFile == "" && term.IsTerminal(int(a.stdin.Fd()))

	signals := make(chan os.Signal, 2)
	node, err := server.Start(ctx, o)
	if errors.Is(err, store.ErrNoVault) && attended {
		a.note("There is no vault in %s yet, so one will be made.", o.Location.Home)
		if _, err = a.createVault(ctx, o.Location, gateway.Founder{}); err == nil {
			node, err = server.Start(ctx, o)
		}
	}
	if err != nil {
		return err
	}
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if err := a.say(wire.VaultStatus{Vault: wire.VaultLocked, Console: node.URL}, "Yett is running. Console: %s", node.URL); err != nil {
		return errors.Join(err, node.Close(ctx))
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	go lockWithDesktop(watching, node.Gateway, f.withScreen, o.Gateway.Log)
	if attended {
		a.offerUnlock(ctx, node.Gateway)
	} else if !a.json {
		a.note("The vault is locked: open it in the console, or with `yett unlock`.")
	}

	<-signals
	grace, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	go func() {
		select {
		case <-signals:
			cancel()
		case <-grace.Done():
		}
	}()
	return node.Close(grace)
}

// offerUnlock asks until the vault opens, or the person leaves it locked.
func (a *app) offerUnlock(ctx context.Context, g *gateway.Gateway) {
	for {
		passphrase, err := a.passphrase("Passphrase to unlock (or Enter to leave it locked): ")
		if a.given = ""; err != nil || passphrase == "" {
			a.note("The vault is locked: open it in the console, or with `yett unlock`.")
			return
		}
		if _, err = g.Unlock(ctx, gateway.Caller{Source: "the terminal", Local: true}, wire.UnlockProof{Passphrase: passphrase}); err == nil {
			a.note("The vault is open. Leave this running; `yett doctor` shows how to connect an agent.")
			return
		}
		if a.note("%v", err); !wire.Is(err, wire.WrongProof) {
			return
		}
	}
}

func lockWithDesktop(ctx context.Context, g *gateway.Gateway, withScreen bool, log *slog.Logger) {
	err := desktop.Watch(ctx, func(event desktop.Event) {
		why := "the machine went to sleep"
		if event == desktop.ScreenLock {
			if why = "the screen was locked"; !withScreen {
				return
			}
		}
		if err := g.LockHere(why); err != nil {
			log.Error("the lock could not be recorded", "error", err)
		}
	})
	if err != nil && ctx.Err() == nil {
		log.Warn(fmt.Sprintf("sleep and screen locks may go unnoticed: %v", err))
	}
}
