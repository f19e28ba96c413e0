package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/yett/guard/gatewaylink"
	"example.com/yett/guard/proxy"
	"example.com/yett/guard/report"
	"example.com/yett/internal/wire"
)

func guardCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "guard FILE", Short: "Stand in front of a web app that agents call", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := proxy.Load(args[0])
			if err != nil {
				return err
			}
			file.Config.Log = slog.New(slog.NewTextHandler(a.stderr, nil))
			switch link, err := gatewaylink.Open(); {
			case err == nil:
				defer link.Close()
				file.Config.Gateway = link.Gateway(file.Config.Gateway.Service)
				a.noteGuardsGateway(cmd.Context(), file.Config.Gateway.Optional)
			case file.Config.Gateway.Service != "":
				return err
			default:
				a.note("The guard runs without a gateway: %v.", err)
			}
			server, err := file.Open()
			if err != nil {
				return err
			}
			l, err := net.Listen("tcp", file.Listen)
			if err != nil {
				return errors.Join(err, server.Close())
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			a.note("The guard is listening on %s, to %s.", l.Addr(), file.Config.Mode)
			return errors.Join(server.Serve(ctx, l), server.Close())
		},
	}
	cmd.AddCommand(guardReportCommand(a), &cobra.Command{
		Use: "key", Short: "Print the key with which this gateway signs its calls, for a guard file's keys", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			keys, err := call(cmd.Context(), a, wire.SigningKey, wire.None{})
			if err != nil {
				return err
			}
			return writeJSON(a.stdout, keys)
		},
	})
	return cmd
}

// noteGuardsGateway says where reviews and records go, since no file names the place.
func (a *app) noteGuardsGateway(ctx context.Context, optional bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	meanwhile := "high and reviewed routes are refused"
	if optional {
		meanwhile = "reviews are refused, and records are only the guard's own"
	}
	switch status, err := call(ctx, a, wire.Status, wire.None{}); {
	case err != nil:
		a.note("No gateway answers. Until one does, %s.", meanwhile)
	case status.Vault != "open":
		a.note("The gateway at %s is locked. Until it opens, %s.", status.Console, meanwhile)
	default:
		a.note("Reviews and high-tier records go to the gateway at %s.", status.Console)
	}
}

func guardReportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "report [RECORDS]", Short: "Sum up a guard's records, from a file or standard input", Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			records, err := a.open(cmp.Or(strings.Join(args, ""), "-"))
			if err != nil {
				return err
			}
			defer records.Close()
			summary, err := report.Read(records)
			if err != nil {
				return err
			}
			return a.print(summary, func(w io.Writer) { fmt.Fprint(w, summary) })
		},
	}
}
