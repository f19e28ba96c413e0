package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/yett/internal/admin"
	"example.com/yett/internal/oncall/notify"
	"example.com/yett/internal/server"
)

type serveFlags struct {
	options    server.Options
	proxies    []string
	withScreen bool

	// Each of these names a file, since what it holds is a secret.
	unlockWith, notifyLocked, checkpointWebhook, auditWebhook string
	// identity is what unlockWith holds.
	identity string

	install, system, print bool
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	o := &f.options
	flags.SortFlags = false
	flags.StringVar(&o.Listen, "listen", "", "serve the console on `ADDRESS` (default "+server.DefaultListen+"; with --tls-cert, the port of --url)")
	flags.DurationVar(&o.Gateway.ApprovalTimeout, "approval-timeout", 2*time.Minute, "how long a card lasts, 10m at most")
	flags.DurationVar(&o.Gateway.AutoLock, "auto-lock", 8*time.Hour, "lock this long after each unlock; 0, or --url alone, for never")
	flags.BoolVar(&f.withScreen, "lock-with-screen", false, "also lock when the screen locks")

	flags.BoolVar(&f.install, "install", false, "run in the background with the other flags, from now on")
	flags.BoolVar(&f.system, "system", false, "with --install: as a systemd service under its own user")
	flags.BoolVar(&f.print, "print", false, "with --install: print the unit, and change nothing")

	flags.StringVar(&o.Public.URL, "url", "", "serve a team at this https `URL`")
	flags.StringVar(&o.Public.CertFile, "tls-cert", "", "the certificate chain, in a `FILE` that is reread when it changes")
	flags.StringVar(&o.Public.KeyFile, "tls-key", "", "the certificate's key, in a `FILE`")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "serve only through the reverse proxy at this address or `CIDR`")
	flags.StringVar(&f.unlockWith, "unlock-with", "", "unlock at the start with the age identity or plugin in `FILE`")
	flags.StringVar(&f.notifyLocked, "notify-locked", "", "tell the routes in `FILE` when the vault is locked")
	flags.StringVar(&o.Metrics, "metrics-listen", "", "serve Prometheus metrics on `ADDRESS`")
	flags.StringVar(&o.Checkpoints.File, "checkpoint-file", "", "add the log's signed head to `FILE`")
	flags.StringVar(&f.checkpointWebhook, "checkpoint-webhook", "", "post the log's signed head to the webhook routes in `FILE`")
	flags.DurationVar(&o.Checkpoints.Every, "checkpoint-every", server.DefaultCheckpointInterval, "how often to do either")
	flags.Var((*span)(&o.Retain), "retain", "move records older than `DURATION`, such as 90d, to archives in the home (default: keep all)")
	flags.StringVar(&o.Streams.File, "audit-file", "", "add the log's records to `FILE` as JSON Lines, without bodies or output")
	flags.StringVar(&f.auditWebhook, "audit-webhook", "", "post the same to the webhook routes in `FILE`")
}

// settle checks the flags against each other, and fills in what follows from them.
func (f *serveFlags) settle(flags *pflag.FlagSet) error {
	o, served := &f.options, f.options.Public.URL != ""
	if served && !flags.Changed("auto-lock") {
		o.Gateway.AutoLock = 0
	}
	for _, text := range f.proxies {
		prefix, err := parseNetwork(strings.TrimSpace(text))
		if err != nil {
			return usagef("--trusted-proxy takes an address such as 10.0.0.5 or a range such as 10.0.0.0/24, and %q is neither", text)
		}
		o.Public.Proxies = append(o.Public.Proxies, prefix)
	}
	switch timeout := o.Gateway.ApprovalTimeout; {
	case timeout <= 0 || timeout > 10*time.Minute || o.Gateway.AutoLock < 0:
		return usagef("--approval-timeout is above 0 and 10m at most, and --auto-lock is not negative")
	case !isAddress(o.Listen) || !isAddress(o.Metrics):
		return usagef("--listen and --metrics-listen take an address such as %s", server.DefaultListen)
	case o.Retain != 0 && o.Retain < admin.MinRetention:
		return usagef("--retain is 1d at least")
	case o.Checkpoints.Every < time.Second:
		return usagef("--checkpoint-every is 1s at least")
	case flags.Changed("checkpoint-every") && o.Checkpoints.File == "" && f.checkpointWebhook == "":
		return usagef("--checkpoint-every needs --checkpoint-file or --checkpoint-webhook")
	case f.withScreen && (served || f.system):
		return usagef("--lock-with-screen is for a gateway on a person's own desktop, and not with --url or --system")
	case f.notifyLocked != "" && !served:
		return usagef("--notify-locked needs --url: a gateway on a person's own machine tells their desktop")
	case (f.system || f.print) && !f.install:
		return usagef("--system and --print go with --install")
	}
	return o.Check()
}

// isAddress takes none for the default.
func isAddress(text string) bool {
	_, port, _ := net.SplitHostPort(cmp.Or(text, server.DefaultListen))
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.Unmap().Prefix(addr.Unmap().BitLen())
	}
	return netip.ParsePrefix(text)
}

func (f *serveFlags) readFiles() (err error) {
	o := &f.options
	if f.unlockWith != "" {
		if f.identity, err = readSmallFile(f.unlockWith); err != nil {
			return err
		}
	}
	var errs [3]error
	o.Gateway.WhenLocked, errs[0] = readRoutes(f.notifyLocked)
	o.Checkpoints.Webhooks, errs[1] = readWebhooks(f.checkpointWebhook, "a checkpoint")
	o.Streams.Webhooks, errs[2] = readWebhooks(f.auditWebhook, "the log")
	return cmp.Or(errs[:]...)
}

func readWebhooks(path, carrying string) ([]notify.Route, error) {
	routes, err := readRoutes(path)
	for _, route := range routes {
		if route.Kind != notify.Webhook {
			return nil, fmt.Errorf("%s: %s cannot carry %s: use a webhook", path, route, carrying)
		}
	}
	return routes, err
}

// readRoutes gives none for no path.
func readRoutes(path string) ([]notify.Route, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	routes, err := notify.ParseRoutes(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return routes, nil
}
