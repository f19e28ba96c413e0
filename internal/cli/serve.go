package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/internal/admin"
	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/platform/desktop"
	"example.com/yett/internal/platform/sensor"
	"example.com/yett/internal/server"
	"example.com/yett/internal/state"
	"example.com/yett/internal/store"
	"example.com/yett/internal/wire"
)

const (
	// shutdownGrace is how long running actions may go on after a first signal.
	shutdownGrace = 30 * time.Second
	// lastRecords is how long a stop may take after that.
	lastRecords = 15 * time.Second
	// databasePatience is how long an unattended start waits for PostgreSQL.
	databasePatience = time.Minute
)

func serveCommand(a *app) *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the gateway", Args: cobra.NoArgs,
		Long: `Run the gateway in the foreground. It starts locked. On a terminal it creates the
vault the first time, and offers to unlock it.

With --url it serves a team, over its own TLS or behind a reverse proxy.`,
		Example: `  yett serve
  yett serve --install
  yett serve --url https://yett.example.com --tls-cert cert.pem --tls-key key.pem
  yett serve --url https://yett.example.com --trusted-proxy 127.0.0.1`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.settle(cmd.Flags()); err != nil {
				return err
			}
			if f.install {
				return a.install(cmd.Context(), f, cmd.Flags())
			}
			return a.serve(cmd.Context(), f)
		},
	}
	f.add(cmd.Flags())
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (a *app) serve(ctx context.Context, f serveFlags) (err error) {
	if err := a.shield(); err != nil {
		return err
	}
	if err := f.readFiles(); err != nil {
		return err
	}
	o, served := f.options, f.options.Public.URL != ""
	if o.Location, err = location(); err != nil {
		return err
	}
	o.Socket, o.Gateway.Log = client.Socket(o.Location.Home), a.logger(served)
	if !served {
		o.Gateway.Sensor = sensor.System()
		o.Gateway.Desktop = func(title, text string) {
			_ = desktop.Notify(ctx, title, text) // Many machines have no desktop.
		}
	}
	if login, err := client.ReadLogin(o.Location.Home); err == nil {
		o.Gateway.Log.Warn("this home's commands and agents go to another gateway until `yett logout`", "url", login.URL)
	}
	outliveReaders()
	attended := a.attended()
	node, err := a.startNode(ctx, o, attended)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A hang-up stops a gateway with its terminal. Sent to a server, as after a
	// certificate's renewal, it asks for a reload, and none is needed.
	if signal.Ignored(syscall.SIGHUP) || served && !attended {
		signal.Ignore(syscall.SIGHUP)
	} else {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// The vault can be opened from elsewhere while begin waits at its prompt.
	if !served {
		watching, stopWatching := context.WithCancel(ctx)
		defer stopWatching()
		go lockWithDesktop(watching, node.Admin, f.withScreen, o.Gateway.Log)
	}
	if err := a.begin(ctx, node, f, attended, o.Gateway.Log); err != nil {
		return errors.Join(err, node.Close(ctx))
	}

	<-signals
	return shutDown(ctx, node.Close, signals)
}

// shutDown gives running actions their grace, or until another signal. It ends
// within a service manager's patience, even if the database hangs.
func shutDown(ctx context.Context, closeNode func(context.Context) error, signals <-chan os.Signal) error {
	grace, cut := context.WithTimeout(ctx, shutdownGrace)
	defer cut()
	closed := make(chan error, 1)
	go func() { closed <- closeNode(grace) }()
	select {
	case err := <-closed:
		return err
	case <-signals:
		cut()
	case <-grace.Done():
	}
	select {
	case err := <-closed:
		return err
	case <-time.After(lastRecords):
		return errors.New("the database did not answer, so this stop is not recorded: another node, or the next unlock, closes what was open")
	}
}

// logger is quiet on a person's own machine.
func (a *app) logger(served bool) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.LevelWarn}
	if served {
		options.Level = slog.LevelInfo
	}
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, options))
	}
	return slog.New(slog.NewTextHandler(a.stderr, options))
}

func (a *app) startNode(ctx context.Context, o server.Options, attended bool) (*server.Server, error) {
	for deadline := time.Now().Add(databasePatience); ; {
		node, err := server.Start(ctx, o)
		switch {
		case attended && errors.Is(err, store.ErrNoVault):
			a.note("There is no vault in %s yet, so one will be made.", placeOf(o.Location))
			if _, err := a.createVault(ctx, o.Location, admin.Founder{}); err != nil {
				return nil, err
			}
			return server.Start(ctx, o)
		case attended || o.Location.DatabaseURL == "" || !mayPass(err) || time.Now().After(deadline):
			return node, err
		}
		o.Gateway.Log.Warn("waiting for the database", "error", err)
		time.Sleep(time.Second)
	}
}

// mayPass tells a database that is down, starting or held by another node from
// one that is set up wrongly.
func mayPass(err error) bool {
	var refusal interface{ SQLState() string }
	if errors.As(err, &refusal) {
		const shutDown, starting, lockTimeout, tooMany = "57P01", "57P03", "55P03", "53300"
		return slices.Contains([]string{shutDown, starting, lockTimeout, tooMany}, refusal.SQLState())
	}
	_, network := errors.AsType[net.Error](err)
	return network && errors.Is(err, store.ErrUnavailable)
}

// begin says that the node runs, and opens it or says who can.
func (a *app) begin(ctx context.Context, node *server.Server, f serveFlags, attended bool, log *slog.Logger) error {
	status := wire.VaultStatus{Vault: wire.VaultLocked, Console: node.URL}
	if f.unlockWith != "" {
		_, err := node.Admin.Unlock(ctx, state.Caller{Source: "--unlock-with", Local: true}, wire.UnlockProof{Identity: f.identity})
		switch {
		case err == nil:
			status.Vault = wire.VaultOpen
		case wire.Is(err, wire.Damaged):
			// It stays up, since adopting the damage takes a gateway.
			log.Error("the vault stays locked", "error", err)
		default:
			return fmt.Errorf("unlocking with %s: %w", f.unlockWith, err)
		}
	}
	if err := a.say(status, "Yett is running. Console: %s", node.URL); err != nil || status.Vault == wire.VaultOpen {
		return err
	}
	if attended {
		a.offerUnlock(ctx, node.Admin)
	} else if !a.json {
		a.note("The vault is locked: open it in the console, or with `yett unlock`.")
	}
	if node.Gateway.Ready() != nil {
		node.Gateway.AnnounceLocked()
	}
	return nil
}

// offerUnlock asks until the vault opens, or the person leaves it locked.
func (a *app) offerUnlock(ctx context.Context, g *admin.Admin) {
	for {
		passphrase, err := a.passphrase("Passphrase to unlock (or Enter to leave it locked): ")
		if a.given = ""; errors.Is(err, errInterrupted) {
			return // The same signal stops the gateway.
		} else if g.Ready() == nil {
			a.note("The vault was opened from elsewhere. Leave this running.")
			return
		} else if err != nil || passphrase == "" {
			a.note("The vault is locked: open it in the console, or with `yett unlock`.")
			return
		}
		if _, err = g.Unlock(ctx, state.Caller{Source: "the terminal", Local: true}, wire.UnlockProof{Passphrase: passphrase}); err == nil {
			a.note("The vault is open. Leave this running; `yett doctor` shows how to connect an agent.")
			return
		}
		if a.note("%v", err); !wire.Is(err, wire.WrongProof) {
			return
		}
	}
}

func lockWithDesktop(ctx context.Context, g *admin.Admin, withScreen bool, log *slog.Logger) {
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
