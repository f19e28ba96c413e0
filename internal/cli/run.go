package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/proxy"
	"example.com/yett/internal/agent/proxy/child"
	"example.com/yett/internal/agent/proxy/sshtools"
	"example.com/yett/internal/platform/sandbox"
	"example.com/yett/internal/wire"
)

// A run is what `yett run` was asked to do.
type run struct {
	purpose string
	sandbox sandboxFlags
	// yett is this binary's path.
	yett      string
	args, env []string
}

func runCommand(a *app) *cobra.Command {
	var r run
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND...", Short: "Run a command whose tools use Yett's credentials", Args: cobra.MinimumNArgs(1),
		Long: `Run a command as one session, behind a proxy that only its own processes can use.
Its requests to bound URLs, and git, ssh, scp and rsync to bound accounts, go
through the gateway. Everything else leaves from this machine as before.

On Linux the command is confined: it can write only to this directory and to package
caches, and cannot see your keys. "yett sandbox" says what is hidden, and why.`,
		Example: "  yett run -- claude\n  yett run --allow ../shared-lib -- codex\n  yett run -- git push origin main",
		RunE: func(cmd *cobra.Command, args []string) error {
			r.args = args
			return a.runBehindProxy(cmd.Context(), r)
		},
	}
	cmd.Flags().StringVar(&r.purpose, "purpose", "", "say on each card what the command is for, in `WORDS`")
	cmd.Flags().BoolVar(&r.sandbox.off, "no-sandbox", false, "do not confine the command, as with YETT_SANDBOX=off")
	r.sandbox.declare(cmd.Flags())
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) runBehindProxy(ctx context.Context, r run) error {
	if err := r.sandbox.read(); err != nil {
		return err
	}
	if err := a.startStoppedGateway(ctx); err != nil {
		return err
	}
	// Without the hints there is no knowing which variables to keep from the command.
	hints, err := call(ctx, a, wire.Hints, wire.Named{})
	if err != nil {
		return err
	}
	yett, err := os.Executable()
	if err != nil {
		return err
	}
	env, hadReal := proxy.WithPlaceholders(os.Environ(), hints.Hints)
	if hadReal {
		// The command could read them from this process's environment, so start over.
		return syscall.Exec(yett, os.Args, env)
	}
	if err := a.offerUnlockBeforeRun(ctx, yett); err != nil {
		return err
	}
	r.yett, r.env = yett, env
	ending, err := r.supervise(ctx, a.gateway, hints)
	if _, refused := errors.AsType[*sandbox.UnavailableError](err); refused {
		if err := a.goUnconfined(&r.sandbox, err); err != nil {
			return err
		}
		ending, err = r.supervise(ctx, a.gateway, hints)
	}
	if failure, ok := errors.AsType[*sandbox.StartError](err); ok {
		a.note("yett: cannot start the command: %v", failure)
		return exitStatus(failure.Status())
	} else if err != nil {
		return err
	}
	return exitStatus(ending.Mirror())
}

// supervise starts the command, and serves it for as long as it runs.
func (r *run) supervise(ctx context.Context, gateway *client.Client, hints wire.RoutingHints) (ending child.Ending, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var box *sandbox.Sandbox
	if !r.sandbox.off {
		// It starts up while the proxy does.
		if box, err = sandbox.New(); err != nil {
			return ending, err
		}
		defer box.Close()
	}
	notices := child.NewNotices(os.Stderr)
	defer notices.Flush()
	p, err := proxy.Listen(proxy.Config{Gateway: gateway, Hints: hints, Purpose: r.purpose, Person: notices})
	if err != nil {
		return ending, err
	}
	defer p.Close()
	toProxy, err := p.Environ()
	if err != nil {
		return ending, err
	}
	args, toClient, err := p.Adapt(r.yett, r.args)
	if err != nil {
		return ending, err
	}
	var command *child.Child
	if env := slices.Concat(r.env, toProxy, toClient); box == nil {
		command, err = child.Start(ctx, args, env)
	} else {
		command, err = r.sandbox.startConfined(ctx, box, p, notices, args, env)
	}
	if err != nil {
		return ending, err
	}
	p.Serve(command.PID())
	return command.Wait()
}

func standInCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: sshtools.CommandName + " TOOL OWN_PROGRAM [ARGUMENT]...", Short: "Stand in for ssh and its kin under `yett run`",
		Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := sshtools.Run(cmd.Context(), cmp.Or(client.OfRun(), client.Local("")), args[0], args[1], args[2:])
			if err != nil {
				a.note("yett: %v", err)
				status = 255 // as ssh has it
			}
			return exitStatus(status)
		},
	}
}
