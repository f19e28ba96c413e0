package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/yett/internal/agent/client"
	"example.com/yett/internal/agent/proxy"
	"example.com/yett/internal/agent/proxy/child"
	"example.com/yett/internal/agent/proxy/gitssh"
	"example.com/yett/internal/wire"
)

func runCommand(a *app) *cobra.Command {
	var purpose string
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND...", Short: "Run a command whose tools use Yett's credentials", Args: cobra.MinimumNArgs(1),
		Long: `Run a command as one session, behind a proxy that only its own processes can use.
Its requests to bound URLs, and git over SSH to bound accounts, go through the
gateway. Everything else leaves from this machine as before.`,
		Example: "  yett run -- claude\n  yett run -- git push origin main",
		RunE:    func(cmd *cobra.Command, args []string) error { return a.runBehindProxy(cmd.Context(), purpose, args) },
	}
	cmd.Flags().StringVar(&purpose, "purpose", "", "say on each card what the command is for, in `WORDS`")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) runBehindProxy(ctx context.Context, purpose string, args []string) error {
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
	notices := child.NewNotices(os.Stderr)
	p, err := proxy.Listen(proxy.Config{Gateway: a.gateway, Hints: hints, Purpose: purpose, Person: notices})
	if err != nil {
		return err
	}
	ending, err := a.supervise(p, yett, args, append(env, gitssh.Variable(yett)))
	notices.Close()
	if err != nil {
		return err
	}
	return exitStatus(ending.Mirror())
}

// supervise serves a command for as long as it runs, and closes p.
func (a *app) supervise(p *proxy.Proxy, yett string, args, env []string) (ending child.Ending, err error) {
	defer p.Close()
	toProxy, err := p.Environ()
	if err != nil {
		return ending, err
	}
	args, toClient, err := p.Adapt(yett, args)
	if err != nil {
		return ending, err
	}
	command, err := child.Start(args, slices.Concat(env, toProxy, toClient))
	if err != nil {
		a.note("yett: cannot start the command: %v", err)
		return ending, exitStatus(child.NotStarted(err))
	}
	p.Serve(command.PID())
	return command.Wait()
}

func gitSSHCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: gitssh.CommandName + " OWN_COMMAND SSH_ARGUMENT...", Short: "Stand in for ssh when git runs under `yett run`",
		Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			status, err := gitssh.Run(cmd.Context(), cmp.Or(client.OfRun(), client.Local("")), args[0], args[1:])
			if err != nil {
				a.note("yett: %v", err)
				status = 255 // as ssh has it
			}
			return exitStatus(status)
		},
	}
}
