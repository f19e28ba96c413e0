package cli

import (
	"bufio"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/yett/internal/cli/demo"
	"example.com/yett/internal/wire"
)

func demoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "See Yett work, in a throwaway home", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			outliveReaders() // It has a home to remove.
			o := demo.Options{Out: a.stdout}
			if a.json {
				o.Out = a.stderr
			}
			o.Draw = func(c wire.Card) string { return view(o.Out, c).String() }
			if a.attended() {
				o.Typed = lines(a.stdin)
			}
			steps, err := demo.Run(ctx, o)
			if ctx.Err() != nil {
				return exitStatus(1)
			} else if err != nil {
				return err
			}
			return a.print(steps, func(io.Writer) {})
		},
	}
}

func lines(r io.Reader) <-chan string {
	typed := make(chan string)
	go func() {
		defer close(typed)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			typed <- scanner.Text()
		}
	}()
	return typed
}
